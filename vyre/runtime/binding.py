"""Matching a call's arguments to an op: its types, its parameters and its result shapes."""

import operator
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from vyre.errors import VyreError, suggest
from vyre.ir import Expr, Length, Type
from vyre.ir.floats import is_float
from vyre.ir.schedule import size
from vyre.ir.tree import walk
from vyre.lang.definition import BATCHED, Definition, Parameter, Setting
from vyre.lang.programs import output_types, refusal
from vyre.runtime.fusion import own_program
from vyre.runtime.graph import UNKNOWN, Meta, Settings
from vyre.runtime.resident import Resident
from vyre.runtime.values import TYPE_OF, HostValue, as_type

Argument = Resident | HostValue
Parameters = tuple[tuple[str, int], ...]


def by_name(
    op: Definition, args: Sequence[object], named: Mapping[str, object]
) -> dict[str, object]:
    """A call's arguments under the names of the op's inputs and parameters."""
    names = op.arguments
    given, positional = dict(zip(names, args, strict=False)), len(names) - bool(op.offsets)
    for name in named.keys() - names:
        raise VyreError(f"{op.id} has no argument {name!r}", suggest(name, names))
    required = [port.name for port in op.required_inputs]
    required += [each.name for each in op.parameters if each.default is None]
    if len(args) > positional or given.keys() & named or {*required} - {*given, *named}:
        problem = f"the arguments do not match {op.id}({', '.join(names)})"
        raise VyreError(problem, "pass " + ", ".join(required) + ", once each")
    return given | dict(named)


def choose_type(op: Definition, variable: str, arguments: Sequence[Argument]) -> Type:
    """The arguments' own type if the op has it, else the first that holds them without loss."""
    choices = [Type(name) for name in op.types[variable]]
    typed = [each for each in arguments if isinstance(each, Resident) or not each.weak]
    floating = any(is_float(each.dtype) for each in typed or arguments)
    choices = [type for type in choices if type.floating == floating] or choices
    own = {type for each in typed or arguments if (type := TYPE_OF.get(each.dtype)) in choices}
    if len(own) == 1 and all(np.can_cast(each.dtype, next(iter(own)).dtype) for each in typed):
        return own.pop()
    if own and typed:
        problem = f"{op.id} is given " + " and ".join(sorted({str(each.dtype) for each in typed}))
        raise VyreError(problem, "convert one operand with astype()")
    for type in choices:
        if all(np.can_cast(each.dtype, type.dtype) for each in typed or arguments):
            return type
    hosts = [each for each in arguments if isinstance(each, HostValue)]
    return next((type for type in choices if all(each.fits(type) for each in hosts)), choices[0])


def read_parameters(
    op: Definition, given: Mapping[str, object]
) -> tuple[dict[str, Setting], Parameters]:
    """The parameters that select a program, and those that it reads when it runs."""
    settings: dict[str, Setting] = {}
    values = []
    for each in op.parameters:
        value, what = given.get(each.name), f"{each.name} of {op.id}"
        if each.kind == "value":
            values.append((each.name, _value(each, each.default if value is None else value, what)))
        elif each.kind == "type" and (value is not None or each.default is None):
            settings[each.name] = as_type(value, what)
        elif isinstance(value, bool | np.bool if each.kind == "flag" else str):
            settings[each.name] = bool(value) if each.kind == "flag" else str(value)
        elif value is not None or each.default is None:
            choices = ", ".join(map(repr, each.choices or (False, True)))
            raise VyreError(f"{what} cannot be {value!r:.80}", f"use one of {choices}")
    return settings, tuple(values)


def _value(parameter: Parameter, value: object, what: str) -> int:
    type = Type(str(parameter.type))
    if isinstance(value, Resident) and not value.ndim:
        value = value.item()
    if not isinstance(value, int | np.integer) or not type.min <= int(value) <= type.max:
        fix = f"pass an integer from {type.min} to {type.max}"
        raise VyreError(f"{what} cannot be {value!r:.80}", fix)
    return operator.index(value)


@lru_cache(4096)
def settled(op: Definition, given: Settings) -> Settings:
    """Complete settings, in the form that caches are keyed by."""
    settings = op.settle(dict(given))
    if failure := refusal(op, settings):
        raise VyreError(failure.problem, failure.fix)
    return tuple(sorted(settings.items()))


@lru_cache(4096)
def infer_results(
    op: Definition, settings: Settings, parameters: Parameters, inputs: tuple[Meta, ...]
) -> tuple[Meta, ...]:
    """The types and shapes of an op's results, from its spec alone."""
    if op.elementwise:
        return (Meta(_output_type(op, settings), _broadcast(op, inputs)),)
    chosen, program = dict(settings), own_program(op, settings)
    metas = {port.name: meta for port, meta in zip(op.inputs_for(chosen), inputs, strict=True)}
    known = all(meta.known for meta in inputs)
    if chosen.get(BATCHED) and len(inputs[-1].shape) != 1:
        problem = f"the offsets of {op.id} have the shape {inputs[-1].shape}"
        raise VyreError(problem, "pass a flat array of n + 1 of them")
    cut = (name for name in (op.window.split if op.window else ()) if name not in program.counted)
    split = {name: metas[name].size for name in cut if name in metas}
    if known and len(set(split.values())) > 1:
        lengths = ", ".join(f"{name} has {length}" for name, length in split.items())
        raise VyreError(f"the inputs of {op.id} differ in length: {lengths}", "make them equal")
    values = dict.fromkeys([*program.buffer, *(param.name for param in program.parameters)], 0)
    values |= {name: meta.size for name, meta in metas.items()} | dict(parameters)
    for each in program.requirements if known and not op.staged else ():
        if all(name in metas for name in _lengths_in(each.condition)) and not size(
            each.condition, values
        ):
            raise VyreError(each.failure.problem, each.failure.fix)
    results = []
    for port, buffer in zip(op.outputs_for(chosen), program.outputs, strict=False):
        assert buffer.length is not None
        values[buffer.name] = length = size(buffer.length, values)
        if known and length < 0:
            problem = f"{port.name} of {op.id} would have {length} elements"
            raise VyreError(problem, "check the parameters against the length of the input")
        per_record = (port.per_record or port.masks) and chosen.get(BATCHED)
        shape = metas[port.like].shape if port.like else ()
        if port.counted or port.length or port.cuts or per_record:
            rows = length // (port.columns or 1) if known and not port.counted else UNKNOWN
            shape = (rows, port.columns) if port.columns else (rows,)
        results.append(Meta(buffer.type, shape))
    return tuple(results)


def _lengths_in(condition: Expr) -> list[str]:
    return [node.buffer for node in walk([condition]) if isinstance(node, Length)]


@lru_cache(4096)
def _output_type(op: Definition, settings: Settings) -> Type:
    return output_types(op, dict(settings))[0]


def _broadcast(op: Definition, inputs: Sequence[Meta]) -> tuple[int, ...]:
    try:
        shape = np.broadcast_shapes(*([abs(extent) for extent in meta.shape] for meta in inputs))
    except ValueError:
        shapes = " and ".join(str(meta.shape) for meta in inputs)
        fix = "make each axis equal, or 1, counting from the last"
        raise VyreError(f"{op.id} cannot broadcast the shapes {shapes}", fix) from None
    open_axes = {
        k for meta in inputs for k, e in enumerate(meta.shape, -len(meta.shape)) if e == UNKNOWN
    }
    return tuple(
        UNKNOWN if k in open_axes and e == 1 else e for k, e in enumerate(shape, -len(shape))
    )
