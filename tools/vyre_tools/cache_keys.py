"""Cache keys for results that are derived from a spec."""

import hashlib
from dataclasses import fields
from functools import cache
from pathlib import Path

import vyre
from vyre.resources import TEMPLATES
from vyre.spec.contracts import arithmetic_of
from vyre.spec.definition import Definition


def fingerprint(op: Definition) -> bytes:
    """Returns a key that covers the op, all the ops it depends on, and the compiler's source."""
    reached = [op]
    for each in reached:
        reached += [
            other for key in each.dependencies if (other := each.resolve(key)) not in reached
        ]
    names = [field.name for field in fields(op) if field.name not in ("catalog", "proofs")]
    said = [[arithmetic_of(each), *(getattr(each, name) for name in names)] for each in reached]
    return _compiler() + repr(said).encode()


@cache
def _compiler() -> bytes:
    code = [path for root in (vyre.__file__, __file__) for path in Path(root).parent.rglob("*.py")]
    texts = (path.read_bytes() for path in sorted([*code, *TEMPLATES.rglob("*.j2")]))
    return hashlib.sha256(b"\0".join(texts)).digest()
