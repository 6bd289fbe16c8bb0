"""Loads the independent references. Each op has one file, at the path of the op's function.

A file defines `reference`, which takes the op's arguments under the op's names: flat NumPy arrays,
and parameters as Python values and dtypes. It returns what the op returns, in any numeric type, and
the harness casts that to the output's type.

Where random inputs are mostly invalid, the file also defines `valid`. That takes the same
arguments, and returns a list of inputs that the op accepts, or None to keep the random ones.

Both handle one record, and the harness applies them to batches. If records depend on one another,
`reference` also takes `earlier`, the output bytes of the previous records. docs/conformance.md
lists what an op with a layout, a domain or a scaled error bound adds.
"""

import inspect
import runpy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from vyre.errors import VyreError, suggest
from vyre.ir.types import Lanes
from vyre.spec.catalog import Catalog
from vyre.spec.definition import Definition
from vyre.spec.domains import Domain
from vyre_conform.library import STANDARD, Library

__all__ = ["Lanes", "Reference", "Refused", "find_reference", "refusal", "require_owners"]


@dataclass(frozen=True)
class Refused:
    """What a reference returns for input that the op must reject. `offset` is the first bad
    element.
    """

    offset: int
    record: int | None = None
    """The number of the bad record in a batch. The harness fills it in."""


def refusal(bad: Lanes, errors: str) -> Refused | None:
    """Returns the refusal for the first `bad` element, or None if there is none or errors are
    ignored.
    """
    return Refused(int(bad.argmax())) if errors == "raise" and bad.any() else None


@dataclass(frozen=True)
class Reference:
    """The functions that a reference file defines."""

    compute: Callable[..., Any]
    valid: Callable[..., Sequence[Any] | None] | None
    outside: int
    """The file's OUTSIDE: the value outside every record, in a result shaped like a batch's
    data.
    """
    calls: Callable[..., Iterable[tuple[Sequence[tuple[int, ...]], dict[str, Any]]]] | None = None
    scale: Callable[..., Any] | None = None
    near: Callable[..., Lanes] | None = None
    """Says which of the kernel's results are near enough to the reference's to stand for them."""
    text: bytes = b""
    """The file, on which the cases that it makes depend."""

    @cached_property
    def takes_earlier(self) -> bool:
        """Whether a record's result depends on those of the records before it."""
        return "earlier" in inspect.signature(self.compute).parameters


_ARITIES = {"element": 1, "neg": 1, "valuation": 1, "add": 2, "sub": 2, "mul": 2, "div": 2}


@cache
def find_reference(op: Definition, library: Library) -> Reference | None:
    """Returns an op's reference, or None if it has none. In a domain, the domain needs one too."""
    libraries = (library, STANDARD) if op.domain else (library,)
    path = _find(libraries, *op.path.split("."))
    if path is None:
        return None
    names = _load(path)
    if not callable(
        compute := names.get("reference", names.get("in_domain") if op.domain else None)
    ):
        fix = f"define reference({', '.join(op.arguments)}) in it"
        raise VyreError(f"{path} has no function `reference`", fix)
    domain = None
    if op.domain:
        arithmetic = _find(libraries, "domains", op.domain.name)
        if not arithmetic or "in_domain" not in names:
            return None
        domain = _arithmetic(_load(arithmetic), op.domain)
        compute = _on_integers(names["in_domain"], domain)
    optional = {name: names.get(name) for name in ("valid", "calls", "scale", "near")}
    for name, function in optional.items():
        if function and "domain" in inspect.signature(function).parameters:
            optional[name] = partial(function, domain=domain)
    return Reference(compute, outside=names.get("OUTSIDE", 0), text=path.read_bytes(), **optional)


def require_owners(catalog: Catalog[Any], library: Library) -> None:
    """Raises for a reference that matches no op, which would otherwise be ignored silently."""
    known = {op.path.replace(".", "/") + ".py" for op in catalog.specs()}
    known |= {f"domains/{name}.py" for name in catalog.domains()}
    for path in library.references.rglob("[!_.]*.[Pp][Yy]"):
        if (name := path.relative_to(library.references).as_posix()) not in known:
            fix = suggest(name, known, "name it as the op's function, with its family as folders")
            raise VyreError(f"{path} is not the reference of any op", fix)


def _find(libraries: Iterable[Library], *parts: str) -> Path | None:
    paths = (each.references.joinpath(*parts).with_suffix(".py") for each in libraries)
    return next(filter(Path.is_file, paths), None)


def _load(path: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise VyreError(f"{path} does not load: {error!r}", "correct the file") from error


def _arithmetic(arithmetic: dict[str, Any], own: Domain) -> SimpleNamespace:
    """Returns the functions of a domain's reference as ufuncs, and a field's ORDER or else 0."""
    domain = SimpleNamespace(ZERO=arithmetic.get("ZERO", 0), ONE=arithmetic.get("ONE", 1))
    domain.ORDER = dict(own._constants).get("ORDER", 0)
    for name in _ARITIES.keys() & arithmetic.keys():
        identity = domain.ONE if name == "mul" else domain.ZERO
        function = partial(arithmetic[name], **own.parameters)
        setattr(domain, name, np.frompyfunc(function, _ARITIES[name], 1, identity=identity))
    return domain


def _on_integers(compute: Callable[..., Any], domain: SimpleNamespace) -> Callable[..., Any]:
    """Wraps a reference to get the domain, and arrays of Python integers."""
    return lambda *arrays, **named: compute(domain, *(x.astype(object) for x in arrays), **named)
