"""Domains: the arithmetic that an array's elements obey, and what that means for an op."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from numbers import Integral
from typing import TypeVar

from vyre.errors import VyreError, suggest
from vyre.ir.types import Type
from vyre.spec import source
from vyre.spec.definition import MAX_CONSTANT_BITS, Definition, Law
from vyre.spec.formulas import Formulas, Scope

D = TypeVar("D", bound=Definition)

DEFAULT = "integer"
"""The domain of arrays that have no other."""

OPERATIONS = {"add": "ZERO", "sub": "ZERO", "neg": "ZERO", "mul": "ONE", "div": "ONE"}
"""What a domain's laws can be about, each with the element that they mention."""
FUNCTIONS = {
    "element": ("x",),
    **dict.fromkeys(("add", "sub", "mul", "div"), ("a", "b")),
    **dict.fromkeys(("neg", "valuation"), ("a",)),
}
"""What a domain can give a meaning to, each with the names of its operands there."""
_PARTNERS = {("mul", "DistributiveOver"): "add", ("sub", "InverseOf"): "add"}
_WITH_ELEMENT = ("Identity", "LeftIdentity", "RightIdentity", "SelfInverse")
_ABSORBING = ("Absorbing", "LeftAbsorbing", "RightAbsorbing")
_PLAIN = ("Commutative", "Associative", "Idempotent", "Monotone", "ZeroProduct")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DomainSpec:
    """What a domain's file says. docs/domains.md explains each field."""

    name: str
    summary: str = ""
    types: Mapping[str, tuple[str, ...]]
    parameters: tuple[str, ...] = ()
    samples: tuple[Mapping[str, int], ...] = field(default_factory=lambda: ({},))
    formulas: str
    ordered: bool = False
    laws: Mapping[str, tuple[str, ...]]
    meanings: Mapping[str, str] = field(default_factory=dict)
    helpers: Mapping[str, str] = field(default_factory=dict)
    kernel: str

    @cached_property
    def texts(self) -> dict[str, str]:
        """Its kernel texts by their origin, in the order in which they replace one another."""
        helpers = {f"domain.helpers.{name}": text for name, text in self.helpers.items()}
        return helpers | {"domain.kernel": self.kernel}

    @cached_property
    def contracts(self) -> frozenset[str]:
        """Its functions, their laws as in `add.Associative`, its constants, and perhaps `order`."""
        trees = (node for origin, text in self.texts.items() for node in source.parse(text, origin))
        functions = [node.name for node in trees if isinstance(node, ast.FunctionDef)]
        laws = [f"{operation}.{law}" for operation, names in self.laws.items() for law in names]
        constants = [*filter(str.isupper, Formulas({"formulas": self.formulas}).named)]
        return frozenset(functions + laws + constants + (["order"] if self.ordered else []))

    @property
    def chooses_a_type(self) -> bool:
        """Whether the formula BITS picks the elements' type. The default domain has all of its."""
        return len(self.types["T"]) > 1 and self.name != DEFAULT

    def __call__(self, /, **parameters: object) -> Domain:
        """The domain for these parameters, if they meet its requirements."""
        for name in parameters.keys() - self.parameters:
            fix = suggest(name, self.parameters) if self.parameters else "leave it out"
            raise VyreError(f"{self.name} has no parameter {name!r}", fix)
        numbers = {}
        for name in self.parameters:
            value = parameters.get(name)
            if not isinstance(value, Integral) or not 0 <= int(value) < 1 << MAX_CONSTANT_BITS:
                problem = f"{name} of {self.name} cannot be {value!r:.80}"
                fix = f"pass {name}= an unsigned integer of up to {MAX_CONSTANT_BITS} bits"
                raise VyreError(problem, fix)
            numbers[name] = int(value)
        formulas = Formulas({"formulas": self.formulas})
        scope = Scope(formulas, numbers, self.name)
        derived = {name: scope[name] for name in formulas.named if name.isupper()}
        chooses = self.chooses_a_type
        for name in {*OPERATIONS.values(), *derived, *["BITS"] * chooses}:
            if not isinstance(derived.get(name), int):
                raise VyreError(f"{name} of {self.name} is no integer", "define it in `formulas`")
        if chooses and all(Type(each).bits < derived["BITS"] for each in self.types["T"]):
            problem = f"no type of {self.name} holds elements of {derived['BITS']} bits"
            raise VyreError(problem, "add one to `types`, or `require` smaller parameters")
        return Domain(self, tuple(numbers.items()), tuple((numbers | derived).items()))


@dataclass(frozen=True, eq=False, repr=False)
class Domain:
    """An arithmetic with values for its parameters. `vyre.domain` gives one."""

    _spec: DomainSpec
    _arguments: tuple[tuple[str, int], ...]
    _constants: tuple[tuple[str, int], ...]

    @property
    def name(self) -> str:
        """The name of its file."""
        return self._spec.name

    @property
    def parameters(self) -> dict[str, int]:
        """What `vyre.domain` was given."""
        return dict(self._arguments)

    @cached_property
    def _type(self) -> Type:
        bits = self._constant("BITS") if self._spec.chooses_a_type else 0
        return next(each for each in map(Type, self._spec.types["T"]) if each.bits >= bits)

    def _constant(self, name: str) -> int:
        """Returns a parameter or an upper-case formula, or 0 if there is none of that name."""
        return dict(self._constants).get(name, 0)

    @property
    def _modulus(self) -> int | None:
        return self._constant("MODULUS") or None

    @cached_property
    def _arithmetic(self) -> tuple[object, ...]:
        return self.name, self._constants, *self._spec.texts.values()

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        spec = self._spec
        return self._arithmetic, spec.contracts, *spec.types.items(), *spec.meanings.items()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Domain) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value}" for name, value in self._arguments)
        return f"{self.name}({given})" if given else self.name


def can_have(operation: str, law: str) -> bool:
    """Whether a domain's file can state that law of that operation by its name alone."""
    if operation == "neg":
        return law in ("Involution", "Idempotent")
    return law in (*_PLAIN, *_WITH_ELEMENT, *_ABSORBING) or (operation, law) in _PARTNERS


def operation_of(op: Definition) -> str | None:
    """The operation of a domain that the op is, if it is one."""
    return next((x for x in OPERATIONS if op.contracts and x in op.contracts.provides), None)


def law_of(domain: Domain, operation: str, name: str) -> Law:
    """One of a domain's laws, as a law of the op that is that operation."""
    element = None
    if name in _ABSORBING:
        element = dict(domain._constants)["ZERO"]
    elif name in _WITH_ELEMENT:
        element = dict(domain._constants)[OPERATIONS[operation]]
    partner = _PARTNERS.get((operation, name))
    return Law(name, element, op=f"tensor.{partner}" if partner else None)


@lru_cache(4096)
def over(op: D, domain: Domain) -> D:
    """The op as it computes in a domain: in that one's types, and with its laws.

    An op that only moves or compares elements is the same in all of them.
    """
    if op.domain or not (op.contracts and op.contracts.functions) or domain.name == DEFAULT:
        return op
    spec, own, operation = domain._spec, (domain._type.value,), operation_of(op) or ""
    types = {**spec.types, "T": own}
    return replace(
        op,
        domain=domain,
        ulp=None,
        ulp_of=None,
        examples=(),
        boundary_values=tuple(
            number
            for _, value in domain._constants
            for number in (value - 1, value)
            if domain._type.min <= number <= domain._type.max
        ),
        types={name: types.get(name, choices) for name, choices in op.types.items()},
        parameters=tuple(
            replace(each, choices=own) if each.kind == "type" else each for each in op.parameters
        ),
        laws=tuple(law_of(domain, operation, name) for name in spec.laws.get(operation, ())),
    )
