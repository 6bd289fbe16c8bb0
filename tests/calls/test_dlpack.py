"""The options, flags and errors of DLPack, as version 1 and the Array API standard have them."""

import gc
import weakref

import numpy as np
import pytest

import vyre
from tests.conftest import DEVICES, SMALL_BINDING, open_backend
from tests.support.arrays import random_array, same, same_bits
from tests.support.dlpack import IS_COPIED, READ_ONLY, OnlyDlpack, fields

V1 = {"max_version": (1, 0)}
VIEWS = [
    lambda x: x,
    lambda x: x.T,
    lambda x: x[1:, 1::2],
    lambda x: x.reshape(-1)[3:-2],
    lambda x: x[1, 1, ...],
    lambda x: x[:0],
]
on_a_gpu = pytest.mark.skipif("cuda" not in DEVICES, reason="there is no CUDA device")


@pytest.fixture
def cpu():
    with vyre.use(open_backend("cpu")) as backend:
        yield backend


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=on_a_gpu)])
def sharing(request):
    """Each backend that can share its memory, as the current one."""
    with vyre.use(open_backend(request.param)) as backend:
        yield backend


def refused_as_a_copy():
    both = (BufferError, ValueError)
    return pytest.raises(vyre.VyreError, check=lambda x: all(isinstance(x, each) for each in both))


def test_on_the_host_no_backend_shares_memory_unless_it_is_asked_to(backend):
    given = np.arange(4)
    for copy in (None, True):
        x = vyre.from_dlpack(given, copy=copy)
        x[0] = 9
        np.from_dlpack(x, device="cpu", copy=copy)[1] = 8
        assert (given.tolist(), x.tolist()) == ([0, 1, 2, 3], [9, 1, 2, 3])
        assert fields(x.__dlpack__(dl_device=(1, 0), copy=copy, **V1)).flags == IS_COPIED


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float64])
@pytest.mark.parametrize("take", [vyre.from_dlpack, vyre.asarray])
def test_cpu_writes_to_a_shared_array_and_to_nothing_beside_it(cpu, dtype, take):
    for view in (*VIEWS, lambda x: x[::-1, ::-2]):
        whole = np.arange(40).astype(dtype)
        expected = whole.copy()
        x = take(view(whole[3:33].reshape(5, 6)), copy=False)
        for each in (whole, expected):
            each += 1
        x *= 2
        view(expected[3:33].reshape(5, 6))[...] *= 2
        same_bits(whole, expected)


def test_cpu_lends_its_memory_with_its_strides(cpu):
    for view in VIEWS:
        x, expected = vyre.asarray(np.arange(30).reshape(5, 6)), np.arange(30).reshape(5, 6)
        taken = np.from_dlpack(view(x), copy=False)
        x += 1
        taken *= 2
        expected += 1
        view(expected)[...] *= 2
        same(x, expected)


def test_shared_memory_lives_as_long_as_either_array(cpu):
    given = np.arange(5000)
    gone = weakref.ref(given)
    taken = np.from_dlpack(vyre.from_dlpack(given, copy=False), copy=False)
    result = np.from_dlpack(vyre.asarray(given) + 1, copy=False)
    del given
    gc.collect()
    for _ in range(3):
        vyre.zeros(5000, dtype=np.int64) - 1
    same(result, taken + 1)
    del taken
    assert gone() is None


def test_an_array_past_one_binding_is_shared_whole():
    given = random_array(np.int16, (2 * SMALL_BINDING + 5,))[1:]
    x = vyre.from_dlpack(given, device=open_backend("cpu", SMALL_BINDING), copy=False)
    assert np.shares_memory(np.from_dlpack(x, copy=False), given)
    same(x ^ 1, given ^ 1)


def test_with_no_backend_in_use_a_host_tensor_is_shared_by_cpu(monkeypatch):
    monkeypatch.delenv("VYRE_BACKEND", raising=False)
    assert vyre.from_dlpack(np.arange(3), copy=False).device.id == "cpu"


def test_a_read_only_tensor_is_never_written(cpu):
    frozen = np.arange(6)
    frozen.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(np.arange(1), (6,), (0,))

    def write(x):
        x[1:] += 1

    for given in (frozen, repeated):
        x, before = vyre.from_dlpack(given, copy=False), given.copy()
        for attempt in (write, vyre.compile(write), lambda x: write(x[::2])):
            with pytest.raises(ValueError, match="read-only"):
                attempt(x)
        same(given, before)
        assert not np.from_dlpack(x, copy=False).flags.writeable
        write(vyre.from_dlpack(given))


def test_the_flags_say_what_an_export_is(sharing):
    x = vyre.asarray(np.arange(6))
    own = fields(x.__dlpack__(copy=False, **V1))
    copied = fields(kept := x.__dlpack__(copy=True, **V1))
    repeated = vyre.broadcast_to(x, (2, 6))
    assert (own.major, own.flags, copied.flags) == (1, 0, IS_COPIED)
    assert fields(kept).data != own.data
    assert fields(repeated.__dlpack__(copy=False, **V1)) == own._replace(flags=READ_ONLY)
    for view in (x[::-1], (x * 1j).imag):
        assert fields(view.__dlpack__(**V1)).flags == IS_COPIED
        with refused_as_a_copy():
            view.__dlpack__(copy=False, **V1)
    with refused_as_a_copy():
        repeated.__dlpack__(copy=False)
    assert fields(x[:0].__dlpack__(**V1)).data == 0


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (None, "dltensor"),
        ((0, 8), "dltensor"),
        ((1, 3), "dltensor_versioned"),
        ((2, 0), "dltensor_versioned"),
    ],
)
def test_a_consumer_gets_a_version_that_it_can_read(reference, version, name):
    assert f'"{name}"' in repr(vyre.asarray([1]).__dlpack__(max_version=version))


def test_a_compiled_function_sees_what_another_library_writes(sharing):
    x = vyre.asarray(np.arange(4))
    for read in (x, x[2:]):
        added = vyre.compile(lambda y, read=read: y + read[-1].item())
        assert added(x[:1]).item() == x[-1].item()
        other = vyre.from_dlpack(OnlyDlpack(x), copy=False)
        for value in (5, 6):
            other[-1] = value
            assert added(x[:1]).item() == value


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: vyre.from_dlpack(np.arange(3), copy=False, device="reference"),
        lambda: vyre.from_dlpack(vyre.arange(3), copy=False, device="reference"),
        lambda: vyre.from_dlpack(OnlyDlpack(np.arange(3), (2, 0)), copy=False),
        lambda: vyre.from_dlpack(OnlyDlpack(np.arange(3), flags=IS_COPIED), copy=False),
        lambda: vyre.from_dlpack(np.zeros(9, np.uint8)[1:].view(np.int64), copy=False),
        lambda: np.from_dlpack(vyre.arange(3, device="reference"), copy=False),
    ],
)
def test_a_copy_that_is_forbidden_is_refused(cpu, mistake):
    with refused_as_a_copy():
        mistake()


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: vyre.from_dlpack([1]), AttributeError),
        (lambda: vyre.from_dlpack(np.arange(3).astype(">i4")), BufferError),
        (lambda: vyre.from_dlpack(np.ma.array([1, 2], mask=[0, 1])), BufferError),
        (lambda: vyre.from_dlpack(OnlyDlpack(np.arange(3), major=2)), BufferError),
        (lambda: vyre.from_dlpack(OnlyDlpack(np.arange(3), code=9)), BufferError),
        (lambda: vyre.from_dlpack(OnlyDlpack(np.arange(3), (10, 0), kind=10)), BufferError),
        (lambda: vyre.arange(3).__dlpack__(dl_device=(2, 0)), BufferError),
        (lambda: vyre.arange(3).__dlpack__(dl_device="cpu"), ValueError),
        (lambda: vyre.arange(3).__dlpack__(max_version=1), ValueError),
        (lambda: vyre.arange(3).__dlpack__(stream=1), ValueError),
    ],
)
def test_an_error_has_the_class_that_the_standard_names(reference, mistake, error):
    with pytest.raises(error, match="Fix: "):
        mistake()


def test_the_producers_other_errors_come_through(reference):
    class Failing(OnlyDlpack):
        def __dlpack__(self, **_):
            raise MemoryError

    with pytest.raises(MemoryError):
        vyre.from_dlpack(Failing(np.arange(3)))


@pytest.mark.parametrize("take", [vyre.from_dlpack, vyre.asarray])
def test_a_tensor_on_any_device_comes_by_way_of_the_host(take):
    elsewhere = OnlyDlpack(np.arange(3), (10, 0))
    x = take(elsewhere, device="reference")
    assert (x.tolist(), x.device.id, elsewhere.asked["dl_device"]) == (
        [0, 1, 2],
        "reference",
        (1, 0),
    )


def test_a_library_from_before_version_1_shares_too(cpu):
    given = np.arange(3)
    vyre.from_dlpack(OnlyDlpack(given, legacy=True), copy=False)[0] = 7
    assert given[0] == 7


def test_pytorch_on_the_host(cpu):
    torch = pytest.importorskip("torch")
    tensor = torch.ones(2, 3, dtype=torch.bfloat16)
    x = vyre.from_dlpack(tensor.T, copy=False)
    x[0] = 2
    torch.from_dlpack(x, copy=False)[1] = 3
    torch.from_dlpack(x)[2] = 4
    assert tensor.tolist() == x.T.tolist() == [[2, 3, 1]] * 2
    assert torch.from_dlpack(x[::-1]).tolist() == x.tolist()[::-1]
    assert torch.from_dlpack(x[:0]).shape == (0, 2)
    with pytest.raises(BufferError, match="gradient"):
        vyre.from_dlpack(torch.ones(1, requires_grad=True))


@on_a_gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_copies_and_devices_on_a_gpu(library):
    xp = pytest.importorskip(library)
    tensor = xp.arange(4, device="cuda") if library == "torch" else xp.arange(4)
    shared = [vyre.from_dlpack(tensor, copy=copy) for copy in (None, False)]
    copies = [vyre.from_dlpack(tensor, copy=True)]
    copies += [take(tensor, device="cpu") for take in (vyre.from_dlpack, vyre.asarray)]
    taken = [xp.from_dlpack(shared[0], copy=copy) for copy in (None, False, True)]
    tensor += 1
    assert [x[0].item() for x in (*shared, *copies, *taken)] == [1, 1, 0, 0, 0, 1, 1, 0]
    assert [x.device.id for x in copies] == ["cuda", "cpu", "cpu"]
    assert xp.from_dlpack(vyre.broadcast_to(shared[0], (2, 4))).tolist() == [[1, 2, 3, 4]] * 2
    assert xp.from_dlpack(shared[0][::-1]).tolist() == [4, 3, 2, 1]
    assert xp.from_dlpack(shared[0][:0]).shape == (0,)
    with refused_as_a_copy():
        vyre.from_dlpack(tensor, device="cpu", copy=False)
    with refused_as_a_copy():
        np.from_dlpack(shared[0], device="cpu", copy=False)


@on_a_gpu
def test_the_streams_of_cuda():
    x = vyre.arange(3, device="cuda")
    for stream in (None, -1, 1, 2):
        assert fields(x.__dlpack__(stream=stream, **V1)).kind == 2
    for stream in (0, -2, "default"):
        with pytest.raises(ValueError, match="the stream cannot be"):
            x.__dlpack__(stream=stream)
