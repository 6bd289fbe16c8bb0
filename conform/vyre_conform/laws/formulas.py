"""The algebraic laws, each written once as a formula for NumPy arrays and for Z3 terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from vyre.calls.calling import call
from vyre.errors import VyreError
from vyre.frontend.settings import output_types
from vyre.ir import Type, measure
from vyre.ir.floats import is_float
from vyre.ir.types import Lanes
from vyre.spec.definition import IGNORING, Definition, Law, Setting
from vyre_conform.cases import Case, input_types, parameter_sets, program_of
from vyre_conform.cases import call as call_op
from vyre_conform.cases.domains import embedded, partner
from vyre_conform.floats import canonical, ranks
from vyre_conform.reference import Refused


@dataclass(frozen=True)
class Rule:
    """A law's formula. It takes the op `f`, the law's parameters `p`, and operands a, b, c."""

    arities: tuple[int, ...]
    holds: Callable[..., Any]
    parameters: tuple[str, ...] = ()
    provable: bool = True
    """False if the law is about executions and not values, so the IR would satisfy it trivially."""
    closed: bool = True
    """Whether it uses a result as an operand, or compares it with one."""

    def variables(self, op: Definition) -> int:
        """Returns how many operands the formula takes."""
        return self.holds.__code__.co_argcount - 2 or len(op.inputs)

    def applies(self, op: Definition) -> bool:
        """Returns whether the law can be stated for an op. Empty `arities` allow any op."""
        alike = len({port.type for port in op.inputs}) == 1
        fits = not self.arities or (op.elementwise and alike and len(op.inputs) in self.arities)
        return fits and bool(op.inputs) and not op.shaped


def _binary(holds: Callable[..., Any], *parameters: str, closed: bool = True) -> Rule:
    return Rule((2,), holds, parameters, closed=closed)


def _of_runs(holds: Callable[..., Any]) -> Rule:
    return Rule((), holds, provable=False, closed=False)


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
    "Commutative": _binary(lambda f, p, a, b, *_: f(a, b) == f(b, a), closed=False),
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
    "SelfInverse": _binary(lambda f, p, a, *_: f(a, a) == p.element, "element", closed=False),
    "Idempotent": Rule((1, 2), _idempotent),
    "Involution": Rule((1,), lambda f, p, a, *_: f(f(a)) == a),
    "Bounded": Rule((), _bounded, ("low", "high"), closed=False),
    "Monotone": Rule((1, 2), _monotone, closed=False),
    "DeMorgan": Rule(
        (1,), lambda f, p, a, b, *_: f(p.op(a, b)) == p.dual(f(a), f(b)), ("op", "dual")
    ),
    "DistributiveOver": _binary(
        lambda f, p, a, b, c, *_: f(a, p.op(b, c)) == p.op(f(a, b), f(a, c)), "op"
    ),
    "LatticeAbsorption": _binary(lambda f, p, a, b, *_: f(a, p.op(a, b)) == a, "op"),
    "InverseOf": _binary(lambda f, p, a, b, *_: f(p.op(a, b), b) == a, "op"),
    "Complement": _binary(
        lambda f, p, a, *_: f(a, p.op(a)) == p.element, "op", "element", closed=False
    ),
    "Trichotomy": _binary(_trichotomy, closed=False),
    "ZeroProduct": _binary(
        lambda f, p, a, b, *_: (f(a, b) != 0) | (a == 0) | (b == 0), closed=False
    ),
    "Deterministic": _of_runs(lambda f, p, *args: f(*args[: p.arity]) == f(*args[: p.arity])),
    "BoundedOutput": _of_runs(lambda f, p, *args: np.size(f(*args[: p.arity])) <= p.capacity()),
}


def operand_types(op: Definition, settings: Mapping[str, Setting]) -> list[Type]:
    """Returns the types of a formula's operands: the op's inputs, padded to at least three."""
    types = input_types(op, settings)
    return types + types[-1:] * (3 - len(types))


def element_type(op: Definition, law: Law, settings: Mapping[str, Setting]) -> Type:
    """Returns the type of a law's element: the operands', or a float op's result if it is one."""
    first = input_types(op, settings)[0]
    is_result = first.floating and law.name in ("SelfInverse", "Complement")
    return output_types(op, settings)[0] if is_result else first


def function(op: Definition, settings: Mapping[str, Setting]) -> Callable[..., Any]:
    """Returns an op as a function of NumPy arrays on the current backend, with checks turned
    off.
    """
    named = {each.name: settings[each.name] for each in op.parameters if each.name in settings}
    named |= parameter_sets(op)[0] | (IGNORING if op.checks_elements(settings) else {})
    return lambda *args: call(op, args, named)


@dataclass(frozen=True)
class _Results:
    """The results of an op with passes, as formulas compare them. Bounds apply to the first
    result.
    """

    every: object
    first: Lanes = field(compare=False)

    @property
    def size(self) -> int:
        return int(self.first.size)

    def __ge__(self, low: int) -> Any:
        return self.first >= low

    def __le__(self, high: int) -> Any:
        return self.first <= high


@dataclass(frozen=True, eq=False)
class _Floats:
    """Floats as formulas compare them: in totalOrder, with every NaN the same and the greatest."""

    values: Lanes

    @property
    def size(self) -> int:
        return int(self.values.size)

    def _lead(self, other: Any) -> Lanes:
        """Returns a difference of ranks, which is positive where these floats are the greater."""
        theirs = np.array(_bare(other), self.values.dtype, ndmin=1)
        return np.asarray(ranks(canonical(self.values)) - ranks(canonical(theirs)))

    def __eq__(self, other: object) -> Any:
        return self._lead(other) == 0

    def __ne__(self, other: object) -> Any:
        return self._lead(other) != 0

    def __le__(self, other: object) -> Any:
        return self._lead(other) <= 0

    def __ge__(self, other: object) -> Any:
        return self._lead(other) >= 0

    def __gt__(self, other: object) -> Any:
        return self._lead(other) > 0


@dataclass(frozen=True, eq=False)
class _Complexes:
    """Complex numbers, which are equal if both parts are equal as `_Floats`."""

    values: Lanes

    def __eq__(self, other: object) -> Any:
        own, theirs = self.values, np.asarray(_bare(other))
        return (_Floats(own.real.copy()) == theirs.real) & (_Floats(own.imag.copy()) == theirs.imag)

    def __ne__(self, other: object) -> Any:
        return ~(self == other)


def _bare(value: Any) -> Any:
    return value.values if isinstance(value, _Floats | _Complexes) else value


def _comparable(value: Any) -> Any:
    """Wraps an array of floats, or a function's results, so that formulas can compare them."""
    if callable(value):
        return lambda *args: _comparable(value(*map(_bare, args)))
    if isinstance(value, np.ndarray) and value.dtype.kind == "c":
        return _Complexes(value)
    return _Floats(value) if isinstance(value, np.ndarray) and is_float(value.dtype) else value


def _on_buffers(op: Definition, settings: Mapping[str, Setting]) -> Callable[..., _Results]:
    named = Case(settings, (), parameter_sets(op)[0]).arguments(op)

    def f(*args: Lanes) -> _Results:
        if isinstance(results := call_op(op, args, named), Refused):
            return _Results(results, np.zeros(0, np.uint32))
        return _Results([each.tobytes() for each in results], results[0].ravel())

    return f


def parameters_of(
    op: Definition, law: Law, settings: Mapping[str, Setting], args: Sequence[Any]
) -> Any:
    """Returns the argument `p` of a formula, for these operands."""
    types, own = input_types(op, settings), element_type(op, law, settings)

    def capacity() -> int:
        program = program_of(op, settings)
        config = Case(settings, (), parameter_sets(op)[0]).config(op, program)
        sizes = [arg.nbytes for arg in args[: len(types)]]
        return measure(program, sizes, config.parameters)[program.outputs[0].name]

    return SimpleNamespace(
        arity=len(types),
        element=None if law.element is None else own.lanes(own.literal(law.element)),
        low=law.low,
        high=law.high,
        op=law.op and function(partner(op, law.op), {}),
        dual=law.dual and function(partner(op, law.dual), {}),
        capacity=capacity,
    )


def evaluate(
    op: Definition,
    law: Law,
    settings: Mapping[str, Setting],
    args: Sequence[Lanes],
    f: Callable[..., Any] | None = None,
) -> Lanes:
    """Returns whether a complete law holds for each set of operands. `f` may replace the op."""
    first, result = input_types(op, settings)[0], output_types(op, settings)[0]
    if first is not result and (first.floating or result.floating) and LAWS[law.name].closed:
        problem = f"{law.name} takes results for operands, and {op.id} turns {first} into {result}"
        raise VyreError(problem, "remove the law")
    f = f or (function if op.elementwise else _on_buffers)(op, settings)
    args = [embedded(op, each) for each in args]
    given = vars(parameters_of(op, law, settings, args))
    parameters = SimpleNamespace(**{name: _comparable(each) for name, each in given.items()})
    return np.atleast_1d(LAWS[law.name].holds(_comparable(f), parameters, *map(_comparable, args)))


def describe(law: Law) -> str:
    """Formats a law as a spec writes it."""
    given = {key: value for key, value in asdict(law).items() if value is not None}
    if len(given) == 1:
        return f'"{law.name}"'
    return "{ " + ", ".join(f"{key} = {_as_toml(value)}" for key, value in given.items()) + " }"


def _as_toml(value: object) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    return f"0x{value:X}" if isinstance(value, int) and value > 0xFFFF else str(value)
