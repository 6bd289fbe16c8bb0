"""Makes and consumes DLPack's capsules through NumPy, whose C code manages their lifetimes.

NumPy knows neither GPUs nor bfloat16, so the device and the type are disguised while it holds a
tensor. An ndarray over a GPU's memory must never be read, not even by a debugger, and so none is
kept in a variable.
"""

import ctypes
from contextlib import suppress
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.errors import CannotExchange, MustCopy
from vyre.ir.types import Type, type_of

CPU, CUDA = 1, 2
_PINNED, _MANAGED = 3, 13
"""DLPack's kinds of device."""
ON_THE_HOST, ON_CUDA = (CPU, _PINNED), (CUDA, _MANAGED)
HOST = (CPU, 0)
READ_ONLY, IS_COPIED = 1, 2
"""The flags of a tensor. A capsule from before version 1 has none."""
_UNSIGNED, _BFLOAT = 1, 4
_VERSION = (1, 0)
_FIELDS = attrgetter("ctypes.data", "shape", "strides", "dtype")
_LEGACY, _VERSIONED = b"dltensor", b"dltensor_versioned"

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


class _Versioned(ctypes.Structure):
    """The leading fields of a DLManagedTensorVersioned."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


class Foreign(NamedTuple):
    """An array in memory that `owner` keeps alive. Its strides are in bytes."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: Any
    flags: int


def is_on_a_device(value: Any) -> bool:
    """Returns whether this is another library's array, outside the host's memory."""
    if not hasattr(value, "__dlpack_device__") or isinstance(value, np.ndarray | type):
        return False
    try:
        return value.__dlpack_device__()[0] not in ON_THE_HOST
    except (TypeError, ValueError, BufferError, RuntimeError):
        # Arrow has the method on arrays that it cannot export.
        return False


def on_the_host(value: Any, **options: object) -> NDArray[Any]:
    """Returns a tensor in the host's memory as a NumPy array, with no copy."""
    array: NDArray[Any] = consumed(value, ON_THE_HOST, **options).owner.base
    return array


def consumed(value: Any, kinds: tuple[int, ...], **options: object) -> Foreign:
    """Returns a tensor that is on one of these kinds of device. `options` are `__dlpack__`'s."""
    made, what = _requested(value, options), type(value).__name__
    header, tensor = _opened(made)
    if header and header.major != _VERSION[0]:
        problem = f"the {what} comes in version {header.major} of DLPack, and vyre reads version 1"
        raise CannotExchange(problem, "pass a NumPy array of it")
    device, code, flags = tensor.device, tensor.code, header.flags if header else 0
    if device not in kinds:
        problem = f"the {what} comes on DLPack's device type {device}, which was not asked for"
        raise CannotExchange(problem, "copy it to the host first")
    if options.get("copy") is False and flags & IS_COPIED:
        raise MustCopy(f"the {what}'s library has copied it", "leave out copy=False")
    tensor.device, tensor.code = CPU, _UNSIGNED if code == _BFLOAT else code
    disguised: Any = SimpleNamespace(__dlpack__=lambda **_: made)
    try:
        owner = np.from_dlpack(disguised).flat
    except (BufferError, RuntimeError) as error:
        problem = f"the {what} has a type or a shape that vyre lacks ({str(error).rstrip('.')})"
        raise CannotExchange(problem, "convert it to a type that NumPy has") from error
    finally:
        tensor.device, tensor.code = device, code
    if code == _BFLOAT:
        owner = owner.base.view(Type.BF16.dtype).flat
    address, shape, strides, dtype = _FIELDS(owner.base)
    return Foreign(address, shape, strides, dtype, owner, flags)


def _requested(value: Any, options: dict[str, object]) -> object:
    """Returns a capsule. Before version 1, a library took only `stream`, and never copied."""
    with suppress(TypeError):
        return value.__dlpack__(max_version=_VERSION, **options)
    return value.__dlpack__(**{name: x for name, x in options.items() if name == "stream"})


def _opened(capsule: object) -> tuple[_Versioned | None, _Tensor]:
    if (name := _name(capsule)) not in (_LEGACY, _VERSIONED):
        problem = f"the capsule is named {name!r}, and so holds no unused tensor"
        raise CannotExchange(problem, "make __dlpack__ return a new capsule each time")
    if name == _LEGACY:
        return None, _Tensor.from_address(_pointer(capsule, name))
    header = _Versioned.from_address(_pointer(capsule, name))
    return header, header.tensor


def has_flags(max_version: tuple[int, int] | None) -> bool:
    """Returns whether the capsule for a consumer of this version can carry flags."""
    return max_version is not None and max_version[0] >= _VERSION[0]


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
    made = np.asarray(holder).__dlpack__(max_version=_VERSION if has_flags(max_version) else None)
    header, tensor = _opened(made)
    tensor.device, tensor.ordinal = device
    if header:
        header.flags = array.flags
    if bfloat:
        tensor.code = _BFLOAT
    if 0 in array.shape:
        tensor.data = None
    return made
