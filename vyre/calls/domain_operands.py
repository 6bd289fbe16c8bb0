"""Converts the plain integers among a call's operands to elements of its domain."""

from collections.abc import Callable, Sequence

import numpy as np

from vyre.calls.host_values import HostValue, flat_bytes
from vyre.calls.promotion import Argument, choose_type
from vyre.calls.resident import Resident
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.plan.constants import folded
from vyre.plan.graph import Leaf, Meta
from vyre.runtime.storage import Storage
from vyre.spec import binary_polynomials
from vyre.spec.contracts import require_defined
from vyre.spec.definition import Definition, Port
from vyre.spec.domains import Domain, over

_Queue = Callable[..., list[Resident]]


def _domain(argument: Argument) -> Domain | None:
    return argument._declared.domain if isinstance(argument, Resident) else None


def domain_among(op: Definition, arguments: Sequence[Argument]) -> Domain | None:
    """Returns the domain of the arguments, if any has one. Raises if two differ."""
    found = {*filter(None, map(_domain, arguments))}
    if len(found) > 1:
        problem = f"{op.id} is given arrays in " + " and ".join(sorted(map(str, found)))
        raise VyreError(problem, "convert one with vyre.asarray(x, domain=...)")
    return found.pop() if found else None


def in_domain(
    op: Definition,
    domain: Domain,
    ports: Sequence[Port],
    arguments: Sequence[Argument],
    queue: _Queue,
) -> list[Argument]:
    """Returns the arguments as the op takes them in the domain. `queue` starts a call."""
    require_defined(op, domain)
    assert op.contracts
    member = next(each for each in arguments if isinstance(each, Resident) and _domain(each))
    embed, found = over(op.resolve("tensor.embed@1"), domain), []
    for port, each in zip(ports, arguments, strict=True):
        if port.name in op.contracts.elements:
            if isinstance(each, HostValue):
                each = _from_host(embed, each, member)
            if isinstance(each, Resident) and not _domain(each):
                (each,) = queue(embed, [with_signs_checked(embed, each, queue)], {})
        elif _domain(each):
            problem = f"{port.name} of {op.id} is in {domain}, and plain numbers are needed"
            raise VyreError(problem, f"take them with astype('{each.dtype}')")
        elif port.type == "T":
            each = _as_count(op, port, each, member, queue)
        found.append(each)
    return found


def with_signs_checked(embed: Definition, plain: Resident, queue: _Queue) -> Resident:
    """Makes a negative element a DataError in a binary field, which would drop its sign."""
    assert embed.domain
    if not (embed.domain._constant("POLYNOMIAL") and plain.ndim and plain.dtype.kind == "i"):
        return plain
    return queue(embed.resolve("tensor.convert@1"), [plain, plain._declared.type.unsigned], {})[0]


def narrowed(plain: HostValue, domain: Domain) -> HostValue:
    """Reduces Python integers that are too wide for any type, if the domain has a modulus.

    Raises for an array with a negative element in a binary field, which would drop its sign.
    """
    modulus, polynomial = domain._modulus, domain._constant("POLYNOMIAL")
    if polynomial and plain.array.ndim and plain.dtype.kind in "iO" and (plain.array < 0).any():
        problem = f"an array holds {plain.array.min()}, and {domain} has no negative elements"
        raise VyreError(problem, "take its bits with astype() of an unsigned type, such as 'uint8'")
    if not (modulus or polynomial) or plain.dtype.kind != "O":
        return plain
    rests = [
        each % modulus if modulus else binary_polynomials.divide(abs(each), polynomial)[1]
        for each in map(int, plain.array.flat)
    ]
    return plain._replace(array=np.array(rests, np.uint64).reshape(plain.array.shape))


def are_elements(type: Type, domain: Domain) -> bool:
    """Returns whether each value of a type is an element as it stands, as a byte is in GF(2^8)."""
    return type is domain._type and domain._constant("ORDER") == 1 << type.bits


def _as_count(
    op: Definition, port: Port, plain: Argument, member: Resident, queue: _Queue
) -> Argument:
    """Returns an operand that stays a plain integer, such as an exponent."""
    type = member._declared.type
    if plain.dtype == type.dtype:
        return plain
    if op.id == "tensor.pow" and member._declared.domain:
        plain = _least_exponent(op, plain, member._declared.domain, queue)
    if isinstance(plain, Resident):
        return queue(op.resolve("tensor.convert@1"), [plain, type], {})[0]
    if not plain.fits(type):
        problem = f"in {_domain(member)}, {port.name} of {op.id} is from {type.min} to {type.max}"
        raise VyreError(problem, "pass such integers; for a negative power, invert first")
    return plain._replace(weak=True)


def _least_exponent(op: Definition, plain: Argument, domain: Domain, queue: _Queue) -> Argument:
    """In a field, lowers exponents that the elements' type cannot hold, and keeps their effect."""
    period, limit = domain._constant("ORDER") - 1, domain._type.max
    is_field = period > 0 and "div" in domain._spec.contracts
    if not is_field or plain.dtype.kind not in "iuO":
        return plain
    if plain.dtype.kind != "O" and np.iinfo(plain.dtype).max <= limit:
        return plain
    # A multiple of the period becomes the period and not 0, since a power of zero is zero.
    if isinstance(plain, HostValue):
        exponents = plain.array.copy()
        is_large = exponents > limit
        exponents[is_large] = (exponents[is_large] - 1) % period + 1
        return plain._replace(array=exponents)

    def tensor(name: str, *operands: object) -> Resident:
        return queue(op.resolve(f"tensor.{name}"), operands, {})[0]

    lowered = tensor("add", tensor("mod", tensor("sub", plain, 1), period), 1)
    return tensor("where", tensor("gt", plain, limit), lowered, plain)


def _from_host(embed: Definition, plain: HostValue, beside: Resident) -> Argument:
    """Converts host integers to elements: one at once, and more on the backend of `beside`."""
    assert embed.domain
    plain = narrowed(plain, embed.domain)
    type = choose_type(embed, "N", [plain])
    array = plain.converted(type, f"an operand that meets {embed.domain}")
    if not array.ndim:
        literal = folded(embed, (("N", type),), (array.item(),))
        return HostValue(np.array(literal, beside.dtype), weak=False)
    own = embed.domain if are_elements(type, embed.domain) else None
    meta, data, home = Meta(type, array.shape, own), flat_bytes(array), beside._source
    if isinstance(home, Storage):
        return Resident(meta, Storage.of(home.backend, data))
    return Resident(meta, Leaf(meta, data.copy()))
