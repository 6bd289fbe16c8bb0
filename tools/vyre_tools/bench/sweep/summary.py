"""What a sweep measured, as tables and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import geometric_mean
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """One task. The times are the median seconds of a call, by backend and by rival."""

    kind: str
    label: str
    dtype: str
    work: int
    """The elements of its operands and results, or its multiply-adds if those are more."""
    ours: dict[str, float]
    theirs: dict[str, float]
    digests: list[str]
    """The different hashes of the backends' results."""
    agrees: bool
    """Whether a rival has the same integers, and floats within the task's tolerance."""

    @property
    def is_right(self) -> bool:
        """Whether the backends have the same bytes, and a rival agrees."""
        return self.agrees and len(self.digests) == 1

    def speed(self, backend: str) -> float:
        """Returns how many times as fast as the fastest rival a backend is."""
        return min(self.theirs.values()) / self.ours[backend]

    def __str__(self) -> str:
        return f"{self.kind}, {self.label}, {self.dtype}"


@dataclass(frozen=True)
class Summary:
    """One run."""

    device: str
    seed: int
    versions: dict[str, str]
    rows: list[Outcome]
    apart: list[Outcome]
    programs: list[Outcome]
    pairs: list[Outcome]
    """Each task at an even position is followed by its like at ten times the size."""
    first_calls: dict[str, dict[str, float]]
    """For each backend, the seconds of each call."""

    @property
    def outcomes(self) -> list[Outcome]:
        """Those of all the tasks."""
        return [*self.rows, *self.apart, *self.programs, *self.pairs]

    @property
    def backends(self) -> list[str]:
        """Those that were timed."""
        return [*(self.outcomes[0].ours if self.outcomes else self.first_calls)]

    def of_each_task(self) -> Iterator[tuple[str, ...]]:
        """Yields for each task the fastest rival, its milliseconds, and each backend's speed."""
        for each in self.outcomes:
            rival = min(each.theirs, key=each.theirs.__getitem__)
            speeds = (f"{each.speed(x):.2f}x" if each.is_right else "WRONG" for x in self.backends)
            yield str(each), rival, f"{each.theirs[rival] * 1e3:.4f}", *speeds

    def in_all(self) -> Iterator[tuple[str, ...]]:
        """Yields the geometric mean and the worst row of each kind, of each dtype and of all."""
        for kind in dict.fromkeys(each.kind for each in self.rows):
            yield self._of(kind, [each for each in self.rows if each.kind == kind])
        for dtype in sorted({each.dtype for each in self.rows}):
            yield self._of(dtype, [each for each in self.rows if each.dtype == dtype])
        if self.rows:
            yield self._of("the sweep", self.rows)
        # CuPy's products of integers are so slow that they alone can carry the mean.
        if others := [x for x in self.rows if "product" not in x.kind or "float" in x.dtype]:
            yield self._of("without products of integers", others)
        for kind, dtype in dict.fromkeys((each.kind, each.dtype) for each in self.apart):
            alike = [each for each in self.apart if (each.kind, each.dtype) == (kind, dtype)]
            yield self._of(f"apart: {dtype} {kind}", alike)
        for small, large in zip(self.pairs[::2], self.pairs[1::2], strict=True):
            growths = (f"{large.ours[x] / small.ours[x]:.1f}x the time" for x in self.backends)
            yield f"{large.kind}, {large.work / small.work:.1f}x the work", "", *growths
        for call in next(iter(self.first_calls.values()), ()):
            times = (f"{self.first_calls[x][call] * 1e3:.0f} ms" for x in self.backends)
            yield f"a first {call}", "", *times

    def _of(self, name: str, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
        speeds = ([each.speed(backend) for each in outcomes] for backend in self.backends)
        cells = (f"{geometric_mean(each):.2f}x, worst {min(each):.2f}x" for each in speeds)
        return name, str(len(outcomes)), *cells

    def as_json(self) -> dict[str, Any]:
        """Returns the run as JSON values."""
        return {"format": 1} | asdict(self)
