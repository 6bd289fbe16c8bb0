"""What is particular to the cpu backend: its threads, instruction sets, memory and cache."""

import ctypes
import math
import os
import random
import signal
import threading
import zlib

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array, same
from tests.support.specs import load, one_pass, python
from tests.support.sweeps import slow
from vyre import ir, ops
from vyre.backends.cpu import CpuBackend, machine, threads
from vyre.codegen import llvm
from vyre.frontend.settings import variants_for
from vyre_conform.programs.random_control_flow import random_control_flow
from vyre_conform.programs.random_programs import random_case

ENDLESS = """
def main():
    for i in range(x[0]):
        for j in range(x[0]):
            y[global_id] = y[global_id] * 3 + (i ^ j)"""
WITH_NO_GPU = """
import sys, vyre
vyre.backends.adapters._SIGNS_OF_A_GPU.clear()
print(vyre.asarray([1]).backend.id, "wgpu" in sys.modules)"""
AARCH64 = machine.Machine("aarch64-unknown-linux-gnu", "generic")
ELF_AARCH64 = 183


def random_cases(count):
    for seed in range(count):
        yield random_case(random.Random(seed), 12)
        yield random_control_flow(random.Random(seed), 15)


def long_calls():
    """Returns the results of calls that span several tiles of each variant for CPUs."""
    words, rng = random_array(np.uint32, 200_003), np.random.default_rng(0)
    a, b = rng.standard_normal((270, 300), np.float32), rng.standard_normal((300, 277), np.float32)
    exact = [
        (ops.collection.scan(words), np.cumsum(words)),
        (ops.collection.bincount(words % 5, bins=5), np.bincount(words % 5)),
        (ops.collection.sort(words), np.sort(words)),
        (ops.collection.argsort(words % 999), np.argsort(words % 999, kind="stable")),
        (ops.hash.crc32(words.view(np.uint8)), zlib.crc32(words)),
        (ops.tensor.sum(a), float(np.float32(math.fsum(a.flat)))),
        (
            ops.tensor.matmul(a.view(np.int32), b.view(np.int32)),
            a.view(np.int32) @ b.view(np.int32),
        ),
    ]
    for actual, expected in exact:
        assert np.array_equal(actual, expected)
    product, shares = ops.tensor.matmul(a, b), ops.tensor.softmax(a.reshape(9, -1))
    powers = np.exp(a.reshape(9, -1).astype(float))
    assert np.allclose(product, a.astype(float) @ b, 0, 1e-3)
    assert np.allclose(shares, powers / powers.sum(1, keepdims=True), 1e-5, 0)
    return product.tobytes(), shares.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        *({"threads": count} for count in (1, 2, 7)),
        *({"level": level} for level in machine.levels()),
    ],
    ids=str,
)
def test_threads_and_instruction_sets_change_no_bytes_of_a_long_call(options):
    with vyre.use(open_backend("cpu")):
        expected = long_calls()
    with vyre.use(CpuBackend(**options)):
        assert long_calls() == expected


@pytest.mark.slow
@pytest.mark.parametrize("depth", [136, 32_768 + 130])
def test_a_product_of_doubles_has_the_bytes_that_a_shader_gives(lavapipe, depth):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((33, depth)), rng.standard_normal((depth, 32))
    a[0], b[:, 0] = 1e-200, -1e-200
    with vyre.use(open_backend("cpu")):
        product = ops.tensor.matmul(a, b)
    assert product.tobytes() == ops.tensor.matmul(a, b).tobytes()
    assert not np.signbit(product[0, 0])


@pytest.mark.slow
def test_a_call_past_a_binding_of_two_gibibytes():
    x = np.resize(random_array(np.uint32, 1_000_003), (1 << 29) + 100_003)
    with vyre.use(CpuBackend()):
        assert ops.hash.crc32(x.view(np.uint8)) == zlib.crc32(x)
        assert ops.collection.reduce(x) == x.sum()
        sums = ops.collection.scan(vyre.asarray(x), dtype=np.uint32)
        same(
            sums[-200_000:],
            np.cumsum(x[-200_000:], dtype=np.uint32) + np.uint32(x[:-200_000].sum() % 2**32),
        )


def test_an_array_of_objects_may_be_a_shape():
    assert ops.tensor.reshape(tuple(range(6)), np.array([2, 3], object)).shape == (2, 3)


def test_a_fork_waits_for_a_thread_that_compiles(tmp_path):
    script = """
import os, signal, threading, time, vyre
from vyre.codegen import llvm
legal, compiling = llvm.legal, threading.Event()
llvm.legal = lambda program: (compiling.set(), time.sleep(0.3), legal(program))[2]
threading.Thread(target=vyre.ops.tensor.add, args=([1], [2])).start()
compiling.wait()
if os.fork() == 0:
    signal.alarm(30)
    print(vyre.ops.tensor.sub([5], [2]), flush=True)
    os._exit(0)
os.wait()"""
    settings = {"VYRE_BACKEND": "cpu", "XDG_CACHE_HOME": str(tmp_path)}
    assert python("-c", script, env=os.environ | settings).stdout == "[3]\n"


def test_it_is_the_default_where_there_is_no_gpu_and_then_no_driver_is_loaded(monkeypatch):
    monkeypatch.delenv("VYRE_BACKEND", raising=False)
    done = python("-c", WITH_NO_GPU)
    assert (done.stdout, done.stderr) == ("cpu False\n", "")


def test_a_call_on_host_values_copies_neither_them_nor_its_result(monkeypatch):
    x, backend = random_array(np.uint32, 100_000), CpuBackend()
    monkeypatch.setattr(backend, "write", pytest.fail)
    monkeypatch.setattr(backend, "read", pytest.fail)
    with vyre.use(backend):
        results = [ops.tensor.add(x, each) for each in (x, ~x, x)]
    for result, expected in zip(results, (x + x, x + ~x, x + x), strict=True):
        same(result, expected)
        result[:] = 0


@pytest.mark.parametrize(
    "derive",
    [
        vyre.asarray,
        lambda x: ops.tensor.reshape(x, (2, -1)),
        lambda x: ops.tensor.slice(x, (3,), (None,), (None,)),
        vyre.compile(lambda x: x),
        lambda x: vyre.compile(lambda x, y: (y ^ y) ^ x)(x, vyre.asarray(x)),
    ],
)
def test_a_later_write_to_a_numpy_array_changes_no_result(derive):
    with vyre.use(open_backend("cpu")):
        for _ in range(2):
            x = np.arange(1, 50_001, dtype=np.uint32)
            result = derive(x)
            before = np.array(result)
            if result is not x:
                x[:] = 0
            assert before.all()
            same(result, before)


def test_a_write_to_what_numpy_returns_changes_no_array():
    with vyre.use(open_backend("cpu")):
        x = vyre.asarray(np.ones(50_000, np.uint32))
        x.numpy()[:] = 0
        assert x.numpy().all()


@pytest.mark.parametrize("count", [2, slow(60)])
@pytest.mark.parametrize("level", machine.levels())
def test_every_instruction_set_gives_the_same_bytes(level, count):
    backend = CpuBackend(level=level)
    for case in random_cases(count):
        call = (case.program, case.inputs, case.config)
        assert backend.dispatch(*call) == open_backend("reference").dispatch(*call)


@pytest.mark.parametrize("level", machine.levels())
def test_a_fused_product_is_rounded_once_with_or_without_the_instruction(level):
    a = np.full(40, 1 + 2**-12, np.float32)
    with vyre.use(CpuBackend(level=level)):
        same(ops.tensor.fma(a, a, -(a * a)), np.full(40, 2**-24, np.float32))


@pytest.mark.parametrize("count", [2, slow(60)])
def test_the_code_compiles_for_aarch64(count):
    texts = [threads.scheduler_text(AARCH64)]
    programs = [case.program for case in random_cases(count)]
    for op in ops.specs() if count > 2 else ():
        variants = (each for each in variants_for(op, op.settle({})) if each.is_for_cpus)
        programs += (op.program(variant=each.name) for each in variants)
    for program in map(llvm.legal, programs):
        texts += [llvm.lower(program, each.name).text for each in ir.tree.passes(program)]
    for text in texts:
        assert machine.compiled(text, AARCH64)[18] == ELF_AARCH64


@pytest.mark.parametrize("length", [1, 15, 16, 17, 255])
def test_a_kernel_touches_nothing_outside_its_buffers(tmp_path, length):
    kernel = """
def main():
    for i in range(40):
        y[global_id + i - 20] = x[global_id + i - 20] | x[global_id * 7 + len(x)]
        atomic_or(y, len(y) + global_id + i, 0xF0)
        store(y, len(y) // 4 + 1 + global_id, load(x, 0, 4))"""
    program, backend = load(tmp_path, one_pass(kernel)).program(), open_backend("cpu")
    source, target = np.full(length + 4096, 0xF00, np.uint32), np.full(length + 4096, 7, np.uint32)
    inside = slice(2048, 2048 + length)
    source[inside] = 1
    x, y = (backend.borrow(each[inside].view(np.uint8)) for each in (source, target))
    backend.launch(program, [x], [y], vyre.DispatchConfig())
    expected = np.full_like(target, 7)
    expected[inside] = 1
    same(target, expected)


@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_stops_a_long_call(tmp_path, count):
    op, x = load(tmp_path, one_pass(ENDLESS)), np.full(4096, 2**31, np.uint32)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with vyre.use(CpuBackend(threads=count)):
            op(x * 0)
            # The timer can only fire if the call releases the GIL.
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                op(x)
            same(op(x // 2**30), np.full(4096, 12, np.uint32))
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_forked_child_has_threads_of_its_own():
    script = """
import os, threading, numpy as np, vyre
x = vyre.asarray(np.ones(1 << 22, np.uint32))
x + 1
if os.fork() == 0:
    print((x + 1).numpy().min(), threading.active_count(), flush=True)
    os._exit(0)
os.wait()"""
    done = python("-c", script, env=os.environ | {"VYRE_BACKEND": "cpu", "VYRE_THREADS": "3"})
    assert done.stdout == "2 3\n", done.stderr


@pytest.mark.skipif(not machine.levels(), reason="the control word below is that of x86-64")
def test_a_thread_that_flushes_subnormals_gets_them_all_the_same():
    libm, before = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    tiny = np.full(40, 3, np.uint32).view(np.float32)
    libm.fegetenv(before)
    flushing = (ctypes.c_uint32 * 8)(*before[:7], before[7] | 0x8040)
    with vyre.use(open_backend("cpu")):
        x = vyre.asarray(tiny)
        x + x
        libm.fesetenv(flushing)
        try:
            ours, numpys = x + x, tiny + tiny
        finally:
            libm.fesetenv(before)
    assert {*ours.numpy().view(np.uint32)} == {6}
    assert {*numpys.view(np.uint32)} == {0}


def test_a_second_process_compiles_nothing(tmp_path):
    script = (
        "import sys, vyre; print(vyre.ops.tensor.xor(5, 3), 'vyre.codegen.llvm' in sys.modules)"
    )
    variables = os.environ | {"VYRE_BACKEND": "cpu", "XDG_CACHE_HOME": str(tmp_path)}
    runs = [python("-c", script, env=variables).stdout for _ in range(2)]
    assert runs == ["6 True\n", "6 False\n"]


@pytest.mark.parametrize("wrong", [{"threads": 0}, {"threads": 1.5}, {"level": "pentium"}])
def test_a_bad_option_is_an_error(wrong):
    with pytest.raises(vyre.VyreError, match="Fix: "):
        CpuBackend(**wrong)


@pytest.mark.parametrize("text", ["0", "-1", "all", "1025"])
def test_a_bad_number_of_threads_in_the_environment_is_an_error(monkeypatch, text):
    monkeypatch.setenv("VYRE_THREADS", text)
    with pytest.raises(vyre.VyreError, match=f"VYRE_THREADS is '{text}'. Fix: "):
        CpuBackend()
