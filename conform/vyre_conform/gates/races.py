"""No two invocations race, and no result depends on the order of workgroups."""

from collections.abc import Iterator

from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    for hazard in subject.hazards:
        if hazard.kind == "race":
            yield f"has a race: {hazard.problem}"
