"""Selects the ops that a command works on: the standard ones, a checkout's, or a pack's."""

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
    """Returns the relative path of the vyre checkout that contains the working directory."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "specs/schema/spec.schema.json").is_file() and (folder / "vyre").is_dir():
            return Path(os.path.relpath(folder))
    raise VyreError("this is not a checkout of vyre", "for your own ops, pass --specs DIR")


def catalog_of(
    specs: Path | None, *, as_edited: bool = False, check_laws: bool = True
) -> Catalog[vyre.OpSpec]:
    """Returns a pack's ops, loaded from `specs`, or else the generated standard ops.

    With `as_edited`, inside vyre's own checkout, the standard ops are loaded from their specs too.
    Without `check_laws`, the laws in those specs may be missing or wrong.
    """
    if specs:
        return _loaded(specs, _standard(), check_laws)
    if as_edited and Path.cwd().resolve().is_relative_to(SPECS.parent):
        return _loaded(Path(os.path.relpath(SPECS)), None, check_laws)
    return _standard()


def _standard() -> Catalog[vyre.OpSpec]:
    return vyre.ops.get("tensor.add").home()


def _loaded(
    specs: Path, parent: Catalog[vyre.OpSpec] | None, check_laws: bool
) -> Catalog[vyre.OpSpec]:
    # The loader is slow to import, and the commands that only run or list ops do not need it.
    from vyre_tools.loader import load_catalog

    return load_catalog(specs, parent, check_laws=check_laws)


def find_op(name: str, specs: Path | None) -> vyre.OpSpec:
    """Returns the op with an id, or with a function's path."""
    catalog = catalog_of(specs)
    return {spec.path: spec for spec in catalog.specs()}.get(name) or catalog.get(name)


def matching(ids: Sequence[str] | None, known: Sequence[vyre.OpSpec]) -> list[vyre.OpSpec]:
    """Returns the ops that match any of the patterns, or all of them if none is given."""

    def matches(op: vyre.OpSpec, pattern: str) -> bool:
        names = (op.id, op.key, op.path, op.label, *([op.domain.name] if op.domain else ()))
        return any(fnmatchcase(name, pattern) for name in names)

    for pattern in ids or ():
        if not any(matches(op, pattern) for op in known):
            otherwise = "run `vyre generate` if its spec is new, or pass --specs for a pack"
            fix = suggest(pattern, [op.id for op in known], otherwise)
            raise VyreError(f"no op matches {pattern!r}", fix)
    return [op for op in known if not ids or any(matches(op, pattern) for pattern in ids)]
