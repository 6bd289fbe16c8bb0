"""No write has an index that wrapped below zero, and no result depends on unwritten memory."""

from collections.abc import Iterator

from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    for hazard in subject.hazards:
        if hazard.kind in ("index", "unwritten"):
            yield f"accesses memory wrongly: {hazard.problem}"
