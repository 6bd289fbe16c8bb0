"""Keeps on disk what a backend makes of each pass of a program."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from vyre import cache
from vyre.ir import Program
from vyre.ir.sealed import digest_of, with_one_pass
from vyre.resources import TEMPLATES

T = TypeVar("T")
_PACKAGE = Path(__file__).parents[1]
_COMPILER = (*(_PACKAGE / each for each in ("ir", "frontend", "codegen", "backends")), TEMPLATES)


def lowered(program: Program, name: str, target: object, lower: Callable[[Program], T]) -> T:
    """Returns `lower` of a program with only one pass. `target` is all else that it depends on."""
    key = cache.source_digest(*_COMPILER) + digest_of(program) + repr((name, target)).encode()
    return cache.remembered_object("passes", key, lambda: lower(with_one_pass(program, name)))
