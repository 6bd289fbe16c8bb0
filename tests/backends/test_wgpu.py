"""The faults of drivers and of wgpu that the backend keeps from its users."""

import gc
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import wgpu

import vyre
from tests.support.arrays import random_array, same
from tests.support.specs import elementwise, load, one_pass, python
from vyre import ops
from vyre.backends.wgpu import WgpuBackend, native, transfer

LONG_LOOP = """
def main():
    total = 0
    for i in range(x[0]):
        total = total * 3 + i
    y[0] = total"""


def fresh(device, **options):
    return WgpuBackend(str(device.adapter.number), **options)


def wgpu_memory():
    gc.collect()
    return wgpu.diagnostics.object_counts.get_dict()["Buffer"]["resource_mem"]


def test_a_loop_is_whole_or_an_error_and_only_its_dependents_see_that(tmp_path, device):
    op, total = load(tmp_path, one_pass(LONG_LOOP, "workgroup_size = 1")), 0
    for i in range(100_000):
        total = (total * 3 + i) % 2**32
    derived, unrelated = op(vyre.asarray([100_000], np.uint32)) + 0, vyre.asarray([1]) + 1
    assert unrelated.item() == 2
    # Mesa 26 runs this loop to its end.
    if "Mesa" in device.adapter.driver and "Mesa 26" not in device.adapter.driver:
        with pytest.raises(vyre.Unsupported, match=r"cut a loop of lab\.op@1 short"):
            derived.item()
    else:
        assert derived.item() == total


def test_more_workgroups_than_a_dimension_holds(tmp_path, device):
    op = load(
        tmp_path,
        one_pass("def main():\n    y[group_id] += group_count - group_id", "workgroup_size = 1"),
    )
    same(op(np.zeros(65_537, np.uint32)), np.arange(65_537, 0, -1, np.uint32))


def test_atomics_and_single_byte_stores_lose_nothing_across_workgroups(tmp_path, backend):
    kernel = "def main():\n    atomic_add(y, 1, atomic_add(y, 0, 1))\n    marks[global_id] = 1\n"
    kernel += "def count():\n    atomic_add(y, 2, marks[global_id])"
    text = one_pass(kernel, tables='[buffers]\nmarks = { type = "Bytes", length = "len(x)" }')
    text += '[[passes]]\nkernel = "count"\ngroups = "len(x) // group_size"'
    assert load(tmp_path, text)(np.zeros(25_600, np.uint32))[:3].tolist() == [
        25_600,
        sum(range(25_600)),
        25_600,
    ]


def test_a_skipped_dispatch_is_an_error(device, monkeypatch):
    x = vyre.asarray([1, 2, 3])
    with monkeypatch.context() as patch:
        patch.setattr("vyre.backends.wgpu.native.record", lambda *_: None)
        skipped = x + 1
    with pytest.raises(vyre.VyreError, match="did not finish"):
        vyre.synchronize()
    with pytest.raises(vyre.VyreError, match="did not finish"):
        ops.collection.reduce(skipped).item()
    assert (x + 1).numpy().tolist() == [2, 3, 4]


def test_a_lost_device_is_an_error(device):
    script = f"""
import vyre
with vyre.use("wgpu", "{device.adapter.number}") as backend:
    x = vyre.asarray([1, 2, 3]) + 1
    backend._device.destroy()
    for attempt in (x.numpy, lambda: (x * x).numpy(), lambda: vyre.asarray(bytes(1 << 20)).numpy()):
        try:
            print(attempt())
        except vyre.VyreError as error:
            print("lost" in str(error))"""
    done = python("-c", script)
    assert (done.stdout, done.returncode) == ("True\n" * 3, 0)


def test_a_forked_child_gets_an_error_that_suggests_spawn(device):
    script = f"""
import os, vyre
with vyre.use("wgpu", "{device.adapter.number}"):
    x = vyre.asarray([1])
    if os.fork() == 0:
        try:
            x + 1
        except vyre.VyreError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    print((x + 1).item())"""
    child, parent = python("-c", script).stdout.splitlines()
    assert '"spawn"' in child
    assert parent == "2"


def test_queued_work_outlives_the_arrays_that_it_reads(device):
    results = []
    for k in range(50):
        results.append(vyre.asarray(np.full(1000, k)) * 2)
        vyre.asarray(np.full(1000, -1))
    assert [set(result.numpy().tolist()) for result in results] == [{2 * k} for k in range(50)]


def test_more_calls_than_status_words_between_two_reads(device):
    x = vyre.asarray([0, 1])
    for _ in range(4500):
        x = x + 1
    assert x.numpy().tolist() == [4500, 4501]


def test_memory_levels_off(device):
    data = random_array(np.uint8, 1 << 20)
    for _ in range(10):
        vyre.asarray(data)
    level = wgpu_memory()
    for _ in range(1000):
        last = vyre.asarray(data)
    assert wgpu_memory() <= level + len(data)
    same(last, data)


def test_the_pool_is_bounded_whatever_the_sizes(device):
    backend = fresh(device, binding_bytes=8 << 20)
    level = wgpu_memory()
    held = [backend.allocate(8 << 20) for _ in range(40)]
    assert wgpu_memory() >= level + (320 << 20)
    held.clear()
    backend.synchronize()
    assert wgpu_memory() <= level + (256 << 20)


def test_four_threads_share_a_backend(device):
    def work(seed):
        with vyre.use(device):
            for size in (10, 5000, 300_000) * 4:
                x = random_array(np.uint32, size, seed)
                resident = vyre.asarray(x) * seed
                same(resident, x * seed)
                assert ops.collection.reduce(resident).item() == (x * seed).sum(dtype=np.uint32)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(1, 5)))


def test_transfers_of_every_size_around_the_ring(device, monkeypatch):
    monkeypatch.setattr(transfer, "STAGE_BYTES", stage := 3 << 20)
    with vyre.use(fresh(device)):
        for size in (
            0,
            1,
            3,
            256 << 10,
            (256 << 10) + 1,
            stage - 1,
            stage,
            3 * stage + 2,
            7 * stage,
        ):
            data = random_array(np.uint8, size, seed=size).copy()
            resident, expected = vyre.asarray(data), data.copy()
            data[:] = 0
            assert np.array_equal(resident, expected)


def test_optional_features_change_no_result(lavapipe):
    x = random_array(np.int64, 9000)
    with vyre.use(fresh(lavapipe, features=[])):
        same(ops.collection.scan(vyre.asarray(x) * x // 12345), np.cumsum(x * x // 12345))
        assert ops.hash.crc32(x.view(np.uint8)) == zlib.crc32(x)


def test_the_committed_shader_is_the_text_that_the_driver_gets(device, monkeypatch):
    backend, compiled = fresh(device), []
    create = native.unchecked_module
    monkeypatch.setattr(native, "unchecked_module", lambda *a: compiled.append(a[-1]) or create(*a))
    with vyre.use(backend):
        ops.primitive.math.gcd([4], [6])
    assert compiled == [(Path(ops.primitive.math.__file__).parent / "_gcd_v1.wgsl").read_text()]


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupted_read_loses_nothing(device, monkeypatch, interruptible):
    result, for_host = vyre.asarray([1, 2]) + 1, native.Mappable.for_host
    with monkeypatch.context() as patch:
        patch.setattr(
            native.Mappable,
            "for_host",
            lambda self: signal.raise_signal(signal.SIGINT) or for_host(self),
        )
        with pytest.raises(KeyboardInterrupt):
            result.numpy()
    assert result.numpy().tolist() == [2, 3]


def test_a_thread_that_outlives_the_main_one_can_still_transfer(device):
    script = f"""
import threading, vyre
def late():
    threading.main_thread().join()
    with vyre.use("wgpu", "{device.adapter.number}"):
        print(vyre.asarray(b"x" * (4 << 20)).numpy().min())
with vyre.use("wgpu", "{device.adapter.number}"):
    threading.Thread(target=late).start()"""
    assert python("-c", script).stdout == "120\n"


@pytest.mark.parametrize("stop", ["0xFFFFFFFA", "0xFFFFFFFA + local_id", "U32.max"])
def test_a_strided_loop_ends_near_the_top_of_u32(tmp_path, backend, stop):
    kernel = f"def main():\n    for i in range(0xFFFFFFF8, {stop}, 3):\n        y[0] += 1"
    op = load(tmp_path, one_pass(kernel, "workgroup_size = 1"))
    assert op([0]).tolist() == [3 if stop == "U32.max" else 1]


def test_the_memory_of_an_array_in_a_reference_cycle_serves_again(device):
    cycle = [vyre.asarray(np.arange(77, dtype=np.uint32))]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert vyre.asarray(np.arange(77, dtype=np.uint32)).numpy()[-1] == 76


@pytest.mark.parametrize("pair", [(0xBF800000, 0), (0, 0xBF800000), (0x3F800000, 1 << 31)])
def test_a_choice_between_words_that_look_like_floats(device, tmp_path, pair):
    op = load(tmp_path, elementwise("{} if a < b else {}".format(*pair)))
    assert tuple(op([0, 1], [1, 0])) == pair
