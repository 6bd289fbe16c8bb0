"""Finding the parameters that a declared law lacks, and the laws that an op obeys."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, Literal

import vyre
from vyre.backends.reference.debugging import FailedAssertion
from vyre.errors import Rejected, VyreError
from vyre.frontend.settings import output_types
from vyre.ir.types import Lanes
from vyre.spec.definition import Definition, Law, Setting
from vyre_conform.cases import input_types
from vyre_conform.cases.witnesses import operands
from vyre_conform.laws.formulas import LAWS, element_type, evaluate, function, operand_types
from vyre_conform.laws.verdicts import settings_of


def complete(op: Definition, law: Law) -> Law:
    """Returns the law with its missing parameters, found by trying candidates on the
    interpreter.
    """
    for key in (law.op, law.dual):
        if key is not None and not _is_partner(op, law, op.resolve(key)):
            problem = f"{key} does not have the signature that {law.name} needs"
            raise VyreError(problem, "name an elementwise op of this op's types")
    missing = [name for name in LAWS[law.name].parameters if getattr(law, name) is None]
    if not missing:
        return law
    settings = settings_of(op, law, few=True)[0]
    with vyre.use("reference"):
        for values in product(*(_candidates(op, law, name, settings) for name in missing)):
            candidate = replace(law, **dict(zip(missing, values, strict=True)))
            if not op.elementwise or _plausible(op, candidate, settings):
                return candidate
    raise VyreError(
        f"no {' and '.join(missing)} was found with which {op.id} obeys {law.name}",
        f'remove the law, or state it: {{ name = "{law.name}", {missing[0]} = ... }}',
    )


def infer(op: Definition) -> list[Law]:
    """Returns every law that an op appears to obey in all its integer types, its floats, or both.

    A law that follows from another in the list, or that the types alone make true, is left out.
    """
    if not op.inputs:
        return []
    integers, floats = (_infer(op, over) for over in ("integers", "floats"))
    if integers is None or floats is None:
        return integers or floats or []
    # By repr, since 0 == -0.0, and those are different elements.
    shared = [law for law in integers if repr(law) in map(repr, floats)]
    return [
        *shared,
        *(replace(law, over="integers") for law in integers if law not in shared),
        *(replace(law, over="floats") for law in floats if repr(law) not in map(repr, shared)),
    ]


def _infer(op: Definition, over: Literal["integers", "floats"]) -> list[Law] | None:
    found: list[Law] = []
    if not (everywhere := settings_of(op, Law("", over=over), few=True)):
        return None
    with vyre.use("reference"):
        _require_assertions(op, everywhere[0])
        for name, rule in LAWS.items():
            implied = name.removeprefix("Left").removeprefix("Right") in [law.name for law in found]
            if not rule.provable or not op.elementwise or not rule.applies(op) or implied:
                continue
            try:
                law = replace(complete(op, Law(name, over=over)), over=None)
            except VyreError:
                continue
            result = output_types(op, everywhere[0])[0]
            if (law.low, law.high) != (result.min, result.max) and all(
                _plausible(op, law, settings) for settings in everywhere
            ):
                found.append(law)
    return found


def _require_assertions(op: Definition, settings: Mapping[str, Setting]) -> None:
    """Raises if an `assert` of the op fails, since that would seem to refute every law."""
    try:
        if op.elementwise:
            function(op, settings)(*_witnesses(op, settings)[: len(input_types(op, settings))])
    except FailedAssertion:
        raise
    except VyreError:
        return


def _witnesses(op: Definition, settings: Mapping[str, Setting]) -> list[Lanes]:
    return operands(operand_types(op, settings), 1000, op.boundary_values)


def _plausible(op: Definition, law: Law, settings: Mapping[str, Setting]) -> bool:
    try:
        return bool(evaluate(op, law, settings, _witnesses(op, settings)).all())
    except Rejected:
        raise
    except VyreError:
        # One op's result is not a valid operand of the other.
        return False


def _is_partner(op: Definition, law: Law, other: Definition) -> bool:
    """Returns whether `other` can be the second op of a law. It must preserve this op's type."""
    arity = 1 if law.name == "Complement" else 2
    ours = op.choices(op.inputs[0].type)
    theirs = {port.type for port in (*other.inputs, *other.outputs)}
    kept = [other.choices(type) for type in theirs]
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
    types = input_types(op, settings)
    result = output_types(op, settings)[0]
    if result.floating and name != "element":
        return
    if not op.elementwise:
        yield result.min if name == "low" else result.max
        return
    results = function(op, settings)(*_witnesses(op, settings)[: len(types)])
    if name == "element" and element_type(op, law, settings).floating:
        yield from (0, -0.0, 1, math.inf, -math.inf, math.nan)
    elif name == "element":
        # For an op of several types, -1 stands for all ones in each.
        yield from (0, 1, -1 if op.types else types[0].wrap(-1), types[0].min, types[0].max)
        yield from (each for each in op.boundary_values if isinstance(each, int))
        if not result.floating:
            yield int(results[0])
    else:
        yield int(results.min() if name == "low" else results.max())
