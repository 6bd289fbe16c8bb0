"""Arrays that share their memory with another library's."""

from typing import Any, NamedTuple

import numpy as np

from vyre.backends import selection
from vyre.calls import dlpack
from vyre.errors import VyreError
from vyre.ir.types import TYPE_NAMED, type_of
from vyre.plan.graph import Meta
from vyre.plan.views import reach
from vyre.runtime.storage import Storage
from vyre.spec.formula_functions import Shape

_HOST = (dlpack.CPU, 0)
_STREAM = 1
"""DLPack's number for the stream that the cuda backend works on."""


class CannotExport(VyreError, BufferError):
    """DLPack's consumers expect a BufferError."""


class Borrowed(NamedTuple):
    """All the memory that a tensor spans, as a flat array, and where its elements are in that."""

    meta: Meta
    storage: Storage
    shape: tuple[int, ...]
    first: int
    strides: tuple[int, ...]


def borrowed(value: Any) -> Borrowed:
    """Returns the memory of a tensor on a GPU, as storage of that GPU's cuda backend."""
    kind, ordinal = value.__dlpack_device__()
    what, to_the_host = type(value).__name__, "copy it to the host first"
    if kind not in dlpack.ON_CUDA:
        raise VyreError(f"the {what} is on a kind of device that is not CUDA", to_the_host)
    backend: Any = (
        selection.current() if selection.is_asked_for() else selection.resolve("cuda", str(ordinal))
    )
    if _device(backend) != (dlpack.CUDA, ordinal):
        problem = f"the {what} is on CUDA device {ordinal}, and this call runs on {backend}"
        raise VyreError(problem, f'use vyre.use("cuda", "{ordinal}"), or {to_the_host}')
    try:
        address, shape, strides, dtype, owner = dlpack.on_a_device(value, _STREAM)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        problem = f"the {what} cannot be shared: {str(error).rstrip('.')}"
        raise VyreError(problem, "pass a dense tensor of numbers, with no gradient") from error
    if (type_ := type_of(dtype)) is None:
        fix = "convert it to one of " + ", ".join(TYPE_NAMED)
        raise VyreError(f"the {what} holds {dtype}, which vyre lacks", fix)
    steps = tuple(each // type_.size for each in strides)
    first, count = reach(shape, steps)
    start = address - first * type_.size if count else 0
    views = backend._borrow(start, count * type_.size, owner)
    return Borrowed(Meta(type_, (count,)), Storage(backend, views), shape, first, steps)


def _device(backend: Any) -> tuple[int, int]:
    return (dlpack.CUDA, backend.adapter.number) if hasattr(backend, "_lend") else _HOST


def device_of(storage: Storage) -> tuple[int, int]:
    """Returns DLPack's device for an export. All backends but cuda export a copy on the host."""
    return _device(storage.backend)


def can_share_strides(
    storage: Storage, shape: Shape, dl_device: tuple[int, int] | None, copy: bool | None
) -> bool:
    """Returns whether a view is exported with its strides. Raises if it must not be copied either.

    Consumers take no negative strides, and a write through a stride of zero would surprise them.
    """
    if storage.strided is None:
        return False
    if is_lent(storage, dl_device, copy) and _is_forward(shape, storage.strided.strides):
        return True
    if copy is False:
        raise _must_copy(storage)
    return False


def is_lent(storage: Storage, dl_device: tuple[int, int] | None, copy: bool | None) -> bool:
    """Returns whether an export may give the consumer the Array's own memory."""
    return (dl_device or device_of(storage))[0] == dlpack.CUDA and not copy


def _is_forward(shape: Shape, strides: Shape) -> bool:
    return all(stride > 0 for extent, stride in zip(shape, strides, strict=True) if extent > 1)


def _must_copy(storage: Storage) -> CannotExport:
    problem = f"exporting this Array from {storage.backend} copies it"
    return CannotExport(problem, "leave out copy=False")


def exported(
    storage: Storage,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    """Returns a DLPack capsule. It waits only for an op that may yet reject its input."""
    backend: Any = storage.backend
    own = _device(backend)
    device = own if dl_device is None else (int(dl_device[0]), dl_device[1])
    if device not in (own, _HOST):
        problem = f"an Array on {backend} cannot be exported to the device {device}"
        raise CannotExport(problem, "export it where it is, or to the host")
    storage.settle()
    if device[0] == dlpack.CUDA:
        owner = backend._lend(storage.pieces, stream, copy=copy)
    else:
        owner = None if copy is False else storage.read()
    if owner is None:
        raise _must_copy(storage)
    address = owner.ctypes.data if isinstance(owner, np.ndarray) else owner.address
    strides = storage.strided.strides if storage.strided else ()
    tensor = dlpack.Foreign(
        address, shape, tuple(dtype.itemsize * x for x in strides), dtype, owner
    )
    return dlpack.capsule(tensor, device, max_version)
