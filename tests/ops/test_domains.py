"""The domains equal Python's integers and galois."""

import pickle

import galois
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.support.arrays import random_array, same
from tests.support.sweeps import examples
from vyre import ops

T = ops.tensor
PRIMES = [2, 65521, 4294967291]
RESIDUES = {vyre.domain("finite_field", p=p): p for p in PRIMES} | {
    vyre.domain("padic", p=5, k=8): 5**8,
    vyre.domain("padic", p=2, k=31): 2**31,
}
PADIC, TROPICAL, INFINITY = vyre.domain("padic", p=5, k=8), vyre.domain("tropical"), 2**32 - 1
each_modulus = pytest.mark.parametrize(("domain", "modulus"), RESIDUES.items(), ids=str)


def equal(actual, expected, domain):
    assert actual.domain == domain
    same(actual.numpy(), np.array(expected, np.uint32))


@each_modulus
@examples(10)
@given(st.lists(st.tuples(*[st.integers(-(2**63), 2**63 - 1)] * 2), min_size=1), st.integers(0, 99))
def test_residues_are_pythons(backend, domain, modulus, pairs, power):
    a, b = np.array([*pairs, (-1, -1), (0, modulus)], object).T
    x, y = (vyre.asarray(each.astype(np.int64), domain=domain) for each in (a, b))
    equal(x + y, (a + b) % modulus, domain)
    equal(-x - y, (-a - b) % modulus, domain)
    equal(3 - x * y, (3 - a * b) % modulus, domain)
    equal(x**power, [pow(each, power, modulus) for each in a], domain)
    equal(T.sum(x), a.sum() % modulus, domain)
    equal(T.prod(x[:5]), a[:5].prod() % modulus, domain)


@pytest.mark.slow_for("2", "65521")
@pytest.mark.parametrize("p", PRIMES)
def test_a_field_is_that_of_galois(backend, p):
    field, domain = galois.GF(p, compile="python-calculate"), vyre.domain("finite_field", p=p)
    a, b = field.Random((33, 33), seed=1), field.Random((33, 33), low=1, seed=2)
    x, y = (vyre.asarray(np.array(each, np.uint32), domain=domain) for each in (a, b))
    equal(x / y, a / b, domain)
    equal(T.inverse(y), b**-1, domain)
    equal(T.fma(x, y, x.T), a * b + a.T, domain)
    equal(T.sum(x, 0), a.sum(0), domain)
    equal(T.prod(y, 1), b.prod(1), domain)
    equal(x @ y, (a[:, :, None] * b).sum(1), domain)
    equal(T.div(x, 0, errors="ignore"), 0 * a, domain)


@pytest.mark.slow_for("1100")
@pytest.mark.sampled
@each_modulus
@pytest.mark.parametrize(("side", "depth"), [(1, 100_001), (32, 1100)])
def test_no_inner_extent_overflows_a_total(backend, domain, modulus, side, depth):
    a = np.full((side, depth), modulus - 1, np.uint32)
    b = modulus - 1 - random_array(np.uint32, (depth, side)) % 2
    expected = np.tile(-b.astype(object).sum(0) % modulus, (side, 1))
    equal(vyre.asarray(a, domain=domain) @ b, expected, domain)


def test_a_product_deeper_than_one_dispatch(lavapipe):
    domain = vyre.domain("finite_field", p=4294967291)
    x = vyre.asarray(np.full((32, 70_001), -1), domain=domain)
    equal(x @ x.T, np.full((32, 32), 70_001), domain)


def test_a_tropical_product_finds_shortest_paths(backend):
    lengths = np.where(random_array(np.bool, (40, 40)), INFINITY, random_array(np.uint32, (40, 40)))
    two_steps = (lengths[:, :, None].astype(np.int64) + lengths).min(1).clip(max=INFINITY)
    x = vyre.asarray(lengths, domain=TROPICAL)
    equal(x @ x, two_steps, TROPICAL)
    equal(T.sum(x, 1), lengths.min(1), TROPICAL)
    equal(x[:, :0] @ x[:0], np.full((40, 40), INFINITY), TROPICAL)


def test_valuations(backend):
    x = vyre.asarray([0, 1, 5, 50, 5**7, 5**8, -125], domain=PADIC)
    assert T.valuation(x).numpy().tolist() == [8, 0, 1, 2, 7, 8, 3]


def test_skipped_tiles_change_nothing_and_their_certificate_holds(backend):
    powers = np.array([[0, 4, 8], [3, 5, 4]]), np.array([[8, 5], [4, 3], [0, 4]])
    units = random_array(np.uint8, (64, 64)) % 4 + 1
    a, b = (np.kron(5**each, units)[:-3, :-3] for each in powers)
    x, y = vyre.asarray(a, domain=PADIC), vyre.asarray(b, domain=PADIC)
    product, skipped = T.matmul_certified(x, y)
    equal(product, a @ b % 5**8, PADIC)
    equal(x @ y, a @ b % 5**8, PADIC)
    same(skipped, powers[0][:, :, None] + powers[1] >= 8)
    vyre.check_skips(x, y, skipped)
    forged = skipped.numpy()
    forged[1, 2, 0] = True
    with pytest.raises(vyre.VyreError, match=r"tiles at \(1, 2, 0\) are marked"):
        vyre.check_skips(x, y, forged)
    with pytest.raises(vyre.VyreError, match="does not fit"):
        vyre.check_skips(x, y, forged[1:])


def test_an_array_keeps_its_domain_until_astype(reference):
    x = vyre.asarray([[1, 2], [3, -1]], domain=PADIC)
    equal(T.concat([x.T[1:], x])[[0, 2]].reshape(-1), [2, 5**8 - 1, 3, 5**8 - 1], PADIC)
    equal(pickle.loads(pickle.dumps(x)), x.numpy(), PADIC)
    equal(x.astype(np.uint32) + 1, [[2, 3], [4, 5**8]], vyre.domain("integer"))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: vyre.domain("finite_field", p=65535), "65535 is not prime"),
        (lambda x: vyre.domain("finite_field", p=3215031751), "is not prime"),
        (lambda x: vyre.domain("finite_field", p=1), "is not prime"),
        (lambda x: vyre.domain("finite_field", p=2**64 + 13), "too large"),
        (lambda x: vyre.domain("finite_field", p=7.0), "cannot be 7.0"),
        (lambda x: vyre.domain("finite_field", q=7), "no parameter 'q'"),
        (lambda x: vyre.domain("padic", p=6, k=2), "6 is not prime"),
        (lambda x: vyre.domain("padic", p=2, k=32), "too large"),
        (lambda x: vyre.domain("tropic"), "tropical"),
        (lambda x: x / x, "requires division, which padic"),
        (lambda x: x < x, "requires order"),
        (lambda x: x ^ x, "takes plain arrays"),
        (lambda x: x + vyre.asarray([1], domain=TROPICAL), "padic.* and tropical"),
        (lambda x: -vyre.asarray([1], domain=TROPICAL), "requires negation"),
        (lambda x: x**x, "plain numbers are needed"),
        (lambda x: vyre.asarray([0.5], domain=PADIC), "no elements of float64"),
    ],
)
def test_what_has_no_meaning_is_refused(reference, mistake, words):
    with pytest.raises(vyre.VyreError, match=words):
        mistake(vyre.asarray([1], domain=PADIC))


@pytest.mark.parametrize("function", [np.matmul, np.dot, np.add, lambda x, _: np.sum(x)])
def test_numpy_does_not_compute_with_elements_as_plain_integers(reference, function):
    plain = np.array([[3, 4], [5, 6]])
    x = vyre.asarray(plain, domain=vyre.domain("finite_field", p=7))
    with pytest.raises(vyre.VyreError, match="not in finite_field"):
        function(x, x)
    assert np.array_equal(function(*[vyre.asarray(plain)] * 2), function(plain, plain))
    assert np.array_equal(x, plain)


def test_integers_of_any_size_stand_for_residues_and_any_type_holds_an_exponent(reference):
    big = [2**100, -(10**30), 2**64 - 1]
    x = vyre.asarray(big, domain=vyre.domain("finite_field", p=65521))
    assert (x * 10**30).numpy().tolist() == [each * 10**30 % 65521 for each in big]
    for exponent in (np.int64(3), np.array([3]), vyre.asarray([3])):
        assert (x**exponent).numpy().tolist() == [each**3 % 65521 for each in big]
    with pytest.raises(vyre.VyreError, match="invert first"):
        x**-1


def test_a_list_beside_an_array_is_checked_in_the_type_of_that(reference):
    a, b = vyre.asarray([[2**16]], "uint32"), [[2**16]]
    vyre.check_skips(a, b, skipped := ops.tensor.matmul_certified(a, b)[1])
    with pytest.raises(vyre.VyreError, match="may add"):
        vyre.check_skips(b, b, skipped)
