"""Arrays that a compiled function reads from outside."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.compiling import agree, counted
from vyre import ops
from vyre.compiler import compiled as compiled_module


def matrix(seed, shape=(3, 3), dtype=np.int32):
    return vyre.asarray(random_array(dtype, shape, seed))


USES = {
    "operand": lambda x, w: x @ w,
    "transposed": lambda x, w: x @ w.T + w[0] * 2,
    "returned": lambda x, w: w,
    "compiled callee": lambda x, w, inner=vyre.compile(lambda w: w * 3 + 1): x + inner(w),  # noqa: B008
}
HOST_READS = {
    "item": lambda x, w: x + w[0, 0].item(),
    "reduction": lambda x, w: x + int(ops.tensor.max(w)),
    "branch": lambda x, w: x if w[0, 0] > 0 else -x,
    "numpy": lambda x, w: x + np.asarray(w).T,
    "dlpack": lambda x, w: x + np.from_dlpack(w),
    "length": lambda x, w: x + len(ops.collection.filter(w, w > 0)),
}


@pytest.mark.parametrize("use", [*USES, *HOST_READS])
def test_a_rebound_array_is_seen(reference, use):
    model, x, body = SimpleNamespace(), matrix(0), (USES | HOST_READS)[use]

    def function(x):
        return body(x, model.w)

    compiled, traces = counted(function)
    for seed in range(1, 6):
        model.w = matrix(seed)
        agree(compiled, function, x)
        count = len(traces)
        agree(compiled, function, x)
        assert len(traces) == count


def test_a_new_shape_type_or_domain_is_seen(reference):
    model = SimpleNamespace()

    def function():
        return model.w * model.w

    field = vyre.domain("finite_field", p=7)
    compiled, plain = vyre.compile(function), vyre.asarray(np.uint32([3, 5]))
    for model.w in (matrix(0), matrix(0, 4), plain, vyre.asarray(plain, domain=field)):
        actual, expected = compiled(), function()
        same(actual.numpy(), expected.numpy())
        assert actual.domain == model.w.domain


def test_a_result_that_depends_on_a_captured_array_is_an_array(reference):
    w = matrix(0)
    with_w, without = vyre.compile(lambda x: (x + w, x + 1))(matrix(1).numpy())
    assert (type(with_w), type(without)) == (vyre.Array, np.ndarray)


def test_a_rebound_array_keeps_its_plan(reference):
    x, w = matrix(0), matrix(1)
    compiled = vyre.compile(lambda x: x @ w.T)
    plan = compiled.plan(x)
    w = matrix(2)
    assert compiled.plan(x) is plan


def test_old_arrays_are_not_kept_alive_without_bound(reference, monkeypatch):
    monkeypatch.setattr(compiled_module, "CACHED_BYTES", 2 * matrix(0).nbytes)
    x, w, storages = matrix(0), None, []
    compiled = vyre.compile(lambda x: x + w + w[0, 0].item())
    for seed in range(8):
        w = matrix(seed)
        storages.append(weakref.ref(w._source))
        compiled(x)
    gc.collect()
    assert sum(each() is not None for each in storages) <= 3


@pytest.mark.parametrize(("budget", "kept"), [(0, 1), (2 * 36, 3), (1 << 20, 16)])
def test_the_copies_of_a_changing_numpy_array_are_bounded(reference, monkeypatch, budget, kept):
    monkeypatch.setattr(compiled_module, "CACHED_BYTES", budget)
    x, w = matrix(0), np.zeros((3, 3), np.int32)
    compiled, traces = counted(lambda x: x + w)
    for w[0, 0] in (*range(20), *range(20 - kept, 20)):
        compiled(x)
    assert len(traces) == 20
    w[0, 0] = 19 - kept
    compiled(x)
    assert len(traces) == 21
