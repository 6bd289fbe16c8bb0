"""Renders the manual's reference from the docstrings. `make reference` writes it."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from vyre.codegen.templates import environment
from vyre_tools import public_names

_NAMESPACE = "vyre.array.namespace."


class _Entry(NamedTuple):
    call: str
    text: str


class _Class(NamedTuple):
    name: str
    call: str
    text: str
    members: list[_Entry]
    fields: list[str]


def render() -> str:
    """Returns the page. The IR is left out, since its nodes have a page of their own."""
    modules = [_module(name) for name in public_names.MODULES if name != "vyre.ir"]
    return environment().get_template("reference.md.j2").render(modules=modules)


def _module(name: str) -> dict[str, Any]:
    module, classes, constants = import_module(name), [], []
    chapters = defaultdict[str, list[_Entry]](list)
    for each in module.__all__:
        value = getattr(module, each)
        if inspect.isclass(value):
            classes.append(_class(f"{name}.{each}", value))
        elif inspect.isfunction(value):
            chapters[_chapter(value)].append(_function(each, value))
        elif not inspect.ismodule(value):
            constants.append(each)
    return {
        "name": name,
        "text": _prose(module).partition(" >>>")[0],
        "constants": constants,
        "chapters": sorted(chapters.items()),
        "classes": classes,
    }


def _chapter(function: Any) -> str:
    """Returns the title of the Array API standard's chapter that has a function, if one does."""
    home: str = function.__module__
    return (
        home.removeprefix(_NAMESPACE).replace("_", " ").capitalize() if _NAMESPACE in home else ""
    )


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
    sys.stdout.write(render())
