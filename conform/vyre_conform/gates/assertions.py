"""Every `assert` in the kernel holds."""

from collections.abc import Iterator

from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    for hazard in subject.hazards:
        if hazard.kind == "assert":
            yield f"fails an assert: {hazard.problem}"
