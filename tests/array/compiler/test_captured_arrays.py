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
from vyre.array.compiler import compiled as compiled_module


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


@pytest.mark.parametrize("use", USES)
def test_a_rebound_array_needs_no_trace_and_the_old_one_is_freed(reference, use):
    x, weights = matrix(0), None

    def function(x):
        return USES[use](x, weights["w"])

    (compiled, traces), storages = counted(function), []
    for seed in range(1, 5):
        weights = {"w": matrix(seed)}
        storages.append(weakref.ref(weights["w"]._source))
        agree(compiled, function, x)
    gc.collect()
    assert len(traces) == 1
    assert [each() is None for each in storages] == [True, True, True, False]


def test_only_the_array_that_the_host_reads_needs_a_trace(reference):
    def function(x):
        return x * read[0, 0].item() + operand.reshape(9).reshape(3, 3).T

    x, read = matrix(0), matrix(1)
    compiled, traces = counted(function)
    for seed in range(2, 5):
        operand = matrix(seed)
        agree(compiled, function, x)
    assert len(traces) == 1


def test_two_names_for_one_array_may_part(reference):
    def function(x):
        return x + model.a * 2 - model.b

    a, model = matrix(1), SimpleNamespace()
    compiled, same_storage = vyre.compile(function), vyre.compile(lambda a: a + 0)(a)
    for model.a, model.b in ((a, a), (a, matrix(2)), (a, same_storage), (matrix(3), a), (a, a)):
        agree(compiled, function, matrix(0))


def test_ops_on_captured_arrays_are_fused(reference):
    w = matrix(0)
    assert "3 ops fused" in vyre.compile(lambda x: x + (w * 3 ^ 5)).plan(w + 1).explain()


def test_a_function_may_store_the_arrays_that_it_computes(reference):
    def run(wrap):
        model, history = SimpleNamespace(w=matrix(0)), []

        @wrap
        def step(x):
            model.w, model.last = model.w - x @ model.w.T, x
            return SimpleNamespace(loss=ops.tensor.max(model.w))

        record = wrap(lambda x: history.append(x * 2))
        losses = [step(matrix(seed)).loss for seed in range(1, 4)]
        record(model.w), record(model.last)
        return [each.tolist() for each in (*losses, *history, model.w, model.last)]

    assert run(vyre.compile) == run(lambda function: function)


def test_a_reference_cycle_in_the_function_needs_no_second_trace(reference):
    def function(x):
        def power(n):
            return x * power(n - 1) if n else x

        return power(2)

    compiled, traces = counted(function)
    for seed in range(3):
        agree(compiled, function, matrix(seed))
    assert len(traces) == 1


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
