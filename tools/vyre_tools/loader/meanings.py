"""Checks that the meanings of ops and domains can be read, in each of their settings."""

from itertools import product

from vyre.errors import Fault, Location, Rejected
from vyre.ir.types import INTEGERS, Type
from vyre.spec.definition import Definition
from vyre.spec.domains import DEFAULT, DomainSpec
from vyre.spec.source import KernelError
from vyre_conform.cases import is_map
from vyre_conform.meanings.reading import domain_formula, integer_settings, meaning_settings


def meaning_faults(op: Definition) -> list[Fault]:
    """Returns the faults of an op's meaning, with their positions in its text."""
    if op.meaning is None or op.replaced_by:
        return []
    try:
        if integer_settings(op):
            meaning_settings(op)
            return []
    except Rejected as error:
        return list(error.faults)
    has = "has floats" if is_map(op) else "has a layout" if op.elementwise else "has passes"
    problem = f"only an elementwise op on integers or Bools can have a meaning, and this one {has}"
    return [Fault("meaning", problem, "remove it, and write a reference", Location("meaning"))]


def domain_meaning_faults(spec: DomainSpec) -> list[Fault]:
    """Returns the first fault of each meaning of a domain, whose samples must be valid."""
    faults: dict[str, Fault] = {}
    domains = [spec(**each) for each in spec.samples]
    typed = [(each, each._type) for each in domains]
    if spec.name == DEFAULT:
        typed = [*product(domains, map(Type, spec.types["T"]))]
    for name, (domain, type) in product(spec.meanings, typed):
        operands = map(Type, spec.types.get("N", INTEGERS)) if name == "element" else [type]
        try:
            if name not in spec.contracts:
                raise KernelError("meaning", f"the kernel has no function {name}", "define it")
            for operand in operands:
                domain_formula(domain, name, type, operand)
        except KernelError as error:
            faults.setdefault(name, error.fault(Location(f"domain.meanings.{name}")))
    return [*faults.values()]
