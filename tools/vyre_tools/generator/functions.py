"""The typed headers of an op's Python function, and the sentences that describe the op."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from vyre.calls.parameters import OPTIONAL
from vyre.ir import Type
from vyre.ir.types import COMPLEXES, FLOATS, REALS
from vyre.spec.definition import BATCHED, Definition, Parameter, Port, Setting
from vyre_tools.generator.literals import WIDTH, literal

_ANNOTATIONS: dict[str, str] = {
    "integer": "Number",
    "integers": "Number | Sequence[Number]",
    "flag": "bool",
    **dict.fromkeys(map(str, REALS), "Real"),
}


@dataclass(frozen=True)
class Function:
    """The pieces of source that the module's template puts together."""

    overloads: list[str]
    header: str


def function_of(op: Definition) -> Function:
    """Returns the headers. The results are Arrays if an input is, and else host values."""
    if not op.inputs:
        results = [_host_type(op, port, {BATCHED: False}) for port in op.outputs]
        return Function([], _header(op, [], [*map(_parameter, op.parameters)], results))
    count = 1 if op.variadic else len(op.required_inputs)
    overloads = []
    for settings, extras in _forms(op):
        ports = op.outputs_for(settings)
        for k in range(count):
            inputs = ["Host"] * k + ["ArrayT"] + ["Operand"] * (count - k - 1)
            overloads.append(_header(op, inputs, extras("Operand"), ["ArrayT"] * len(ports)))
        if settings.get(BATCHED):
            overloads.append(
                _header(op, ["Host"] * count, extras("ArrayT"), ["ArrayT"] * len(ports))
            )
        results = [_host_type(op, port, settings) for port in ports]
        overloads.append(_header(op, ["Host"] * count, extras("Host"), results))
    if op.elementwise and not op.shaped:
        overloads = [*_on_numbers(op), *overloads]
    extras_of_any = [*map(_parameter, op.parameters)]
    extras_of_any += ["*", f"{op.offsets.name}: Operand | None = None"] if op.offsets else []
    return Function(overloads, _header(op, ["Operand"] * count, extras_of_any, ["object"]))


def _on_numbers(op: Definition) -> Iterator[str]:
    """The overloads of an elementwise op for integers, and for floats if it takes those."""
    extras = [*map(_parameter, op.parameters)]
    if any(all(Type(name).complex for name in op.choices(port.type)) for port in op.inputs):
        yield _header(op, ["Number | Real | complex"] * len(op.inputs), extras, ["Any"])
        return
    real = [any(Type(name).floating for name in op.choices(port.type)) for port in op.inputs]
    if not any(real) or op.types:
        result = _number_type(op, op.outputs[0], "int")
        yield _header(op, ["Number"] * len(real), extras, [result])
    if any(real):
        inputs = ["Number | Real" if each else "Number" for each in real]
        yield _header(op, inputs, extras, [_number_type(op, op.outputs[0], "float")])


def _forms(op: Definition) -> Iterator[tuple[dict[str, Setting], Callable[[str], list[str]]]]:
    """Yields each set of results that a call can have, with the arguments that select it."""
    masks = any(port.masks for port in op.outputs)
    for batched, masked in product(
        (False, True)[: 1 + bool(op.offsets)], (False, True)[: 1 + masks]
    ):
        settings: dict[str, Setting] = {BATCHED: batched, "errors": "mask" if masked else "raise"}
        yield settings, partial(_extras, op, batched, masked if masks else None)


def _extras(op: Definition, batched: bool, masked: bool | None, offsets_type: str) -> list[str]:
    extras = []
    for each in op.parameters:
        if each.name != "errors" or masked is None:
            extras.append(_parameter(each))
        elif masked:
            extras += ["*"] * any("=" in text for text in extras) + ['errors: Literal["mask"]']
        else:
            extras.append(
                _parameter(replace(each, choices=tuple(c for c in each.choices if c != "mask")))
            )
    if op.offsets:
        extras += ["*"] * ("*" not in extras)
        extras.append(f"{op.offsets.name}: {offsets_type if batched else 'None = None'}")
    return extras


def _header(
    op: Definition, inputs: Sequence[str], extras: Sequence[str], results: Sequence[str]
) -> str:
    args = [
        f"{port.name}: {type}"
        + f" = {port.default}" * (port.default is not None and "ArrayT" not in inputs[k:])
        for k, (port, type) in enumerate(zip(op.required_inputs, inputs, strict=False))
    ]
    args = [f"{op.variadic}: Sequence[{inputs[0]}]", *extras] if op.variadic else [*args, *extras]
    result = results[0] if len(results) == 1 else f"tuple[{', '.join(results)}]"
    line = f"def {op.python_name}({', '.join(args)}) -> {result}:"
    if len(line) + len(" ...") <= WIDTH:
        return line
    return "\n".join(
        [f"def {op.python_name}(", *(f"    {arg}," for arg in args), f") -> {result}:"]
    )


def _parameter(parameter: Parameter) -> str:
    name, default = parameter.name, parameter.default
    if parameter.kind == "type":
        return f"{name}: TypeLike" + " | None = None" * (default is not None)
    if parameter.kind == "shaping" or parameter.type in REALS:
        type: str | None = _ANNOTATIONS[str(parameter.type)]
        if default == OPTIONAL:
            return f"{name}: {str(type).replace('[Number]', '[Number | None]')} | None = None"
        return f"{name}: {type}" + f" = {default}" * (default is not None)
    if parameter.kind == "value" and default == Type(str(parameter.type)).max:
        return f"{name}: Number | None = None"  # The greatest value is no limit.
    type = {"value": "Number", "flag": "bool"}.get(parameter.kind)
    type = type or f"Literal[{', '.join(map(literal, parameter.choices))}]"
    if len(name) + len(type) > WIDTH - 30:
        type = "str"
    return f"{name}: {type}" + ("" if default is None else f" = {literal(default)}")


def _number_type(op: Definition, port: Port, of_variable: str = "Any") -> str:
    """The Python type of a single result: Any if the arguments decide between int and float."""
    if port.type in list(Type):
        return type(Type(port.type).loaded.lanes(0).item()).__name__
    if not any(
        each in (*FLOATS, *COMPLEXES) for choices in op.options().values() for each in choices
    ):
        return "int"
    return of_variable if port.type in op.types else "Any"


def _host_type(op: Definition, port: Port, settings: Mapping[str, Setting]) -> str:
    flat = port.length or port.counted or (port.columns and not settings[BATCHED])
    per_record = settings[BATCHED] and (port.per_record or port.cuts or port.masks)
    if port.shape:
        return "Any"  # A number, if the shape has no axes.
    if not (op.elementwise or port.like or flat or per_record):
        return _number_type(op, port)
    if port.type == Type.BYTES and flat:
        return "bytes"
    named = port.type in list(Type) and not Type(port.type).extends_numpy
    return f"NDArray[np.{Type(port.type).dtype}]" if named else "NDArray[Any]"


def signature_of(op: Definition) -> str:
    """Returns the op's signature as one line, in the types of specs."""
    args = [
        f"{port.name}: {port.type}" + f" = {port.default}" * (port.default is not None)
        for port in op.required_inputs
    ]
    args = [f"{op.variadic}: [{op.inputs[0].type}, ...]"] if op.variadic else args
    for each in op.parameters:
        optional = each.widens is not None or (each.kind == "shaping" and each.default == OPTIONAL)
        default = None if optional else each.default
        args.append(each.name if each.default is None else f"{each.name}={default}")
    args += [f"{op.offsets.name}=None"] if op.offsets else []
    results = ", ".join(" ".join(port.type.split()) for port in op.outputs_for({}))
    return f"({', '.join(args)}) -> {results}"


def facts_of(op: Definition) -> list[str]:
    """Returns sentences on the op's types and parameters, and then its guarantees."""
    facts = [f"{name} is one of {', '.join(types)}." for name, types in op.types.items()]
    for each in (each for each in op.parameters if len(each.choices) > 1):
        facts.append(f"{each.name} is one of {', '.join(map(str, each.choices))}.")
    return [*facts, *guarantees_of(op)]


def guarantees_of(op: Definition) -> list[str]:
    """Returns sentences on the op's error bound, its domains and its laws."""
    facts = []
    if op.ulp:
        bound = (
            f"off by at most {op.ulp} ULP of {op.ulp_of}"
            if op.ulp_of
            else f"within {op.ulp} ULP of the rounded one"
        )
        facts.append(f"A float result is {bound}.")
    if op.contracts:
        needs = ", ".join(op.contracts.requires)
        facts.append(f"A domain must have {needs}." if needs else "It takes any domain.")
    return [*facts, f"Laws: {laws_of(op)}."] if op.laws else facts


def laws_of(op: Definition) -> str:
    """Returns the op's laws, with their parameters."""
    texts = []
    for law in op.laws:
        given = [
            value
            for value in (law.element, law.low, law.high, law.op, law.dual)
            if value is not None
        ]
        shown = [literal(value) if isinstance(value, int) else str(value) for value in given]
        text = f"{law.name}({', '.join(shown)})" if shown else law.name
        texts.append(text + f" over {law.over}" * bool(law.over))
    return ", ".join(texts)
