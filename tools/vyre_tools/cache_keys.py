"""Cache keys for results that are derived from a spec."""

from pathlib import Path

import vyre
import vyre_conform
from vyre.cache import source_digest
from vyre.resources import TEMPLATES
from vyre.spec import fingerprints
from vyre.spec.definition import Definition

_HARNESS = Path(vyre_conform.__file__).parent
_COMPILER = (Path(vyre.__file__).parent, Path(__file__).parent, TEMPLATES, _HARNESS / "laws")
"""The code that compiles a spec, and that tests the laws of a domain."""


def fingerprint(op: Definition) -> bytes:
    """Returns a key that covers the op, all the ops it depends on, and the compiler's source."""
    return source_digest(*_COMPILER) + fingerprints.fingerprint(op)
