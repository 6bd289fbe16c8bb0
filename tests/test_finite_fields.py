"""The host's number theory equals that of python-flint and galois."""

import flint
import galois
import numpy as np
import pytest

from vyre.spec import binary_polynomials, finite_fields

HARD = [1, 41**2, 4294967291**2, 4294967291 * 4294967279, 2642239**3, 2**64 - 1, 2**64 - 59]


def over_gf2(bits):
    return flint.nmod_poly([*map(int, f"{bits:b}"[::-1])], 2)


def test_the_prime_factors_are_those_of_flint():
    random = np.random.default_rng(0).integers(1, 2**64, 50, np.uint64).tolist()
    for number in (*range(2, 3000), *HARD, *random):
        expected = sorted(int(p) for p, times in flint.fmpz(number).factor() for _ in range(times))
        assert list(finite_fields.prime_factors(number)) == expected


def test_the_generator_of_a_prime_field_is_that_of_galois():
    for p in (*galois.primes(500), 2013265921, 2**61 - 1, 2**64 - 2**32 + 1, 2**64 - 59):
        assert finite_fields.primitive_root(p) == galois.primitive_root(p)


def test_the_generator_of_a_binary_field_is_the_least_whose_powers_fill_it():
    for polynomial in filter(binary_polynomials.is_irreducible, range(2, 512)):
        units, modulus = (1 << polynomial.bit_length() - 1) - 1, over_gf2(polynomial)
        reached = [
            len({str(over_gf2(element).pow_mod(k + 1, modulus)) for k in range(units)})
            for element in range(1, finite_fields.primitive_element(polynomial) + 1)
        ]
        assert reached.index(units) == len(reached) - 1


@pytest.mark.parametrize(
    ("target", "nearest"), [(0, (1,)), (7, (6, 10)), (6, (5, 10)), (99, (60,))]
)
def test_the_nearest_divisors_lie_on_either_side(target, nearest):
    assert finite_fields.nearest_divisors(60, target) == nearest
