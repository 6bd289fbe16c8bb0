"""Keeps on disk what a backend makes of each pass of a program."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from vyre import cache
from vyre.ir import Program
from vyre.ir.sealed import digest_of, with_one_pass
from vyre.resources import TEMPLATES

T = TypeVar("T")
_PACKAGE = Path(__file__).parents[1]


@lru_cache
def compiler_digest(backend: str = "", target: str = "") -> bytes:
    """Returns a hash of the code that compiles programs: for one backend and target, or for all."""
    folders = (_PACKAGE / each for each in ("ir", "frontend", "codegen", f"backends/{backend}"))
    return cache.source_digest(*folders, TEMPLATES / target)


def lowered(program: Program, name: str, target: object, lower: Callable[[Program], T]) -> T:
    """Returns `lower` of a program with only one pass. `target` is all else that it depends on."""
    key = compiler_digest() + digest_of(program) + repr((name, target)).encode()
    return cache.remembered_object("passes", key, lambda: lower(with_one_pass(program, name)))
