"""Independent references: a file an op, at the path of the op's function, found without a list.

A file defines `reference`, which takes the op's arguments by the op's names: flat NumPy arrays, and
parameters as Python values and dtypes. It returns what the op returns, in any numeric type; the
harness casts that to the output's. Where random inputs are mostly invalid, it also defines `valid`,
which takes the same arguments and returns a list of inputs that the op accepts, or None where the
random ones will do. Both are written for one record: the harness makes batches of them. If records
depend on one another, `reference` also takes `earlier`, the bytes that those before gave.
docs/conformance.md has what an op with a layout, a domain or a scaled error bound adds.
"""

import runpy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from vyre.errors import VyreError, suggest
from vyre.ir.types import Lanes
from vyre.spec.catalog import Catalog
from vyre.spec.definition import Definition
from vyre_conform.library import STANDARD, Library

__all__ = ["Lanes", "Reference", "Refused", "find_reference", "refusal", "require_owners"]


@dataclass(frozen=True)
class Refused:
    """What a reference returns for input that the op must reject, first at `offset`."""

    offset: int
    record: int | None = None
    """In a batch, the harness adds which record it is."""


def refusal(bad: Lanes, errors: str) -> Refused | None:
    """That of the first bad element, for an op whose parameter `errors` may say "ignore"."""
    return Refused(int(bad.argmax())) if errors == "raise" and bad.any() else None


@dataclass(frozen=True)
class Reference:
    """The functions of one file."""

    compute: Callable[..., Any]
    valid: Callable[..., Sequence[Any] | None] | None
    outside: int
    """The file's OUTSIDE: what a result that is shaped like a batch's data holds in no record."""
    calls: Callable[..., Iterable[tuple[Sequence[tuple[int, ...]], dict[str, Any]]]] | None = None
    scale: Callable[..., Any] | None = None


_ARITIES = {"element": 1, "neg": 1, "valuation": 1, "add": 2, "sub": 2, "mul": 2, "div": 2}


@cache
def find_reference(op: Definition, library: Library) -> Reference | None:
    """An op's reference, if it has one yet. In a domain, that needs one too."""
    libraries = (library, STANDARD) if op.domain else (library,)
    path = _find(libraries, *op.path.split("."))
    if path is None:
        return None
    names = _load(path)
    if not callable(compute := names.get("reference")):
        fix = f"define reference({', '.join(op.arguments)}) in it"
        raise VyreError(f"{path} has no function `reference`", fix)
    if op.domain:
        arithmetic = _find(libraries, "domains", op.domain.name)
        if not arithmetic or "in_domain" not in names:
            return None
        compute = _on_integers(names["in_domain"], _load(arithmetic), op.domain.parameters)
    optional = {name: names.get(name) for name in ("valid", "calls", "scale")}
    return Reference(compute, outside=names.get("OUTSIDE", 0), **optional)


def require_owners(catalog: Catalog[Any], library: Library) -> None:
    """A reference under a wrong name would leave its op with none, and nothing would fail."""
    known = {op.path.replace(".", "/") + ".py" for op in catalog.specs()}
    known |= {f"domains/{name}.py" for name in catalog.domains()}
    for path in library.references.rglob("[!_.]*.[Pp][Yy]"):
        if (name := path.relative_to(library.references).as_posix()) not in known:
            fix = suggest(name, known, "name it as the op's function, with its family as folders")
            raise VyreError(f"{path} is the reference of no op", fix)


def _find(libraries: Iterable[Library], *parts: str) -> Path | None:
    paths = (each.references.joinpath(*parts).with_suffix(".py") for each in libraries)
    return next(filter(Path.is_file, paths), None)


def _load(path: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise VyreError(f"{path} does not load: {error!r}", "correct the file") from error


def _on_integers(
    compute: Callable[..., Any], arithmetic: dict[str, Any], parameters: dict[str, int]
) -> Callable[..., Any]:
    """Gives a reference the domain's functions as NumPy ufuncs, and arrays of Python's integers."""
    domain = SimpleNamespace(ZERO=arithmetic.get("ZERO", 0), ONE=arithmetic.get("ONE", 1))
    for name in _ARITIES.keys() & arithmetic.keys():
        identity = domain.ONE if name == "mul" else domain.ZERO
        function = partial(arithmetic[name], **parameters)
        setattr(domain, name, np.frompyfunc(function, _ARITIES[name], 1, identity=identity))
    return lambda *arrays, **named: compute(domain, *(x.astype(object) for x in arrays), **named)
