"""Fits one launch of a step to a backend's bindings, and adds it to a plan."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from vyre.backends.protocol import DispatchConfig, Limits
from vyre.errors import TooLarge, VyreError
from vyre.ir import Program, Role, reports
from vyre.ir.passes.packing import choose_packs, packs_for
from vyre.ir.passes.views import Access
from vyre.ir.schedule import MAX_BUFFER_BYTES, buffer_lengths, check_requirements
from vyre.ir.sealed import Sealed
from vyre.ir.types import Type
from vyre.plan import views
from vyre.plan.builder import Builder
from vyre.plan.graph import Meta
from vyre.plan.launches import (
    ALIGNMENT,
    Buffer,
    Check,
    Counted,
    Failures,
    Launch,
    Origin,
    Region,
    Value,
    whole,
)
from vyre.plan.pieces import aligned, paginated, sliced, total_bytes
from vyre.plan.programs import adapted, with_packs
from vyre.plan.steps import Step
from vyre.spec.layouts import UNKNOWN

MAX_ELEMENTS = 1 << 31
_MAX_PAGED_BYTES = 1 << 33
"""A kernel may index any buffer in words, and those must fit in a U32 too."""
_FEW_ELEMENTS = 256
_USUAL_AXES = 4


@dataclass(frozen=True)
class Request:
    """A step with its operands, or with the part of them that a window holds."""

    step: Step
    arrays: Mapping[str, Value]
    parameters: Mapping[str, int]
    scalars: tuple[tuple[str, int], ...] = ()
    origin: Origin = field(default_factory=Origin)
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Where the elements start and stop, for the inputs that are cut."""


class _Input(NamedTuple):
    pieces: tuple[Region, ...]
    length: int
    access: Access | None = None
    numbers: tuple[int, ...] = ()
    """The parameters of a view, as `read_through` lists them."""


@dataclass(frozen=True)
class Fit:
    """What a request needs of a backend."""

    request: Request
    inputs: Mapping[str, _Input]
    lengths: Mapping[str, int]
    """The value of each parameter, and the length of each buffer as the kernel sees it."""
    pages: Mapping[str, list[int]]
    """The size of each page of each buffer in memory."""
    obstacle: str | None
    """Why no single launch can run it, if none can."""

    @property
    def paged(self) -> set[str]:
        """The buffers that take more than one binding."""
        return {name for name, sizes in self.pages.items() if len(sizes) > 1}

    def is_within(self, pageable: Collection[str] | None) -> bool:
        """Returns whether it can run if only `pageable` buffers are paged. None allows all."""
        return not self.obstacle and (pageable is None or self.paged <= {*pageable})


@dataclass(frozen=True)
class Launched:
    """The outputs of a launch that is in the plan."""

    program: Program
    outputs: Mapping[str, tuple[Region, ...]]
    checks: tuple[Check, ...]

    def value(self, name: str, meta: Meta | None = None) -> Value:
        """Returns an output. It is flat, unless `meta` gives it a shape."""
        pieces, type, counted = self.outputs[name], self.program.buffer[name].type, None
        if name in self.program.counted:
            counted = Counted(self.program, name, self.outputs[reports.LENGTHS][0])
        length = UNKNOWN if counted else total_bytes(pieces) // type.size
        return Value(meta or Meta(type, (length,)), pieces, None, self.checks, counted)

    def reported(self, builder: Builder) -> dict[str, int]:
        """Waits for the launch, and returns the lengths that it has reported."""
        return reports.lengths(self.program, builder.read(self.outputs[reports.LENGTHS]))


def reads_views(step: Step, name: str) -> bool:
    """Returns whether a step reads an input through its strides, and so needs no copy of it."""
    return step.op.behaviour != "global" and step.program.widest_loads[name] > 0


def fit(request: Request, limits: Limits) -> Fit:
    """Works out the sizes of a request's buffers, and whether one launch can bind them all."""
    step, limit = request.step, limits.binding_bytes
    program = step.program
    inputs = {name: _input(request, name) for name in request.arrays}
    given = {**request.parameters, **{name: each.length for name, each in inputs.items()}}
    lengths = buffer_lengths(program, given)
    for name in step.estimated:
        # An estimate may be far too high, so the first run gets one binding at most.
        room, most = reports.room_of(name), limit // program.buffer[name].type.size
        if not lengths[room] and lengths[name] > most:
            lengths = buffer_lengths(program, given := given | {room: most})
    sizes = {b.name: lengths[b.name] * b.type.size for b in program.buffers if not b.role.local}
    sizes |= {name: total_bytes(each.pieces) for name, each in inputs.items()}
    if obstacle := _past_32_bits(step, inputs, lengths, sizes):
        return Fit(request, inputs, lengths, {}, obstacle)
    pages = {
        name: [min(limit, size - at) for at in range(0, max(size, 1), limit)]
        for name, size in sizes.items()
    }
    pages |= {name: [*map(total_bytes, paginated(x.pieces, limit))] for name, x in inputs.items()}
    return Fit(request, inputs, lengths, pages, _past_the_bindings(step, pages, limits))


def _input(request: Request, name: str) -> _Input:
    value = request.arrays[name]
    size, (start, stop) = value.meta.type.size, request.ranges.get(name, (0, value.meta.size))
    count = stop - start
    if value.strides is None or start == stop:
        pieces = sliced(value.pieces, start * size, stop * size)
        if not (_skipped(pieces) and len(pieces) == 1 and reads_views(request.step, name)):
            return _Input(pieces, count)
    walk = views.walk(value, start, stop)
    pieces = sliced(value.pieces, walk.lowest * size, (walk.lowest + walk.span) * size)
    if skipped := _skipped(pieces) // size:
        pieces = (aligned(pieces[0]), *pieces[1:])
    if value.meta.size <= _FEW_ELEMENTS:
        # Compiling a program for each way of lying in memory would take far longer than the work.
        walk = walk._replace(
            inner=(*[views.Axis(1, 0, 0)] * (_USUAL_AXES - 1 - len(walk.inner)), *walk.inner)
        )
        access = Access(len(walk.inner) + 1, "scattered")
    else:
        access = walk.access(skipped, request.step.program.widest_loads[name])
    inner = (x for a in walk.inner for x in (a.extent, Type.U32.wrap(a.stride), a.start))
    numbers = (count, walk.first + skipped, Type.U32.wrap(walk.stride), *inner)
    return _Input(pieces, count, access, numbers)


def _skipped(pieces: tuple[Region, ...]) -> int:
    return 0 if pieces[0].buffer.on_host else pieces[0].offset % ALIGNMENT


def _past_32_bits(
    step: Step, inputs: Mapping[str, _Input], lengths: Mapping[str, int], sizes: Mapping[str, int]
) -> str | None:
    """Says what is too large for a kernel to count, however many bindings there are."""
    for param in step.program.parameters:
        if (number := lengths[param.name]) > param.type.max:
            return f"{step.op.id} would count to {number:,}, and its kernel counts in 32 bits"
    for name, nbytes in sizes.items():
        size, numbers = (
            step.program.buffer[name].type.size,
            inputs[name].numbers if name in inputs else (),
        )
        longest = min(MAX_ELEMENTS * size, _MAX_PAGED_BYTES)
        most = longest if step.window.long else MAX_BUFFER_BYTES
        for needed, limit in ((lengths[name] * size, most), (nbytes, longest)):
            if needed > limit:
                return f"{name!r} of {step.op.id} takes {needed:,} bytes, and may take {limit:,}"
        if max(numbers[3::3], default=0) > MAX_ELEMENTS:
            return f"{name!r} of {step.op.id} has an axis of over {MAX_ELEMENTS:,} elements"
    return None


def _past_the_bindings(step: Step, pages: Mapping[str, list[int]], limits: Limits) -> str | None:
    """Says which buffer takes a pass past the number of bindings, if packing cannot help."""
    if sum(map(len, pages.values())) <= limits.buffers:
        return None
    for names, _, _ in step.program.needs.values():
        if sum(len(pages[name]) for name in names) <= limits.buffers:
            continue
        sizes = {f"{x} {k}": size for x in names for k, size in enumerate(pages[x])}
        bound = {f"{x} {k}": written for x, written in names.items() for k in range(len(pages[x]))}
        if choose_packs(bound, sizes, limits.buffers, limits.binding_bytes) is None:
            name = max(names, key=lambda name: sum(pages[name]))
            return (
                f"{name!r} of {step.op.id} takes {sum(pages[name]):,} bytes, and on this backend "
                f"a pass has {limits.buffers} bindings of {limits.binding_bytes:,} for its buffers"
            )
    return None


def launch(builder: Builder, first: Fit, pageable: Collection[str] | None) -> Launched | Fit:
    """Adds a launch to the plan, or returns the fit that shows why it cannot.

    If the program has only an estimate of a buffer's length, this waits to see whether that was
    enough, and if not, launches it again with the room that it has asked for.
    """
    current, step = first, first.request.step
    bound: dict[str, tuple[Region, ...]] = {}
    while current.is_within(pageable):
        for name in current.inputs.keys() - bound.keys():
            pages = paginated(current.inputs[name].pieces, builder.limits.binding_bytes)
            bound[name] = tuple(map(builder.bindable, pages))
        launched = _added(builder, current, bound)
        if not step.estimated:
            return launched
        rooms = reports.rooms_wanted(step.program, launched.reported(builder), current.lengths)
        if (
            not rooms
            or not rooms.keys() <= step.parameters.keys()
            or builder.error(launched.checks)
        ):
            return launched
        parameters = {name: current.lengths[name] for name in step.parameters} | rooms
        current = fit(replace(current.request, parameters=parameters), builder.limits)
    return current


def too_large(refused: Fit) -> TooLarge:
    """Returns the error for a request that no plan can run."""
    problem = refused.obstacle or f"{refused.request.step.op.id} needs more than a binding holds"
    return TooLarge(problem, "pass less data at a time")


def _added(builder: Builder, fitted: Fit, inputs: Mapping[str, tuple[Region, ...]]) -> Launched:
    request, lengths, pages = fitted.request, fitted.lengths, fitted.pages
    program = request.step.program
    for name in (name for name in pages if lengths[name] < 0):
        problem = f"{program.name} would need {lengths[name]:,} elements in {name!r}"
        raise VyreError(problem, "check the parameters against the length of the input")
    check_requirements(program, lengths)
    accesses = tuple((name, x.access) for name, x in fitted.inputs.items() if x.access)
    final = adapted(program, accesses, tuple((x, len(pages[x])) for x in sorted(fitted.paged)))
    parameters = {each.name: lengths[each.name] for each in program.parameters}
    for name, names in final.walks.items():
        parameters |= zip(names, fitted.inputs[name].numbers, strict=True)
    for name, names in final.ends.items():
        ends = (end // program.buffer[name].type.size for end in accumulate(pages[name]))
        parameters |= zip(names, ends, strict=True)
    # A carry is empty in the first window.
    regions = [r for b in program.inputs for r in inputs.get(b.name) or (whole(Buffer(0)),)]
    outputs = {
        b.name: tuple(whole(Buffer(size)) for size in pages[b.name]) for b in program.outputs
    }
    written = tuple(region.buffer for each in outputs.values() for region in each)
    scratch = sum(sum(pages[b.name]) for b in program.buffers if b.role is Role.SCRATCH)
    config = DispatchConfig(parameters)
    # Paging leaves the buffers in their order, with the pages of each in its place.
    bound = (b.name for b in final.program.buffers if not b.role.local)
    sizes = (size for b in program.buffers if not b.role.local for size in pages[b.name])
    bindable, in_packs = packed(final.program, dict(zip(bound, sizes, strict=True)), builder.limits)
    builder.commands.append(
        Launch(bindable, tuple(regions), written, config, request.scalars, scratch + in_packs)
    )
    checks = [check for value in request.arrays.values() for check in value.checks]
    if program.failures:
        found = {name: outputs[name] for name in reports.OF_FAILURES if name in outputs}
        checks.append(Failures(program, found, request.origin))
    return Launched(program, outputs, tuple(dict.fromkeys(checks)))


def packed(program: Sealed, sizes: Mapping[str, int], limits: Limits) -> tuple[Sealed, int]:
    """Returns a program with packs where a pass would bind too many buffers, and their bytes."""
    packs = packs_for(program.needs, sizes, limits.buffers, limits.binding_bytes)
    nbytes = sum(sizes[name] for _, each in packs for members in each for name in members)
    return with_packs(program, packs, limits.buffers) if packs else program, nbytes
