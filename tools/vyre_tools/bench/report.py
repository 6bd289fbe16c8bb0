"""What a run measured, as a table, as JSON and as a chart."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from vyre.codegen.templates import environment

RESIDENT, FROM_HOST = "resident", "from host"
COPY = "copy"
"""The row whose fastest entry is the device's bandwidth."""


@dataclass(frozen=True)
class Timing:
    """One library on one row. `seconds` is the median time of a call."""

    row: str
    data: str
    by: str
    seconds: float
    input_bytes: int
    moved_bytes: int
    """The least memory traffic that the work needs: each operand and the result once."""
    correct: bool | None
    """None if there was nothing to check the result against."""


@dataclass(frozen=True)
class Report:
    """The results of one run of the benchmark."""

    backend: str
    date: str
    cpus: int | None
    operand_bytes: int
    calls_a_wait: int
    versions: dict[str, str]
    timings: list[Timing]
    crossovers: dict[str, int | None]
    """For each row, the operand size from which vyre beats the CPU, transfers included."""

    def lead(self, timing: Timing) -> float:
        """Returns vyre's speedup over a timing, with the data in the same place."""
        key = (timing.row, timing.data, "vyre")
        ours = next(each for each in self.timings if (each.row, each.data, each.by) == key)
        return timing.seconds / ours.seconds

    def share_of_copy(self, timing: Timing) -> float | None:
        """Returns a resident timing's bandwidth, as a fraction of the fastest copy's in this
        run.
        """
        copies = [each for each in self.timings if (each.row, each.data) == (COPY, RESIDENT)]
        if not copies or timing.data != RESIDENT:
            return None
        return timing.moved_bytes / timing.seconds / max(x.moved_bytes / x.seconds for x in copies)

    def as_json(self) -> dict[str, Any]:
        """Returns the report as JSON values, with each timing's speedup and share of bandwidth."""
        timings = [
            asdict(each) | {"vyre_lead": self.lead(each), "of_copy": self.share_of_copy(each)}
            for each in self.timings
        ]
        return {"format": 1} | asdict(self) | {"timings": timings}

    def lines(self) -> Iterator[tuple[str, ...]]:
        """Yields the rows of the table. GB/s counts the input, or for lz4 the output."""
        for each in self.timings:
            lead = "" if each.by == "vyre" else f"{self.lead(each):.2f}x"
            share, decimals = self.share_of_copy(each), 4 if each.seconds < 1e-4 else 3
            yield (
                each.row,
                each.data,
                each.by,
                f"{each.seconds * 1e3:.{decimals}f}",
                f"{each.input_bytes / each.seconds / 1e9:.1f}",
                "" if share is None else f"{share:.0%}",
                {True: lead, False: "WRONG", None: "not checked"}[each.correct],
            )

    def chart(self) -> str:
        """Returns an SVG of vyre's speedup over each row's fastest peer, preferring GPU peers."""
        rivals: dict[str, Timing] = {}
        for each in sorted(self.timings, key=lambda each: (each.data != RESIDENT, each.seconds)):
            if not each.by.startswith("vyre"):
                rivals.setdefault(each.row, each)
        bars = sorted((-self.lead(each), each.row, each.by, each.data) for each in rivals.values())
        template = environment().get_template("chart.svg.j2")
        return template.render(report=self, bars=bars, log2=math.log2, FROM_HOST=FROM_HOST)
