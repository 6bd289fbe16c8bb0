"""Running a step: in one launch if its buffers fit, and otherwise as its spec says."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vyre.backends.protocol import ResidentBackend
from vyre.errors import DataError, TooLarge
from vyre.ir import Type
from vyre.ir.types import Lanes
from vyre.plan.graph import Meta, Node
from vyre.plan.shapes import settled
from vyre.plan.steps import Step, single_step
from vyre.runtime.launch import Launch
from vyre.runtime.storage import Check, Data, Origin, Storage, pending
from vyre.runtime.windows import windows
from vyre.spec.definition import BATCHED, Definition, OpPass, Setting
from vyre.spec.layouts import Arguments


class _Typed(NamedTuple):
    type: Type
    data: Data


def run(
    step: Step, backend: ResidentBackend, data: Mapping[Node, Data | int], record: int | None = None
) -> list[Storage]:
    """Queues a step and gives its results. `record` numbers its first in a larger batch."""
    parameters, arrays = step.given(data)
    op, origin = step.op, Origin(record=(record or 0) if step.batched else record)
    try:
        position = step.position(0, step.count)
        launch = Launch(step, backend, arrays, parameters | position, origin)
    except TooLarge:
        if op.staged:
            return _in_stages(step, backend, arrays)
        if step.batched and op.window and op.window.records and record is None:
            return _Batch(step, backend, arrays).run()
        if step.batched or not step.split:
            raise
        return _in_windows(step, backend, windows(step, backend, arrays, parameters, record))
    return [launch.output(name) for name in step.results]


def _invoke(
    op: Definition,
    backend: ResidentBackend,
    operands: Sequence[_Typed],
    settings: Iterable[tuple[str, Setting]] = (),
    parameters: Arguments = (),
    record: int | None = None,
) -> list[tuple[Type, Storage]]:
    """Runs an op on flat operands."""
    pairs = zip(op.inputs, operands, strict=False)
    given = dict(settings) | {port.type: each.type for port, each in pairs if port.type in op.types}
    metas = tuple(Meta(type, (data.nbytes // type.size,)) for type, data in operands)
    complete, scalars = settled(op, tuple(given.items())), (False,) * len(metas)
    step = single_step(op, complete, parameters, metas, scalars, backend.limits)
    data = {node: each.data for node, each in zip(step.calls[0].args, operands, strict=True)}
    made = run(step, backend, data, record)
    return [(meta.type, each) for meta, each in zip(step.calls[0].results, made, strict=True)]


def _appended(backend: ResidentBackend, parts: Sequence[Storage]) -> Storage:
    pieces = [piece for part in parts for piece in part.pieces]
    checks = pending(check for part in parts for check in part.checks)
    return Storage(backend, [piece for piece in pieces if piece.nbytes] or pieces[:1], checks)


def _in_windows(step: Step, backend: ResidentBackend, launches: Iterator[Launch]) -> list[Storage]:
    """Outputs that no window cuts or merges are the last window's."""
    op, window = step.op, step.op.window
    runs = window.runs if window else ()
    parts: dict[str, list[Storage]] = {name: [] for name in (*step.results, *runs)}
    checks: list[Check] = []
    for launch in launches:
        checks += launch.checks
        for name, earlier in parts.items():
            if name not in step.split and name not in runs:
                earlier.clear()
            earlier.append(Storage(backend, launch.output(name).pieces))
    if window and window.merge:
        types = [step.program.buffer[name].type for name in runs]
        columns = [parts.pop(name) for name in runs]
        merged = _merged(op.resolve(window.merge), backend, types, columns)
        parts |= {name: [storage] for name, storage in zip(runs, merged, strict=True)}
    results = {name: _appended(backend, parts[name]) for name in step.results}
    for port in op.outputs:
        if port.masks and port.name in results and not results[port.name].read().all():
            results[port.masks] = results[port.masks][:0]
    for storage in results.values():
        storage.checks = pending([*checks, *storage.checks])
    return list(results.values())


def _merged(
    op: Definition, backend: ResidentBackend, types: Sequence[Type], columns: list[list[Storage]]
) -> list[Storage]:
    """Merges neighbours, round after round. The op takes each buffer of both in turn."""
    runs = [list(each) for each in zip(*columns, strict=True)]
    columns.clear()  # So that a run is freed once it is merged.
    while len(runs) > 1:
        for k in range(len(runs) // 2):
            pair = [_Typed(type, run[j]) for j, type in enumerate(types) for run in runs[k : k + 2]]
            runs[k : k + 2] = [[storage for _, storage in _invoke(op, backend, pair)]]
    return runs[0]


def _in_stages(step: Step, backend: ResidentBackend, arrays: Mapping[str, Data]) -> list[Storage]:
    op, made = step.op, dict[str, Storage]()
    known = {name: _Typed(step.program.buffer[name].type, data) for name, data in arrays.items()}
    for stage in op.passes:
        assert isinstance(stage, OpPass)
        results = _invoke(op.resolve(stage.op), backend, [known[name] for name in stage.inputs])
        for name, (type, storage) in zip(stage.outputs, results, strict=True):
            known[name], made[name] = _Typed(type, storage), storage
    return [made[name] for name in step.results]


class _Batch:
    """A batch that is halved between records until its parts fit. The offsets come to the host."""

    def __init__(self, step: Step, backend: ResidentBackend, arrays: Mapping[str, Data]) -> None:
        self.step, self.backend, self.arrays, self.op = step, backend, arrays, step.op
        assert self.op.offsets
        self.cut = str(self.op.offsets.cuts)
        self.size = step.program.buffer[self.cut].type.size
        given = arrays[self.op.offsets.name]
        self.offsets = (given.read() if isinstance(given, Storage) else given).view(np.int64)
        self.length = arrays[self.cut].nbytes // self.size
        self.ports = self.op.outputs_for(dict(step.calls[0].settings))

    def run(self) -> list[Storage]:
        """The results of the whole batch."""
        offsets = self.offsets if len(self.offsets) else np.zeros(1, np.int64)
        if (bad := (offsets < np.append(0, offsets[:-1])) | (offsets > self.length)).any():
            at = int(bad.argmax())
            problem = f"the offsets fall, or lie outside the data, at offset {at}"
            raise DataError(problem, "pass n + 1 rising offsets from 0 to the data's length", at)
        parts = [
            *self._outside(0, int(offsets[0])),
            *self._records(offsets, 0),
            *self._outside(int(offsets[-1]), self.length),
        ]
        return [self._combined(port.name, port.cuts, parts) for port in self.ports]

    def _combined(self, name: str, cuts: str | None, parts: list[dict[str, Storage]]) -> Storage:
        if not cuts:
            return _appended(self.backend, [part[name] for part in parts])
        size, lengths = self.step.program.buffer[cuts].type.size, [np.zeros(1, np.int64)]
        for part in parts:
            part[cuts].settle()
            whole = np.array([0, part[cuts].nbytes // size])
            lengths.append(np.diff(part[name].read().view(np.int64) if name in part else whole))
        return Storage.of(self.backend, np.cumsum(np.concatenate(lengths)).view(np.uint8))

    def _outside(self, start: int, stop: int) -> Iterator[dict[str, Storage]]:
        """An output that is shaped like the data also covers what is in no record."""
        if start < stop and any(port.like for port in self.ports):
            try:
                yield self._part(start, stop, np.zeros(1, np.int64), 0)
            except TooLarge:
                if stop - start == 1:
                    raise
                middle = (start + stop) // 2
                yield from self._outside(start, middle)
                yield from self._outside(middle, stop)

    def _records(self, offsets: Lanes, first: int) -> Iterator[dict[str, Storage]]:
        start, stop = int(offsets[0]), int(offsets[-1])
        try:
            yield self._part(start, stop, offsets, first)
        except TooLarge:
            if len(offsets) == 1:
                raise
            if len(offsets) == 2:
                yield self._part(start, stop, None, first)
            else:
                half = len(offsets) // 2
                yield from self._records(offsets[: half + 1], first)
                yield from self._records(offsets[half:], first + half)

    def _part(self, start: int, stop: int, offsets: Lanes | None, first: int) -> dict[str, Storage]:
        """Runs some records, or with no offsets one, which may then take windows of its own."""
        call, operands = self.step.calls[0], []
        for port in self.op.required_inputs:
            type, data = self.step.program.buffer[port.name].type, self.arrays[port.name]
            if port.name == self.cut:
                data = data[start * type.size : stop * type.size]
            elif port.per_record and data.nbytes > type.size:
                count = 1 if offsets is None else len(offsets) - 1
                data = data[first * type.size : (first + count) * type.size]
            operands.append(_Typed(type, data))
        if offsets is not None:
            operands.append(_Typed(Type.I64, (offsets - offsets[0]).view(np.uint8)))
        settings = dict(call.settings) | {BATCHED: offsets is not None}
        made = _invoke(self.op, self.backend, operands, settings.items(), call.parameters, first)
        return {p.name: s for p, (_, s) in zip(self.op.outputs_for(settings), made, strict=True)}
