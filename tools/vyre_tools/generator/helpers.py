"""Helpers as generated modules of their own, so that a package holds each one's text once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import TypeVar

from vyre.spec.definition import Definition
from vyre.spec.domains import DomainSpec
from vyre_tools.generator.literals import Name

PACKAGE = "_helpers"
_SUFFIXES = {"helpers": "KERNEL", "helper_layouts": "LAYOUT"}
"""The fields that hold helpers' texts, each with how the constants for those texts end."""

User = TypeVar("User", bound=Definition | DomainSpec)


def texts_of(users: Iterable[Definition | DomainSpec]) -> dict[str, dict[str, str]]:
    """Returns the texts of each helper that some ops or domains use, by their constants' names."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for user in users:
        for field, texts in _fields(user).items():
            for helper, text in texts.items():
                found[helper][_constant(helper, field)] = text
    return {helper: dict(sorted(found[helper].items())) for helper in sorted(found)}


def imports_of(users: Iterable[Definition | DomainSpec]) -> dict[str, list[str]]:
    """Returns the constants that a module with these ops or domains imports, by their module."""
    return {f"{PACKAGE}.{module_of(name)}": [*texts] for name, texts in texts_of(users).items()}


def module_of(helper: str) -> str:
    """Returns the name of a helper's module, which is no keyword whatever the helper is called."""
    return f"_{helper}"


def by_name(user: User) -> User:
    """Returns a copy in which the name of a constant stands for each helper's text."""
    named = {
        field: {helper: Name(_constant(helper, field)) for helper in texts}
        for field, texts in _fields(user).items()
    }
    return replace(user, **named)  # type: ignore[arg-type]


def _fields(user: Definition | DomainSpec) -> dict[str, Mapping[str, str]]:
    return {each.name: getattr(user, each.name) for each in fields(user) if each.name in _SUFFIXES}


def _constant(helper: str, field: str) -> str:
    return f"{helper.upper()}_{_SUFFIXES[field]}"
