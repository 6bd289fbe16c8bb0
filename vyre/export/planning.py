"""The launch plan of an export, which is made once and so can never wait for the data.

A step whose sizes are all known is planned as on any device. One with a length that the data decide
becomes a single launch whose sizes are formulas. An array of such a length fills a buffer of its
own, whose size in the plan is 0.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from vyre.backends.protocol import DispatchConfig, Limits
from vyre.errors import DataError, Unsupported
from vyre.export import layouts
from vyre.export.layouts import Extents, Layout, Requirement, text
from vyre.export.terms import Term, Undecided, Unknown, evaluator, is_same, of_size, product
from vyre.ir import Program, Type, reports
from vyre.ir.passes.views import Access
from vyre.ir.schedule import MAX_BUFFER_BYTES
from vyre.ir.sealed import Sealed
from vyre.plan import fitting
from vyre.plan.builder import NeedsData, Resolver
from vyre.plan.graph import Call, Leaf, Meta, Node, Result, operands_of
from vyre.plan.launches import (
    Buffer,
    Check,
    Failures,
    Launch,
    LaunchPlan,
    Origin,
    Placement,
    Region,
    Value,
    whole,
)
from vyre.plan.lowering import Lowering
from vyre.plan.planner import Plan
from vyre.plan.programs import adapted
from vyre.plan.steps import Step, sized_step
from vyre.spec.layouts import UNKNOWN

_USUAL_BYTES, _USUAL_ELEMENTS = 1 << 20, 1 << 14
"""Guesses at an unknown length, which only choose the buffers that a pass packs together."""
_KEEP_THE_LENGTH = "keep the length fixed, as with `where`, or return that array"


@dataclass(frozen=True)
class OpenConfig(DispatchConfig):
    """What a launch needs beside its program, if only a run can tell its sizes."""

    unknown_inputs: Set[str] = frozenset()
    formulas: Mapping[str, Term] = field(default_factory=dict)
    """The parameters that follow from the lengths of those."""
    requirements: Sequence[Requirement] = ()


def launch_plan(
    inputs: Sequence[Leaf], results: Sequence[Node], limits: Limits, resolve: Resolver
) -> LaunchPlan:
    """Returns the plan of a graph. Raises Unsupported if it cannot be made without the data."""
    placements = tuple(_in_pieces(each.meta, limits.binding_bytes) for each in inputs)
    return _ExportedPlan(inputs, results, limits, resolve)._launches(placements, _NoDevice())


def _in_pieces(meta: Meta, most: int) -> Placement:
    nbytes = meta.nbytes if meta.known else 0
    return Placement(tuple((0, min(most, nbytes - at)) for at in range(0, max(nbytes, 1), most)))


def values_of(
    program: Program, inputs: Sequence[Region], config: DispatchConfig
) -> dict[str, Term]:
    """Returns each parameter of a launch, and each buffer's length, by name."""
    values: dict[str, Term] = dict(config.parameters)
    for buffer, region in zip(program.inputs, inputs, strict=True):
        values[buffer.name] = region.nbytes // buffer.type.size
    if isinstance(config, OpenConfig):
        names = [*config.unknown_inputs, *map(reports.room_of, reports.estimated(program))]
        values |= {**config.formulas, **{name: Unknown(name) for name in names}}
    for buffer in (each for each in program.buffers if not each.role.supplied):
        constant = len(buffer.data) // buffer.type.size
        values[buffer.name] = of_size(buffer.length, values) if buffer.length else constant
    return values


def _refusal(op: str, reason: str, fix: str) -> Unsupported:
    return Unsupported(f"the function cannot be exported: {op} {reason}", fix)


class _NoDevice:
    """Leaves every command in the plan."""

    def run(self, plan: LaunchPlan) -> None:
        pass

    def read(self, regions: Sequence[Region]) -> bytes:
        raise NeedsData

    def error(self, checks: Sequence[Check]) -> DataError | None:
        return None


class _Lowering(Lowering):
    def step(self, calls: tuple[Call, ...], operands: Sequence[Value]) -> list[Value]:
        op, metas = calls[-1].op.id, tuple(each.meta for each in operands)
        try:
            if not all(each.known for each in metas) or self._counts(calls, metas):
                return self._open(sized_step(calls, metas, self._limits), operands)
            return super().step(calls, operands)
        except NeedsData:
            reason = f"takes more than a binding of {self._limits.binding_bytes:,} bytes"
            reason += ", and the data decide where it is cut"
            raise _refusal(op, reason, "export it for less data, and call it in parts") from None
        except Undecided:
            reason = "needs its shapes in advance, and gets a length that the data decide"
            raise _refusal(op, reason, _KEEP_THE_LENGTH) from None

    def detached(self, value: Value, taken: Set[Buffer]) -> Value:
        """Results are only downloaded, so they may share memory."""
        return self.contiguous(value)

    def _counts(self, calls: tuple[Call, ...], metas: tuple[Meta, ...]) -> bool:
        """Returns whether a step reports the length of a buffer that it writes."""
        if calls[-1].is_view:
            return False
        program = sized_step(calls, metas, self._limits).program
        return any(program.buffer[name].role.writable for name in program.counted)

    def _open(self, step: Step, operands: Sequence[Value]) -> list[Value]:
        """Adds the launch of a step, with formulas for its sizes."""
        if any(_other_extents(meta) == 0 for meta in step.results.values() if not meta.known):
            raise Undecided
        most = self._limits.binding_bytes
        if any(each.meta.known and each.meta.nbytes > most for each in operands):
            raise NeedsData
        arrays = {name: self.contiguous(operands[k]) for name, k in step.inputs.items()}
        program, config = _configured(step, arrays)
        bound = {name: self._builder.bindable(each.pieces) for name, each in arrays.items()}
        inputs = tuple(bound.get(each.name) or whole(Buffer(0)) for each in program.inputs)
        values = values_of(program, inputs, config)
        sizes = {x.name: values[x.name] * x.type.size for x in program.buffers if not x.role.local}
        if any(isinstance(each, int) and each > most for each in sizes.values()):
            raise NeedsData
        outputs = {each.name: Buffer(0) for each in program.outputs}
        outputs |= {name: Buffer(meta.nbytes) for name, meta in step.results.items() if meta.known}
        packed, _ = fitting.packed(program, _guessed(program, sizes, self._limits), self._limits)
        self._builder.commands.append(Launch(packed, inputs, (*outputs.values(),), config))
        checks = [check for each in arrays.values() for check in each.checks]
        if program.failures:
            found = {x: [whole(outputs[x])] for x in reports.OF_FAILURES if x in outputs}
            checks.append(Failures(program, found, Origin(record=0 if step.batched else None)))
        return [
            Value(meta, (whole(outputs[name]),), None, tuple(dict.fromkeys(checks)))
            for name, meta in step.results.items()
        ]


class _ExportedPlan(Plan):
    _lowering = _Lowering


def _other_extents(meta: Meta) -> int:
    """Returns the elements for each unit of its unknown extent, or 0 if it has several of those."""
    return -meta.size if meta.shape.count(UNKNOWN) == 1 else 0


def _configured(step: Step, arrays: Mapping[str, Value]) -> tuple[Sealed, OpenConfig]:
    """Returns a step's program, which reads broadcast operands as views, and its formulas."""
    operands, requirements = operands_of(step.calls), list[Requirement]()
    shapes: dict[Node, Extents] = {}
    for name, k in step.inputs.items():
        meta = arrays[name].meta
        extent = Unknown(name) // _other_extents(meta)
        shapes.setdefault(operands[k], tuple(extent if x == UNKNOWN else x for x in meta.shape))
    formulas: dict[str, Term] = {}
    for call in step.calls:
        given = [shapes.get(arg, ()) for arg in call.args]
        if call.op.shaped:
            layout = Layout(call, given)
            requirements += layout.requirements
            if not call.op.elementwise:
                formulas = layout.parameters(step.parameters)
            elif len(step.calls) == 1 and len(given) == 1:
                # Such an op copies its operand, unless it broadcasts that.
                made = layout[f"{call.op.outputs[0].name}_shape"]
                keeps_size = product(made) == product(given[0])
                problem = text(f"{call.op.id} cannot give ", given[0], " the shape ", made)
                requirements.append(Requirement(keeps_size, problem, text(_KEEP_THE_LENGTH)))
                shapes[Result(call)] = given[0]
            else:
                raise Undecided
        elif call.op.elementwise:
            shapes[Result(call)] = layouts.broadcast(call.op.id, given, requirements)
        if not call.op.elementwise:
            requirements += _of_one_length(step, given)
    program = step.program
    if step.shape is not None:
        last = Result([each for each in step.calls if each.op.elementwise][-1])
        chain = shapes[last]
        if not step.op.elementwise:
            requirements.append(_within_reach(step.op.id, product(chain) * last.meta.type.size))
        walks = {name: _walk(shapes[operands[k]], chain) for name, k in step.inputs.items()}
        program, numbers = _read_through(step, {x: walk for x, walk in walks.items() if walk})
        formulas |= numbers
    unknown = {name for name, each in arrays.items() if not each.meta.known}
    return program, OpenConfig(dict(step.parameters), unknown, formulas, requirements)


def _of_one_length(step: Step, shapes: Sequence[Extents]) -> list[Requirement]:
    """Returns the requirement that the inputs which a window would cut together are as long."""
    cut = [name for name in step.window.split if name not in step.program.counted]
    sizes = {port.name: product(shape) for port, shape in zip(step.op.inputs, shapes, strict=False)}
    lengths = {name: sizes[name] for name in cut if name in sizes}
    listed = [part for name, size in lengths.items() for part in (", ", f"{name} has ", size)][1:]
    problem = text(f"the inputs of {step.op.id} differ in length: ", *listed)
    terms = [*lengths.values()]
    return [Requirement(terms[0] == each, problem, text("make them equal")) for each in terms[1:]]


def _within_reach(op: str, nbytes: Term) -> Requirement:
    """Returns the requirement that a kernel can index a fused operand, which no binding holds."""
    problem = text(f"{op} would take ", nbytes, f" bytes, and may take {MAX_BUFFER_BYTES}")
    return Requirement(nbytes <= MAX_BUFFER_BYTES, problem, text("pass less data at a time"))


def _walk(shape: Extents, chain: Extents) -> list[Term]:
    """Returns the parameters with which `read_through` broadcasts an operand, if it must."""
    own = (1,) * (len(chain) - len(shape)) + shape
    if all(map(is_same, own, chain)):
        return []
    outermost, *strides = layouts.strides(own)
    axes = reversed([*zip(chain[1:], strides, strict=True)])
    return [product(chain), 0, outermost, *(x for extent, step in axes for x in (extent, step, 0))]


def _read_through(step: Step, walks: Mapping[str, list[Term]]) -> tuple[Sealed, dict[str, Term]]:
    if not all(fitting.reads_views(step, name) for name in walks):
        raise Undecided
    accesses = tuple((name, Access(len(walk) // 3, "scattered")) for name, walk in walks.items())
    final = adapted(step.program, accesses, ())
    pairs = (zip(final.walks[name], walk, strict=True) for name, walk in walks.items())
    return final.program, {name: term for each in pairs for name, term in each}


def _guessed(program: Program, sizes: Mapping[str, Term], limits: Limits) -> dict[str, int]:
    """Returns likely sizes, small enough that any of the buffers fit in one pack."""

    def usual(name: str) -> int:
        if name not in program.buffer:
            return 0
        return _USUAL_BYTES if program.buffer[name].type is Type.BYTES else _USUAL_ELEMENTS

    guess, most = evaluator(usual), limits.binding_bytes // (2 * len(sizes))
    return {name: min(max(guess(each), 0), most) for name, each in sizes.items()}
