"""The interpreter's buffers: guarded loads, stores and atomics for many lanes at once."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from vyre.ir import Buffer, Type
from vyre.ir.operators import OPERATORS
from vyre.ir.types import Lanes

_GARBAGE_PERIOD = 4099


class _View(NamedTuple):
    """All copies of a buffer, as one array of a type."""

    items: Lanes
    length: Lanes
    """How many items a copy has."""
    starts: Lanes | None
    """Where each lane's copy starts."""


class Memory:
    """A buffer, in one copy or in one a workgroup or invocation; `owners` gives each lane's copy.

    Each copy is followed by at least 16 zero bytes, which is where loads out of bounds land.
    """

    def __init__(
        self,
        buffer: Buffer,
        length: int,
        unwritten: int,
        data: bytes = b"",
        owners: Lanes | None = None,
    ) -> None:
        self.nbytes = length * buffer.type.size
        self.owners = owners
        copies = 1 if owners is None else int(owners[-1]) + 1
        self.rows = np.zeros((copies, (self.nbytes + 31) // 16 * 16), np.uint8)
        if not buffer.role.writable:
            self.rows[0, : self.nbytes] = np.frombuffer(data, np.uint8)
        elif not buffer.clear:
            garbage = np.roll(_garbage(), zlib.crc32(buffer.name.encode())) ^ np.uint8(unwritten)
            self.rows[:, : self.nbytes] = np.resize(garbage, self.nbytes)
        self._views: dict[Type, _View] = {}

    def contents(self) -> bytes:
        """All of the first copy."""
        return self.rows[0, : self.nbytes].tobytes()

    def clear(self) -> None:
        """Sets everything to zero."""
        self.rows[:] = 0

    def raised(self) -> bool:
        """Whether the first word is nonzero."""
        return bool(self.rows[0, :4].any())

    def _locate(self, view: Type, index: Lanes) -> tuple[Lanes, Lanes]:
        """Returns all copies as one array of `view`, and each lane's place in it."""
        items, length, starts = self._views.get(view) or self._view(view)
        places = np.minimum(index, length)
        return items, places if starts is None else places + starts

    def _view(self, view: Type) -> _View:
        items = self.rows.reshape(-1).view(np.uint8 if view is Type.BOOL else view.dtype)
        starts = None if self.owners is None else self.owners * (self.rows.shape[1] // view.size)
        length = np.array([-(-self.nbytes // view.size)], np.intp)
        return self._views.setdefault(view, _View(items, length, starts))

    def load(self, view: Type, index: Lanes) -> Lanes:
        """Each lane's item."""
        items, places = self._locate(view, index)
        return items.take(places).astype(view.loaded.dtype, copy=False)

    def store(self, view: Type, index: Lanes, value: Lanes, active: Lanes) -> None:
        """Writes the items of the active lanes."""
        items, places = self._locate(view, index)
        active = active & (index < self._views[view].length)
        items[of_lanes(places, active)] = of_lanes(value, active).astype(items.dtype, copy=False)
        if self.nbytes % view.size:
            self.rows[:, self.nbytes :] = 0

    def atomic(self, op: str, index: Lanes, operands: Sequence[Lanes], active: Lanes) -> Lanes:
        """Applies an atomic for the active lanes, in their order, and gives what each one found."""
        inside = index < self.nbytes // 4
        if op == "load":
            return np.asarray(self.load(Type.U32, index) * inside)
        words, places = self._locate(Type.U32, index)
        active = active & inside
        order = np.argsort(of_lanes(places, active), kind="stable")
        places, *values = (of_lanes(lanes, active)[order] for lanes in (places, *operands))
        found = np.zeros(len(active), np.uint32)
        if op == "compare_exchange":
            before = _compare_exchange(words, places, *values)
        else:
            before = _accumulate(op, words, places, values[0])
        if op != "store":
            found[np.flatnonzero(active)[order]] = before
        return found


@cache
def _garbage() -> Lanes:
    """Bytes that differ from place to place, so that those a kernel combines do not cancel."""
    return np.random.default_rng(0).integers(0, 256, _GARBAGE_PERIOD, np.uint8)


def of_lanes(lanes: Lanes, active: Lanes) -> Lanes:
    """The values of the active lanes."""
    return lanes[active] if len(lanes) == len(active) else lanes.repeat(np.count_nonzero(active))


def _accumulate(op: str, words: Lanes, places: Lanes, values: Lanes) -> Lanes:
    """A scan within each run of equal places, by doubling."""
    before = words[places]
    if op in OPERATORS:
        combine, distance = OPERATORS[op].meaning, 1
        while (same := places[distance:] == places[:-distance]).any():
            merged = combine(values[:-distance], values[distance:])
            values[distance:] = np.where(same, merged, values[distance:])
            distance *= 2
        values = combine(before, values)
    follows = places[1:] == places[:-1]
    before[1:] = np.where(follows, values[:-1], before[1:])
    last = np.append(~follows, True)[: len(places)]
    words[places[last]] = values[last]
    return np.asarray(before)


def _compare_exchange(words: Lanes, places: Lanes, expected: Lanes, values: Lanes) -> Lanes:
    before = np.empty(len(places), np.uint32)
    for lane, place in enumerate(places):
        before[lane] = words[place]
        if before[lane] == expected[lane]:
            words[place] = values[lane]
    return before
