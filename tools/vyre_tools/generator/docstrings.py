"""The docstrings of generated functions and of helpers' modules."""

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from vyre.calls.parameters import OPTIONAL
from vyre.ir import Failure, Type
from vyre.spec import source
from vyre.spec.definition import Definition, Example, Parameter, Port
from vyre_tools.generator.functions import guarantees_of
from vyre_tools.generator.helpers import Helper
from vyre_tools.generator.literals import WIDTH, docstring, literal

_INDENT = "    "
_WIDTH = WIDTH - len(_INDENT + '""""""')
_FORMS = {"integer": "An integer", "integers": "An integer or several", "flag": "True or False"}


def of_function(op: Definition) -> str:
    """Returns the text between the triple quotes of an op's function, without its indentation."""
    paragraphs = [
        op.summary or op.display_name or f"Runs the op {op.id}.",
        *op.description.split("\n\n"),
        f"Deprecated: {op.deprecated}" if op.deprecated else "",
        _meaning(op),
        " ".join(guarantees_of(op)),
    ]
    examples = (_example(op, each) for each in op.examples)
    return _joined(
        *(textwrap.fill(text, _WIDTH) for text in paragraphs),
        _section("Args", _arguments(op)),
        _section("Returns", (_result(op, port) for port in op.outputs)),
        _section("Raises", _exceptions(op)),
        _section("Examples", (text for text in examples if len(text) < _WIDTH - len(_INDENT))),
    )


def of_helper(helper: Helper) -> str:
    """Returns the same for a helper's module: the comment of its file, and its hooks."""
    title = f"The helper {helper.name}, from helpers/{helper.name}.toml."
    comment = "".join(each for each in helper.comment if each.isprintable() or each == "\n")
    paragraphs = (textwrap.fill(text, _WIDTH) for text in re.split(r"\n\s*\n", comment))
    hooks = (f"{name}: {meaning}" for name, meaning in helper.hooks.items())
    return _joined(title, *paragraphs, _section("A spec that uses it defines", hooks))


def _meaning(op: Definition) -> str:
    """The formula, unless it only refers to those of a domain."""
    if op.meaning is None or (op.contracts and op.contracts.functions):
        return ""
    return f"Over unbounded integers: {ast.unparse(source.parse_expression(op.meaning, 'meaning'))}"


def _joined(*blocks: str) -> str:
    return docstring("\n\n".join(filter(None, blocks)) + "\n")


def _section(title: str, entries: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, initial_indent=_INDENT, subsequent_indent=2 * _INDENT)
    lines = [*map(wrapper.fill, entries)]
    return "\n".join([f"{title}:", *lines]) if lines else ""


def _either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _dtypes(names: Iterable[object]) -> str:
    """Types under their NumPy names, in the order of the table of types."""
    wanted = {Type(str(name)).of_array for name in names}
    return _either([type.row.numpy for type in Type if type in wanted])


def _first_input_of(op: Definition, variable: str) -> str | None:
    return next((op.variadic or port.name for port in op.inputs if port.type == variable), None)


def _arguments(op: Definition) -> Iterator[str]:
    if op.variadic:
        yield f"{op.variadic}: A sequence of arrays of {_dtypes(op.choices(op.inputs[0].type))}."
    for port in () if op.variadic else op.required_inputs:
        first = _first_input_of(op, port.type) if port.type in op.types else port.name
        if port.type == Type.BYTES:
            yield f"{port.name}: Bytes, or an array of uint8."
        else:
            kind = _dtypes(op.choices(port.type)) if first == port.name else f"the type of {first}"
            amount = "One value, or one for each record," if port.per_record else "Values"
            yield f"{port.name}: {amount} of {kind}."
    yield from (f"{each.name}: {_parameter(op, each)}." for each in op.parameters)
    if port_of_offsets := op.offsets:
        name, data = port_of_offsets.name, port_of_offsets.cuts
        yield f"{name}: For a batch, n + 1 rising offsets that cut {data} into n records."


def _parameter(op: Definition, parameter: Parameter) -> str:
    match parameter.kind:
        case "value":
            return f"A number of {_dtypes([parameter.type])}"
        case "shaping":
            return _FORMS[str(parameter.type)] + ", or None" * (parameter.default == OPTIONAL)
        case "type":
            return f"One of {_dtypes(parameter.choices)}"
    return _either([literal(each) for each in parameter.choices or (True, False)])


def _result(op: Definition, port: Port) -> str:
    if port.type in list(Type):
        kind = f" of {_dtypes([port.type])}"
    elif first := _first_input_of(op, port.type):
        kind = f" of the type of {first}"
    else:
        kind = f" of {port.type}" if port.type in op.arguments else ""
    label = f"{port.name}: " if len(op.outputs) > 1 else ""
    if port.cuts:
        return f"{label}For a batch only, the offsets of the records in {port.cuts}."
    if port.masks:
        return f'{label}With errors="mask" only, whether each record is good.'
    if port.shape:
        return f"{label}An array{kind}."
    if op.elementwise:
        return (
            f"A value{kind} for each element"
            + " of the broadcast inputs" * (len(op.inputs) > 1)
            + "."
        )
    if port.like:
        return f"{label}An array{kind}, shaped like {port.like}."
    if port.per_record and port.columns:
        return f"{label}{port.columns} values{kind}, or for a batch a row of them for each record."
    if port.length or port.counted:
        rows = f"An array{kind}, with {port.columns} columns"
        return f"{label}{rows if port.columns else f'A flat array{kind}'}."
    return (
        f"{label}One value{kind}" + ", or for a batch one for each record" * port.per_record + "."
    )


def _exceptions(op: Definition) -> Iterator[str]:
    required = [each.failure for each in op.requirements]
    of_data = [*op.errors.values(), *(required if op.elementwise else ())]
    of_call = [*(each.failure for each in op.restrictions), *(() if op.elementwise else required)]
    for exception, failures in (("DataError", of_data), ("VyreError", of_call)):
        yield from (f"{exception}: {_condition(each)}." for each in failures)


def _condition(failure: Failure) -> str:
    """A failure's problem, without the value and the position that only a call can give."""
    return re.sub(r" \{value\}|, at offset \{\},", "", failure.problem).replace("{}", "N")


def _example(op: Definition, example: Example) -> str:
    count = len(op.required_inputs)
    args = [*map(_argument, op.required_inputs, example.inputs, example.shapes)]
    args = [f"[{', '.join(args)}]"] if op.variadic else args
    args += [f"{name}={literal(value)}" for name, value in example.parameters.items()]
    args += [f"{op.inputs[-1].name}={_shown(offsets)}" for offsets in example.inputs[count:]]
    return f"{op.python_name}({', '.join(args)}) gives {_shown(example.output)}."


def _argument(port: Port, value: object, shape: tuple[int, ...] | None) -> str:
    """A call takes rows of bytes only as an array."""
    if len(shape or ()) > 1 and port.takes_as_bytes(value):
        return f"np.uint8({_shown(_as_numbers(value))})"
    return _shown(value)


def _as_numbers(value: object) -> object:
    if isinstance(value, str):
        return tuple(value.encode())
    return tuple(map(_as_numbers, value)) if isinstance(value, tuple) else value


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, str):
        return repr(value.encode())
    return repr(value) if isinstance(value, float | complex) else literal(value)
