"""How much memory a launch plan takes, worked out with no device."""

from vyre.plan.launches import Free, Launch, LaunchPlan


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
