"""The algebraic laws, each written once as a formula, and the inference of their parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

import vyre
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.ir.types import Lanes
from vyre.lang.definition import Definition, Law, Setting
from vyre.lang.programs import output_types
from vyre.lang.statements import input_type
from vyre.runtime.binding import infer_results
from vyre.runtime.calls import call
from vyre.runtime.graph import Meta
from vyre_conform.witnesses import operands


@dataclass(frozen=True)
class Rule:
    """A law's formula. It takes the op `f`, the law's parameters `p`, and operands a, b, c."""

    arities: tuple[int, ...]
    holds: Callable[..., Any]
    parameters: tuple[str, ...] = ()

    def applies(self, op: Definition) -> bool:
        """Whether the law can be stated for an op. With no arities, it can for all."""
        alike = len({port.type for port in op.inputs}) == 1
        return not self.arities or (op.elementwise and alike and len(op.inputs) in self.arities)


def _binary(holds: Callable[..., Any], *parameters: str) -> Rule:
    return Rule((2,), holds, parameters)


def _idempotent(f: Any, p: Any, a: Any, *_: Any) -> Any:
    return f(a, a) == a if p.arity == 2 else f(f(a)) == f(a)


def _monotone(f: Any, p: Any, a: Any, b: Any, c: Any, *_: Any) -> Any:
    rises = f(a) <= f(b) if p.arity == 1 else (f(a, c) <= f(b, c)) & (f(c, a) <= f(c, b))
    return (a > b) | rises


def _bounded(f: Any, p: Any, *args: Any) -> Any:
    result = f(*args[: p.arity])
    return (result >= p.low) & (result <= p.high)


def _trichotomy(f: Any, _: Any, a: Any, b: Any, *__: Any) -> Any:
    before, after = f(a, b) != 0, f(b, a) != 0
    return ((a == b) & ~before & ~after) | ((a != b) & (before ^ after))


LAWS = {
    "Commutative": _binary(lambda f, p, a, b, *_: f(a, b) == f(b, a)),
    "Associative": _binary(lambda f, p, a, b, c, *_: f(f(a, b), c) == f(a, f(b, c))),
    "Identity": _binary(
        lambda f, p, a, *_: (f(a, p.element) == a) & (f(p.element, a) == a), "element"
    ),
    "LeftIdentity": _binary(lambda f, p, a, *_: f(p.element, a) == a, "element"),
    "RightIdentity": _binary(lambda f, p, a, *_: f(a, p.element) == a, "element"),
    "Absorbing": _binary(
        lambda f, p, a, *_: (f(a, p.element) == p.element) & (f(p.element, a) == p.element),
        "element",
    ),
    "LeftAbsorbing": _binary(lambda f, p, a, *_: f(p.element, a) == p.element, "element"),
    "RightAbsorbing": _binary(lambda f, p, a, *_: f(a, p.element) == p.element, "element"),
    "SelfInverse": _binary(lambda f, p, a, *_: f(a, a) == p.element, "element"),
    "Idempotent": Rule((1, 2), _idempotent),
    "Involution": Rule((1,), lambda f, p, a, *_: f(f(a)) == a),
    "Bounded": Rule((), _bounded, ("low", "high")),
    "Monotone": Rule((1, 2), _monotone),
    "DeMorgan": Rule(
        (1,), lambda f, p, a, b, *_: f(p.op(a, b)) == p.dual(f(a), f(b)), ("op", "dual")
    ),
    "DistributiveOver": _binary(
        lambda f, p, a, b, c, *_: f(a, p.op(b, c)) == p.op(f(a, b), f(a, c)), "op"
    ),
    "LatticeAbsorption": _binary(lambda f, p, a, b, *_: f(a, p.op(a, b)) == a, "op"),
    "InverseOf": _binary(lambda f, p, a, b, *_: f(p.op(a, b), b) == a, "op"),
    "Complement": _binary(lambda f, p, a, *_: f(a, p.op(a)) == p.element, "op", "element"),
    "Trichotomy": _binary(_trichotomy),
    "ZeroProduct": _binary(lambda f, p, a, b, *_: (f(a, b) != 0) | (a == 0) | (b == 0)),
    "Deterministic": Rule((), lambda f, p, *args: f(*args[: p.arity]) == f(*args[: p.arity])),
    "BoundedOutput": Rule((), lambda f, p, *args: np.size(f(*args[: p.arity])) <= p.capacity()),
}


def holds(op: Definition, law: Law, settings: Mapping[str, Setting]) -> bool:
    """Whether a complete law holds on the current backend, on boundary and random values."""
    types = [input_type(op, port.type, settings) for port in op.inputs]
    args = _witnesses(op, types)
    metas = tuple(Meta(type, args[0].shape) for type in types)
    parameters = SimpleNamespace(
        arity=len(types),
        element=None if law.element is None else types[0].lanes(types[0].wrap(law.element)),
        low=law.low,
        high=law.high,
        op=law.op and _function(op.resolve(law.op), {}),
        dual=law.dual and _function(op.resolve(law.dual), {}),
        capacity=lambda: infer_results(op, tuple(sorted(settings.items())), (), metas)[0].size,
    )
    return bool(np.all(LAWS[law.name].holds(_function(op, settings), parameters, *args)))


def complete(op: Definition, law: Law) -> Law:
    """The law with the parameters that it lacks, found by trying candidates on the interpreter."""
    for key in (law.op, law.dual):
        if key is not None and not _is_partner(op, law, op.resolve(key)):
            problem = f"{key} does not have the signature that {law.name} needs"
            raise VyreError(problem, "name an elementwise op of this op's types")
    missing = [name for name in LAWS[law.name].parameters if getattr(law, name) is None]
    if not missing:
        return law
    settings = op.settle({})
    with vyre.use("reference"):
        for values in product(*(_candidates(op, law, name, settings) for name in missing)):
            candidate = replace(law, **dict(zip(missing, values, strict=True)))
            if not op.elementwise or holds(op, candidate, settings):
                return candidate
    raise VyreError(
        f"no {' and '.join(missing)} was found with which {op.id} obeys {law.name}",
        f'remove the law, or state it: {{ name = "{law.name}", {missing[0]} = ... }}',
    )


def _function(op: Definition, settings: Mapping[str, Setting]) -> Callable[..., Any]:
    named = {each.name: settings[each.name] for each in op.parameters if each.name in settings}
    return lambda *args: call(op, args, named)


def _witnesses(op: Definition, types: list[Type]) -> list[Lanes]:
    return operands(types + types[-1:] * (3 - len(types)), 1000, op.boundary_values)


def _is_partner(op: Definition, law: Law, other: Definition) -> bool:
    """Whether `other` can be the second op of a law: it keeps this op's type."""
    arity = 1 if law.name == "Complement" else 2
    ours = op.types.get(op.inputs[0].type, (op.inputs[0].type,))
    theirs = {port.type for port in (*other.inputs, *other.outputs)}
    kept = [other.types.get(type, (type,)) for type in theirs]
    plain = other.elementwise and len(other.inputs) == arity and not other.parameters
    return plain and len(kept) == 1 and {*ours} <= {*kept[0]}


def _candidates(
    op: Definition, law: Law, name: str, settings: Mapping[str, Setting]
) -> Iterator[Any]:
    if name in ("op", "dual"):
        assert op.catalog is not None
        others = [each for each in op.catalog.reachable() if _is_partner(op, law, each)]
        family = op.id.rpartition(".")[0]
        others.sort(key=lambda each: not each.id.startswith(family))
        yield from (each.id if op.resolve(each.id) is each else each.key for each in others)
        return
    types = [input_type(op, port.type, settings) for port in op.inputs]
    result = output_types(op, settings)[0]
    if not op.elementwise:
        yield result.min if name == "low" else result.max
        return
    results = _function(op, settings)(*_witnesses(op, types)[: len(types)])
    if name == "element":
        # For an op of several types, -1 stands for all ones in each.
        yield from (0, 1, -1 if op.types else types[0].wrap(-1), types[0].min, types[0].max)
        yield from (*op.boundary_values, int(results[0]))
    else:
        yield int(results.min() if name == "low" else results.max())
