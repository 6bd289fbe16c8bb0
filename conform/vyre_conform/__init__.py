"""The conformance harness, which checks ops and backends. docs/conformance.md describes it."""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "Library": "library",
    "Refused": "reference",
    "certify": "certification.grading",
    "passed": "certification.certificate",
}

if TYPE_CHECKING:
    from vyre_conform.certification.certificate import passed
    from vyre_conform.certification.grading import certify
    from vyre_conform.library import Library
    from vyre_conform.reference import Refused
else:

    def __getattr__(name):
        # The spec loader needs only the laws, and must work while the generated ops are missing.
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'vyre_conform' has no attribute {name!r}")


__all__ = ["Library", "Refused", "certify", "passed"]
