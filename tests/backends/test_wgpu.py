"""The faults of drivers and of wgpu that the backend keeps from its users."""

import gc
import os
import textwrap
import threading
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
import wgpu

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array, same
from tests.support.specs import load, one_pass, python, write
from vyre import ops
from vyre.backends.wgpu import WgpuBackend, native

LONG_LOOP = """
def main():
    total = 0
    for i in range(x[0]):
        total = total * 3 + i
    y[0] = total"""


@pytest.fixture
def device(wgpu_device):
    return wgpu_device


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


def test_batches_that_another_thread_sends_late_keep_their_order(lavapipe, monkeypatch):
    send, senders = lavapipe._queue._send, set()

    def late(*batch):
        senders.add(threading.current_thread())
        time.sleep(0.02)
        send(*batch)

    monkeypatch.setattr(lavapipe._queue, "_send", late)
    with vyre.use(lavapipe):
        x, expected = vyre.asarray(np.arange(5)), np.arange(5)
        for k in range(1200):
            addend = np.full(5, k) if k % 257 == 0 else 1
            x, expected = x * 3 + addend, expected * 3 + addend
        assert x.tolist() == expected.tolist()
    assert len(senders) > 1


def test_a_c_type_is_parsed_without_the_typedefs_that_it_does_not_name():
    ffi = native._api.ffi
    spelt = "void(*)(WGPUBuffer,  uint32_t,  WGPULimits  *)"
    assert "WGPUTexture" not in repr(ffi._parser._parse(f"void f({spelt});")[0])
    assert ffi.typeof(spelt).args == tuple(
        map(ffi.typeof, ("WGPUBuffer", "uint32_t", "WGPULimits *"))
    )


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


def test_a_sort_in_windows_finds_its_memory_in_the_pool(device, monkeypatch):
    monkeypatch.setattr("vyre.backends.device._IDLE_BYTES", 0)
    backend, created = fresh(device, binding_bytes=(256 << 10) - 256), []
    with vyre.use(backend):
        keys = vyre.asarray(random_array(np.uint32, 32 << 10))
        for _ in range(2):
            held = [ops.collection.argsort(keys) for _ in range(2)]
            held.clear()
            vyre.synchronize()
            monkeypatch.setattr(
                backend._pool, "_create", lambda n: created.append(n) or backend._create(n)
            )
    assert created == []


def test_a_branch_on_a_quotient_of_parameters_compiles(tmp_path, lavapipe):
    """Lavapipe would never return, and take all the memory, so this runs in a child."""
    kernel = """
def main():
    if F64(1) / F64(n) < sqrt(F64(len(x))):
        y[0] = x[0]"""
    write(tmp_path, one_pass(kernel, tables='[parameters]\nn = { type = "U32" }'))
    script = f"""
from pathlib import Path
from vyre_ops._catalog import CATALOG
from vyre_tools.loader import load_catalog
print(load_catalog(Path({str(tmp_path)!r}), CATALOG).specs()[-1]([7], n=2))"""
    done = python("-c", script, env=os.environ | {"VYRE_BACKEND": "wgpu"}, timeout=40)
    assert done.stdout == "[7]\n"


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
    text = (Path(ops.primitive.math.__file__).parent / "_gcd_v1.wgsl").read_text()
    if device is open_backend("lavapipe"):
        text = text.replace("<uniform>", "<storage, read> vy_params: Params;\nvar<private>")
        text = text.replace("    let group_id", "    params = vy_params;\n    let group_id")
    assert compiled == [text]


@pytest.mark.parametrize(
    ("body", "fences"),
    [
        ("barrier(); y[0] = 1", [False]),
        ("y[0] = 1; barrier(); barrier()", [True, False]),
        ("v = y[1]; barrier(); barrier(); atomic_add(y, 0, v)", [True, False]),
        ("v = x[1]; barrier(); y[0] = v", [False]),
        ("y[0] = 1\nif len(x):\n    barrier()\nbarrier()", [True, True]),
        ("for i in range(len(x)):\n    barrier(); barrier(); y[i] = 1\nbarrier()", [1, 0, 1]),
        ("y[0] = 1\nfor i in range(len(x)):\n    barrier()\nbarrier()", [True, True]),
        (
            "for i in range(9):\n    y[i] = 1\n    if i == len(x):\n        break\n"
            "    barrier()\nbarrier()",
            [True, True],
        ),
        ("y[1] = leave_early(); barrier(); leave_early(); barrier()", [True, True]),
        ("y[0] = 1; meet()", [True]),
    ],
)
def test_only_the_first_barrier_after_an_access_to_changing_storage_fences_it(
    tmp_path, body, fences
):
    kernel = f"""
def meet():
    for i in range(len(x)):
        barrier()

def leave_early():
    if len(x) > 1:
        y[2] = 1
        return 0
    return x[0]

def main():
{textwrap.indent(body, "    ")}"""
    lines = load(tmp_path, one_pass(kernel)).wgsl().splitlines()
    assert ["storageBarrier" in line for line in lines if "workgroupBarrier" in line] == fences
