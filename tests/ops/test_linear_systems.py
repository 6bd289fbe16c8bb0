"""solve, det, rank and inv equal python-flint's in prime fields, and galois's in binary ones."""

import flint
import galois
import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.specs import write
from vyre import ops
from vyre.spec.domains import over
from vyre_conform import cases
from vyre_conform.library import STANDARD
from vyre_conform.reference import Refused
from vyre_conform.subject import Subject
from vyre_ops._catalog import CATALOG
from vyre_tools.loader import load_catalog

T = ops.tensor
P = 2**31 - 19
GOLDILOCKS = 2**64 - 2**32 + 1
FIELD = vyre.domain("finite_field", p=P)


@pytest.fixture
def cpu():
    with vyre.use("cpu"):
        yield


def residues(p, *shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, p, shape, np.uint64)


def of_flint(a, p):
    return flint.nmod_mat(*a.shape, a.ravel().tolist(), p)


def from_flint(matrix):
    return np.array([*map(int, matrix.entries())], np.uint64).reshape(
        matrix.nrows(), matrix.ncols()
    )


def kinds(p, height, width):
    """Yields matrices whose pivots lie in all sorts of rows, or are missing in many ways."""
    rng, dense = np.random.default_rng([height, width]), residues(p, height, width)
    down, across, side = np.arange(height), np.arange(width), min(height, width)
    diagonal, greatest = np.eye(height, width, dtype=np.uint64), np.full_like(dense, p - 1)
    yield dense
    yield greatest
    yield greatest - diagonal
    yield np.zeros_like(dense)
    yield (diagonal * greatest)[rng.permutation(height)]
    yield (np.tril(dense, -1) + diagonal)[::-1]
    yield (dense * (rng.random(dense.shape) < 2 / max(side, 1)) | diagonal)[down - 1] % p
    yield dense[down // 3]
    yield dense[:, across // 2]
    yield dense[:, np.minimum(across, max(width - 2, 0))]
    yield dense * (across > 0)
    yield dense * (down != height // 2)[:, None]
    thin = of_flint(dense[:, : side // 2], p) * of_flint(residues(p, side // 2, width), p)
    yield from_flint(thin)


def check_a_square(p, a):
    x, expected = vyre.asarray(a, domain=vyre.domain("finite_field", p=p)), of_flint(a, p)
    b = np.hstack([residues(p, len(a), 4), np.full((len(a), 1), p - 1, np.uint64)])
    assert (T.det(x).item(), T.rank(x).item()) == (int(expected.det()), expected.rank())
    if expected.rank() == len(a):
        assert np.array_equal(T.inv(x).numpy(), from_flint(expected.inv()))
        assert np.array_equal(T.solve(x, b).numpy(), from_flint(expected.solve(of_flint(b, p))))
        return
    for result in (T.inv(x), T.solve(x, b)):
        with pytest.raises(vyre.DataError, match=r"^matrix 0 of a is singular\. Fix: "):
            result.numpy()


@pytest.mark.slow
@pytest.mark.parametrize("p", [P, 2, 3, 2**31 - 1, 2**32 - 5, GOLDILOCKS, 2**64 - 59])
def test_every_kind_of_square_around_a_panel_and_a_block(cpu, p):
    for side in (0, 1, 2, 5, 15, 16, 17, 33, 70, 258):
        for a in kinds(p, side, side):
            check_a_square(p, a)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("p", "sides"),
    [
        (P, (3, 31, 32, 33, 67)),
        *((p, (7, 64, 65, 255, 256, 257, 513)) for p in (P, 2, 251, GOLDILOCKS)),
    ],
)
def test_every_kind_of_square_on_a_device(device, p, sides):
    for side in sides:
        for a in kinds(p, side, side):
            check_a_square(p, a)


@pytest.mark.slow
@pytest.mark.parametrize("p", [2, P, GOLDILOCKS])
def test_a_matrix_of_several_blocks(cpu, p):
    lower, upper = np.tril(residues(p, 771, 771), -1), np.triu(residues(p, 771, 771, seed=1), 1)
    ones = np.eye(771, dtype=np.uint64)
    a = from_flint(of_flint(lower + ones, p) * of_flint(upper + ones, p))
    check_a_square(p, np.random.default_rng(0).permutation(a))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["inv", "solve", "det", "rank"])
@pytest.mark.parametrize("p", [P, 251, GOLDILOCKS])
def test_the_updates_on_tensor_cores_in_small_blocks(reference, name, p):
    op = over(ops.get(f"tensor.{name}"), vyre.domain("finite_field", p=p))
    subject, settings = Subject(op, STANDARD), op.settle({})
    program = op.program(variant="tensor_cores", **settings, **subject.rules.constants)
    for case in subject.cases(settings, [1536]):
        expected = cases.expect(op, subject.reference, case)
        assert cases.dispatch(reference, op, program, case) == expected


@pytest.mark.slow_for("2")
@pytest.mark.parametrize("p", [P, 2])
def test_the_rank_of_every_kind_of_rectangle(cpu, p):
    field = vyre.domain("finite_field", p=p)
    for shape in ((0, 5), (40, 0), (1, 70), (3, 11), (16, 9), (17, 2), (700, 35), (50, 300)):
        stack = np.array([*kinds(p, *shape)])
        ranks = T.rank(vyre.asarray(stack, domain=field))
        assert ranks.tolist() == [of_flint(each, p).rank() for each in stack]
        assert (ranks.dtype, ranks.domain) == (np.int64, vyre.domain("integer"))
    assert [T.rank(vyre.asarray(v, domain=field)).item() for v in ([0, 0], [0, 1])] == [0, 1]


def test_the_only_pivot_may_be_in_the_last_of_many_rows(device):
    a = np.repeat(residues(P, 20_000, 1), 3, axis=1)
    a[-1, 2] = 0
    assert T.rank(vyre.asarray(a, domain=FIELD)).item() == 2


@pytest.mark.slow
@pytest.mark.parametrize("polynomial", [0x11D, 0x1100B, 0x10000008D, 2**64 + 27])
def test_binary_fields_equal_galois(cpu, polynomial):
    degree = polynomial.bit_length() - 1
    options = {"primitive_element": 2, "verify": False, "compile": "python-calculate"}
    of_galois = galois.GF(2, degree, irreducible_poly=polynomial, **options)
    domain = vyre.domain("binary_field", polynomial=polynomial)
    for side in (6, 19):
        dense, b = residues(2**degree, side, side), residues(2**degree, side, 2)
        greatest = np.triu(np.full_like(dense, 2**degree - 1))[::-1]
        for a in (dense, greatest, dense[np.arange(side) // 2]):
            x, expected = vyre.asarray(a, domain=domain), of_galois(a.tolist())
            rank = np.linalg.matrix_rank(expected)
            assert T.rank(x).item() == rank
            assert T.det(x).item() == int(np.linalg.det(expected))
            if rank == side:
                inverse = np.linalg.inv(expected)
                assert T.inv(x).tolist() == inverse.tolist()
                assert T.solve(x, b).tolist() == (inverse @ of_galois(b.tolist())).tolist()


@pytest.mark.parametrize("side", [0, 3, 34])
@pytest.mark.parametrize(
    ("stack", "other"),
    [((), (3,)), ((3,), ()), ((2, 1), (3,)), ((1, 2), (2, 3, 1)), ((0,), (1,)), ((1,), (0,))],
)
def test_stacks_broadcast_as_in_numpy(cpu, side, stack, other):
    a = vyre.asarray(residues(P, *stack, side, side), domain=FIELD)
    for shape in ((*other, side, 2), (*other, side, 0), (side,)):
        b = residues(P, *shape)
        x = T.solve(a, b)
        assert x.shape == np.linalg.solve(np.broadcast_to(np.eye(side), a.shape), b).shape
        found = (a @ x[..., None])[..., 0] if b.ndim == 1 else a @ x
        assert x.domain == FIELD
        assert (found.numpy() == b).all()
    assert (T.inv(a).shape, T.det(a).shape, T.rank(a).shape) == (a.shape, stack, stack)
    assert (T.det(a) * T.det(T.inv(a)) == 1).all()


@pytest.mark.slow_for("40")
@pytest.mark.parametrize("side", [1, 3, 10, 40])
def test_a_long_stack_names_its_first_singular_matrix(device, side):
    a = residues(P, 3, 3000 // side**2 + 1, side, side)
    count, x = a.shape[1], vyre.asarray(a, domain=FIELD)
    inverses = [from_flint(of_flint(each, P).inv()) for each in a.reshape(-1, side, side)]
    assert np.array_equal(T.inv(x).numpy(), np.reshape(inverses, a.shape))
    a[1:, -1, :, -1] = 0
    x = vyre.asarray(a, domain=FIELD)
    assert T.det(x).tolist() == [[int(of_flint(m, P).det()) for m in each] for each in a]
    for result in (T.inv(x), T.solve(x, residues(P, 2, 1, 1, side, 1))):
        with pytest.raises(vyre.DataError, match=f"^matrix {2 * count - 1} of a is singular"):
            result.numpy()


def test_views_are_read_as_the_caller_sees_them(cpu):
    whole = residues(P, 80, 45)
    x = vyre.asarray(whole, domain=FIELD)
    a, expected = x[::-2, 3:43].T, of_flint(whole[::-2, 3:43].T, P)
    assert T.det(a).item() == int(expected.det())
    solution = expected.solve(of_flint(whole[:3, 5:].T, P))
    assert np.array_equal(T.solve(a, x[:3, 5:].T).numpy(), from_flint(solution))
    assert T.rank(vyre.broadcast_to(x[0], (50, 45))).item() == 1


def test_a_compiled_function_is_one_plan_that_the_data_do_not_decide(cpu):
    def function(a, b):
        return np.linalg.solve(a, b) * np.linalg.det(a) + T.inv(a + 1)[0], T.rank(a) + 1

    compiled = vyre.compile(function)
    a, b = (vyre.asarray(residues(P, *shape), domain=FIELD) for shape in ((40, 40), (40,)))
    assert [x.tolist() for x in compiled(a, b)] == [x.tolist() for x in function(a, b)]
    assert '"peak_bytes": null' not in compiled.plan(a, b).to_json()
    solution, rank = compiled(a * 0, b)
    assert rank.item() == 1
    with pytest.raises(vyre.DataError, match="singular"):
        solution.numpy()


def test_numpy_reaches_the_ops_only_in_a_field(reference):
    plain = vyre.asarray([[1, 2], [3, 4]])
    a = vyre.asarray(plain, domain=vyre.domain("finite_field", p=7))
    assert np.linalg.inv(a=a).tolist() == [[5, 1], [5, 3]]
    assert (np.linalg.det(a).item(), np.linalg.matrix_rank(a).item()) == (5, 2)
    for left in (a, plain, plain.numpy()):
        assert np.linalg.solve(b=a[0], a=left).tolist() == [0, 4]
    assert np.linalg.det(plain) == np.linalg.det(plain.numpy())
    ring = vyre.asarray(plain, domain=vyre.domain("padic", p=7, k=2))
    for refused in (lambda: np.linalg.det(ring), lambda: np.linalg.matrix_rank(a, tol=0.1)):
        with pytest.raises(vyre.VyreError, match="NumPy would compute with plain integers"):
            refused()


@pytest.mark.parametrize("function", [T.inv, T.det, T.rank, lambda a: T.solve(a, a)])
def test_what_is_in_no_field_is_refused(reference, function):
    ones = np.eye(2, dtype=np.uint32)
    others = vyre.domain("padic", p=7, k=2), vyre.domain("tropical"), vyre.domain("integer")
    for a in (ones, np.eye(2), *(vyre.asarray(ones, domain=each) for each in others)):
        with pytest.raises(
            vyre.VyreError, match=r"computes in a finite field, .* Fix: put integers"
        ):
            function(a)


@pytest.mark.parametrize(
    ("function", "shapes", "problem"),
    [
        (T.inv, [(2, 3)], "pass a square matrix"),
        (T.det, [(3,)], "pass a square matrix"),
        (T.rank, [()], "a has no axes"),
        (T.solve, [(2, 2), ()], "b has no axes"),
        (T.solve, [(3, 2, 2), (3, 2)], r"has 2 rows, and b, of the shape \(3, 2\), has 3"),
        (T.solve, [(3, 2, 2), (2, 2, 1)], "do not broadcast"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(reference, function, shapes, problem):
    with pytest.raises(vyre.VyreError, match=problem):
        function(*(vyre.asarray(residues(P, *each), domain=FIELD) for each in shapes))


TRIPLED = """
schema_version = 1
name = "tripled"
summary = "The integers modulo 11, each held as its triple."
types = { T = ["U32"] }
formulas = "ZERO, ONE = 0, 3"
kernel = '''
def element(x):
    return U32(x % 11)

def add(a, b):
    return (a + b) % 11

def sub(a, b):
    return (a + 11 - b) % 11

def mul(a, b):
    return a * b * 4 % 11

def div(a, b):
    for _ in range(9):
        a = mul(a, b)
    return a
'''

[laws]
add = ["Commutative", "Associative"]
mul = ["Commutative", "Associative", "DistributiveOver", "ZeroProduct"]
"""


@pytest.mark.slow
def test_the_field_of_a_pack_may_hold_its_elements_in_its_own_way(reference, tmp_path):
    write(tmp_path, TRIPLED, "domains/tripled.toml")
    domain = load_catalog(tmp_path, CATALOG).domain("tripled")
    for side in (5, 35):
        a, b = residues(11, side, side), residues(11, side, 1)
        x, y = (vyre.asarray(each * 3, domain=domain) for each in (a, b))
        expected, halves = of_flint(a, 11), np.arange(side) // 2
        assert T.det(x).item() == int(expected.det() * 3)
        assert T.rank(x[halves]).item() == of_flint(a[halves], 11).rank()
        assert np.array_equal(T.inv(x).numpy(), from_flint(expected.inv() * 3))
        solution = expected.solve(of_flint(b, 11))
        assert np.array_equal(T.solve(x, y).numpy(), from_flint(solution * 3))


@pytest.mark.parametrize("domain", [FIELD, vyre.domain("finite_field", p=2)], ids=str)
def test_the_harness_has_matrices_of_both_kinds_in_several_blocks(domain):
    op = over(ops.get("tensor.inv"), domain)
    subject = Subject(op, STANDARD)
    for length, block in (
        (1536, subject.rules.constants["BLOCK"]),
        (70_001, op.constants["BLOCK"]),
    ):
        found = [x for x in subject.cases(None, [length]) if x.shapes[0][-1] > block]
        outcomes = [cases.expect(op, subject.reference, each) for each in found]
        assert {isinstance(each, Refused) for each in outcomes} == {False, True}


@pytest.mark.slow
@pytest.mark.parametrize("function", [T.det, T.rank])
def test_a_stack_past_one_binding_is_taken_in_parts(function):
    a = np.random.default_rng(0).integers(0, 2, (9, 250, 6, 6), np.uint32)
    found = []
    for backend in (open_backend("cpu"), open_backend("cpu", 1 << 14)):
        with vyre.use(backend):
            found.append(function(vyre.asarray(a, domain=FIELD)).tolist())
    assert found[0] == found[1]
