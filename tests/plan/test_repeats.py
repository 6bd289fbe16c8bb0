"""A call that is repeated is played from a recording, and gives what the first one gave."""

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from vyre.backends.wgpu import WgpuBackend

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
