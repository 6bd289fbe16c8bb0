"""No invocation makes more loop trips than Mesa allows."""

from collections.abc import Iterator

from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    yield from (
        f"loops too long: {each.problem}" for each in subject.hazards if each.kind == "loop"
    )
