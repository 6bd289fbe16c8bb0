"""The transforms equal galois's, and the convolutions python-flint's, galois's and NumPy's."""

import flint
import galois
import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array, same
from tests.support.sweeps import slow
from vyre import ops
from vyre_ops._catalog import CATALOG
from vyre_tools.loader import load_catalog

T = ops.tensor
BABY_BEAR, GOLDILOCKS = 15 * 2**27 + 1, 2**64 - 2**32 + 1
OVER_31_BITS, OF_62_BITS = 4095 * 2**20 + 1, 2**62 - 3 * 2**15 + 1
SMOOTH = 2 * 3**10 * 11 + 1


@pytest.fixture
def cpu():
    with vyre.use(open_backend("cpu")):
        yield


def field(p):
    return vyre.domain("finite_field", p=p)


def residues(p, *shape):
    """Returns random residues. Of a stack, the last line is all p - 1."""
    values = np.random.default_rng(shape).integers(0, p, shape, np.uint64)
    if len(shape) > 1:
        values[..., -1, :] = p - 1
    return vyre.asarray(values, domain=field(p))


def assert_evaluates(x, p):
    """Asserts that a sample of the transform's elements are the values that FLINT gives."""
    n, y = x.shape[-1], T.ntt(x)
    root = pow(galois.primitive_root(p), (p - 1) // n, p)
    places = [0, n // 2, n - 1, *np.random.default_rng(n).integers(n, size=20).tolist()]
    for line, values in zip(x.reshape(-1, n).numpy(), y.reshape(-1, n).numpy(), strict=True):
        polynomial = flint.nmod_poly(line.tolist(), p)
        assert values[places].tolist() == [int(polynomial(pow(root, k, p))) for k in places]
    assert y.domain == x.domain
    same(T.ntt(y, inverse=True).numpy(), x.numpy())


def assert_multiplies(a, b, p):
    batch, product = np.broadcast_shapes(a.shape[:-1], b.shape[:-1]), T.convolve(a, b)
    assert (product.shape, product.domain) == ((*batch, a.shape[-1] + b.shape[-1] - 1), a.domain)
    hosts = [np.broadcast_to(x.numpy(), (*batch, x.shape[-1])) for x in (a, b, product)]
    for line in np.ndindex(batch):
        left, right, actual = (flint.nmod_poly(x[line].tolist(), p) for x in hosts)
        assert actual == left * right
    assert product.numpy().max() < p


@pytest.mark.slow_for("lengths1")
@pytest.mark.parametrize(
    ("p", "lengths"),
    [
        (BABY_BEAR, [1, 2, 3, 8, 16, 32, 120, 240, 256, 512]),
        (GOLDILOCKS, [4, 64, 16 * 17, 257]),
        slow(2, [1]),
        slow(2**31 - 1, [2, 9, 331, 2 * 3 * 7 * 11]),
        slow(2**64 - 59, [4, 2 * 11, 137]),
    ],
)
def test_a_transform_in_a_prime_field_is_that_of_galois(cpu, p, lengths):
    theirs = galois.GF(p, compile="python-calculate")
    for n in lengths:
        x = residues(p, 2, n)
        lines = [theirs(line) for line in x.tolist()]
        assert T.ntt(x).tolist() == [np.fft.fft(line).tolist() for line in lines]
        assert T.ntt(x, inverse=True).tolist() == [np.fft.ifft(line).tolist() for line in lines]


@pytest.mark.slow_for("69643")
@pytest.mark.parametrize(
    ("polynomial", "lengths"),
    [
        (0x11D, [1, 3, 17, 255]),
        (0x11B, [85]),
        (0x1100B, [15, 257]),
        slow(0x10000008D, [51]),
        slow(0x1000000000000001B, [15, 17]),
    ],
)
def test_a_transform_in_a_binary_field_is_that_of_galois(cpu, polynomial, lengths):
    order, ours = (
        1 << polynomial.bit_length() - 1,
        vyre.domain("binary_field", polynomial=polynomial),
    )
    theirs = galois.GF(order, irreducible_poly=polynomial, compile="python-calculate")
    for n in lengths:
        x = vyre.asarray(random_array(np.uint64, n), domain=ours)
        assert T.ntt(x).tolist() == np.fft.fft(theirs(x.tolist())).tolist()
        assert T.ntt(x, inverse=True).tolist() == np.fft.ifft(theirs(x.tolist())).tolist()


@pytest.mark.parametrize("p", [BABY_BEAR, slow(GOLDILOCKS), slow(OVER_31_BITS)])
def test_every_power_of_two_is_transformed(device, p):
    for bits in (*range(15), 17, 19):
        assert_evaluates(residues(p, 3 if bits < 15 else 1, 1 << bits), p)


@pytest.mark.slow_for("8192", "8064")
@pytest.mark.parametrize(
    ("p", "n"),
    [
        (BABY_BEAR, 15 << 10),
        (OVER_31_BITS, 63 << 7),
        (OF_62_BITS, 1 << 13),
        (SMOOTH, 2 * 3**10),
        slow(BABY_BEAR, 1 << 24),
    ],
)
def test_other_lengths_and_primes_are_transformed(cpu, p, n):
    assert_evaluates(residues(p, n), p)


@pytest.mark.slow
def test_a_factor_past_the_loop_limit_is_transformed(device):
    assert_evaluates(residues(GOLDILOCKS, 65537), GOLDILOCKS)


@pytest.mark.slow
def test_views_and_empty_stacks_are_transformed(cpu):
    x = residues(BABY_BEAR, 96, 64)
    assert_evaluates(x.T[:3], BABY_BEAR)
    assert_evaluates(x[:2, ::-2], BABY_BEAR)
    assert_multiplies(x.T[:2], x[0, ::-1], BABY_BEAR)
    assert (T.ntt(x[:0]).shape, T.convolve(x[:0], x[0]).shape) == ((0, 64), (0, 127))


@pytest.mark.slow
def test_stacks_may_be_past_one_binding():
    with vyre.use(open_backend("cpu", 1 << 15)):
        assert_evaluates(residues(BABY_BEAR, 5, 7, 1024), BABY_BEAR)
        assert_multiplies(residues(BABY_BEAR, 9, 1, 30), residues(BABY_BEAR, 40, 20), BABY_BEAR)


@pytest.mark.slow
def test_a_line_may_be_past_one_binding(windowed):
    assert_evaluates(residues(BABY_BEAR, 1 << 14), BABY_BEAR)
    assert_multiplies(residues(BABY_BEAR, 3000), residues(BABY_BEAR, 2500), BABY_BEAR)
    assert_multiplies(residues(BABY_BEAR, 9, 1, 300), residues(BABY_BEAR, 4, 200), BABY_BEAR)


def test_a_compiled_function_transforms(cpu):
    x, y = residues(BABY_BEAR, 2, 12), residues(BABY_BEAR, 12)
    cyclic = vyre.compile(lambda x, y: T.ntt(T.ntt(x + 1) * T.ntt(y), inverse=True))
    whole = T.convolve(x + 1, y)
    same(cyclic(x, y)[:, :11].numpy(), (whole[:, :11] + whole[:, 12:]).numpy())


@pytest.mark.parametrize(
    ("p", "shape", "message"),
    [
        (BABY_BEAR, (1000,), "no root of unity of order 1000.*2013265920, such as 960 or 1024"),
        (BABY_BEAR, (3, 0), "no root of unity of order 0.*such as 1"),
        (17, (32,), r"divides 16, such as 16\."),
        (17, (), "has no axes"),
        (200087, (100043,), r"prime factor over 100000.*divides 2, such as 2\."),
    ],
)
def test_a_length_that_cannot_be_transformed_is_refused(reference, p, shape, message):
    with pytest.raises(vyre.VyreError, match=message):
        T.ntt(vyre.asarray(np.zeros(shape, int), domain=field(p)))


def test_an_array_in_no_field_is_not_transformed(reference):
    padic = vyre.asarray([1, 2], domain=vyre.domain("padic", p=5, k=2))
    for x in ([1], np.arange(4), vyre.asarray([0.5, 1.0]), padic):
        with pytest.raises(vyre.VyreError, match=r"computes in a finite field.*finite_field"):
            T.ntt(x)


@pytest.mark.parametrize("p", [BABY_BEAR, slow(GOLDILOCKS), slow(2**31 - 1)])
def test_a_product_of_polynomials_is_that_of_flint(device, p):
    for left, right in [(1, 1), (5, 70), (33, 33), (32, 301), (513, 512), (9000, 257), (40, 999)]:
        assert_multiplies(residues(p, 2, 1, left), residues(p, 2, right), p)


@pytest.mark.slow
@pytest.mark.parametrize("p", [7681, 2**31 - 1, 2, 65537, 2**64 - 59, OF_62_BITS])
def test_a_field_needs_no_root_to_multiply_long_polynomials(cpu, p):
    for left, right in [(100, 120), (700, 30_001), (40_000, 39_999)]:
        assert_multiplies(residues(p, 2, left), residues(p, 2, right), p)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.int64, np.int8, np.uint16, np.int32])
def test_integers_convolve_as_in_numpy(cpu, dtype):
    for left, right in [(3, 9), (600, 5000), (2000, 1999)]:
        a, b = random_array(dtype, left), random_array(dtype, right)
        same(T.convolve(a, b), np.convolve(a, b))


def test_a_binary_field_multiplies_polynomials_as_galois_does(cpu):
    ours, theirs = (
        vyre.domain("binary_field", polynomial=0x11D),
        galois.GF(256, compile="python-calculate"),
    )
    a, b = random_array(np.uint8, 101), random_array(np.uint8, 150)
    product = T.convolve(vyre.asarray(a, domain=ours), b)
    assert product.tolist() == np.convolve(theirs(a), theirs(b)).tolist()


def test_a_long_tropical_convolution_takes_the_least_sums(cpu):
    a, b = np.random.default_rng(0).integers(0, 2**31, (2, 4500))
    least = [
        (a[max(k - 4499, 0) : k + 1] + b[max(k - 4499, 0) : k + 1][::-1]).min() for k in range(8999)
    ]
    assert T.convolve(vyre.asarray(a, domain=vyre.domain("tropical")), b).tolist() == least


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("left", "right"), [(7, 4), (4, 7), (3, 6), (2, 2), (1, 1)])
def test_numpys_convolve_computes_in_the_domain(reference, left, right, mode):
    a, b = np.arange(left) + 9, 3 * np.arange(right) + 1
    for operands in (
        (vyre.asarray(a, domain=field(17)), b),
        (a, vyre.asarray(b, domain=field(17))),
    ):
        result = np.convolve(*operands, mode)
        assert result.domain == field(17)
        assert result.tolist() == (np.convolve(a, b, mode) % 17).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: T.convolve(x, x[:, :0]), r"last axis of \(2, 0\) is empty"),
        (lambda x: T.convolve(x, x.T), "do not broadcast"),
        (lambda x: T.convolve(x, 2), "has no axes"),
        (lambda x: T.convolve(np.float32([0.5]), np.float32([2])), "float32"),
        (lambda x: np.convolve(x, x), "takes flat arrays"),
        (lambda x: np.convolve(x[0], x[0], "wrap"), "no mode 'wrap'"),
    ],
)
def test_operands_that_cannot_be_convolved_are_refused(reference, call, message):
    with pytest.raises(vyre.VyreError, match=message):
        call(residues(17, 2, 3))


NARROW_FIELD = """
schema_version = 1
name = "narrow"
summary = "The residues modulo 40961, in two bytes."
types = { T = ["U16"], N = ["U32", "U64"] }
formulas = '''
ORDER, CHARACTERISTIC, MODULUS = 40961, 40961, 40961
GENERATOR, ZERO, ONE = primitive_root(40961), 0, 1'''
kernel = '''
RESIDUES = True

def element(x):
    return T(U64(x) % ORDER)

def add(a, b):
    return element(U32(a) + U32(b))

def neg(a):
    return element(ORDER - U32(a))

def mul(a, b):
    return element(U32(a) * U32(b))
'''

[laws]
add = ["Commutative", "Associative", "Identity"]
mul = ["Absorbing"]
"""


@pytest.mark.slow
def test_a_packs_field_with_a_generator_has_both_ops(cpu, tmp_path):
    (tmp_path / "domains").mkdir()
    (tmp_path / "domains/narrow.toml").write_text(NARROW_FIELD)
    narrow = load_catalog(tmp_path, CATALOG).domain("narrow")
    for n in (10, 80, 8192):
        x = vyre.asarray(residues(40961, 2, n).numpy(), domain=narrow)
        assert_evaluates(x, 40961)
        assert_multiplies(x, x[0], 40961)


TRIPLED_FIELD = """
schema_version = 1
name = "tripled"
summary = "The integers modulo 97, each held as its triple."
types = { T = ["U32"], N = ["U32"] }
formulas = "ORDER, CHARACTERISTIC, GENERATOR, ZERO, ONE = 97, 97, 3 * primitive_root(97), 0, 3"
kernel = '''
def element(x):
    return x % 97

def add(a, b):
    return (a + b) % 97

def neg(a):
    return (97 - a) % 97

def mul(a, b):
    return a * b * pow(3, -1, 97) % 97
'''

[laws]
add = ["Commutative", "Associative", "Identity"]
mul = ["Absorbing"]
"""


@pytest.mark.slow
def test_a_prime_field_need_not_hold_plain_residues(cpu, tmp_path):
    (tmp_path / "domains").mkdir()
    (tmp_path / "domains/tripled.toml").write_text(TRIPLED_FIELD)
    tripled = load_catalog(tmp_path, CATALOG).domain("tripled")
    for n in (4, 96):
        x = residues(97, n)
        held = vyre.asarray((3 * x).numpy(), domain=tripled)
        same(T.ntt(held).numpy(), (3 * T.ntt(x)).numpy())
        same(T.ntt(T.ntt(held), inverse=True).numpy(), held.numpy())
        same(T.convolve(held, held).numpy(), (3 * T.convolve(x, x)).numpy())


@pytest.mark.parametrize("polynomial", [0b11, slow(0b10)])
def test_long_polynomials_over_two_elements(cpu, polynomial):
    a, b = (random_array(np.uint8, 70, seed) % 2 for seed in range(2))
    x = vyre.asarray(a, domain=vyre.domain("binary_field", polynomial=polynomial))
    same(T.convolve(x, b).numpy(), np.convolve(a, b) % 2)
