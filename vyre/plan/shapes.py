"""Infers the types and shapes of a call's results from the op's spec."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from vyre.errors import VyreError
from vyre.frontend.settings import output_types, refusal
from vyre.ir import Apply, Expr, Length, Program, Type
from vyre.ir.schedule import buffer_lengths, size
from vyre.ir.tree import walk
from vyre.plan.graph import Meta, Settings
from vyre.plan.programs import sealed_program
from vyre.spec import layouts
from vyre.spec.contracts import obligations
from vyre.spec.definition import BATCHED, Definition
from vyre.spec.formula_functions import broadcast
from vyre.spec.layouts import UNKNOWN, Arguments


@lru_cache(4096)
def settled(op: Definition, given: Settings) -> Settings:
    """Returns an op's settings with the defaults filled in, sorted so as to serve as a key.

    Raises VyreError if they break one of the op's restrictions.
    """
    settings = op.settle(dict(given))
    if failure := refusal(op, settings):
        raise VyreError(failure.problem, failure.fix)
    return tuple(sorted(settings.items()))


@lru_cache(4096)
def infer_results(
    op: Definition, settings: Settings, parameters: Arguments, inputs: tuple[Meta, ...]
) -> tuple[Meta, ...]:
    """Returns the Meta of each result. Raises VyreError if the inputs do not fit the op."""
    domain = op.domain or next(filter(None, (meta.domain for meta in inputs)), None)
    if inputs:
        obligations(op, domain, Type(str(dict(settings).get("T", inputs[0].type))))
    shapes = layouts.result_shapes(op, parameters, (m.shape for m in inputs)) if op.shaped else {}
    if op.elementwise:
        shape = shapes[op.outputs[0].name] if shapes else _broadcast(op, inputs)
        first, rest = Meta(_output_type(op, settings).of_array, shape), []
        is_resized = shapes and first.known and inputs[0].known and first.size != inputs[0].size
        if is_resized and broadcast(inputs[0].shape, shape) != shape:
            problem = f"the layout of {op.id} turns the shape {inputs[0].shape} into {shape}"
            raise VyreError(problem, "make it keep the number of elements, or broadcast them")
    else:
        first, *rest = _of_passes(op, settings, parameters, inputs, shapes)
    if max(first.shape, default=0) >> 63 > 0:
        raise VyreError(f"{op.id} would give the shape {first.shape}", "keep extents below 2^63")
    closed = op.contracts and "closure" in op.contracts.provides
    return (first._replace(domain=domain) if closed else first, *rest)


def _of_passes(
    op: Definition,
    settings: Settings,
    parameters: Arguments,
    inputs: Sequence[Meta],
    shapes: Mapping[str, tuple[int, ...]],
) -> list[Meta]:
    chosen, program = dict(settings), sealed_program(op, settings)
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
    for names in () if op.shaped else (split, *_of_one_length(program)):
        _require_one_shape(op, {name: metas[name].shape for name in names if name in metas})
    values = {name: meta.size for name, meta in metas.items()}
    values |= dict.fromkeys((param.name for param in program.parameters), 0)
    if known:
        values |= layouts.values(op, parameters, (meta.shape for meta in inputs), values)
    values = buffer_lengths(program, values)
    for each in program.requirements if known and not op.staged else ():
        if all(name in metas for name in _lengths_in(each.condition)) and not size(
            each.condition, values
        ):
            raise VyreError(each.failure.problem, each.failure.fix)
    results = []
    for port, buffer in zip(op.outputs_for(chosen), program.outputs, strict=False):
        length = values[buffer.name]
        if known and length < 0:
            problem = f"{port.name} of {op.id} would have {length} elements"
            raise VyreError(problem, "check the parameters against the length of the input")
        per_record = (port.per_record or port.masks) and chosen.get(BATCHED)
        row = (port.columns,) if port.columns else ()
        shape = metas[port.like].shape if port.like else row
        if port.counted or port.length or port.cuts or per_record:
            rows = length // (port.columns or 1) if known and not port.counted else UNKNOWN
            shape = (rows, *row)
        results.append(Meta(buffer.type.of_array, shapes.get(port.name, shape)))
    return results


def _of_one_length(program: Program) -> Iterator[list[str]]:
    """Yields the pairs of buffers that a requirement says are equally long."""
    for node in walk(each.condition for each in program.requirements):
        match node:
            case Apply("eq", (Length(first), Length(second))):
                yield [first, second]


def _require_one_shape(op: Definition, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Raises unless these inputs have the same shape. A flat one matches any shape."""
    shaped = {name: s for name, s in shapes.items() if len(s) > 1 and UNKNOWN not in s}
    if len({*shaped.values()}) > 1:
        said = ", ".join(f"{name} is {shape}" for name, shape in shaped.items())
        problem = f"the inputs of {op.id} differ in shape: {said}"
        raise VyreError(problem, "give them one shape, or flatten them")


def _lengths_in(condition: Expr) -> list[str]:
    return [node.buffer for node in walk([condition]) if isinstance(node, Length)]


@lru_cache(4096)
def _output_type(op: Definition, settings: Settings) -> Type:
    return output_types(op, dict(settings))[0]


def _broadcast(op: Definition, inputs: Sequence[Meta]) -> tuple[int, ...]:
    if (shape := broadcast(*(tuple(map(abs, meta.shape)) for meta in inputs))) is None:
        shapes = " and ".join(str(meta.shape) for meta in inputs)
        fix = "make each axis equal, or 1, counting from the last"
        raise VyreError(f"{op.id} cannot broadcast the shapes {shapes}", fix)
    open_axes = {
        k for meta in inputs for k, e in enumerate(meta.shape, -len(meta.shape)) if e == UNKNOWN
    }
    return tuple(
        UNKNOWN if k in open_axes and e == 1 else e for k, e in enumerate(shape, -len(shape))
    )
