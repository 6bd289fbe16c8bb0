"""The checks of a spec that its schema cannot express and that need no compilation."""

import keyword
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from vyre.calls.parameters import OPTIONAL
from vyre.codegen.wgsl.spellings import FAST_PATHS
from vyre.errors import Fault, suggest
from vyre.ir import reports
from vyre.ir.types import ELEMENTS, FLOATS, REALS, VALUES, Type
from vyre.ir.validator import MAX_GROUP_SIZE
from vyre.spec.definition import BATCHED, MORE, Definition, Parameter
from vyre.spec.documents.document import Document
from vyre.spec.documents.positions import Path
from vyre.spec.source import SPELLINGS
from vyre_conform.laws.archetypes import ARCHETYPES
from vyre_conform.laws.formulas import LAWS
from vyre_tools.loader.findings import Finding, output_path
from vyre_tools.loader.tensors import check_constants, check_contracts, check_layout_keys
from vyre_tools.loader.windows_and_batches import check_batch, check_window

RESERVED_FAMILIES = ("domain", "get", "specs", "tests")
_SHAPES = ("shape", "like", "length", "capacity", "estimate", "cuts", "per_record", "masks")
_TAKEN_IN_MODULES = "bool bytes float int np object overload str tuple warnings".split()
_MORE_LAWS = "declare more that it obeys, which `vyre infer ID` lists"


def check_structure(document: Document, op: Definition) -> bool:
    """Records every finding, and returns whether the kernel can still be compiled."""
    compilable = True
    for rule in _RULES:
        if document.broken.isdisjoint(rule.reads.split()):
            for path, problem, fix in rule.check(document, op):
                document.fault(path, rule.id, problem, fix)
                compilable &= not rule.blocks
    return compilable


def is_about_laws(fault: Fault) -> bool:
    """Returns whether a fault says only that laws are missing, too few or wrong."""
    return fault.id == "law" or fault.fix == _MORE_LAWS or fault.problem == "the file has no 'laws'"


def _identity(_: Document, op: Definition) -> Iterator[Finding]:
    return check_identity(op.id, op.python_name)


def check_identity(id: str, python_name: str) -> Iterator[Finding]:
    """Yields the reasons why an id or a function's name cannot be used in a generated package."""
    family, *rest = id.split(".")
    if family in RESERVED_FAMILIES:
        yield ("id",), f"{family!r} is a name of the generated package", "use another family"
    if any(re.fullmatch(r"v\d+", part) for part in rest):
        yield ("id",), "a part of the id reads as a version's folder", "set `version` instead"
    if keyword.iskeyword(python_name) or python_name in _TAKEN_IN_MODULES:
        problem = f"a function cannot be called {python_name!r}"
        yield ("python_name",), problem, "set python_name to another name"


def _names(document: Document, op: Definition) -> Iterator[Finding]:
    common: list[tuple[Path, str]] = [
        *((("signature", "inputs", k), port.name) for k, port in enumerate(op.inputs)),
        *((output_path(document, k), port.name) for k, port in enumerate(op.outputs)),
        *((("parameters", each.name), each.name) for each in op.parameters),
        *((("window", "carry", name), name) for name in (op.window.carry if op.window else ())),
        *(
            ((key, name), name)
            for key in ("types", "constants", "errors")
            for name in getattr(op, key)
        ),
    ]
    forms: list[list[tuple[Path, str]]] = [[(("buffers", p.name), p.name) for p in op.buffers]]
    for k, variant in enumerate(op.variants):
        forms.append(
            [(("variants", k, "buffers", port.name), port.name) for port in variant.buffers]
        )
        forms[-1] += [
            (("variants", k, "constants", name), name)
            for name in variant.constants.keys() - op.constants.keys()
        ]
    for own in forms:
        seen = {
            *map(str, Type),
            *keyword.kwlist,
            "warnings",
            "domain",
            "variant",
            "workgroup_size",
            "features",
            BATCHED,
            MORE,
            *reports.NAMES,
        }
        for path, name in (*common, *own):
            if name in seen:
                yield path, f"the name {name!r} is taken", "use another"
            seen.add(name)
    for k, variant in enumerate(op.variants):
        if variant.name in [each.name for each in op.variants[:k]]:
            yield ("variants", k, "name"), f"two variants are called {variant.name!r}", "rename one"


def _types(document: Document, op: Definition) -> Iterator[Finding]:
    known = [*map(str, ELEMENTS), *op.types]
    chosen = [each.name for each in op.parameters if each.kind == "type"]
    ports = [(("signature", "inputs", k), port, known) for k, port in enumerate(op.inputs)]
    outputs = [(k, port) for k, port in enumerate(op.outputs) if port.type.strip().isidentifier()]
    for path, port, names in (
        *ports,
        *((output_path(document, k), p, known + chosen) for k, p in outputs),
    ):
        if port.type in VALUES and port.type not in names:
            fix = f"take U32, and read it through view({port.name}, {port.type})"
            yield path, f"{port.type} is a type of kernels, not of signatures", fix
        elif port.type not in names:
            yield path, f"there is no type {port.type!r:.80}", suggest(port.type, names)
    for name in op.types.keys() - {port.type for port in op.inputs}:
        yield ("types", name), f"no input has the type {name}", "use it, or make it a parameter"


def _signature(document: Document, op: Definition) -> Iterator[Finding]:
    if {"output", "outputs"} <= document.data["signature"].keys():
        yield ("signature", "output"), "there are both output and outputs", "keep one"
    inputs = [port.name for port in op.inputs]
    for k, port in enumerate(op.outputs):
        path = output_path(document, k)
        shapes = [key for key in _SHAPES if getattr(port, key)]
        shapes = shapes[1:] if port.shape and (op.elementwise or port.counted) else shapes
        if op.elementwise and (k or shapes or not port.clear):
            yield path, "an elementwise op has one plain output", "declare [[passes]] for more"
        elif len(shapes) > 1:
            yield path, f"{port.name} has both {shapes[0]} and {shapes[1]}", "keep one"
        elif port.columns and not (port.length or port.counted or port.per_record):
            fix = "give it one, in elements, or make it per_record"
            yield path, f"{port.name} has columns and no length", fix
        elif port.like and port.like not in inputs:
            yield (*path, "like"), f"there is no input {port.like!r}", suggest(port.like, inputs)


def _archetype(document: Document, op: Definition) -> Iterator[Finding]:
    shape, name = ARCHETYPES[op.archetype], op.archetype
    change = "change the signature or the archetype"
    if shape.inputs not in (None, len(op.inputs)):
        yield (
            ("signature", "inputs"),
            f"{name} takes {shape.inputs} inputs, not {len(op.inputs)}",
            change,
        )
    if shape.first_input not in (None, *(port.type for port in op.inputs[:1])):
        yield ("signature", "inputs", 0), f"{name} takes {shape.first_input} first", change
    if (
        shape.elementwise
        and shape.inputs
        and "Bytes" in [p.type for p in (*op.inputs, *op.outputs)]
    ):
        yield ("signature",), f"{name} works on numbers, not Bytes", change
    if shape.outputs and op.outputs[0].type not in shape.outputs:
        yield output_path(document, 0), f"{name} gives " + " or ".join(shape.outputs), change
    if shape.elementwise is True and not op.elementwise:
        yield ("passes",), f"{name} is elementwise and has no passes", "use collection or tensor"
    if shape.elementwise is False and op.elementwise:
        yield ("archetype",), f"{name} is not elementwise", "declare the op's [[passes]]"
    if len(op.laws) < shape.laws and "laws" in document.data:
        yield ("laws",), f"{name} needs at least {shape.laws} laws", _MORE_LAWS


def _category(document: Document, op: Definition) -> Iterator[Finding]:
    if "category" in document.data and op.category == "A" and op.intrinsic:
        yield ("intrinsic",), "category A has no intrinsic", 'remove it, or set category = "C"'
    if op.category == "C" and not (op.intrinsic and op.elementwise):
        fix = 'add [intrinsic] to an elementwise op, or set category = "A"'
        yield ("category",), "category C is an intrinsic on scalars", fix


def _kernel(_: Document, op: Definition) -> Iterator[Finding]:
    if op.intrinsic:
        spelling = op.intrinsic["wgsl"].strip()
        known = [
            name
            for name, count in (FAST_PATHS if op.kernel else SPELLINGS)
            if count == len(op.inputs)
        ]
        if spelling not in known:
            otherwise = "use one of " + " ".join(sorted(known)) if known else "write a kernel"
            problem = f"vyre knows no WGSL {spelling!r} of {len(op.inputs)} operands"
            problem += "" if op.kernel else " that has a meaning without a kernel"
            yield ("intrinsic", "wgsl"), problem, suggest(spelling, known, otherwise)
    elif not op.kernel.strip() and op.elementwise:
        yield ("kernel",), "the op has no kernel", 'add one, such as kernel = "a ^ b"'
    for path, size in (
        (("workgroup_size",), op.workgroup_size),
        *((("variants", k), each.workgroup_size or 1) for k, each in enumerate(op.variants)),
    ):
        if size > MAX_GROUP_SIZE:
            yield path, f"a workgroup has {size} invocations", f"use at most {MAX_GROUP_SIZE}"


def _form(document: Document, op: Definition) -> Iterator[Finding]:
    if op.elementwise:
        for key in {"buffers", "window", "errors"} & document.data.keys():
            yield (key,), f"an elementwise op has no {key}", "remove it, or declare [[passes]]"
    if op.elementwise and op.behaviour not in ("pointwise", "view"):
        yield ("behaviour",), "an elementwise op is pointwise, or a view", "remove this key"
    for k, variant in enumerate(op.variants):
        if op.elementwise and (variant.passes or variant.workgroup_size):
            problem = "a variant of an elementwise op is an estimate, with no passes of its own"
            yield ("variants", k), problem, "give it only a kernel and constants"
        if variant.buffers and not variant.passes:
            yield (
                ("variants", k, "buffers"),
                "these buffers have no passes",
                "give the variant both",
            )


def _without_inputs(_: Document, op: Definition) -> Iterator[Finding]:
    if op.inputs:
        return
    if op.elementwise:
        fix = "declare [[passes]], and give the output a length or a shape"
        yield ("signature", "inputs"), "an elementwise op needs an input", fix
    elif op.behaviour != "global":
        yield ("behaviour",), "an op with no input has nothing to view or fuse", "remove this key"
    if op.contracts:
        yield ("contracts",), "an op with no input is in no domain", "remove this key"
    if op.window and op.window.axes:
        yield ("window", "axes"), "an op with no input cannot be cut", "remove this key"


def _errors(_: Document, op: Definition) -> Iterator[Finding]:
    choices = [{*each.choices} for each in op.parameters if each.name == "errors"]
    if op.elementwise and op.requirements and choices != [{"raise", "ignore"}]:
        fix = 'add the parameter errors = { choices = ["raise", "ignore"], default = "raise" }'
        yield ("requirements",), "nothing says when this elementwise op checks them", fix
    integers = [p.name for p in op.inputs if {*op.choices(p.type)}.isdisjoint(FLOATS)]
    for name, failure in op.errors.items():
        if reports.VALUE in failure.problem and (failure.of not in integers or failure.record):
            fix = "set `of` to an input of integers, and give it no `record`"
            yield ("errors", name), f"nothing says what {reports.VALUE} stands for", fix


def _parameters(document: Document, op: Definition) -> Iterator[Finding]:
    optional = False
    for k, port in enumerate(op.required_inputs):
        if port.default is None and optional:
            path: Path = ("signature", "inputs", k)
            yield path, f"{port.name} has no default, after one that has", "move it up"
        optional |= port.default is not None
    for each in op.parameters:
        path = ("parameters", each.name)
        if len(document.data["parameters"][each.name].keys() - {"default", "widens", "bits"}) > 1:
            yield (
                path,
                f"{each.name} is of two kinds",
                "keep one of type, shaping, types and choices",
            )
        elif each.kind == "value" and op.elementwise:
            yield path, "an elementwise op takes its numbers as inputs", "make it an input"
        elif each.default is None and optional:
            yield path, f"{each.name} has no default, after one that has", "move it up"
        elif each.default is not None and (fix := _default_fix(op, each)):
            yield (*path, "default"), f"{each.name} cannot be {each.default!r:.80}", fix
        elif document.data["parameters"][each.name].get("widens") and not _can_widen(op, each):
            fix = "give it a type variable as its default, and name only choices that come earlier"
            yield (*path, "widens"), f"{each.name} cannot widen like this", fix
        optional |= each.default is not None


def _can_widen(op: Definition, parameter: Parameter) -> bool:
    earlier = {each.name: each.choices for each in op.parameters[: op.parameters.index(parameter)]}
    named = (value in earlier.get(name, ()) for name, value in (parameter.widens or {}).items())
    return parameter.default in op.types and all(named)


def _default_fix(op: Definition, parameter: Parameter) -> str | None:
    default = parameter.default
    if parameter.type in REALS:
        return None if type(default) in (int, float) else "use a number"
    if parameter.kind == "shaping" and parameter.type != "flag":
        return None if type(default) is int or default == OPTIONAL else 'use an integer, or "none"'
    if parameter.kind in ("flag", "shaping"):
        return None if isinstance(default, bool) else "use true or false, or give it a type"
    if parameter.kind == "value":
        kind = Type(str(parameter.type))
        fits = type(default) is int and kind.min <= default <= kind.max
        return None if fits else f"use an integer from {kind.min} to {kind.max}"
    allowed = [*map(str, parameter.choices)]
    allowed += [name for name, types in op.types.items() if {*types} <= {*parameter.choices}]
    return None if default in allowed else suggest(str(default), allowed)


def _laws(_: Document, op: Definition) -> Iterator[Finding]:
    for k, law in enumerate(op.laws):
        rule = LAWS[law.name]
        if op.shaped or not op.inputs:
            kind = "a layout" if op.shaped else "no input"
            yield ("laws", k), f"an op with {kind} has no laws", "remove it"
            continue
        if not rule.applies(op):
            inputs = " or ".join(map(str, rule.arities))
            problem = f"{law.name} is a law of elementwise ops with {inputs} inputs of one type"
            yield ("laws", k), problem, "remove it"
        for key in ("element", "low", "high", "op", "dual"):
            if getattr(law, key) is not None and key not in rule.parameters:
                yield ("laws", k, key), f"{law.name} has no {key}", "remove it"
        first = op.choices(op.inputs[0].type)
        covered = [Type(name) for name in first if name in ELEMENTS and law.covers(Type(name))]
        if law.over and not covered:
            yield ("laws", k, "over"), f"the op takes no {law.over}", "remove the law"
        elif isinstance(law.element, float) and not all(each.floating for each in covered):
            yield (
                ("laws", k, "element"),
                "a float cannot stand for an integer",
                'add over = "floats"',
            )


def _examples(_: Document, op: Definition) -> Iterator[Finding]:
    names = [each.name for each in op.parameters]
    for k, example in enumerate(op.examples):
        if len(example.inputs) not in (len(op.inputs), len(op.required_inputs)):
            problem = f"the example has {len(example.inputs)} inputs"
            yield ("examples", k, "inputs"), problem, f"give it {len(op.required_inputs)}"
        given = zip(op.inputs, example.inputs, example.shapes, strict=False)
        for place, (port, value, shape) in enumerate(given):
            path = ("examples", k, "inputs", place)
            if shape is None:
                yield path, f"the rows of {port.name} differ in length", "make them equal"
            elif port.takes_as_bytes(value) and not _holds_bytes(value):
                yield path, f"{port.name} is bytes", "give it strings, or integers from 0 to 255"
        for name in example.parameters.keys() - names:
            fix = suggest(name, names, "remove it")
            yield ("examples", k, "parameters", name), f"there is no parameter {name!r}", fix


def _holds_bytes(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_holds_bytes, value))
    return isinstance(value, str) or (isinstance(value, int) and 0 <= value <= Type.U8.max)


class _Rule(NamedTuple):
    id: str
    check: Callable[[Document, Definition], Iterator[Finding]]
    blocks: bool
    """Whether a finding rules out compiling the kernel."""
    reads: str = ""
    """The keys whose faults would make the findings false."""


_RULES = (
    _Rule("bad-name", _identity, False),
    _Rule("repeated-name", _names, True),
    _Rule("unknown-type", _types, True, "types parameters"),
    _Rule("signature", _signature, True, "passes"),
    _Rule("archetype", _archetype, False, "passes"),
    _Rule("category", _category, False, "passes intrinsic"),
    _Rule("kernel", _kernel, True, "passes intrinsic kernel"),
    _Rule("form", _form, False, "passes"),
    _Rule("signature", _without_inputs, True, "passes"),
    _Rule("parameter", _parameters, True, "passes types"),
    _Rule("form", _errors, True, "passes parameters types"),
    _Rule("window", check_window, True, "buffers variants"),
    _Rule("batch", check_batch, True, "passes parameters window"),
    _Rule("layout", check_layout_keys, True, "passes parameters layout"),
    _Rule("layout", check_constants, True, "parameters layout constants variants"),
    _Rule("contract", check_contracts, True, "types"),
    _Rule("law", _laws, False, "passes"),
    _Rule("example", _examples, False, "parameters"),
)
