"""No two invocations race, and no result depends on the order of workgroups."""

from collections.abc import Iterator

from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    yield from (f"has a race: {each.problem}" for each in subject.hazards if each.kind == "race")
