"""NVIDIA's driver: its errors, its devices, and a device's context."""

import ctypes
import logging
import uuid
from collections.abc import Callable
from functools import cache
from typing import Any

from cuda.bindings import driver as cu

from vyre.backends.adapters import Adapter
from vyre.backends.cuda import compiler
from vyre.backends.forking import check_process
from vyre.errors import Unsupported
from vyre.interrupts import uninterrupted, wait_until
from vyre.ir.schedule import MAX_BUFFER_BYTES

STREAM = cu.CUstream(cu.CU_STREAM_LEGACY)
"""All work uses the default stream of PyTorch and CuPy, so it stays in order with theirs."""

_FEATURES = frozenset(["gpu", "subgroups", "int64", "fma"])
_FAST_DOUBLES = 4
"""A GPU has the feature "f64" if F32 is at most this many times as fast."""
_TENSOR_CORES = 8
"""From this compute capability on, every GPU has tensor cores that multiply bytes."""
_OLDEST_DRIVER = 12000
_RELAXED = 2
"""The capture mode in which a thread may query a stream while another stream is captured."""


class DriverError(Exception):
    """A call to the driver failed."""


def checked(returned: tuple[Any, ...]) -> Any:
    """Returns the result of a driver call, or raises DriverError if its status is not success."""
    if returned[0]:
        raise DriverError(returned[0].name)
    return returned[-1]


@cache
def native(name: str) -> Any:
    """Returns a function of the driver, with CUDA 12's arguments under either version's bindings.

    On ready arguments, ctypes is also the quickest way to call one.
    """
    status, address, _ = cu.cuGetProcAddress(name.encode(), _OLDEST_DRIVER, 0)
    return ctypes.CFUNCTYPE(ctypes.c_int)(int(checked((status, address))))


def is_captured(stream: Any) -> bool:
    """Returns whether a graph capture holds a stream. Asking does not invalidate the capture."""
    status, capture = cu.cuStreamIsCapturing(stream)
    return bool(status == cu.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT or capture)


def is_idle() -> bool:
    """Returns whether vyre's work is known to be done. It is safe during a graph capture."""
    mode, exchange = ctypes.c_int(_RELAXED), native("cuThreadExchangeStreamCaptureMode")
    with uninterrupted():
        exchange(ctypes.byref(mode))
        is_done = not is_captured(STREAM) and not cu.cuStreamQuery(STREAM)[0]
        exchange(ctypes.byref(mode))
    return is_done


def wait_for(query: Callable[[Any], tuple[Any, ...]], handle: Any) -> None:
    """Waits for the stream or the event that a driver function queries."""

    def is_done() -> bool:
        if (returned := query(handle))[0] == cu.CUresult.CUDA_ERROR_NOT_READY:
            return False
        checked(returned)
        return True

    wait_until(is_done)


def adapters() -> tuple[Adapter, ...]:
    """Returns the GPUs that NVRTC can compile for, by CUDA's numbers. Raises if there are none."""
    check_process()
    return _adapters()


@cache
def _adapters() -> tuple[Adapter, ...]:
    try:
        checked(cu.cuInit(0))
        major, minor = divmod(checked(cu.cuDriverGetVersion()) // 10, 100)
        devices = [checked(cu.cuDeviceGet(k)) for k in range(checked(cu.cuDeviceGetCount()))]
    except (DriverError, RuntimeError, OSError) as error:
        why = error if isinstance(error, DriverError) else "there is no driver"
        fix = 'install NVIDIA\'s driver, or use the backend "wgpu"'
        raise Unsupported(f"cuda finds no GPU: {why}", fix) from error
    try:
        nvrtc = compiler.load_for(major)
    except Unsupported as error:
        _warn(str(error))
        raise
    versions = "CUDA {}.{}, NVRTC {}.{}".format(major, minor, *nvrtc)
    found = tuple(_adapter(k, each, versions) for k, each in enumerate(devices) if target_of(each))
    if not found:
        problem = "cuda finds no GPU of compute capability 7.5 or later"
        raise Unsupported(problem, 'use the backend "wgpu"')
    return found


@cache
def _warn(message: str) -> None:
    """Logs a message once. Otherwise the choice of a backend would pass over cuda in silence."""
    logging.getLogger("vyre").warning("vyre cannot use the backend cuda: %s", message)


def _adapter(number: int, device: Any, versions: str) -> Adapter:
    identity = ctypes.create_string_buffer(16)
    checked((cu.CUresult(native("cuDeviceGetUuid")(identity, int(device))),))
    described = _name(device), "CUDA", versions, "GPU", _features(device)
    return Adapter(number, *described, MAX_BUFFER_BYTES, device, str(uuid.UUID(bytes=identity.raw)))


def _name(device: Any) -> str:
    return str(checked(cu.cuDeviceGetName(256, device)).partition(b"\0")[0].decode())


def _attribute(device: Any, name: str) -> int:
    attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(checked(cu.cuDeviceGetAttribute(attribute, device)))


def _features(device: Any) -> frozenset[str]:
    ratio = _attribute(device, "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO")
    major = _attribute(device, "COMPUTE_CAPABILITY_MAJOR")
    has = {"f64": ratio <= _FAST_DOUBLES, "tensor_cores": major >= _TENSOR_CORES}
    return _FEATURES | {name for name in has if has[name]}


def target_of(device: Any) -> str | None:
    """Returns the architecture that NVRTC should compile for."""
    major, minor = (_attribute(device, f"COMPUTE_CAPABILITY_{x}") for x in ("MAJOR", "MINOR"))
    return compiler.target(10 * major + minor)


class Context:
    """A device's primary context, which all libraries share. A `with` block makes it current.

    The previous context is restored afterwards, since it is also how PyTorch and CuPy select a
    device.
    """

    def __init__(self, device: Any) -> None:
        self.handle = checked(cu.cuDevicePrimaryCtxRetain(device))
        self._push, self._pop = cu.cuCtxPushCurrent, cu.cuCtxPopCurrent
        self._address = int(self.handle)
        # CUDA's runtime does the same at its first call, so no other library sees a change.
        if int(device) == 0 and not int(checked(cu.cuCtxGetCurrent())):
            checked(cu.cuCtxSetCurrent(self.handle))

    def is_current(self) -> bool:
        """Returns whether this thread can do without a `with` block, which takes far longer."""
        return int(cu.cuCtxGetCurrent()[1] or 0) == self._address

    def __enter__(self) -> None:
        self._push(self.handle)

    def __exit__(self, *_: object) -> None:
        self._pop()

    def event(self) -> Any:
        """Creates an event. It has timing disabled, which makes it cheaper."""
        with self:
            return checked(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))
