"""NVRTC takes all that the CUDA lowering writes. With a GPU, the other tests run on cuda too."""

import gc
import random
import threading
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest

import vyre
from tests.conftest import DEVICES
from tests.support.operators import forms_of, program_of
from tests.support.specs import elementwise, load, python
from vyre import ops
from vyre.codegen import cuda
from vyre.frontend.settings import variants_for
from vyre.ir.sealed import with_one_pass
from vyre.ir.types import FLOATS, SCALARS
from vyre.spec.domains import over
from vyre_conform.cases import specialisations
from vyre_conform.cases.domains import with_domains
from vyre_conform.parity import sampled_settings
from vyre_conform.programs.random_programs import random_case
from vyre_ops._catalog import CATALOG

compiler = pytest.importorskip("vyre.backends.cuda.compiler", exc_type=ModuleNotFoundError)
on_a_gpu = pytest.mark.skipif("cuda" not in DEVICES, reason="there is no CUDA device")
SAMPLED = ("collection.scan", "collection.sort", "tensor.astype", "tensor.pow")
ELF = b"\x7fELF"


def image(program, target="sm_90"):
    return compiler.compiled(program.name, cuda.lower(program).text, target)


def test_an_elimination_modulo_a_prime_of_32_bits_compiles():
    """NVRTC never finished a pass that folded one total 32 times."""
    op = over(ops.get("tensor.rank"), vyre.domain("finite_field", p=2**32 - 5))
    program = with_one_pass(op.program(variant="wide_panels"), "reduce_pivot_rows")
    assert image(program).startswith(ELF)


@pytest.mark.slow_for("collection.sort")
@pytest.mark.parametrize("id", SAMPLED)
def test_an_op_compiles_in_a_sample_of_its_types(id):
    op = ops.get(id)
    for settings in sampled_settings(op):
        for variant in (None, *(each.name for each in variants_for(op, settings))):
            assert image(op.program(variant=variant, **settings)).startswith(ELF)


@pytest.mark.slow
@pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label)
def test_an_op_compiles(op):
    for settings in specialisations(op, exhaustive=False):
        for variant in (None, *(each.name for each in variants_for(op, settings))):
            assert image(op.program(variant=variant, **settings)).startswith(ELF)


@pytest.mark.parametrize("type", [*SCALARS, *FLOATS])
def test_every_operator_and_cast_of_a_type_compiles(type):
    assert image(program_of(forms_of(type))).startswith(ELF)


@pytest.mark.parametrize("target", ["sm_75", "sm_120"])
def test_random_programs_compile_for_old_and_new_gpus(target):
    for seed in range(10):
        assert image(random_case(random.Random(seed), 12).program, target).startswith(ELF)


def test_a_gpu_newer_than_nvrtc_gets_ptx_and_an_older_one_nothing():
    assert (compiler.target(90), compiler.target(50)) == ("sm_90", None)
    assert b".entry v_main" in image(ops.get("tensor.add").program(), compiler.target(990))


def test_a_spec_may_use_the_words_of_cpp_and_cuda(tmp_path):
    kernel = "def template(a, b):\n    threadIdx, NULL, params = a, b, a\n    params += NULL\n"
    op = load(tmp_path, elementwise(kernel + "    return threadIdx ^ params"))
    assert image(op.program()).startswith(ELF)


def test_a_cuda_intrinsic_stands_in_for_its_kernel(tmp_path):
    text = elementwise("b if b < a else a", extra='[intrinsic]\nwgsl = "min"\ncuda = "min"')
    program = load(tmp_path, text.replace('category = "A"', 'category = "C"')).program()
    assert "return min(v_a" in cuda.lower(program).text
    assert image(program).startswith(ELF)


def test_an_image_comes_from_the_disk_unless_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program, compiles, real = ops.get("tensor.xor").program(), [], compiler._compile
    monkeypatch.setattr(compiler, "_compile", lambda *args: compiles.append(1) or real(*args))
    first = image(program)
    assert (image(program), len(compiles)) == (first, 1)
    (kept,) = (tmp_path / "vyre/cuda").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert (image(program), len(compiles)) == (first, 2)
    assert image(program, "sm_80") != first


@pytest.mark.parametrize(
    ("driver", "nvrtc", "fix"),
    [(11, (12, 9), "upgrade the driver"), (12, (13, 0), "`cuda12`"), (13, (12, 1), "`cuda`")],
)
def test_an_nvrtc_that_does_not_suit_the_driver_is_refused(monkeypatch, driver, nvrtc, fix):
    monkeypatch.setattr(compiler, "version", lambda: nvrtc)
    with pytest.raises(vyre.Unsupported, match=fix):
        compiler.load_for(driver)


@pytest.mark.parametrize(("driver", "nvrtc"), [(12, (12, 9)), (13, (12, 4)), (13, (13, 5))])
def test_a_driver_takes_the_nvrtc_of_its_own_version_or_an_earlier_one(monkeypatch, driver, nvrtc):
    monkeypatch.setattr(compiler, "version", lambda: nvrtc)
    assert compiler.load_for(driver) == nvrtc


class FakeContext(nullcontext):
    def __init__(self, handle):
        super().__init__()
        self.handle = handle


def test_a_finaliser_leaves_the_free_to_the_next_call_on_that_gpu(monkeypatch):
    from vyre.backends.cuda import disposal, memory

    monkeypatch.setattr(memory, "cu", driver := Mock(**{"cuMemAlloc.return_value": (0, 4096)}))
    block = memory.create(own := FakeContext(1), 256)
    driver.reset_mock()
    del block
    disposal.flush(FakeContext(2))
    assert driver.mock_calls == []
    for _ in range(2):
        disposal.flush(own)
        driver.cuMemFree.assert_called_once_with(4096)


def everything_with_a_finaliser(torch):
    """Returns a backend with modules, graphs and stages, and memory that is borrowed and lent."""
    from vyre.backends.cuda import CudaBackend

    with vyre.use(CudaBackend()) as backend:
        x = vyre.asarray(np.arange(100_000, dtype=np.uint32))
        for _ in range(8):
            assert ops.collection.sort(x).numpy()[-1] == 99_999
        borrowed = vyre.asarray(torch.ones(1000, device="cuda"))
        return [backend, x, borrowed, torch.from_dlpack(x + 1), torch.from_dlpack(x[::-1])]


@on_a_gpu
@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize("in_a_thread", [False, True])
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_no_finaliser_breaks_another_librarys_capture(library, in_a_thread, is_busy):
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    from vyre.backends.cuda import disposal

    counter = torch.zeros(1, device="cuda") if library == "torch" else cupy.zeros(1)
    counter += 1
    doomed = everything_with_a_finaliser(torch)

    def drop():
        doomed.clear()
        gc.collect()

    def captured():
        counter.__iadd__(1)
        thread = threading.Thread(target=drop)
        (thread.start(), thread.join()) if in_a_thread else drop()
        assert any(disposal._pending.values())

    torch.cuda.synchronize()
    torch.cuda._sleep(500_000_000 * is_busy)
    if library == "torch":
        with torch.cuda.stream(torch.cuda.Stream()):
            (graph := torch.cuda.CUDAGraph()).capture_begin()
            captured()
            graph.capture_end()
        graph.replay()
    else:
        # Unlike PyTorch's, this stream blocks the default one.
        with cupy.cuda.Stream() as stream:
            stream.begin_capture()
            captured()
            stream.end_capture().launch()
    torch.cuda.synchronize()
    assert counter.item() == 2
    with vyre.use("cuda"):
        vyre.synchronize()
    assert not any(disposal._pending.values())


@on_a_gpu
def test_an_export_into_a_capture_is_refused_and_leaves_it_whole():
    torch = pytest.importorskip("torch")
    x, counter, graph = vyre.arange(3, device="cuda"), torch.zeros(1).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counter += 1
        with pytest.raises(BufferError, match="capturing"):
            torch.from_dlpack(x)
    graph.replay()
    assert counter.item() == 1


@on_a_gpu
def test_an_adapter_has_the_uuid_of_its_gpu():
    torch = pytest.importorskip("torch")
    with vyre.use("cuda", "0") as backend:
        assert backend.adapter.uuid == str(torch.cuda.get_device_properties(0).uuid)


@on_a_gpu
def test_it_is_the_default(monkeypatch):
    monkeypatch.delenv("VYRE_BACKEND", raising=False)
    assert python("-c", "import vyre; print(vyre.asarray([1]).backend.id)").stdout == "cuda\n"


@on_a_gpu
def test_the_process_survives_running_out_of_memory():
    with vyre.use("cuda") as backend:
        with pytest.raises(vyre.VyreError, match="out of memory"):
            backend._pool.create(1 << 42)
        assert (vyre.asarray(np.arange(1 << 20)) + 1).numpy()[-1] == 1 << 20
