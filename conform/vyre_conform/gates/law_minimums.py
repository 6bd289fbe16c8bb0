"""The op declares as many different laws as its archetype requires.

An op in a domain is exempt, since its laws are those that the domain declares.
"""

from collections.abc import Iterator

from vyre_conform.laws.archetypes import ARCHETYPES
from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op = subject.op
    if not op.domain and len(set(op.laws)) < (least := ARCHETYPES[op.archetype].laws):
        yield f"has fewer than the {least} different laws that {op.archetype} needs"
