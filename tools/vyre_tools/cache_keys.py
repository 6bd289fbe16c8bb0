"""Cache keys for results that are derived from a spec."""

from dataclasses import fields
from pathlib import Path

import vyre
import vyre_conform
from vyre.cache import source_digest
from vyre.resources import TEMPLATES
from vyre.spec.contracts import arithmetic_of
from vyre.spec.definition import Definition

_HARNESS = Path(vyre_conform.__file__).parent
_COMPILER = (Path(vyre.__file__).parent, Path(__file__).parent, TEMPLATES, _HARNESS / "laws")
"""The code that compiles a spec, and that tests the laws of a domain."""


def fingerprint(op: Definition) -> bytes:
    """Returns a key that covers the op, all the ops it depends on, and the compiler's source."""
    reached = [op]
    for each in reached:
        reached += [
            other for key in each.dependencies if (other := each.resolve(key)) not in reached
        ]
    names = [field.name for field in fields(op) if field.name not in ("catalog", "proofs")]
    said = [[arithmetic_of(each), *(getattr(each, name) for name in names)] for each in reached]
    return source_digest(*_COMPILER) + repr(said).encode()
