"""DLPack, both ways: host tensors on every backend, and PyTorch's and CuPy's memory on cuda."""

import gc
import weakref
import zlib

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest

import vyre
from tests.conftest import DEVICES, SMALL_BINDING, open_backend
from tests.support.arrays import random_array, same, same_bits
from tests.support.dlpack import OnlyDlpack
from vyre import ops
from vyre.engines import Matcher
from vyre.ir.types import TYPE_NAMED

DTYPES = [name for name, type in TYPE_NAMED.items() if not type.extends_numpy]
SLOW = 200_000_000
"""Cycles for which a stream is kept busy, so that work which did not wait for it would be early."""


@pytest.mark.parametrize("dtype", DTYPES)
def test_host_tensors_go_in_and_out(backend, dtype):
    whole = random_array(dtype, (5, 6))
    for given in (whole, whole.T[::-2], whole[:0], whole[0, 0, ...]):
        for legacy in (False, True):
            x = vyre.from_dlpack(OnlyDlpack(given, legacy=legacy))
            same_bits(np.from_dlpack(x, device="cpu"), given)


def test_bfloat16_goes_through_though_numpy_cannot_carry_it(reference):
    given = np.array([1.5, -2], ml_dtypes.bfloat16)
    same_bits(vyre.asarray(OnlyDlpack(vyre.asarray(given))), given)


def test_ops_and_compiled_functions_take_host_tensors(reference):
    given = np.arange(5, dtype=np.uint32)
    same(ops.tensor.add(OnlyDlpack(given), 1), given + 1)
    same(vyre.compile(lambda x: x * x)(OnlyDlpack(given)), given * given)
    same(ops.tensor.not_(pa.array([True, False])), np.array([False, True]))


def test_no_tensor_is_held_on_to(reference):
    given = np.arange(5)
    gone = weakref.ref(given)
    x = vyre.from_dlpack(OnlyDlpack(given))
    del given
    assert gone() is None
    same(np.from_dlpack(x), np.arange(5))


def test_an_export_raises_the_error_that_a_read_would(backend):
    with pytest.raises(vyre.DataError):
        ops.tensor.gather(vyre.asarray([1]), [1]).__dlpack__()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: vyre.asarray(OnlyDlpack(x, (2, 0))), "on CUDA device 0, and this call runs on"),
        (lambda x: x + OnlyDlpack(x, (10, 0)), "not CUDA"),
        (lambda x: vyre.formats.lz4(OnlyDlpack(x, (2, 0))), "is on a GPU"),
        (lambda x: vyre.from_dlpack([1]), "has no DLPack"),
        (lambda x: np.from_dlpack(x, copy=False), "copies it"),
        (lambda x: x.__dlpack__(dl_device=(2, 0)), "cannot be exported"),
    ],
)
def test_what_cannot_be_exchanged_is_refused(reference, mistake, words):
    with pytest.raises(vyre.VyreError, match=words):
        mistake(vyre.asarray([1]))


@pytest.mark.skipif("cuda" not in DEVICES, reason="there is no CUDA device")
class TestOnCuda:
    @pytest.fixture(autouse=True)
    def on_cuda(self):
        with vyre.use("cuda"):
            yield

    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    @pytest.fixture
    def cupy(self):
        return pytest.importorskip("cupy")

    @pytest.mark.parametrize("dtype", TYPE_NAMED)
    def test_a_tensor_goes_in_and_out_at_one_address(self, torch, dtype):
        given = torch.arange(24).reshape(2, 3, 4).to(getattr(torch, dtype)).cuda()
        x = vyre.from_dlpack(given)
        back = torch.from_dlpack(x)
        assert (back.data_ptr(), back.dtype, back.shape) == (
            given.data_ptr(),
            given.dtype,
            (2, 3, 4),
        )
        same(x.numpy().astype(complex), given.cpu().to(torch.complex128).numpy())

    def test_an_array_of_cupy_does_too_and_so_does_a_result(self, cupy, torch):
        given = cupy.arange(1000, dtype="uint32")
        assert cupy.from_dlpack(vyre.asarray(given)).data.ptr == given.data.ptr
        result = ops.collection.scan(given)
        assert cupy.from_dlpack(result).data.ptr == torch.from_dlpack(result).data_ptr()
        same(cupy.from_dlpack(result).get(), np.arange(1000, dtype=np.uint32).cumsum())

    @pytest.mark.parametrize("dtype", [np.int32, np.float16, np.int8])
    def test_any_layout(self, cupy, dtype):
        host = random_array(dtype, (4, 5, 6))
        for view in (
            lambda x: x.transpose(1, 2, 0),
            lambda x: x[::-1, 1:, ::2],
            lambda x: x.ravel()[3:-2],
            lambda x: x[:, 2:3],
            lambda x: x[:0],
            lambda x: x[1, 1, 1, ...],
        ):
            same_bits(vyre.asarray(view(cupy.asarray(host))), view(host))

    def test_all_that_takes_an_array_takes_a_tensor(self, torch):
        text = torch.tensor([*b"..123456789...."], dtype=torch.uint8).cuda()[2:11]
        numbers = torch.arange(4).cuda()
        assert ops.hash.crc32(text).item() == zlib.crc32(b"123456789")
        assert Matcher(["45"]).find(text).tolist() == [[0, 3, 5]]
        same(vyre.compile(lambda x: x * x)(numbers.expand(2, 4)), np.array([[0, 1, 4, 9]] * 2))
        same((vyre.asarray([1, 1, 1, 1]) + numbers)[numbers[2:]], np.array([3, 4]))

    def test_an_array_past_one_binding(self, cupy):
        given = cupy.arange(3 * SMALL_BINDING + 5)[1:]
        with vyre.use(open_backend("cuda", SMALL_BINDING)):
            x = vyre.asarray(given)
            assert cupy.from_dlpack(x).data.ptr == given.data.ptr
            same(cupy.from_dlpack(x + 1).get(), given.get() + 1)

    def test_vyre_waits_for_the_stream_that_makes_a_tensor(self, torch):
        given = torch.zeros(1000, dtype=torch.int32).cuda()
        for value in (1, 2):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(SLOW)
                result = vyre.asarray(given.fill_(value)) + 1
            assert {*result.numpy()} == {value + 1}

    def test_a_stream_waits_for_the_result_that_it_takes(self, torch):
        x, side = vyre.asarray(np.arange(1000)), torch.cuda.Stream()
        for value in (123, 456):
            torch.cuda._sleep(SLOW)
            result = x + value
            with torch.cuda.stream(side):
                same(torch.from_dlpack(result).clone().cpu(), np.arange(1000) + value)

    def test_a_tensors_memory_serves_again_only_after_vyre_has_read_it(self, torch):
        side = torch.cuda.Stream()
        for _ in range(2):
            with torch.cuda.stream(side):
                x = vyre.asarray(torch.full((1000,), 7, device="cuda"))
            torch.cuda._sleep(SLOW)
            result = x + 1
            del x
            with torch.cuda.stream(side):
                torch.full((1000,), -1, device="cuda")
            assert {*result.numpy()} == {8}

    def test_a_results_memory_serves_again_only_after_its_taker_has_read_it(self, torch):
        x, side = vyre.asarray(np.arange(1000)), torch.cuda.Stream()
        for _ in range(2):
            with torch.cuda.stream(side):
                taken = torch.from_dlpack(x + 1)
                torch.cuda._sleep(SLOW)
                kept = taken.clone()
            del taken
            x + 2
            torch.cuda.synchronize()
            same(kept.cpu(), np.arange(1000) + 1)

    def test_a_dropped_array_frees_its_tensor(self, torch):
        gc.collect()
        before = torch.cuda.memory_allocated()
        x = vyre.asarray(torch.ones(1 << 20, device="cuda"))
        assert torch.cuda.memory_allocated() > before
        torch.cuda.synchronize()
        del x
        assert torch.cuda.memory_allocated() == before

    def test_a_tensor_that_vyre_is_still_reading_is_freed_by_its_next_wait(self, torch):
        gc.collect()
        before = torch.cuda.memory_allocated()
        x = vyre.asarray(torch.ones(1 << 20, device="cuda"))
        torch.cuda._sleep(SLOW)
        del x
        assert torch.cuda.memory_allocated() > before
        vyre.synchronize()
        assert torch.cuda.memory_allocated() == before

    def test_a_gradient_is_refused(self, torch):
        with pytest.raises(vyre.VyreError, match="gradient"):
            vyre.asarray(torch.ones(1, device="cuda", requires_grad=True))

    def test_the_parts_of_a_shared_tensor_follow_its_library(self, torch):
        tensor = torch.ones(3, device="cuda", dtype=torch.complex64)
        imag = vyre.asarray(tensor).imag
        tensor += 2j
        assert imag.tolist() == [2, 2, 2]

    def test_host_tensors_of_pytorch(self, torch):
        given = torch.tensor([1.5, -2]).bfloat16()
        assert vyre.asarray(given).numpy().tolist() == [1.5, -2]
        same(vyre.asarray(given.float().pin_memory()), np.float32([1.5, -2]))
