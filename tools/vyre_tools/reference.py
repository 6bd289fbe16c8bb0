"""Renders the manual's reference from the docstrings. `make reference` writes it."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from vyre.codegen.templates import environment
from vyre_tools import public_names

_NUMPY = ("vyre.numpy", "vyre.numpy.linalg")
PAGES = {
    "reference.md": tuple(each for each in public_names.MODULES if each != "vyre.ir"),
    "reference-numpy.md": _NUMPY,
}
"""The modules on each page. The IR's nodes have a page that is written by hand."""
_IN_CHAPTERS = ("vyre.array.namespace", "vyre.numpy")
"""The packages whose files give the titles of chapters."""


class _Entry(NamedTuple):
    call: str
    text: str


class _Class(NamedTuple):
    name: str
    call: str
    text: str
    members: list[_Entry]
    fields: list[str]


def render(page: str) -> str:
    """Returns one of the PAGES."""
    template = environment().get_template("reference.md.j2")
    return template.render(modules=[*map(_module, PAGES[page])], is_numpy=PAGES[page] is _NUMPY)


def _module(name: str) -> dict[str, Any]:
    module, classes, constants, borrowed = import_module(name), [], [], []
    chapters = defaultdict[str, list[_Entry]](list)
    for each in module.__all__:
        value = getattr(module, each)
        if inspect.ismodule(value):
            continue
        if name in _NUMPY and not getattr(value, "__module__", "").startswith(name):
            borrowed.append(each)
        elif inspect.isclass(value):
            classes.append(_class(f"{name}.{each}", value))
        elif inspect.isfunction(value) or name in _NUMPY:
            entry = _function(each, value) if callable(value) else _Entry(each, _prose(value))
            chapters[_chapter(value, name)].append(entry)
        else:
            constants.append(each)
    return {
        "name": name,
        "text": _prose(module).partition(" >>>")[0],
        "constants": constants,
        "borrowed": borrowed,
        "chapters": sorted(chapters.items()),
        "classes": classes,
    }


def _chapter(function: Any, module: str) -> str:
    """Returns the title of the chapter that has a function of a module, if one does."""
    package, _, file = str(function.__module__).rpartition(".")
    has_one = package in _IN_CHAPTERS and function.__module__ != module
    return file.replace("_", " ").capitalize() if has_one else ""


def _function(name: str, function: Any) -> _Entry:
    parameters = str(public_names.signature(function)).replace("Ellipsis", "...")
    for receiver in ("(self, /, ", "(self, ", "(self"):
        parameters = parameters.replace(receiver, "(")
    return _Entry(name + parameters, _prose(function))


def _class(name: str, kind: type) -> _Class:
    call = _function(kind.__name__, kind).call if public_names.is_constructed(kind) else ""
    described = dict(_described(kind))
    fields = [each for each in public_names.members(kind) if each not in described]
    return _Class(name, call, _prose(kind), [*described.values()], fields)


def _described(kind: type) -> Iterator[tuple[str, _Entry]]:
    """Yields the members that have a docstring, which a plain field has not."""
    for name, member in public_names.members(kind).items():
        if inspect.isroutine(member) and not isinstance(member, cached_property):
            yield name, _function(name, member)
        elif isinstance(member, property | cached_property):
            yield name, _Entry(name, _prose(member))


def _prose(value: Any) -> str:
    return " ".join((inspect.getdoc(value) or "").split())


if __name__ == "__main__":
    for name in PAGES:
        Path(sys.argv[1], name).write_text(render(name), "utf-8")
