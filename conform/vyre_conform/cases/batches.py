"""Defines `offsets=` and `errors="mask"` for every op, in terms of its reference for one record."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from vyre.ir.types import Lanes
from vyre.spec.definition import BATCHED, Definition, Setting
from vyre_conform.reference import Refused


def cut(
    op: Definition, columns: Sequence[Lanes], rng: np.random.Generator, cuts: int
) -> list[list[Lanes]]:
    """Splits random inputs into records, a few near each cut. Some are empty, short or long."""
    length = len(columns[0])
    starts = rng.integers(0, length + 1, min(length, cuts))
    near = (starts[:, None] + rng.integers(0, 40, (len(starts), 3)) * rng.integers(0, 2, 3)).ravel()
    bounds = np.sort(np.concatenate([[0, length], starts, np.minimum(near, length)])).tolist()
    return [
        [
            column[start:stop][: 1 if port.per_record else None]
            for port, column in zip(op.required_inputs, columns, strict=False)
        ]
        for start, stop in pairwise(bounds)
    ]


def joined(op: Definition, records: Sequence[Sequence[Lanes]], margin: Lanes) -> list[Lanes]:
    """Returns the inputs of a batch of records, with a margin before and after their data."""
    assert op.offsets
    inputs = []
    for port, parts in zip(op.required_inputs, zip(*records, strict=True), strict=True):
        if port.name == op.offsets.cuts:
            offsets = np.cumsum([len(margin), *map(len, parts)], dtype=np.int64)
            inputs.append(np.concatenate([margin, *parts, margin]))
        else:
            inputs.append(np.concatenate(parts) if port.per_record else parts[0])
    return [*inputs, offsets]


def expected(
    op: Definition,
    settings: Mapping[str, Setting],
    arrays: Sequence[Lanes],
    compute: Callable[[Sequence[Lanes], bytes], list[Lanes] | Refused],
    outside: bytes,
) -> list[Any] | Refused:
    """Returns the outcome of a batched call.

    `compute` returns one record's outputs, other than offsets and masks. An output that is shaped
    like the data holds the element `outside` wherever there is no record.
    """
    assert op.offsets
    ports, batched = op.outputs_for(settings), settings[BATCHED]
    length = len(arrays[[port.name for port in op.inputs].index(str(op.offsets.cuts))])
    offsets = (arrays[-1].tolist() or [0]) if batched else [0, length]
    for at, (previous, offset) in enumerate(pairwise([0, *offsets])):
        if not previous <= offset <= length:
            return Refused(at)
    outcomes, earlier = [], bytearray()
    for record, (start, stop) in enumerate(pairwise(offsets)):
        inputs = _of_record(op, arrays, record, slice(start, stop))
        outcomes.append(outcome := compute(inputs, bytes(earlier)))
        if not isinstance(outcome, Refused):
            earlier += outcome[0].tobytes()
        elif not any(port.masks for port in ports):
            return Refused(outcome.offset, record if batched else None)
    plain = [port.name for port in ports if not (port.cuts or port.masks)]
    results: list[Any] = []
    for port in ports:
        k = plain.index(port.cuts or port.masks or port.name)
        parts = [() if isinstance(each, Refused) else each[k] for each in outcomes]
        if port.cuts:
            results.append(np.cumsum([0, *map(len, parts)]))
        elif port.masks:
            results.append([not isinstance(each, Refused) for each in outcomes])
        else:
            flat = b"".join(np.asarray(part).tobytes() for part in parts)
            margins = (offsets[0], length - offsets[-1]) if port.like else (0, 0)
            results.append(outside * margins[0] + flat + outside * margins[1])
    return results


def _of_record(op: Definition, arrays: Sequence[Lanes], record: int, span: slice) -> list[Lanes]:
    """Returns one record's inputs. A per-record input may hold a single value for all records."""
    assert op.offsets
    inputs = []
    for port, array in zip(op.required_inputs, arrays, strict=False):
        if port.name == op.offsets.cuts:
            array = array[span]
        elif port.per_record:
            array = array[min(record, len(array) - 1) :][:1]
        inputs.append(array)
    return inputs
