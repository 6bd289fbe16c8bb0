"""What holds on every backend that compiles programs."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vyre
from tests.support.arrays import around, random_array, same
from tests.support.specs import elementwise, load, one_pass, python
from vyre import ops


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


def test_a_forked_child_gets_an_error_that_suggests_spawn(adapter_device):
    script = f"""
import os, vyre
with vyre.use("{adapter_device.id}", "{adapter_device.adapter.number}"):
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


def test_four_threads_share_a_backend(device):
    def work(seed):
        with vyre.use(device):
            for size in (10, 5000, 300_000) * 4:
                x = random_array(np.uint32, size, seed)
                resident = vyre.asarray(x) * seed
                same(resident, x * seed)
                assert ops.collection.reduce(resident).item() == (x * seed).sum()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(1, 5)))


def test_transfers_of_every_size_around_the_ring(adapter_device, monkeypatch):
    monkeypatch.setattr(f"vyre.backends.{adapter_device.id}.transfer.STAGE_BYTES", stage := 3 << 20)
    with vyre.use(type(adapter_device)(str(adapter_device.adapter.number))):
        for size in (3, *around(256 << 10, stage, 4 << 20), 3 * stage + 2, 7 * stage):
            data = random_array(np.uint8, size, seed=size).copy()
            resident, expected = vyre.asarray(data), data.copy()
            data[:] = 0
            assert np.array_equal(resident, expected)


def test_a_thread_that_outlives_the_main_one_can_still_transfer(adapter_device):
    script = f"""
import threading, vyre
def late():
    threading.main_thread().join()
    with vyre.use("{adapter_device.id}", "{adapter_device.adapter.number}"):
        print(vyre.asarray(b"x" * (4 << 20)).numpy().min())
with vyre.use("{adapter_device.id}", "{adapter_device.adapter.number}"):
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
