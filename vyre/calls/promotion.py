"""The types in which a call computes.

Operands promote as in the Array API standard, and as in NumPy 2 where the standard is silent.
Python's numbers and lists are weak: they take the type of an array of their kind or a higher one.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from vyre.calls.host_values import HostValue, natural_type
from vyre.calls.resident import Resident
from vyre.errors import VyreError
from vyre.frontend.settings import refusal
from vyre.ir import Type
from vyre.ir.types import NARROW_FLOATS, promote, promotions
from vyre.plan.graph import Settings
from vyre.spec.definition import Definition, Port, Setting

Argument = Resident | HostValue

_SELECTING = frozenset({
    *("tensor.max", "tensor.min", "tensor.maximum", "tensor.minimum", "tensor.clamp"),
    *("tensor.abs", "tensor.relu", "collection.sort", "collection.sort_pairs", "collection.merge"),
    *("collection.merge_pairs", "collection.unique", "collection.distinct", "collection.runs"),
    "collection.deduplicate",
})  # fmt: skip
"""The ops that lack Bool, and whose results of an operand's type are among its elements."""


def is_weak(argument: Argument) -> bool:
    """Returns whether an argument is a Python number or list, or stands for one in a trace."""
    return argument._weak if isinstance(argument, Resident) else argument.weak


def own_type(argument: Argument) -> Type:
    """Returns the type that an argument has on its own."""
    return argument._declared.type if isinstance(argument, Resident) else natural_type(argument)


def common_type(strong: Sequence[Argument], weak: Sequence[Argument]) -> Type:
    """Returns the type that operands promote to, of which the `weak` ones adapt if they can."""
    type = promote(*map(own_type, strong or weak))
    kinds = {*map(own_type, weak)}
    if any(each.complex for each in kinds):
        return promote(type, Type.C64) if strong and type.part.floating else Type.C128
    if any(each.floating for each in kinds):
        return type if strong and type.part.floating else Type.F64
    if strong:
        return Type.I64 if type is Type.BOOL and kinds - {Type.BOOL} else type
    traced = {own_type(each) for each in weak if isinstance(each, Resident)}
    if len(traced) == 1 and all(x.fits(*traced) for x in weak if isinstance(x, HostValue)):
        return traced.pop()
    # Integers stay integers, even if one is too large for I64.
    return Type.U64 if type.floating else type


def with_numbers_rounded(
    op: Definition, ports: Sequence[Port], arguments: Sequence[Argument]
) -> list[Argument]:
    """Rounds Python's numbers to the narrow float beside them, even if the op must widen that."""
    rounded = [*arguments]
    for name in op.types:
        users = [k for k, port in enumerate(ports) if port.type == name]
        strong = [own_type(arguments[k]) for k in users if not is_weak(arguments[k])]
        if not strong or (type := promote(*strong)) not in NARROW_FLOATS:
            continue
        if any(own_type(arguments[k]).complex for k in users):
            continue
        for k in (k for k in users if is_weak(arguments[k])):
            if isinstance(each := arguments[k], Resident):
                each._defer_to_host()
            else:
                rounded[k] = each._replace(array=each.promoted(type, ports[k].name), weak=False)
    return rounded


def choose_types(
    op: Definition,
    ports: Sequence[Port],
    arguments: Sequence[Argument],
    settings: Mapping[str, Setting],
) -> dict[str, Type]:
    """Returns the value of each type variable, for a call that has these other settings."""
    pairs = [*zip(ports, arguments, strict=True)]
    users = {name: [each for port, each in pairs if port.type == name] for name in op.types}
    chosen = {name: choose_type(op, name, users[name]) for name in op.types}
    for name, type in chosen.items():
        if op.restrictions and _needs_doubles(op, name, tuple({**settings, **chosen}.items())):
            chosen[name] = Type.F64
        elif type is not Type.BOOL and op.elementwise and _does_arithmetic(op):
            _require_a_number(op, users[name])
    return chosen


def results_that_are_masks(
    op: Definition,
    ports: Sequence[Port],
    arguments: Sequence[Argument],
    settings: Mapping[str, Setting],
) -> list[int]:
    """Returns the positions of the results that hold Bool operands' elements as integers.

    They must become Bool again, or they would index as the positions 0 and 1.
    """
    if op.key == "collection.reduce@2":
        selects = settings.get("op", "sum") not in ("sum", "count") and "dtype" not in settings
        return [0] if selects and own_type(arguments[0]) is Type.BOOL else []
    if op.id not in _SELECTING:
        return []
    pairs = [*zip(ports, arguments, strict=True)]
    numeric = {port.type for port, each in pairs if own_type(each) is not Type.BOOL}
    return [k for k, port in enumerate(op.outputs) if port.type in op.types.keys() - numeric]


def choose_type(op: Definition, variable: str, arguments: Sequence[Argument]) -> Type:
    """Returns the arguments' common type if the op has it, or else the first that holds them."""
    choices = [Type(name) for name in op.types[variable]]
    type = _choose_among(op, variable, [each.of_array for each in choices], arguments)
    return type if type in choices else Type.BYTES


def _choose_among(
    op: Definition, variable: str, choices: Sequence[Type], arguments: Sequence[Argument]
) -> Type:
    strong = [each for each in arguments if not is_weak(each)]
    common = common_type(strong, [*filter(is_weak, arguments)])
    # uint64 and a signed type meet in F64. That would round a comparison, or values that only move.
    rounds_integers = common.floating and not any(own_type(each).floating for each in arguments)
    computes = op.elementwise and op.outputs[0].type == variable
    if common in choices and (computes or not rounds_integers):
        return common
    if common.complex and common not in choices:
        fix = "pass its .real, its .imag or its abs(); complex arithmetic is in ops.complex"
        raise VyreError(f"{op.id} takes no {common.dtype}", fix)
    least = common_type(strong, []) if strong else common
    alike = [type for type in choices if type.floating == least.floating] or choices
    if common is Type.BOOL and _does_arithmetic(op):
        # NumPy counts in a signed type, so that 0 - 1 does not wrap.
        alike = [type for type in alike if type.signed] or alike
    if not rounds_integers and (wider := [type for type in alike if type in promotions(least)]):
        return wider[0]
    if len({*map(own_type, strong)}) > 1 and any(own_type(each) in choices for each in strong):
        problem = f"{op.id} is given " + " and ".join(sorted({str(each.dtype) for each in strong}))
        raise VyreError(problem, "convert one operand with astype()")
    hosts = [each for each in arguments if isinstance(each, HostValue)]
    return next((type for type in alike if all(each.fits(type) for each in hosts)), alike[0])


@lru_cache(4096)
def _needs_doubles(op: Definition, variable: str, given: Settings) -> bool:
    """Returns whether the op refuses these integers and takes F64, as a quotient does."""
    settings = op.settle(dict(given))
    if Type(str(settings[variable])).part.floating or Type.F64 not in op.types[variable]:
        return False
    doubles = op.settle({**dict(given), variable: Type.F64})
    return bool(refusal(op, settings)) and not refusal(op, doubles)


def _does_arithmetic(op: Definition) -> bool:
    widens = any(each.widens is not None for each in op.parameters)
    return widens or bool(op.contracts and op.contracts.functions)


def _require_a_number(op: Definition, arguments: Sequence[Argument]) -> None:
    """Raises for two Bool operands, whose sum in NumPy is no integer but a boolean."""
    if len(arguments) > 1 and {*map(own_type, arguments)} == {Type.BOOL}:
        fix = "use | and & for logic, or convert one with astype() to count"
        raise VyreError(f"{op.id} is given only booleans", fix)
