"""No submission is long enough for a desktop's watchdog, by the estimate of its work."""

from itertools import chain

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.specs import load, one_pass
from vyre import ops
from vyre.backends.watchdog import GROUP_SPEED, LONGEST_SECONDS, MODEST, Pace
from vyre.backends.wgpu import native, trials
from vyre.codegen import wgsl
from vyre.ir import Type, dispatches, measure


def work_of(program, *input_bytes, features=()):
    """The workgroups of a program's first pass, and the operations of each invocation."""
    values = measure(program, input_bytes, {})
    kernel, groups = next(dispatches(program, values, bool))
    work = wgsl.lower(program, features).entries[kernel.name].work
    return groups, work.per_group(values, groups) // kernel.group_size


def looping(folder, loop):
    kernel = f"def total(first):\n    t = 0\n    {loop}\n        t += x[i]\n    return t\n"
    kernel += "def main():\n    y[global_id] = total(group_id * 3)"
    return load(folder, one_pass(kernel, groups="4")).program()


@pytest.mark.parametrize(
    ("loop", "trips"),
    [
        ("for i in range(len(x)):", 1 << 20),
        ("for i in range(local_id, len(x), group_size):", 1 << 12),
        ("for i in range(first, min(first + 500, len(x))):", 500),
        ("for i in range(len(x) if len(x) < 9 else 100):", 100),
        ("for i in range(x[0]):", 1 << 10),
        ("for i in range(U32.max):\n        if t > 9:\n            break", 1 << 10),
    ],
)
def test_the_estimate_follows_a_loops_trips(tmp_path, loop, trips):
    """Where the data decide, each of the 2^10 invocations gets its share of the 2^20 elements."""
    _, operations = work_of(looping(tmp_path, loop), 4 << 20)
    assert 16 * trips < operations < 24 * trips


def test_floats_that_are_computed_in_integers_count_as_many_operations():
    integers, floats = (ops.get("tensor.mul").program(T=each) for each in (Type.U64, Type.F64))
    assert work_of(floats, 8 << 20, 8 << 20)[1] > 4 * work_of(integers, 8 << 20, 8 << 20)[1]


@pytest.mark.parametrize("groups", [1, 1000, 70_001])
@pytest.mark.parametrize("work", [0, 1 << 20, 1 << 27, 1 << 31])
def test_slices_cover_a_dispatch_and_each_is_short(groups, work):
    slices = MODEST.slices(groups, work)
    assert [*chain(*slices)] == [*range(groups)]
    assert max(MODEST.seconds(len(each), work) for each in slices) <= LONGEST_SECONDS
    assert len(slices) <= 2 * MODEST.seconds(groups, work) / LONGEST_SECONDS + 1


@pytest.mark.parametrize(("seconds", "groups"), [(1, 1000), (3, 500), (10_000, 1)])
def test_a_slice_of_long_workgroups_fills_the_device_if_there_is_time(seconds, groups):
    slices = Pace(1000 * GROUP_SPEED).slices(3000, seconds * GROUP_SPEED)
    assert {*map(len, slices)} == {groups}


@pytest.fixture
def batches(wgpu_device, monkeypatch):
    """The workgroups of each dispatch of each submission, on a device that seems very slow."""
    queue, record, found = wgpu_device._queue, native.record, [[]]
    submit = queue._submit
    monkeypatch.setattr("vyre.backends.wgpu.queue.MODEST", slow := Pace(1 << 20))
    monkeypatch.setattr(queue, "pace", slow)
    monkeypatch.setattr(queue, "_measure_pace", lambda: Pace(1 << 21))
    monkeypatch.setattr(queue, "_submit", lambda *args: found.append([]) or submit(*args))
    monkeypatch.setattr(native, "record", lambda *args: found[-1].append(args[-1]) or record(*args))
    yield found
    assert queue.pace == Pace(1 << 21)


def test_a_long_dispatch_goes_in_slices_with_the_same_bytes(batches):
    x = random_array(np.uint32, 300_001)
    for _ in range(3):  # The later calls are played from a recording.
        batches[:] = [[]]
        same((vyre.asarray(x) + 1).numpy(), x + 1)
        slices = [each for each in batches if each]
        assert len(slices) > 3
        assert {*map(len, slices)} == {1}
    same(ops.collection.sort(x[:20_000]), np.sort(x[:20_000]))


def test_many_short_dispatches_go_in_several_batches(batches):
    x = vyre.asarray(np.arange(5, dtype=np.uint32))
    for _ in range(30):
        x = x + 1
    assert x.tolist() == [30, 31, 32, 33, 34]
    assert 1 < max(map(len, batches)) < 30


def test_a_slice_that_the_driver_drops_is_an_error(batches, monkeypatch):
    x, record, calls = vyre.asarray(np.zeros(300_001, np.uint32)), native.record, iter(range(999))
    monkeypatch.setattr(native, "record", lambda *args: next(calls) == 1 or record(*args))
    with pytest.raises(vyre.VyreError, match="did not finish"):
        (x + 1).numpy()


def test_a_device_is_timed_on_a_dispatch_that_outlasts_the_overhead(lavapipe, monkeypatch):
    """The clock is that of a device which takes 1 ms for each trial, and 1 us for a workgroup."""
    status, clock = trials._Trial.status, [0.0]

    def timed(trial, uniforms, groups):
        assert status(trial, uniforms, 1) & wgsl.DONE
        clock[0] += 1e-3 + groups * 1e-6

    monkeypatch.setattr(trials._Trial, "status", timed)
    monkeypatch.setattr(trials, "perf_counter", lambda: clock[0])
    work = lavapipe.compiled(trials._ARITHMETIC).command("stir", {"states": 1}, 1).work
    assert 0.75 < trials.measured_pace(lavapipe._device, lavapipe.compiled).speed / work / 1e6 < 1
