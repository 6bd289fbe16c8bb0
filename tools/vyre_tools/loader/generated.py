"""Tells which standard ops and domains have not changed since they were last generated.

They were compiled in all their settings then, which takes minutes for the whole library.
"""

from contextlib import suppress
from dataclasses import asdict
from functools import cache

from vyre.calls.op_spec import OpSpec
from vyre.errors import VyreError
from vyre.spec.catalog import Catalog
from vyre.spec.domains import DomainSpec
from vyre.spec.fingerprints import fingerprint
from vyre_conform.cases.domains import ops_over


def has(op: OpSpec) -> bool:
    """Returns whether this op was generated, with the same helpers and dependencies."""
    with suppress(VyreError):
        return fingerprint(op) == fingerprint(_standard().resolve(op.key))
    return False


def has_domain(spec: DomainSpec, catalog: Catalog[OpSpec]) -> bool:
    """Returns whether this domain was generated, with each op of a catalog that computes in it."""
    before = _standard().domains().get(spec.name)
    if before is None or asdict(before) != asdict(spec):
        return False
    return all(has(catalog.resolve(op.key)) for op in ops_over(catalog, spec, catalog.reachable()))


@cache
def _standard() -> Catalog[OpSpec]:
    """Returns an empty catalog if the package is missing or damaged, as by a merge's conflict."""
    with suppress(Exception):
        from vyre_ops._catalog import CATALOG

        return CATALOG
    return Catalog()
