"""Makes and consumes DLPack's capsules through NumPy, whose C code manages their lifetimes.

NumPy knows neither GPUs nor bfloat16, so the device and the type are disguised while it holds a
tensor. An ndarray over a GPU's memory must never be read, not even by a debugger, and so none is
kept in a variable.
"""

import ctypes
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.ir.types import Type, type_of

CPU, CUDA = 1, 2
_PINNED, _MANAGED = 3, 13
"""DLPack's kinds of device."""
_ON_THE_HOST, ON_CUDA = (CPU, _PINNED), (CUDA, _MANAGED)
_UNSIGNED, _BFLOAT = 1, 4
_VERSION = (1, 0)
_FIELDS = attrgetter("ctypes.data", "shape", "strides", "dtype")
_HEADER_BYTES = {b"dltensor": 0, b"dltensor_versioned": 32}

_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """The leading fields of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32),
        ("ordinal", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )

    @classmethod
    def within(cls, capsule: object) -> "_Tensor":
        name = _name(capsule)
        return cls.from_address(_pointer(capsule, name) + _HEADER_BYTES[name])


class Foreign(NamedTuple):
    """An array in memory that `owner` keeps alive. Its strides are in bytes."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: object


def is_on_a_device(value: Any) -> bool:
    """Returns whether this is another library's array, outside the host's memory."""
    if not hasattr(value, "__dlpack_device__") or isinstance(value, np.ndarray | type):
        return False
    try:
        return value.__dlpack_device__()[0] not in _ON_THE_HOST
    except (TypeError, ValueError, BufferError, RuntimeError):
        # Arrow has the method on arrays that it cannot export.
        return False


def on_a_device(value: Any, stream: int) -> Foreign:
    """Returns a GPU's tensor. Its library first orders its pending work before `stream`."""
    owner = consumed(value, stream=stream).flat
    return Foreign(*_FIELDS(owner.base), owner)


def consumed(value: Any, **options: int) -> NDArray[Any]:
    """Returns a tensor as a NumPy array, with no copy."""
    try:
        capsule = value.__dlpack__(max_version=_VERSION, **options)
    except TypeError:
        capsule = value.__dlpack__(**options)
    tensor = _Tensor.within(capsule)
    device, code = tensor.device, tensor.code
    tensor.device, tensor.code = CPU, _UNSIGNED if code == _BFLOAT else code
    disguised: Any = SimpleNamespace(__dlpack__=lambda **_: capsule)
    try:
        array = np.from_dlpack(disguised)
        return array.view(Type.BF16.dtype) if code == _BFLOAT else array
    finally:
        tensor.device, tensor.code = device, code


def capsule(array: Foreign, device: tuple[int, int], max_version: tuple[int, int] | None) -> object:
    """Returns an array for another library to consume. With no strides it is contiguous."""
    bfloat = type_of(array.dtype) is Type.BF16
    interface = {
        "version": 3,
        "data": (array.address, False),
        "shape": array.shape,
        "strides": array.strides or None,
        "typestr": "<u2" if bfloat else array.dtype.str,
    }
    holder = SimpleNamespace(__array_interface__=interface, owner=array.owner)
    made = np.asarray(holder).__dlpack__(max_version=max_version)
    tensor = _Tensor.within(made)
    tensor.device, tensor.ordinal = device
    if bfloat:
        tensor.code = _BFLOAT
    return made
