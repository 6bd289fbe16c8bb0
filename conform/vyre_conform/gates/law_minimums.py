"""The op declares as many different laws as its archetype asks for.

In a domain its laws are the domain's, which owes it none.
"""

from collections.abc import Iterator

from vyre_conform.laws.archetypes import ARCHETYPES
from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op = subject.op
    if not op.domain and len(set(op.laws)) < (least := ARCHETYPES[op.archetype].laws):
        yield f"has fewer than the {least} different laws that {op.archetype} needs"
