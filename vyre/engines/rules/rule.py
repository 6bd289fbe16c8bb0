"""What a rule is, whichever format it was written in."""

from dataclasses import dataclass, field
from typing import NamedTuple

from vyre.engines.regex.pattern_groups import Pattern
from vyre.engines.rules.conditions import Condition
from vyre.engines.rules.edges import Edge
from vyre.engines.rules.filters import SecretFilter


class Form(NamedTuple):
    """One way in which a named pattern can match, such as its text in UTF-16."""

    pattern: Pattern
    edge: Edge = Edge.ANY


@dataclass(frozen=True)
class Rule:
    """A parsed rule."""

    id: str
    patterns: dict[str, list[Form]] = field(repr=False)
    description: str = ""
    severity: str = "warning"
    allow: tuple[Pattern, ...] = field(default=(), repr=False)
    condition: Condition | None = field(default=None, repr=False)
    base64: bool = field(default=False, repr=False)
    """Whether the patterns are also looked for in decoded base64."""
    filter: SecretFilter | None = field(default=None, repr=False)
    """For a rule of gitleaks, what decides whether a match is reported."""
    tags: tuple[str, ...] = ()
