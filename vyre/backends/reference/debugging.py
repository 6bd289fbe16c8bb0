"""What the interpreter does for a kernel's `print` and `assert`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vyre.errors import VyreError
from vyre.ir import nodes as n
from vyre.ir import notes
from vyre.ir.types import Lanes

MAX_LINES = 100
"""The lines that one run of a pass prints."""


class FailedAssertion(VyreError):
    """The condition of a kernel's `assert` is false."""


class _Audience(NamedTuple):
    """Which lanes' notes count, and the element that each computes in an elementwise kernel."""

    heard: Lanes
    elements: Lanes | None


class Printout:
    """The first lines of one run of a pass, in the order of their invocations or elements."""

    def __init__(self) -> None:
        self.lines: list[tuple[int, str]] = []
        self.count = 0

    def write(self) -> None:
        """Prints the lines, and how many more there were."""
        for _, line in self.lines:
            print(line)
        if left := self.count - len(self.lines):
            print(f"... and {left:,} more lines. To see them, put the print under an `if`.")


class Listener:
    """Hears the notes of one batch of invocations. With no `printout`, it only asserts."""

    def __init__(
        self, program: n.Program, kernel: n.Pass, global_id: Lanes, printout: Printout | None
    ) -> None:
        self._program, self._kernel, self._global_id = program, kernel, global_id
        self._printout, self._audiences = printout, [_Audience(np.ones(1, bool), None)]

    def hear(self, note: n.Note, args: Sequence[Lanes], active: Lanes) -> None:
        """Acts on a note that the active lanes have reached, with these values."""
        heard, elements = self._audiences[-1]
        args = [np.broadcast_to(each, active.shape) for each in args]
        if note.kind == "enter":
            self._audiences.append(_Audience(heard & args[0], args[1] if args[1:] else elements))
        elif note.kind == "leave":
            self._audiences = self._audiences[:-1] or self._audiences
        elif len(lanes := np.flatnonzero(active & heard)):
            places = self._global_id if elements is None else elements
            self._tell(note, args, places, lanes)

    def _tell(self, note: n.Note, args: Sequence[Lanes], places: Lanes, lanes: Lanes) -> None:
        def line(lane: int) -> str:
            text = notes.filled(note.text, [each[lane] for each in args])
            return f"{self._source(note)}, {self._who(int(places[lane]))}: {text}"

        if note.kind == "fail":
            fix = "correct the kernel, or the assertion if this case is valid"
            raise FailedAssertion(line(lanes[0]), fix)
        if (printout := self._printout) is None:
            return
        printout.count += len(lanes)
        if len(printout.lines) == MAX_LINES:
            lanes = lanes[places[lanes] < printout.lines[-1][0]]
        lines = [*printout.lines, *((int(places[k]), line(k)) for k in lanes[:MAX_LINES])]
        printout.lines = sorted(lines, key=lambda each: each[0])[:MAX_LINES]

    def _source(self, note: n.Note) -> str:
        """Names the op and the line. A program from the wire has no lines."""
        if note.at is None:
            return self._program.name
        op, _, text = note.at.origin.rpartition(":")
        return f"{op or self._program.name}, line {note.at.line} of {text}"

    def _who(self, place: int) -> str:
        if self._audiences[-1].elements is not None:
            return f"element {place}"
        return f"invocation {place} of {self._kernel.name}"
