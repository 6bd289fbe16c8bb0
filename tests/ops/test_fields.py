"""The prime fields of up to 64 bits equal python-flint's, and the binary fields equal galois's."""

import pickle
from functools import cache
from itertools import product

import flint
import galois
import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.sweeps import slow
from vyre import ops
from vyre.spec import binary_polynomials

T = ops.tensor
GOLDILOCKS = 2**64 - 2**32 + 1
PRIMES = [GOLDILOCKS, 2**64 - 59, 2**63 + 29, 2**61 - 1, 2**32 + 15]
POLYNOMIALS = {
    0b10: np.uint8,
    0x43: np.uint8,
    0x83: np.uint8,
    0x11D: np.uint8,
    0x211: np.uint16,
    0x1100B: np.uint16,
    0x20009: np.uint32,
    0x200005: np.uint32,
    0x400003: np.uint32,
    0x10000008D: np.uint32,
    0x20000004B: np.uint64,
    0x1000000000000001B: np.uint64,
    0x1AD93D23594C935A9: np.uint64,
}
BYTES = vyre.domain("binary_field", polynomial=0x11D)
WIDE = vyre.domain("finite_field", p=GOLDILOCKS)


def prime_field(p):
    return vyre.domain("finite_field", p=p)


def binary_field(polynomial):
    return vyre.domain("binary_field", polynomial=polynomial)


@cache
def field_of_galois(polynomial):
    degree = polynomial.bit_length() - 1
    if degree == 1:
        return galois.GF(2, compile="python-calculate")
    # Nothing here takes a logarithm, so x need not be primitive.
    options = {"primitive_element": 2, "verify": False, "compile": "python-calculate"}
    return galois.GF(2, degree, irreducible_poly=polynomial, **options)


def pairs_below(order):
    """Returns two operands: each pair of the values at which a carry changes, and random ones."""
    edges = {x % order for k in (0, 31, 32, 63) for x in (2**k - 1, 2**k, -(2**k))} | {order // 2}
    random = random_array(np.uint64, (150, 2)).astype(object) % order
    return np.array([*product(sorted(edges), repeat=2), *random], object).T


def check_the_operators(domain, order, dtype, element):
    a, b = pairs_below(order)
    x, y = vyre.asarray(a, domain=domain), vyre.asarray(b, domain=domain)
    pairs = [(element(u), element(v)) for u, v in zip(a, b, strict=True)]
    for actual, expected in (
        (x + y, [u + v for u, v in pairs]),
        (-x - y, [-u - v for u, v in pairs]),
        (x * y, [u * v for u, v in pairs]),
        (T.div(x, y, errors="ignore"), [u / v if int(v) else 0 for u, v in pairs]),
    ):
        assert actual.domain == domain
        same(actual.numpy(), np.array([*map(int, expected)], dtype))


@pytest.mark.sampled
@pytest.mark.parametrize("p", PRIMES)
def test_the_operators_of_a_wide_prime_field_are_flints(backend, p):
    check_the_operators(prime_field(p), p, np.uint64, lambda value: flint.nmod(value, p))


@pytest.mark.parametrize("polynomial", POLYNOMIALS, ids=hex)
def test_the_operators_of_a_binary_field_are_those_of_galois(reference, polynomial):
    order, field = 1 << polynomial.bit_length() - 1, field_of_galois(polynomial)
    check_the_operators(binary_field(polynomial), order, POLYNOMIALS[polynomial], field)


def test_every_product_and_quotient_of_bytes(backend):
    values = field_of_galois(0x11D).elements
    table, x = values[:, None] * values, vyre.asarray(bytes(range(256)), domain=BYTES)
    same((x[:, None] * x).numpy(), np.array(table))
    same((vyre.asarray(table, domain=BYTES)[:, 1:] / x[1:]).numpy().T, np.tile(x.numpy(), (255, 1)))


@pytest.mark.sampled
@pytest.mark.parametrize("polynomial", [0x11D, slow(0x1100B), 0x1000000000000001B], ids=hex)
def test_totals_in_a_binary_field(backend, polynomial):
    field = field_of_galois(polynomial)
    a = field.Random((3, 300), low=1, seed=1)
    x, index = vyre.asarray(a, domain=binary_field(polynomial)), np.arange(300) % 2
    added = T.index_add(x[0, :2], index, x[1])
    assert x.sum(axis=1).tolist() == a.sum(1).tolist()
    assert x.prod(axis=1).tolist() == a.prod(1).tolist()
    assert added.tolist() == (a[0, :2] + a[1].reshape(-1, 2).sum(0)).tolist()


@pytest.mark.parametrize(
    ("domain", "field"),
    [(BYTES, lambda: field_of_galois(0x11D)), (WIDE, lambda: galois.GF(GOLDILOCKS))],
    ids=["bytes", "wide"],
)
def test_scans_powers_writes_and_compiled_functions(reference, domain, field):
    a = field().Random((2, 11), seed=2)
    x = vyre.asarray(a, domain=domain)
    sums = vyre.cumulative_sum(x, axis=1, include_initial=True)
    assert sums.tolist() == [[0, *row] for row in np.add.accumulate(a, 1).tolist()]
    assert vyre.cumulative_prod(x, axis=1).tolist() == np.multiply.accumulate(a, 1).tolist()
    fused = vyre.compile(lambda u, v: (u * v - u) ** 3 + 1)
    assert fused(x[0], x[1]).tolist() == ((a[0] * a[1] - a[0]) ** 3 + field()(1)).tolist()
    x[0, ::2], a[0, ::2] = 7, 7
    copy = pickle.loads(pickle.dumps(x[:, [3, 0]]))
    assert (copy.domain, copy.tolist()) == (domain, a[:, [3, 0]].tolist())
    assert repr(x[0, :1]) == f"Array([7], domain={domain})"


def test_a_scan_starts_from_the_identity_of_its_domain(reference):
    x = vyre.asarray([5, 3, 4], domain=vyre.domain("tropical"))
    assert vyre.cumulative_sum(x, include_initial=True).tolist() == [2**32 - 1, 5, 3, 3]
    assert vyre.cumulative_prod(x, include_initial=True).tolist() == [0, 5, 8, 12]


def test_an_exponent_may_be_wider_than_the_elements_of_a_field(reference):
    a, exponents = field_of_galois(0x11D)([[0], [2], [77]]), np.array([0, 255, 256, 510, 2**40])
    x = vyre.asarray(a, domain=BYTES)
    for given in (exponents, exponents.tolist(), vyre.asarray(exponents)):
        assert (x**given).tolist() == (a**exponents).tolist()
    assert (x ** (255 * 10**30 + 2)).tolist() == (a * a).tolist()
    assert vyre.compile(lambda base, power: base**power)(x, 257).tolist() == (a * a).tolist()
    with pytest.raises(vyre.VyreError, match="invert first"):
        x**-1


@pytest.mark.sampled
@pytest.mark.parametrize("p", [GOLDILOCKS, 2**64 - 59, slow(2**32 + 15)])
@pytest.mark.parametrize("shape", [(3, 301, 2), (33, 41, 35)], ids=str)
def test_a_product_of_wide_residues_is_flints(backend, p, shape):
    a, b = random_array(np.uint64, shape[:2]) % p, random_array(np.uint64, shape[1:], 1) % p
    a[0], b[:, 0] = p - 1, p - 1
    expected = flint.nmod_mat(a.tolist(), p) * flint.nmod_mat(b.tolist(), p)
    actual = vyre.asarray(a, domain=prime_field(p)) @ b
    assert actual.tolist() == [[*map(int, row)] for row in expected.tolist()]


def test_a_quotient_that_is_estimated_too_low_is_corrected(reference):
    p = 2**63 + 29
    pairs = np.array([*product(range(p - 64, p), repeat=2)], object)
    x = vyre.asarray(pairs, domain=prime_field(p))
    assert (x[:, 0] * x[:, 1]).tolist() == (pairs.prod(1) % p).tolist()


def check_a_product(polynomial, a, b):
    """The expected product takes the multiples of a by each bit of b from galois."""
    degree, field = polynomial.bit_length() - 1, field_of_galois(polynomial)
    dtype = POLYNOMIALS[polynomial]
    a, b = (random_array(dtype, x, len(x)) >> 8 * dtype().itemsize - degree for x in (a, b))
    expected = 0
    for bit in range(degree):
        multiples = np.array((field(a.tolist()) * field(1 << bit)).tolist(), dtype).reshape(a.shape)
        terms = multiples[..., None] * (b[..., None, :, :] >> bit & 1)
        expected ^= np.bitwise_xor.reduce(terms, -2)
    same((vyre.asarray(a, domain=binary_field(polynomial)) @ b).numpy(), expected)


@pytest.mark.sampled
@pytest.mark.parametrize("polynomial", [0x11D, 0x20009, slow(0x1000000000000001B)], ids=hex)
@pytest.mark.parametrize("shape", [(3, 70, 2), (33, 19, 35)], ids=str)
def test_a_product_in_a_binary_field(backend, polynomial, shape):
    check_a_product(polynomial, shape[:2], shape[1:])


@pytest.mark.parametrize("polynomial", [0x11D, 0x211], ids=hex)
def test_few_rows_times_long_ones_that_start_anywhere_in_a_word(backend, polynomial):
    for columns in (4096, 4097, 8194, 1027):
        check_a_product(polynomial, (4, 10), (10, columns))
    check_a_product(polynomial, (2, 1, 5, 33), (3, 33, 1031))
    check_a_product(polynomial, (1, 0), (0, 1025))


def test_long_rows_may_be_views(reference):
    a, b = (vyre.asarray(random_array(np.uint8, x), domain=BYTES) for x in ((3, 5), (6, 1203)))
    for view in (b[1:], b[:5, 2:], b[:0:-1, ::2]):
        same((a @ view).numpy(), (a[:, :, None] * view).sum(axis=1).numpy())


@pytest.mark.parametrize("p", PRIMES)
def test_integers_of_any_type_and_size_stand_for_wide_residues(reference, p):
    numbers = [-1, 2**63, 2**64 - 1, -(2**63), p, 3**90, np.int8(-3)]
    expected = [int(each) % p for each in numbers]
    assert vyre.asarray(numbers, domain=prime_field(p)).tolist() == expected
    assert [(vyre.asarray(1, domain=prime_field(p)) * x).item() for x in numbers] == expected
    for dtype in "bBhHiIqQ":
        edges = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        made = vyre.asarray(np.array(edges, dtype), domain=prime_field(p))
        assert made.tolist() == [each % p for each in edges]


@pytest.mark.parametrize("polynomial", [0x43, 0x11D, 0x20009, 0x1000000000000001B], ids=hex)
def test_an_integer_stands_for_a_polynomial(reference, polynomial):
    def rests(numbers):
        return [int(galois.Poly.Int(abs(x)) % galois.Poly.Int(polynomial)) for x in numbers]

    domain, numbers = binary_field(polynomial), [-1, 256, 2**64 - 1, -(2**63), polynomial, 3**90]
    assert vyre.asarray([*map(abs, numbers)], domain=domain).tolist() == rests(numbers)
    assert [(vyre.asarray(1, domain=domain) * x).item() for x in numbers] == rests(numbers)
    for dtype in "bBhHiIqQ":
        edges = [0, np.iinfo(dtype).max]
        for given in (np.array(edges, dtype), vyre.asarray(np.array(edges, dtype))):
            assert vyre.asarray(given, domain=domain).tolist() == rests(edges)


def test_a_binary_field_refuses_an_array_whose_signs_it_would_drop(reference):
    domain, weights = binary_field(0x11D), np.int8([5, -1])
    one = vyre.asarray(1, domain=domain)
    for given in (weights, weights.tolist(), vyre.asarray(weights)):
        for convert in (lambda x: vyre.asarray(x, domain=domain), lambda x: one * x):
            for function in (convert, vyre.compile(convert)):
                with pytest.raises(vyre.VyreError, match=r"holds -1.*Fix: .*astype"):
                    function(given).numpy()
    assert vyre.asarray(weights.astype("uint8"), domain=domain).tolist() == [5, 255]


def test_bytes_become_elements_with_no_launch(reference, monkeypatch):
    data = bytearray(b"\x00\x80\xff")
    with monkeypatch.context() as patched:
        patched.delattr(type(reference), "dispatch")
        x = vyre.asarray(data, domain=BYTES)
    data[0] = 1
    assert (x.domain, x.dtype, x.tolist()) == (BYTES, np.uint8, [0, 128, 255])


def test_irreducible_polynomials_are_those_of_galois():
    found = [*filter(binary_polynomials.is_irreducible, range(2**9))]
    assert found == [int(each) for m in range(1, 9) for each in galois.irreducible_polys(2, m)]


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        ("finite_field", {"p": 256}, r"GF\(2\^8\), use the domain binary_field .*=0x11b"),
        ("finite_field", {"p": 2**64}, "binary_field .*=0x1000000000000001b"),
        ("finite_field", {"p": 2**64 - 1}, "is not prime"),
        ("finite_field", {"p": 3825123056546413051}, "is not prime"),
        ("finite_field", {"p": 2**127 - 1}, "too large"),
        ("finite_field", {"p": 2**255 - 19}, "too large"),
        ("binary_field", {"polynomial": 0x101}, "0x101, of degree 8, is reducible.* 0x11b"),
        ("binary_field", {"polynomial": 0x1D}, "of degree 4, is reducible.* highest term"),
        # The square of an irreducible polynomial has no factor of a lower degree than 32.
        ("binary_field", {"polynomial": 0x10000000000004051}, "is reducible"),
        ("binary_field", {"polynomial": 1}, "no degree from 1 to 64"),
        ("binary_field", {"polynomial": 2**128 + 0x87}, "no degree from 1 to 64"),
        ("binary_field", {"polynomial": -0x11D}, "cannot be -285"),
    ],
)
def test_what_is_no_field_is_refused(name, parameters, words):
    with pytest.raises(vyre.VyreError, match=words):
        vyre.domain(name, **parameters)


@pytest.mark.parametrize("total", [vyre.sum, vyre.prod, vyre.cumulative_sum])
def test_the_dtype_of_a_total_cannot_leave_the_field(reference, total):
    x = vyre.asarray([4, 6], domain=vyre.domain("finite_field", p=7))
    found = total(x, dtype="uint32")
    assert (found.domain, found.numpy().flat[-1]) == (x.domain, 3)
    with pytest.raises(vyre.VyreError, match=r"a total in finite_field.*Fix: "):
        total(x, dtype="int64")
