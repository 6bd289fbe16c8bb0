"""How much memory a launch plan takes, worked out with no device."""

from collections.abc import Sequence

from vyre.errors import DataError
from vyre.plan.launches import Check, Free, Launch, LaunchPlan, Region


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


def bytes_in_use(plan: LaunchPlan) -> list[int]:
    """Returns the bytes in use before the first upload or launch, and then during each."""
    held = sum(buffer.nbytes for buffers in plan.operands for buffer in buffers)
    found = [held]
    for command in plan.commands:
        if isinstance(command, Free):
            held -= sum(buffer.nbytes for buffer in command.buffers)
        elif isinstance(command, Launch):
            held += sum(buffer.nbytes for buffer in command.outputs)
            found.append(held + command.scratch_bytes)
        else:
            found.append(held := held + command.target.nbytes)
    return found
