"""Keeps each submission short. A desktop resets a GPU that is busy for long: Windows after 2 s."""

from dataclasses import dataclass

LONGEST_SECONDS = 0.25
"""What a submission may take by its estimate, which leaves room for that to be far too low."""
GROUP_SPEED = 1 << 33
"""A device is kept busy, with little lost at a slice's end, by a workgroup for this much speed."""
FILLING_SECONDS = 1.5
"""What a slice may take where a shorter one would not keep the device busy."""


@dataclass(frozen=True)
class Pace:
    """How many of the operations that `vyre.codegen.work` counts a device does in a second."""

    speed: int

    def seconds(self, groups: int, work: int) -> float:
        """Returns the time of a dispatch whose workgroups each do `work` operations."""
        return groups * work / self.speed

    def slices(self, groups: int, work: int) -> list[range]:
        """Returns the workgroups of a dispatch, cut into runs that are short enough.

        No workgroup may depend on a later one, so running these in order gives the same bytes.
        """
        per_second = self.speed / max(work, 1)
        filling = min(self.speed // GROUP_SPEED, FILLING_SECONDS * per_second)
        most = int(max(LONGEST_SECONDS * per_second, filling, 1))
        return [range(first, min(first + most, groups)) for first in range(0, groups, most)]


MODEST = Pace(1 << 36)
"""That of a small integrated GPU, which a device is taken to be until it has been timed."""
UNWATCHED = Pace(1 << 63)
"""For a software driver, which nothing resets."""
