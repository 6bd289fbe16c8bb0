"""Lists the ops in each domain, converts their operands to elements, and checks closure."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import filterfalse

import vyre
from vyre.calls.calling import call
from vyre.ir import Type
from vyre.ir.types import Lanes
from vyre.spec import domains
from vyre.spec.catalog import Catalog
from vyre.spec.contracts import needs_domain
from vyre.spec.definition import IGNORING, Definition
from vyre.spec.domains import D, Domain, DomainSpec
from vyre_conform.cases import witnesses


def takes(op: Definition, domain: Domain) -> bool:
    """Returns whether the domain meets the op's contracts, and the op supports its type."""
    typed = "T" not in op.types or domain._type in op.types["T"]
    return op.contracts is not None and typed and {*op.contracts.requires} <= domain._spec.contracts


def ops_over(catalog: Catalog[D], spec: DomainSpec, ops: Iterable[D]) -> list[D]:
    """Returns each of the ops that computes in a domain, once for each of the domain's samples."""
    if spec.name == domains.DEFAULT:
        return []
    computing = [op for op in ops if op.contracts and op.contracts.functions and not op.domain]
    samples = [spec(**each) for each in spec.samples]
    return [_within(catalog, op, each) for each in samples for op in computing if takes(op, each)]


@lru_cache(4096)
def _within(catalog: Catalog[D], op: D, domain: Domain) -> D:
    """Returns an op in a domain, attached to `catalog` so that a pack's rules can be resolved."""
    derived: D = domains.over(op, domain)
    return replace(derived, catalog=catalog)


def with_domains(catalog: Catalog[D]) -> list[D]:
    """Returns a package's ops, each followed by its forms in domains.

    The package's own domains also add their forms of inherited ops. An op that takes no plain
    numbers has only its forms in domains.
    """
    own, specs = catalog.domains(inherited=False), catalog.specs()
    derived = [
        op
        for name, spec in catalog.domains().items()
        for op in ops_over(catalog, spec, catalog.reachable() if name in own else specs)
    ]
    return sorted([*filterfalse(needs_domain, specs), *derived], key=lambda op: (op.id, op.version))


def partner(op: Definition, key: str) -> Definition:
    """Returns the op with that key, in the same domain as `op`."""
    return domains.over(op.resolve(key), op.domain) if op.domain else op.resolve(key)


def embedded(op: Definition, values: Lanes) -> Lanes:
    """Converts arbitrary integers to elements of the op's domain."""
    if op.domain is None:
        return values
    with vyre.use("reference"):
        made: Lanes = call(partner(op, "tensor.embed"), [values.ravel()], {})
    return made.reshape(values.shape)


def as_operands(op: Definition, arrays: Sequence[Lanes]) -> list[Lanes]:
    """Returns an op's operands, with those that belong to its domain converted to elements."""
    elements = op.contracts.elements if op.contracts else ()
    pairs = zip(op.inputs, arrays, strict=False)
    return [embedded(op, each) if port.name in elements else each for port, each in pairs]


def escape(op: Definition) -> str | None:
    """Describes a result outside the domain, if an elementwise op that provides closure has one."""
    if not (op.contracts and "closure" in op.contracts.provides):
        return None
    types: list[Type] = [op.input_type(port, op.settle({})) for port in op.inputs]
    operands = as_operands(op, witnesses.operands(types, 1000, op.boundary_values))
    results = call(op, operands, IGNORING if op.requirements else {})
    if (outside := embedded(op, results) != results).any():
        at = outside.argmax()
        given = ", ".join(str(each[at]) for each in operands)
        return f"{op.label} gives {results[at]} for ({given}), which is not an element"
    return None
