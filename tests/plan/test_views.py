"""A view launches nothing, and ops read through it."""

import json

import numpy as np
import pytest

import vyre
from tests.conftest import SMALL_BINDING
from tests.support.arrays import random_array, same, same_bits
from tests.support.compiling import Traces
from tests.support.launches import launches, narrow_reference
from tests.support.specs import HEAD, load
from vyre import ops

T = ops.tensor
A = random_array(np.uint32, (12, 20))
VIEWS = {
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[::2, 1:],
    "reversed": lambda x: x[::-1, ::-3],
    "rows": lambda x: x[3:9],
    "aligned columns": lambda x: x[:, 4:12],
    "one column": lambda x: x[:, 7, None],
    "reshaped": lambda x: x[:, ::2].reshape(4, 30),
}


def broadcast(x, shape):
    return T.broadcast(x, shape) if isinstance(x, vyre.Array) else np.broadcast_to(x, shape)


def random_view(rng, x):
    """One random step, as a function that works on an Array and on NumPy's alike."""
    shape = x.shape
    match rng.integers(5):
        case 0:
            order = tuple(rng.permutation(len(shape)).tolist())
            return lambda y: (
                T.permute(y, order) if isinstance(y, vyre.Array) else y.transpose(order)
            )
        case 1:
            bounds = [[None, None, *range(-n, n)] for n in shape]
            key = tuple(
                slice(rng.choice(b), None, int(rng.choice([1, 1, 2, -1, -3]))) for b in bounds
            )
            return lambda y: y[key]
        case 2 if x.size < 2000:
            wider = (2, *(int(rng.integers(1, 5)) if n == 1 else n for n in shape))
            return lambda y: broadcast(y, wider)
        case 3 if x.size:
            first = int(rng.choice([n for n in range(1, 9) if x.size % n == 0]))
            return lambda y: y.reshape(first, 1, -1)
    return lambda y: y[..., None] if y.ndim < 4 else y[int(len(y) > 1)]


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_launches_nothing_and_an_op_on_it_no_more_than_usual(reference, view):
    x, expected = vyre.asarray(A), view(A)
    with launches() as found:
        y = view(x)
        assert found == []
        doubled, total, product = y + y, T.sum(y, axis=0), y @ y.T
    assert [each.name for each in found] == ["tensor.add@1", "tensor.sum@2", "tensor.matmul@1"]
    same(doubled, expected + expected)
    same(total, expected.sum(axis=0))
    same(product, expected @ expected.T)
    same(y, expected)


def test_ops_read_through_views_on_every_backend(backend):
    x = vyre.asarray(A)
    for view in VIEWS.values():
        same(view(x) ^ view(x)[:1], view(A) ^ view(A)[:1])
    same(x[:, ::-1] @ x.T, A[:, ::-1] @ A.T)
    same(T.max(x.T[1:], axis=1), A.T[1:].max(axis=1))
    assert ops.collection.reduce(x[::2, 3:]).item() == A[::2, 3:].sum()


def test_broadcasting_launches_nothing_and_takes_no_memory(reference):
    with launches() as found:
        huge = T.broadcast(vyre.asarray(A), (1 << 40, 12, 20))
        corner = huge[-3:, 5, ::7]
    assert found == []
    same(corner, np.broadcast_to(A[5, ::7], (3, 3)))


@pytest.mark.parametrize("dtype", [np.bool, np.uint8, np.int16, np.float32, np.int64])
@pytest.mark.parametrize("buffers", [None, 4], ids=["one binding", "small bindings"])
def test_random_chains_of_views_agree_with_numpy(dtype, buffers):
    rng = np.random.default_rng(7)
    with vyre.use(narrow_reference(buffers) if buffers else "reference"):
        for _ in range(25):
            host = random_array(dtype, (6, 8, 48), seed=1)
            array, steps = vyre.asarray(host), []
            for _ in range(4):
                steps.append(random_view(rng, host))
                host, array = steps[-1](host), steps[-1](array)
            same_bits(array.numpy(), host)
            same_bits(T.where(True, array, array).numpy(), host)


def test_an_op_with_no_strided_form_gets_a_copy(backend):
    x = vyre.asarray(A)
    same(ops.collection.scan(x.T), np.cumsum(A.T))
    small = vyre.asarray(A.view(np.uint8))
    assert ops.hash.crc32(small[:, ::3]).item() == ops.hash.crc32(
        A.view(np.uint8)[:, ::3].tobytes()
    )


def test_a_reshape_that_no_strides_can_give_is_a_copy(reference):
    x = vyre.asarray(A)
    with launches() as found:
        flat = x.T.reshape(-1)
    assert len(found) == 1
    same(flat, A.T.reshape(-1))


def test_as_strided_counts_the_elements_of_a_view_in_order(reference):
    found = T.as_strided(vyre.asarray(A).T, (3, 2), (1, 12), 5)
    same(found, A.T.ravel()[5:][np.add.outer([0, 1, 2], [0, 12])])


def test_a_view_keeps_its_domain_and_the_errors_of_its_source(reference):
    field = vyre.domain("finite_field", p=65521)
    x = vyre.asarray(A, domain=field)
    assert x.T[1:].domain == field
    same((x.T * x.T).numpy(), ((A.T.astype(np.uint64) % 65521) ** 2 % 65521).astype(np.uint32))
    with pytest.raises(vyre.DataError, match="the index 99"):
        T.index_select(vyre.asarray(A), [0, 99]).T[0].numpy()


def test_a_failure_in_a_view_is_at_its_position_in_the_view(reference):
    index = vyre.asarray(np.int64([0, 99, 1, 2, 77, 3]))
    with pytest.raises(vyre.DataError, match="the index 77") as caught:
        T.index_select(vyre.asarray(A), index[::2]).numpy()
    assert caught.value.offset == 2


def test_a_compiled_function_takes_and_returns_views_with_one_trace(windowed):
    host, traces = random_array(np.uint32, (200, 200)), Traces()
    assert host.nbytes > 2 * SMALL_BINDING

    @vyre.compile
    def f(x):
        traces.append(None)
        return (x.T + x[0])[::-1], x[1:]

    x = vyre.asarray(host)
    for ours, theirs in ((x, host), (x.T, host.T), (x[::-1], host[::-1]), (host.T, host.T)):
        summed, rest = f(ours)
        same(summed, (theirs.T + theirs[0])[::-1])
        same(rest, theirs[1:])
    assert len(traces) == 2


def test_a_plan_shows_a_view_as_a_step_with_no_launch(reference):
    plan = vyre.compile(lambda x: x.T + 1).plan(A)
    assert "step 1: a view, with no launch" in plan.explain()
    found = json.loads(plan.to_json())
    assert [step["launches"] for step in found["steps"]] == [0, 1]
    assert (found["buffers"], found["operands"]) == ([A.nbytes, A.nbytes], [[0]])
    (command,) = found["commands"]
    assert (command["inputs"], command["outputs"]) == ([[0, 0, A.nbytes]], [1])


DIAGONAL = f"""{HEAD}archetype = "tensor"
behaviour = "view"
helpers = ["copying"]
types = {{ T = ["U32"] }}
layout = "first, view_strides = 0, [sum(x.strides)]"
[signature]
inputs = [{{ name = "x", type = "T" }}]
output = {{ name = "result", type = "T", shape = "[min(x.shape)]" }}
[[passes]]
helper = "copying"
"""


def test_a_pack_may_define_a_view(tmp_path, reference):
    diagonal, x = load(tmp_path, DIAGONAL), vyre.asarray(A)
    with launches() as found:
        view = diagonal(x[::-1, 2:].T)
    assert found == []
    same(view, np.diagonal(A[::-1, 2:].T))


def test_an_elementwise_view_that_changes_its_elements_is_refused(tmp_path):
    text = f"""{HEAD}archetype = "tensor"
behaviour = "view"
kernel = "x + 1"
[signature]
inputs = [{{ name = "x", type = "U32" }}]
output = {{ name = "y", type = "U32", shape = "[x.size]" }}
"""
    with pytest.raises(vyre.Rejected, match="changes and refuses no element"):
        load(tmp_path, text)


def test_a_view_that_a_product_reads_often_is_copied_first_unless_it_is_broadcast(reference):
    a, b = random_array(np.uint32, (2, 200, 20)), random_array(np.uint32, (20, 2, 9), 1)
    x, view = vyre.asarray(a), vyre.moveaxis(vyre.asarray(b), 1, 0)
    stretched = vyre.broadcast_to(view[0, :1], (20, 9))
    for left, right, count in ((x, view, 2), (x[:1, :1], view, 1), (x, stretched, 1)):
        with launches() as found:
            product = left @ right
        assert len(found) == count
        same(product, left.numpy() @ right.numpy())
