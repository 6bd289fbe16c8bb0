"""Obligations: what an op requires of the domain that it runs in, and the evidence for that."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from vyre.errors import VyreError
from vyre.ir.types import Type
from vyre.spec import domains
from vyre.spec.definition import Definition, Law, Setting
from vyre.spec.domains import Domain

_WORDS = {"div": "division", "sub": "subtraction", "neg": "negation"}
OF_A_FIELD = frozenset({"ORDER", "CHARACTERISTIC", "mul.ZeroProduct"})
"""The contracts that tell a field from the integers that wrap."""


class Obligation(NamedTuple):
    """A contract that a call needs, and why it is met."""

    contract: str
    evidence: str


def claim(op: Definition, law: Law, settings: Mapping[str, Setting]) -> str:
    """What stands in an op's `proofs` for a law of this very kernel, under these settings."""
    said = (_kernel(op), replace(law, over=None), sorted((k, str(v)) for k, v in settings.items()))
    return hashlib.sha256(repr(said).encode()).hexdigest()[:16]


def is_proved(op: Definition, law: Law, settings: Mapping[str, Setting]) -> bool:
    """Whether a proof of the law is on record."""
    return claim(op, law, settings) in op.proofs


@lru_cache(1024)
def _kernel(op: Definition) -> str:
    own = (op.key, op.kernel, op.helpers, op.constants, op.intrinsic)
    ports = [(port.name, port.type) for port in (*op.inputs, *op.outputs)]
    others = [_kernel(op.resolve(key)) for key in op.dependencies]
    return repr((own, ports, arithmetic_of(op), others))


def arithmetic_of(op: Definition) -> tuple[object, ...]:
    """All that the op's programs take from their domain."""
    return domain_of(op)._arithmetic if op.contracts and op.contracts.functions else ()


def domain_of(op: Definition) -> Domain:
    """The domain whose arithmetic its kernel gets."""
    return op.domain or op.home().domain(domains.DEFAULT)


@lru_cache(4096)
def needs_domain(op: Definition) -> bool:
    """Whether the op is in no domain, and requires what plain integers lack."""
    required = {*op.contracts.requires} if op.contracts else set()
    return bool(required and not op.domain and required - domain_of(op)._spec.contracts)


def require_defined(op: Definition, domain: Domain) -> None:
    """Refuses an op that has no meaning in a domain."""
    plain = f"take the plain integers with astype('{domain._type.dtype}')"
    if op.contracts is None:
        raise VyreError(f"{op.id} takes plain arrays, and is given one in {domain}", plain)
    for contract in op.contracts.requires:
        if contract in OF_A_FIELD and contract not in domain._spec.contracts:
            given = "plain numbers" if domain.name == domains.DEFAULT else f"an array in {domain}"
            field = "vyre.domain('finite_field', p=65537)"
            fix = f"put integers in a field, as in vyre.asarray(x, domain={field})"
            raise VyreError(f"{op.id} computes in a finite field, and is given {given}", fix)
        if contract not in domain._spec.contracts:
            problem = f"{op.id} requires {_WORDS.get(contract, contract)}, which {domain} lacks"
            raise VyreError(problem, f"use a domain that has it, or {plain}")


@lru_cache(4096)
def obligations(op: Definition, domain: Domain | None, type: Type) -> tuple[Obligation, ...]:
    """Returns what an op requires of a domain and a type. Raises VyreError if any is not met."""
    if not (op.contracts and op.contracts.requires):
        return ()
    domain = domain or domain_of(op)
    require_defined(op, domain)
    return tuple(Obligation(c, _evidence(op, domain, type, c)) for c in op.contracts.requires)


def _evidence(op: Definition, domain: Domain, type: Type, contract: str) -> str:
    operation, _, name = contract.partition(".")
    if not name:
        return f"{type if type.floating else domain} has it"
    assert op.contracts
    if type.floating and "exactness" in op.contracts.provides:
        return "needless, because the op rounds only once"
    if type.floating and "fixed_order" in op.contracts.provides:
        return "needless, because the op keeps to one order"
    if type.floating and op.ulp:
        return f"waived, because the op declares an error of {op.ulp} ULP"
    if type.floating:
        problem = f"{op.id} requires {contract}, and reordering {type} changes how it rounds"
        raise VyreError(problem, "pass integers, or declare `ulp` in the op's spec")
    provider = domains.over(op.resolve(f"tensor.{operation}"), domain)
    if is_proved(provider, domains.law_of(domain, operation, name), provider.settle({"T": type})):
        return f"proved for the kernel of {provider.label} on {type}"
    samples = ", ".join(str(domain._spec(**each)) for each in domain._spec.samples)
    return f"tested, when it was generated, in {samples}"
