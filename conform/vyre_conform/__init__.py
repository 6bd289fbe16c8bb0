"""Conformance: what holds ops and backends to their specs. docs/conformance.md describes it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vyre_conform.certification import certify
else:

    def __getattr__(name):
        # The spec loader needs only the laws, and must work while the generated ops are missing.
        if name == "certify":
            from vyre_conform.certification import certify

            return certify
        raise AttributeError(f"module 'vyre_conform' has no attribute {name!r}")


__all__ = ["certify"]
