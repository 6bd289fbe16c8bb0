"""A call that is repeated is played from a recording, and gives what the first one gave."""

import gc

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from vyre import ops
from vyre.backends.reference import ReferenceBackend
from vyre.backends.wgpu import WgpuBackend
from vyre.calls.signatures import remembering

TIMES = range(8)
"""Enough for a plan to be recorded, and for CUDA to make a graph of it."""


def steps(x, index):
    rows = x[index]
    return (rows.T @ rows)[1:].sum(0), rows[::-1] + 1


@pytest.mark.parametrize("function", [steps, vyre.compile(steps)])
@pytest.mark.parametrize("on_host", [False, True])
def test_each_repeat_reads_its_own_operands_and_keeps_its_own_results(backend, function, on_host):
    hosts = [(random_array(np.int32, (9, 5), k), np.array([k, -1, 2])) for k in TIMES]
    with vyre.use(backend):
        results = [function(vyre.asarray(x), k if on_host else vyre.asarray(k)) for x, k in hosts]
        dropped = [function(vyre.asarray(x), vyre.asarray(k))[0].numpy() for x, k in hosts * 2]
    for given, ours, sums in zip(hosts * 2, results * 2, dropped, strict=True):
        theirs = steps(*given)
        same(ours[0], theirs[0]), same(ours[1], theirs[1]), same(sums, theirs[0])


def test_an_error_belongs_to_its_own_repeat(backend):
    with vyre.use(backend):
        x = vyre.asarray([1, 2, 3])
        results = [x[vyre.asarray([0, 7 * (k == 5)])] + 1 for k in TIMES]
    with pytest.raises(vyre.DataError, match="the index 7, at offset 1"):
        results.pop(5).numpy()
    assert [each.tolist() for each in results] == [[2, 2]] * 7


def test_a_function_of_several_ops_is_never_taken_for_its_last(reference):
    x, mask = vyre.asarray([3, 1, 2], "int8"), vyre.asarray([True, False, True])
    for _ in TIMES:
        assert (x / 2).tolist() == [1.5, 0.5, 1]
        assert vyre.sort(x, descending=True).tolist() == [3, 2, 1]
        assert (x[mask].tolist(), (1 - x).tolist(), (x * -0.0).tolist()) == (
            [3, 2],
            [-2, 0, -1],
            [0] * 3,
        )
        assert [x[k].item() for k in vyre.arange(3)] == [3, 1, 2]


def test_a_repeated_view_shows_writes_to_its_own_base(reference):
    bases = [vyre.zeros((2, 2)) for _ in TIMES]
    views = [each[1:] for each in bases]
    for k, each in enumerate(bases):
        each += k
    assert [each.tolist() for each in views] == [[[k, k]] for k in TIMES]


def test_a_recording_outlives_the_emptying_of_the_pool(lavapipe):
    host, function = random_array(np.int32, (9, 5)), vyre.compile(lambda x: (x.T @ x).sum(0))
    with vyre.use(backend := WgpuBackend(str(lavapipe.adapter.number))):
        x = vyre.asarray(host)
        for _ in TIMES:
            same(function(x), (host.T @ host).sum(0))
            backend._pool._empty()
        assert [each.player for each in backend._recordings.values()] == [None]


def test_nans_of_two_signs_are_two_numbers(reference):
    x = vyre.ones(1)
    for sign in (1, 1, 1, -1, -1, -1, 1):
        assert vyre.copysign(x, np.copysign(np.nan, sign).item()).item() == sign


def test_a_recording_goes_with_its_function(lavapipe):
    function = vyre.compile(lambda x: x * 3 + 1)
    with vyre.use(backend := WgpuBackend(str(lavapipe.adapter.number))):
        x = vyre.asarray([1, 2])
        assert [function(x).tolist() for _ in TIMES] == [[4, 7]] * len(TIMES)
    assert len(backend._recordings) == 1
    del function
    gc.collect()
    assert not backend._recordings


def test_a_repeat_refuses_an_array_of_another_backend():
    x, y = (vyre.asarray([1, 2], device=ReferenceBackend()) for _ in range(2))
    for function in (vyre.add, vyre.compile(vyre.add)):
        for ours in (x, y):
            assert [function(ours, ours + 0).tolist() for _ in TIMES] == [[2, 4]] * len(TIMES)
        with pytest.raises(vyre.VyreError, match="another backend"):
            function(x, y)


def test_a_function_is_skipped_though_the_one_that_it_calls_was_known_first(reference):
    x, entered = vyre.asarray([[1, 2], [3, 4]]), []
    outer = remembering(lambda x: entered.append(1) or x.sum(1))
    x.sum(1)
    assert [outer(x + k).tolist() for k in range(3)] == [[3, 7], [5, 9], [7, 11]]
    assert len(entered) == 1


@pytest.mark.parametrize("step", [1, [1, 1]])
def test_a_function_that_changes_the_result_of_its_op_is_never_skipped(reference, step):
    @remembering
    def raised(x):
        result = -x
        result += step
        return result

    assert [raised(vyre.asarray([1, k])).tolist() for k in TIMES] == [[0, 1 - k] for k in TIMES]


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_each_repeat_has_its_own_length(backend, dtype):
    host = random_array(dtype, 5003)
    counts = [7, 0, 1, 31, 32, 33, 255, 256, 257, 1023, 1024, 1025, 1250, 1251, 5003]
    masks = [np.random.default_rng(k).permutation(len(host)) < k for k in counts]
    with vyre.use(backend):
        x = vyre.asarray(host)
        results = [x[vyre.asarray(mask)] for mask in masks]
        for kept, mask in zip(results, masks, strict=True):
            assert kept.shape == (mask.sum(),)
        for kept, mask in zip(results, masks, strict=True):
            same(kept, host[mask]), same(kept ^ 1, host[mask] ^ 1)


def test_a_repeat_reads_its_lengths_once_and_keeps_little_memory(lavapipe, monkeypatch):
    hosts = [random_array(np.uint32, 9001, k) % np.uint32(70 + k) for k in TIMES]
    with vyre.use(lavapipe):
        arrays, reads, read = [*map(vyre.asarray, hosts)], [], lavapipe.read
        for x in arrays[:2]:
            [each.shape for each in ops.collection.unique(x)]
        monkeypatch.setattr(lavapipe, "launch", pytest.fail)
        monkeypatch.setattr(lavapipe, "read", lambda *args: reads.append(1) or read(*args))
        results = [ops.collection.unique(x) for x in arrays]
        assert not reads
        assert all(values.shape == counts.shape for values, counts in results)
        assert len(reads) == len(TIMES)
    for ours, host in zip(results, hosts, strict=True):
        for array, theirs in zip(ours, np.unique(host, return_counts=True), strict=True):
            same(array, theirs)
            assert array._source.only.memory.buffer.size < 2 * array.nbytes


def test_an_error_belongs_to_its_own_repeat_when_the_data_decide_the_length(backend):
    with vyre.use(backend):
        results = [ops.decode.hex(vyre.asarray(b"414x" if k == 5 else b"4142")) for k in TIMES]
    with pytest.raises(vyre.DataError, match="offset 3"):
        len(results.pop(5))
    assert [*map(bytes, results)] == [b"AB"] * 7


def test_only_the_results_that_depend_on_a_bad_operand_inherit_its_error(backend):
    function = vyre.compile(lambda x, y: (x + 1, y + 1))
    with vyre.use(backend):
        x = vyre.asarray([1, 2, 3])
        for _ in TIMES:
            bad, good = function(x[vyre.asarray([3])], x)
            assert good.tolist() == [2, 3, 4]
            with pytest.raises(vyre.DataError, match="the index 3"):
                bad.numpy()


def test_a_compiled_function_tells_its_recent_calls_from_ones_like_them(reference):
    scale = [2]
    function = vyre.compile(lambda x, y, k: x * scale[0] + k if x is y else x - y * scale[0])
    x, y = vyre.asarray([5, 6]), vyre.asarray([1, 2])
    for scale[0] in (2, 3, 2):
        for k in (0, 0, 0, 1, 1, 1):
            assert function(x, y, k).tolist() == [5 - scale[0], 6 - 2 * scale[0]]
            assert function(x, x, k).tolist() == [5 * scale[0] + k, 6 * scale[0] + k]
    for least in (0, 0, 0, 5, 5, 5, 6):
        kept = [each[x > least] for each in (x, y)]
        assert function(*kept, 0).tolist() == [3, 2][2 - len(kept[0]) :]
        assert function(*kept, 0).tolist() == [3, 2][2 - len(kept[0]) :]
