"""Helpers as generated modules of their own, so that a package holds each one's parts once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from vyre.spec.definition import Definition
from vyre.spec.documents.text import read_text
from vyre.spec.domains import DomainSpec
from vyre_tools.generator.literals import Name
from vyre_tools.loader.helpers import Helpers, Merged
from vyre_tools.loader.model import shared_fields

PACKAGE = "_helpers"
_TEXTS = {"helpers": "kernel", "helper_layouts": "layout"}
"""The fields of an op that hold its helpers' texts, with the key of each text in a helper."""

User = TypeVar("User", bound=Definition | DomainSpec)


@dataclass
class Helper:
    """What a helper's module holds."""

    name: str
    comment: str = ""
    """The comment that its file starts with."""
    hooks: Mapping[str, str] = field(default_factory=dict)
    uses: tuple[str, ...] = ()
    parts: dict[str, Any] = field(default_factory=dict)
    """Its texts, errors, constants, buffers, passes and variants, under their keys."""

    @property
    def module(self) -> str:
        """The name of its module, which is no keyword whatever the helper is called."""
        return f"_{self.name}"

    def constant(self, key: str) -> str:
        """Returns the name that one of its parts has in the module."""
        return f"{self.name}_{key}".upper()


class SharedParts:
    """The helpers that a package's ops and domains use, by name."""

    def __init__(self, users: Iterable[Definition | DomainSpec], specs: Path) -> None:
        self.helpers: dict[str, Helper] = {}
        files = Helpers(specs)
        for user in users:
            for name, key, text in _texts(user):
                if name not in self.helpers:
                    self.helpers[name] = _read(name, files)
                self.helpers[name].parts[key] = text

    def named_in(self, user: User) -> User:
        """Returns a copy of an op or a domain, with names in the place of its helpers' parts."""
        changes: dict[str, Any] = {
            each.name: {
                name: Name(self.helpers[name].constant(_TEXTS[each.name]))
                for name in getattr(user, each.name)
            }
            for each in fields(user)
            if each.name in _TEXTS
        }
        used = dict.fromkeys(name for name, _, _ in _texts(user))
        for key in shared_fields({}) if isinstance(user, Definition) else ():
            changes[key] = self._named(getattr(user, key), key, used)
        return replace(user, **changes)

    def constants_of(self, helper: Helper) -> dict[str, Any]:
        """Returns a helper's parts by their names. Its passes may name those of other helpers."""
        parts = helper.parts | {
            "passes": self._named(helper.parts["passes"], "passes", helper.uses)
        }
        return {helper.constant(key): part for key, part in parts.items() if part}

    def imports(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Returns those of some names that are the constants of helpers, by their module."""
        wanted = set(names)
        found = {
            helper.module: sorted(wanted.intersection(map(helper.constant, helper.parts)))
            for helper in self.helpers.values()
        }
        return {module: found[module] for module in sorted(found) if found[module]}

    def _named(self, value: Any, key: str, used: Iterable[str]) -> Any:
        """Replaces each run of a tuple's or a dict's items that is a helper's part by its name."""
        is_dict = isinstance(value, Mapping)
        items: list[Any] = [*value.items()] if is_dict else [*value]
        helpers = [self.helpers[name] for name in used if name in self.helpers]
        for helper in sorted(helpers, key=lambda each: -len(each.parts[key])):
            part, name = helper.parts[key], Name(helper.constant(key))
            run = [*part.items()] if is_dict else [*part]
            if run and run == items:
                return name
            for start in range(len(items)) if run else ():
                if items[start : start + len(run)] == run:
                    items[start : start + len(run)] = [(name, name) if is_dict else name.unpacked]
        return dict(items) if is_dict else tuple(items)


def _texts(user: Definition | DomainSpec) -> list[tuple[str, str, str]]:
    """The helper, the key and the text of each text that an op or a domain takes from a helper."""
    return [
        (name, key, text)
        for attribute, key in _TEXTS.items()
        for name, text in getattr(user, attribute, {}).items()
    ]


def _read(name: str, files: Helpers) -> Helper:
    texts = dict.fromkeys(reversed(_TEXTS.values()), "")
    if name not in files.paths or (document := files.get(name)) is None:
        return Helper(name, parts=texts | shared_fields({}))
    merged, lines = Merged(document, files), read_text(document.path).splitlines()
    comment = (line[1:].removeprefix(" ") for line in takewhile(lambda x: x[:1] == "#", lines))
    # A helper's passes and variants are complete only once those that they name are merged in.
    expanded: dict[str, Any] = {
        key: merged.data[key] for key in ("passes", "variants") if key in document.data
    }
    parts = texts | shared_fields({**document.data, **expanded})
    return Helper(
        name, "\n".join(comment), document.data.get("hooks", {}), (*merged.kernels,), parts
    )
