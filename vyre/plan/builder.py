"""Collects a launch plan's commands, and works out when each buffer can be freed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from vyre.backends.protocol import DispatchConfig, Limits
from vyre.errors import DataError
from vyre.plan.graph import Meta
from vyre.plan.launches import (
    ALIGNMENT,
    Buffer,
    Check,
    Command,
    Free,
    Launch,
    LaunchPlan,
    Placement,
    Region,
    Upload,
    Value,
    touched,
    whole,
)
from vyre.plan.pieces import aligned, paginated, total_bytes
from vyre.plan.programs import sealed_program
from vyre.plan.trimming import trimmed
from vyre.spec.definition import Definition

Resolver = Callable[[str], Definition]
"""Finds an op by its id. Copies are ops too, which every catalog reaches."""


class Device(Protocol):
    """What a planner asks when only the data can tell how a plan goes on."""

    def run(self, plan: LaunchPlan) -> None:
        """Queues the commands so far. A buffer lives for as long as anything refers to it."""

    def read(self, regions: Sequence[Region]) -> bytes:
        """Waits for some ranges, and returns their contents."""

    def error(self, checks: Sequence[Check]) -> DataError | None:
        """Waits for some checks, and returns the first one's error."""


class NeedsData(Exception):
    """Only a run can show how the plan goes on."""


class NoData:
    """The device of a plan that is only being described."""

    def run(self, plan: LaunchPlan) -> None:
        """Ends the planning."""
        raise NeedsData

    def read(self, regions: Sequence[Region]) -> bytes:
        """Ends the planning."""
        raise NeedsData

    def error(self, checks: Sequence[Check]) -> DataError | None:
        """Ends the planning."""
        raise NeedsData


class Builder:
    """A launch plan under construction."""

    def __init__(self, limits: Limits, resolve: Resolver, device: Device) -> None:
        self.limits, self.resolve, self._device = limits, resolve, device
        self.operands: list[tuple[Buffer, ...]] = []
        self.commands: deque[Upload | Launch] = deque()
        """Those that the device has not been given yet."""
        self.is_reusable = True
        """Whether the plan serves other data too, because the planner has asked for none."""

    def operand(self, meta: Meta, placement: Placement) -> Value:
        """Adds the next operand of the call, and returns it."""
        buffers = [Buffer(skip + nbytes, placement.on_host) for skip, nbytes in placement.pieces]
        pieces = tuple(
            Region(b, *piece) for b, piece in zip(buffers, placement.pieces, strict=True)
        )
        self.operands.append(tuple(buffers))
        return Value(meta, pieces, placement.strides, (len(self.operands) - 1,))

    def finish(self, results: Sequence[Value]) -> LaunchPlan:
        """Returns the rest of the plan, with its results on the device."""
        results = [self.bound(x) if x.pieces[0].buffer.on_host else x for x in results]
        needed = {buffer for each in self.operands for buffer in each}
        needed = needed.union(*(each.buffers for each in results))
        backwards: list[Command] = []
        for command in reversed(self.commands):
            if dead := tuple(dict.fromkeys(x for x in touched(command) if x not in needed)):
                backwards.append(Free(dead))
                needed.update(dead)
            backwards.append(command)
        return LaunchPlan(tuple(self.operands), tuple(reversed(backwards)), tuple(results))

    def bound(self, value: Value) -> Value:
        """Returns the value in pages that launches can bind as they are."""
        pages = paginated(value.pieces, self.limits.binding_bytes)
        return replace(value, pieces=tuple(map(self.bindable, pages)))

    def bindable(self, pieces: Sequence[Region]) -> Region:
        """Returns bytes that fit a binding as one aligned range, which may take a copy."""
        if len(pieces) > 1:
            half = len(pieces) // 2
            return self._join(self.bindable(pieces[:half]), self.bindable(pieces[half:]))
        (piece,) = pieces
        if piece.buffer.on_host:
            self.commands.append(Upload(piece, target := Buffer(piece.nbytes)))
            return whole(target)
        return self._copy(piece) if piece.offset % ALIGNMENT else piece

    def _copy(self, piece: Region) -> Region:
        return self._join(piece, Region(piece.buffer, 0, 0))

    def _join(self, first: Region, second: Region) -> Region:
        self.commands.append(launch := joining(self.resolve, first, second))
        return whole(launch.outputs[0])

    def read(self, regions: Sequence[Region]) -> bytes:
        """Runs the plan so far, and returns the contents of some ranges."""
        return self._caught_up().read(regions)

    def error(self, checks: Sequence[Check]) -> DataError | None:
        """Runs the plan so far, and returns the first error of some checks."""
        return self._caught_up().error(checks)

    def _caught_up(self) -> Device:
        def taken() -> Iterator[Command]:
            while self.commands:
                yield self.commands.popleft()

        self.is_reusable = False
        self._device.run(LaunchPlan(self.operands, taken()))
        return self._device

    def measured(self, value: Value) -> Value:
        """Returns the value with its real length, for which the planner may have to wait."""
        if value.counted is None:
            return value
        words, size = self.read([value.counted.report]), value.meta.type.size
        error = partial(self.error, value.checks)
        pieces = trimmed(value.counted, words, size, value.pieces, error, self._copy)
        return Value(value.meta.holding(total_bytes(pieces)), pieces, None, value.checks)

    def constant(self, meta: Meta, data: bytes) -> Value:
        """Returns an array that the planner has computed."""
        return Value(meta, (whole(Buffer(len(data), on_host=True, data=data)),))


def joining(resolve: Resolver, first: Region, second: Region) -> Launch:
    """Returns the launch that copies two ranges to a new buffer. The second must be aligned."""
    program = sealed_program(resolve("collection.join@1"), ())
    config = DispatchConfig({"skip": first.offset % ALIGNMENT})
    return Launch(
        program, (aligned(first), second), (Buffer(first.nbytes + second.nbytes),), config
    )
