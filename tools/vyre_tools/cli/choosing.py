"""Which ops a command is about: the standard ones, those of a checkout's specs, or a pack's."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

import vyre
from vyre.errors import VyreError, suggest
from vyre.resources import SPECS
from vyre.spec.catalog import Catalog

SpecsOption = Annotated[
    Path | None, typer.Option("--specs", help="A pack's folder of specs, instead of vyre's own.")
]
IdsArgument = Annotated[
    list[str] | None,
    typer.Argument(help="Ids, with @VERSION if need be, or domains; * matches anything."),
]


def checkout() -> Path:
    """The checkout of vyre around the working directory, as a path from there."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "specs/schema/spec.schema.json").is_file() and (folder / "vyre").is_dir():
            return Path(os.path.relpath(folder))
    raise VyreError("this is no checkout of vyre", "for your own ops, pass --specs DIR")


def catalog_of(specs: Path | None, *, as_edited: bool = False) -> Catalog[vyre.OpSpec]:
    """A pack's ops come straight from its specs, and the standard ones from the library.

    `as_edited` reads those from their specs too, inside the checkout that this vyre runs from.
    """
    if specs:
        return _loaded(specs, _standard())
    if as_edited and Path.cwd().resolve().is_relative_to(SPECS.parent):
        return _loaded(Path(os.path.relpath(SPECS)), None)
    return _standard()


def _standard() -> Catalog[vyre.OpSpec]:
    return vyre.ops.get("tensor.add").home()


def _loaded(specs: Path, parent: Catalog[vyre.OpSpec] | None) -> Catalog[vyre.OpSpec]:
    # The commands that only run or list ops do without the time that the loader takes to import.
    from vyre_tools.loader import load_catalog

    return load_catalog(specs, parent)


def find_op(name: str, specs: Path | None) -> vyre.OpSpec:
    """An op, by its id or by its function's path."""
    catalog = catalog_of(specs)
    return {spec.path: spec for spec in catalog.specs()}.get(name) or catalog.get(name)


def matching(ids: Sequence[str] | None, known: Sequence[vyre.OpSpec]) -> list[vyre.OpSpec]:
    """All of them, if no id is given."""

    def matches(op: vyre.OpSpec, pattern: str) -> bool:
        names = (op.id, op.key, op.path, op.label, *([op.domain.name] if op.domain else ()))
        return any(fnmatchcase(name, pattern) for name in names)

    for pattern in ids or ():
        if not any(matches(op, pattern) for op in known):
            otherwise = "run `vyre generate` if its spec is new, or pass --specs for a pack"
            fix = suggest(pattern, [op.id for op in known], otherwise)
            raise VyreError(f"no op matches {pattern!r}", fix)
    return [op for op in known if not ids or any(matches(op, pattern) for pattern in ids)]
