"""A hash of all that an op's programs are made from, apart from the compiler."""

import hashlib
from dataclasses import fields
from functools import lru_cache

from vyre.spec.contracts import arithmetic_of
from vyre.spec.definition import Definition

_NOT_COMPILED = ("catalog", "laws", "proofs")


@lru_cache(1024)
def fingerprint(op: Definition) -> bytes:
    """Returns the hash of an op, its domain and all the ops that it depends on."""
    reached = [op]
    for each in reached:
        others = map(each.resolve, each.dependencies)
        reached += [other for other in others if other not in reached]
    names = [field.name for field in fields(op) if field.name not in _NOT_COMPILED]
    said = [[arithmetic_of(each), *(getattr(each, name) for name in names)] for each in reached]
    return hashlib.sha256(repr(said).encode()).digest()
