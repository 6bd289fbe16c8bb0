"""Replaces the multipliers in a condition by unknowns, since Z3 cannot compare two of them.

Only true facts about the products are kept. So the new condition can be met whenever the old one
can, and perhaps also when it cannot.
"""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Any, NamedTuple

from vyre_conform.smt.bit_vectors import resize
from vyre_conform.smt.solver import z3
from vyre_conform.smt.sweeping import subterms


class Product(NamedTuple):
    """Two unsigned factors of one width, and their whole product, of twice that width."""

    left: Any
    right: Any
    value: Any


def without_multipliers(condition: Any) -> Any:
    """Returns a condition on bit vectors with an unknown for each product of two of them."""
    products: dict[tuple[int, int], Product] = {}
    replacements = []
    for node in subterms(condition):
        if z3.is_app_of(node, z3.Z3_OP_BMUL) and node.num_args() == 2:
            x, y = node.children()
            if all(z3.is_app_of(each, z3.Z3_OP_ZERO_EXT) for each in (x, y)):
                x, y = (x.arg(0), y.arg(0)) if x.arg(0).size() == y.arg(0).size() else (x, y)
            unknown = Product(x, y, z3.FreshConst(z3.BitVecSort(2 * x.size())))
            shared = products.setdefault((x.get_id(), y.get_id()), unknown)
            replacements.append((node, resize(shared.value, node.size(), False)))
    return z3.substitute(z3.And(condition, *facts([*products.values()])), *replacements)


def facts(products: list[Product]) -> Iterator[Any]:
    """Yields the size of each product of significands, and what shifting the factors does to it."""
    for (x, y, value), (i, j) in product(products, product((1, 2), repeat=2)):
        top = z3.LShR(value, value.size() - i - j)
        leading = z3.And(z3.LShR(x, x.size() - i) == 1, z3.LShR(y, y.size() - j) == 1)
        yield z3.Implies(leading, z3.And(top != 0, z3.ULE(top, 3)))
    for narrow, wide in combinations(sorted(products, key=lambda each: each.left.size()), 2):
        width, room = wide.left.size(), wide.left.size() - narrow.left.size()
        u, v = (resize(each, width, False) for each in narrow[:2])
        for (x, y), i in product((wide[:2], wide[1::-1]), {room, max(room - 1, 0)}):
            scaled = resize(narrow.value, 2 * width, False) << i + room
            yield z3.Implies(z3.And(x == u << i, y == v << room), wide.value == scaled)
