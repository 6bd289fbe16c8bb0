"""The typed, documented Python function of an op."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from vyre.ir import Type
from vyre.lang.definition import Definition, Example, Parameter, Port
from vyre_tools.generator.literals import WIDTH, docstring, literal


@dataclass(frozen=True)
class Function:
    """The pieces of source that the module's template puts together."""

    overloads: list[str]
    header: str
    docstring: str


def function_of(op: Definition) -> Function:
    """An Array among the inputs gives Arrays; otherwise the results are host values."""
    count = len(op.inputs)
    overloads = [
        _header(
            op,
            ["Host"] * k + ["ArrayT"] + ["Operand"] * (count - k - 1),
            ["ArrayT"] * len(op.outputs),
        )
        for k in range(count)
    ]
    overloads.append(_header(op, ["Host"] * count, [_host_type(op, port) for port in op.outputs]))
    if op.elementwise:
        overloads.insert(0, _header(op, ["Number"] * count, [_number_type(op.outputs[0])]))
    return Function(
        overloads,
        _header(op, ["Operand"] * count, ["object"]),
        _docstring(op),
    )


def _header(op: Definition, inputs: Sequence[str], results: Sequence[str]) -> str:
    args = [f"{port.name}: {type}" for port, type in zip(op.inputs, inputs, strict=True)]
    args += map(_parameter, op.parameters)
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
    type = {"value": "int", "flag": "bool"}.get(parameter.kind)
    type = type or f"Literal[{', '.join(map(literal, parameter.choices))}]"
    if len(name) + len(type) > WIDTH - 30:
        type = "str"
    return f"{name}: {type}" + ("" if default is None else f" = {literal(default)}")


def _number_type(port: Port) -> str:
    return {"Bool": "bool", "F32": "float"}.get(port.type, "int")


def _host_type(op: Definition, port: Port) -> str:
    if not (op.elementwise or port.like or port.length):
        return _number_type(port)
    if port.type == Type.BYTES and port.length:
        return "bytes"
    return f"NDArray[np.{Type(port.type).dtype}]" if port.type in list(Type) else "NDArray[Any]"


def signature_of(op: Definition) -> str:
    """The op as one line, in the types of specs."""
    args = [f"{port.name}: {port.type}" for port in op.inputs]
    args += [p.name if p.default is None else f"{p.name}={p.default}" for p in op.parameters]
    results = ", ".join(" ".join(port.type.split()) for port in op.outputs)
    return f"({', '.join(args)}) -> {results}"


def facts_of(op: Definition) -> list[str]:
    """Sentences on the op's types, parameters and laws."""
    facts = [f"{name} is one of {', '.join(types)}." for name, types in op.types.items()]
    facts += [f"{p.name} is one of {', '.join(p.choices)}." for p in op.parameters if p.choices]
    return [*facts, f"Laws: {laws_of(op)}."] if op.laws else facts


def laws_of(op: Definition) -> str:
    """The laws with their parameters."""
    texts = []
    for law in op.laws:
        given = [
            value
            for value in (law.element, law.low, law.high, law.op, law.dual)
            if value is not None
        ]
        shown = [value if isinstance(value, str) else literal(value) for value in given]
        texts.append(f"{law.name}({', '.join(shown)})" if shown else law.name)
    return ", ".join(texts)


def _docstring(op: Definition) -> str:
    paragraphs = [
        op.summary or op.display_name or f"The op {op.id}.",
        *op.description.split("\n\n"),
    ]
    paragraphs += [f"Deprecated: {op.deprecated}" if op.deprecated else "", " ".join(facts_of(op))]
    width = WIDTH - len('    """')
    blocks = [
        "\n".join(map(docstring, textwrap.wrap(text, width - 8))) for text in paragraphs if text
    ]
    blocks += [text for each in op.examples if len(text := _example(op, each)) < width - 8]
    first, *rest = blocks
    return first + "".join(f"\n\n{block}" for block in rest) + "\n" * (bool(rest) or "\n" in first)


def _example(op: Definition, example: Example) -> str:
    def shown(value: object) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(shown, value))}]"
        return repr(value.encode()) if isinstance(value, str) else literal(value)

    args = [*map(shown, example.inputs), *(f"{k}={v!r}" for k, v in example.parameters.items())]
    return docstring(f"{op.python_name}({', '.join(args)}) gives {shown(example.output)}.")
