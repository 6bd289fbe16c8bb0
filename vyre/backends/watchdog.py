"""Keeps each submission short. A desktop resets a GPU that is busy for long: Windows after 2 s."""

from dataclasses import dataclass
from functools import cached_property

LONGEST_SECONDS = 0.25
"""What a submission may take by its estimate, which leaves room for that to be far too low."""
GROUP_SPEED = 1 << 33
"""The operations a second of one workgroup. A faster device runs more of them at once."""


@dataclass(frozen=True)
class Pace:
    """How many of the operations that `vyre.codegen.work` counts a device does in a second."""

    speed: int

    @cached_property
    def filling_groups(self) -> int:
        """How many workgroups keep the device busy. Fewer would take just as long."""
        return max(self.speed // GROUP_SPEED, 1)

    def seconds(self, groups: int, work: int) -> float:
        """Returns the time of a dispatch whose workgroups each do `work` operations."""
        return max(groups, self.filling_groups) * work / self.speed

    def slices(self, groups: int, work: int) -> list[range]:
        """Returns the workgroups of a dispatch, cut into runs that are short enough.

        No workgroup may depend on a later one, so running these in order gives the same bytes.
        """
        most = max(int(LONGEST_SECONDS * self.speed) // max(work, 1), self.filling_groups)
        return [range(first, min(first + most, groups)) for first in range(0, groups, most)]


MODEST = Pace(1 << 36)
"""That of a small integrated GPU, which a device is taken to be until it has been timed."""
UNWATCHED = Pace(1 << 63)
"""For a software driver, which nothing resets."""
