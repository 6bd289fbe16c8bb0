"""What is assumed of products is true, and a product's value leads back to its factors."""

import pytest

from vyre_conform.smt.factors import factor_pair
from vyre_conform.smt.products import Product, facts
from vyre_conform.smt.solver import z3


@pytest.mark.parametrize("widths", [(3, 3), (3, 4), (3, 6)])
def test_the_facts_that_replace_multipliers_hold_of_real_products(widths):
    products = []
    for k, width in enumerate(widths):
        x, y = z3.BitVecs(f"x{k} y{k}", width)
        products.append(Product(x, y, z3.ZeroExt(width, x) * z3.ZeroExt(width, y)))
    assert z3.SolverFor("QF_BV").check(z3.Not(z3.And(*facts(products)))) == z3.unsat


def test_factors_keep_to_their_ranges():
    words, signed = range(2**32), range(-128, 128)
    assert factor_pair(4294967291 * 65521 * 3, words, words) == (65521 * 3, 4294967291)
    assert factor_pair(2**61 - 1, words, words) is None
    assert factor_pair(-127 * 128, signed, signed) == (-128, 127)
    assert factor_pair(0, range(5, 9), signed) == (5, 0)
