"""Arrays that a function declares, and indexes along several axes."""

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.specs import HEAD, elementwise, faults, load, one_pass
from vyre import ops
from vyre.backends.reference.checking import CheckingBackend

MODE = """\
def tally(counts, word):
    for k in range(4):
        counts[word >> 2 * k & 3] += 1
def most(word):
    counts = private(U32, LENGTH)
    tally(counts, word)
    return max(counts[0], counts[1], counts[2], counts[3])
def f(a, b):
    total = most(a) if a & 1 else 0
    for k in range(b & 3):
        seen = private(U32, (2, 2))
        seen[k & 1, 1] += most(b)
        total += seen[0, 1] + seen[1, 1] + seen[0, 2]
    return total"""
A, B = random_array(np.uint32, (2, 1001))


def most(words):
    pairs = words[:, None] >> 2 * np.arange(4, dtype=np.uint32) & 3
    return np.max([(pairs == value).sum(1) for value in range(4)], 0).astype(np.uint32)


def mode(a, b):
    return most(a) * (a & 1) + most(b) * (b & 3)


def mode_op(folder, length=4):
    return load(folder, elementwise(MODE, extra=f"constants = {{ LENGTH = {length} }}"))


def matrices(kernel, output='shape = "x.shape[::-1]"', extra=""):
    """An op from x to y with an invocation for each element of x. The kernel starts on line 7."""
    return f"""{HEAD}archetype = "tensor"
kernel = '''
{kernel}
'''
{extra}
[signature]
inputs = [{{ name = "x", type = "U32" }}]
output = {{ name = "y", type = "U32", {output} }}
[[passes]]
kernel = "main"
groups = "ceil_div(len(x), group_size)"
"""


TRANSPOSE = """\
def main():
    rows, columns = x.shape
    i, j = global_id // columns, global_id % y.shape[-2]
    y[j, i] = x[i, j]"""
NEIGHBOURS = """\
def main():
    i, j = global_id // x.shape[1], global_id % x.shape[1]
    y[i, j] = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1] + x[i + (1 << 31), j]
    y[i, j + x.shape[1]] = 7
    y[i, j - x.shape[1]] = 7"""
X = random_array(np.uint32, (18, 26))


def test_a_local_array_is_zero_for_each_element_call_and_trip(tmp_path, backend):
    same(mode_op(tmp_path)(A, B), mode(A, B))


def test_ops_with_local_arrays_fuse_into_a_chain(tmp_path, backend):
    kernel = "def f(a, b):\n    w = private(U32, 4)\n    w[a & 3] += b\n    return w[b & 3] + a"
    op = load(tmp_path, elementwise(kernel))

    def plain(a, b):
        return a + b * (a & 3 == b & 3)

    compiled = vyre.compile(lambda a, b: op(op(a, b) ^ 5, a))
    assert "3 ops fused" in compiled.plan(A, B).explain()
    same(compiled(A, B), plain(plain(A, B) ^ 5, A))


def test_a_chain_ends_where_its_arrays_would_not_fit_or_would_be_a_load(tmp_path, reference):
    kernel = (
        "def f(a):\n    w = private(U32, N, clear=False)\n    w[a % N] = a\n    return w[a % N]"
    )
    one, other = (
        load(tmp_path / str(n), elementwise(kernel, ["U32"], extra=f"constants = {{ N = {n} }}"))
        for n in (1500, 1501)
    )
    total = vyre.compile(lambda a: ops.collection.reduce(one(other(a))))
    assert "fused" not in total.plan(A).explain()
    assert total(A) == ops.collection.reduce(A)


def test_a_function_can_return_the_array_that_it_fills(tmp_path, backend):
    kernel = """def powers(base):
    w = private(F32, 4)
    for k in unroll(len(w)):
        w[k] = w[max(k, 1) - 1] * base if k else base
    return w
def main():
    first, second = powers(F32(x[global_id])), powers(2.0)
    y[global_id] = U32(first[global_id] + second[global_id])"""
    assert load(tmp_path, one_pass(kernel))([3] * 5).tolist() == [5, 13, 35, 97, 0]


def test_a_matrix_is_read_and_written_by_row_and_column(tmp_path, backend):
    same(load(tmp_path, matrices(TRANSPOSE))(X), X.T)


def test_an_index_past_either_axis_reaches_no_other_row(tmp_path, backend):
    op = load(tmp_path, matrices(NEIGHBOURS, 'like = "x"', "layout = 'unused = 0'"))
    wide = np.pad(X, 1)
    same(op(X), wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:])


def test_the_checking_mode_finds_no_hazard_in_an_index_past_an_axis(tmp_path):
    op = load(tmp_path, matrices(NEIGHBOURS, 'shape = "x.shape"'))
    with vyre.use(CheckingBackend()):
        assert op(np.ones((2, 3), np.uint32)).tolist() == [[2, 3, 2]] * 2


@pytest.mark.parametrize("behaviour", ["global", "local"])
def test_a_view_or_a_chain_is_indexed_as_its_caller_sees_it(tmp_path, reference, behaviour):
    op, x = load(tmp_path, matrices(TRANSPOSE, extra=f"behaviour = '{behaviour}'")), vyre.asarray(X)
    for view in (lambda x: x.T, lambda x: x[3:, ::-2], lambda x: x[:0], lambda x: x[1:].T + 1):
        same(op(view(x)).numpy(), view(X).T)
        same(vyre.compile(lambda x, view=view: op(view(x)))(x).numpy(), view(X).T)


def test_a_matrix_past_one_binding_keeps_its_axes(tmp_path, windowed):
    x = random_array(np.uint32, (150, 131))
    same(load(tmp_path, matrices(TRANSPOSE))(x), x.T)


def test_shared_arrays_columns_and_atomics_take_an_index_for_each_axis(tmp_path, backend):
    kernel = """cube = shared(U32, (2, 3, 4))
def main():
    if local_id < len(x):
        atomic_add(cube, (1, x[local_id] // 10, x[local_id] % 10), 1)
    barrier()
    y[local_id // 8, local_id % 8] = cube[1, local_id // 8, local_id % 8] * y.shape[0]"""
    op = load(tmp_path, matrices(kernel, "length = 12, columns = 4"))
    assert op([1, 23, 23, 4, 30]).tolist() == [[0, 3, 0, 0], [0, 0, 0, 0], [0, 0, 0, 6]]


@pytest.mark.parametrize(
    ("kernel", "shape", "words"),
    [
        (TRANSPOSE, (6,), "x of lab.op does not have 2 axes"),
        (TRANSPOSE, (1, 2, 3), "x of lab.op does not have 2 axes"),
        ("def main():\n    y[0] = x.shape[-3]", (2, 3), "x of lab.op has fewer than 3 axes"),
    ],
)
def test_an_operand_with_other_axes_is_refused(tmp_path, reference, kernel, shape, words):
    with pytest.raises(vyre.VyreError, match=rf"{words}\. Fix: "):
        load(tmp_path, matrices(kernel))(np.zeros(shape, np.uint32))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("w = [0] * 16", "private(U32, 16)"),
        ("w = [0 for k in range(16)]", "private(U32, 16)"),
        ("w = zeros(16)", "private(U32, 16)"),
        ("w = np.zeros(16)", "private(U32, 16)"),
        ("w = [0, 0]; w[0] = 1", "private(U32, 16)"),
        ("y[0] = [1, 2][local_id]", "private(U32, 16)"),
        ("w = private(U32, len(x))", "not a compile-time integer"),
        ("w = private(U32, (-2, -2))", "cannot have the shape"),
        ("w = private(U32, (2, 0))", "no fixed length above 0"),
        ("w = private(U8, 4)", "buffer 'w' is U8"),
        ("w = private(U32, (2, 2)); w[0, 0, 0] = 1", "w has 2 axes, and gets 3"),
        ("w = private(U32, (2, 2)); w[0][1] = 1", "write x[i, j]"),
        ("w = private(U64, (2, 2)); view(w, U32)[0, 1] = 1", "w has no shape here"),
        ("y[0] = x[0, 1]", "only in an op with a layout"),
        ("y[0] = x.shap[0]", "did you mean 'shape'"),
    ],
)
def test_a_mistake_is_reported_at_its_line(tmp_path, body, words):
    (fault,) = faults(tmp_path, one_pass(f"def main():\n    {body}"))
    assert fault.at.line == 8
    assert words in str(fault)


def test_a_buffer_that_a_window_splits_has_no_shape(tmp_path):
    spec = matrices(NEIGHBOURS, 'like = "x"', "layout = 'a = 0'\nwindow.split = ['x', 'y']")
    assert "a window splits" in faults(tmp_path, spec)[0].fix


def test_an_elementwise_op_has_no_array_at_the_top_level_or_past_the_limit(tmp_path):
    (fault,) = faults(tmp_path, elementwise("w = private(U32, 4)\nw[a] + b"))
    assert "from one element to the next" in fault.problem
    with pytest.raises(vyre.Rejected, match="bytes of private memory"):
        mode_op(tmp_path, 2049)
