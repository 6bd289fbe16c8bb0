"""Plans a batch that is past one binding, by halving it between its records."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vyre.errors import DataError
from vyre.ir import Type
from vyre.ir.types import Lanes
from vyre.plan import fitting, views
from vyre.plan.builder import Builder
from vyre.plan.fitting import Fit, Request
from vyre.plan.graph import Meta
from vyre.plan.launches import Origin, Value
from vyre.plan.subcalls import Invoke, appended
from vyre.spec.definition import BATCHED

_Part = dict[str, Value]
"""The results of some of the records, by name."""


def in_batches(builder: Builder, request: Request, invoke: Invoke) -> list[Value]:
    """Returns the results of a batch of contiguous operands. Its offsets are read on the host."""
    batch = _Batch(builder, request, invoke)
    offsets = batch.offsets()
    parts = [
        *batch.outside(0, int(offsets[0])),
        *batch.records(offsets, 0),
        *batch.outside(int(offsets[-1]), batch.length),
    ]
    ports = request.step.op.outputs_for(dict(request.step.calls[0].settings))
    return [
        batch.offsets_of(port.name, port.cuts, parts)
        if port.cuts
        else appended([part[port.name] for part in parts], request.step.results[port.name])
        for port in ports
    ]


class _Batch:
    def __init__(self, builder: Builder, request: Request, invoke: Invoke) -> None:
        self._builder, self._request, self._invoke = builder, request, invoke
        self._op = request.step.op
        assert self._op.offsets
        self._offsets, self._data = self._op.offsets.name, str(self._op.offsets.cuts)
        self.length = request.arrays[self._data].meta.size

    def offsets(self) -> Lanes:
        """Returns the call's offsets, once they are found to be sound."""
        given = self._request.arrays[self._offsets]
        if error := self._builder.error(given.checks):
            raise error
        offsets = self._read(given) if given.meta.size else np.zeros(1, np.int64)
        if (bad := (offsets < np.append(0, offsets[:-1])) | (offsets > self.length)).any():
            at = int(bad.argmax())
            problem = f"the offsets fall, or lie outside the data, at offset {at}"
            raise DataError(problem, "pass n + 1 rising offsets from 0 to the data's length", at)
        return offsets

    def offsets_of(self, name: str, data: str, parts: list[_Part]) -> Value:
        """Returns the offsets of an output's records, which each part counts from its own start."""
        own = (self._read(x[name]) if name in x else [0, x[data].meta.size] for x in parts)
        starts = self._constant(
            np.cumsum(np.concatenate([[0], *map(np.diff, own)], dtype=np.int64))
        )
        return appended([starts], starts.meta, (c for part in parts for c in part[data].checks))

    def outside(self, start: int, stop: int) -> Iterator[_Part]:
        """Yields the parts for data in no record, which an output that is shaped like it covers."""
        if start < stop and any(port.like for port in self._op.outputs):
            if isinstance(part := self._part(start, stop, np.zeros(1, np.int64), 0), dict):
                yield part
            elif stop - start == 1:
                raise fitting.too_large(part)
            else:
                yield from self.outside(start, middle := (start + stop) // 2)
                yield from self.outside(middle, stop)

    def records(self, offsets: Lanes, first: int) -> Iterator[_Part]:
        """Yields the parts for some records, of which the first has that number."""
        start, stop = int(offsets[0]), int(offsets[-1])
        if isinstance(part := self._part(start, stop, offsets, first), dict):
            yield part
        elif len(offsets) == 1:
            raise fitting.too_large(part)
        elif len(offsets) == 2:
            yield self._alone(start, stop, first)
        else:
            half = len(offsets) // 2
            yield from self.records(offsets[: half + 1], first)
            yield from self.records(offsets[half:], first + half)

    def _part(self, start: int, stop: int, offsets: Lanes, first: int) -> _Part | Fit:
        arrays = self._operands(start, stop, first, len(offsets) - 1)
        arrays[self._offsets] = self._constant(offsets - offsets[0])
        request = replace(self._request, arrays=arrays, origin=Origin(record=first))
        launched = fitting.launch(self._builder, fitting.fit(request, self._builder.limits), ())
        if isinstance(launched, Fit):
            return launched
        return {x: self._builder.measured(launched.value(x)) for x in request.step.results}

    def _alone(self, start: int, stop: int, number: int) -> _Part:
        """One record is a call with no offsets, which may take windows or pages of its own."""
        call, operands = self._request.step.calls[0], self._operands(start, stop, number, 1)
        settings = dict(call.settings) | {BATCHED: False}
        made = self._invoke(self._op, [*operands.values()], settings, call.parameters, number)
        ports = self._op.outputs_for(settings)
        return {p.name: self._builder.measured(x) for p, x in zip(ports, made, strict=True)}

    def _operands(self, start: int, stop: int, first: int, count: int) -> dict[str, Value]:
        operands = {}
        for port in self._op.required_inputs:
            value = views.flattened(self._request.arrays[port.name])
            if port.name == self._data:
                value = views.narrowed(value, (start,), (stop - start,))
            elif port.per_record and value.meta.size > 1:
                value = views.narrowed(value, (first,), (count,))
            operands[port.name] = value
        return operands

    def _read(self, value: Value) -> Lanes:
        return np.frombuffer(self._builder.read(value.pieces), np.int64)

    def _constant(self, offsets: Lanes) -> Value:
        return self._builder.constant(Meta(Type.I64, offsets.shape), offsets.tobytes())
