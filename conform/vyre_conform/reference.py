"""Independent references: a file an op, at the path of the op's function, found without a list.

A file defines `reference`, which takes the op's arguments by the op's names: flat NumPy arrays, and
parameters as Python values and dtypes. It returns what the op returns, in any numeric type; the
harness casts that to the output's. Where random inputs are mostly invalid, it also defines `valid`,
which takes the same arguments and returns a list of inputs that the op accepts, or None where the
random ones will do. Both are written for one record: the harness makes batches of them. If records
depend on one another, `reference` also takes `earlier`, the bytes that those before gave.
"""

import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from vyre.errors import VyreError
from vyre.ir.types import Lanes
from vyre.lang.definition import Definition
from vyre_conform.library import Library

__all__ = ["Lanes", "Reference", "Refused", "find_reference"]


@dataclass(frozen=True)
class Refused:
    """What a reference returns for input that the op must reject, first at `offset`."""

    offset: int
    record: int | None = None
    """In a batch, the harness adds which record it is."""


@dataclass(frozen=True)
class Reference:
    """The functions of one file."""

    compute: Callable[..., Any]
    valid: Callable[..., Sequence[Any] | None] | None
    outside: int
    """The file's OUTSIDE: what a result that is shaped like a batch's data holds in no record."""


@cache
def find_reference(op: Definition, library: Library) -> Reference | None:
    """An op's reference, if it has one yet."""
    path = library.references.joinpath(*op.path.split(".")).with_suffix(".py")
    if not path.is_file():
        return None
    try:
        names = runpy.run_path(str(path))
    except Exception as error:
        raise VyreError(f"{path} does not load: {error!r}", "correct the file") from error
    if not callable(names.get("reference")):
        fix = f"define reference({', '.join(op.arguments)}) in it"
        raise VyreError(f"{path} has no function `reference`", fix)
    return Reference(names["reference"], names.get("valid"), names.get("OUTSIDE", 0))
