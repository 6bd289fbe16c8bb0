"""No invocation makes more loop trips than Mesa allows."""

from collections.abc import Iterator

from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    for hazard in subject.hazards:
        if hazard.kind == "loop":
            yield f"loops too long: {hazard.problem}"
