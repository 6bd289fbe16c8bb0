"""Arrays that share their memory with another library's.

Memory on a CUDA GPU is shared unless `copy=True`. The host's is shared only with `copy=False`, or
else a later write would show on `cpu` and on no other backend.
"""

from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from vyre.backends import selection
from vyre.backends.protocol import InHostMemory, View
from vyre.calls import dlpack
from vyre.calls.dlpack import HOST
from vyre.errors import BadValue, CannotExchange, MustCopy, VyreError
from vyre.ir.types import TYPE_NAMED, type_of
from vyre.plan.graph import Meta
from vyre.plan.launches import ALIGNMENT
from vyre.plan.views import reach
from vyre.runtime.storage import Storage
from vyre.spec.formula_functions import Shape

_STREAM = 1
"""DLPack's number for the stream that the cuda backend works on."""


class Borrowed(NamedTuple):
    """All the memory that a tensor spans, as a flat array, and where its elements are in that."""

    meta: Meta
    storage: Storage
    shape: Shape
    first: int
    strides: Shape
    is_read_only: bool


class Request(NamedTuple):
    """The arguments of `__dlpack__`."""

    stream: int | None
    max_version: tuple[int, int] | None
    dl_device: tuple[int, int] | None
    copy: bool | None


def backend_for(tensor: Any, *, copy: bool | None = None) -> Any:
    """Returns the backend that was asked for, or else the one to which a tensor goes."""
    kind, ordinal = tensor.__dlpack_device__()
    if not selection.is_asked_for():
        if kind in dlpack.ON_CUDA:
            return selection.resolve("cuda", str(ordinal))
        if kind in dlpack.ON_THE_HOST and copy is False:
            return selection.resolve("cpu")
    return selection.current()


def can_borrow(backend: Any, tensor: Any, *, copy: bool | None = None) -> bool:
    """Returns whether a backend takes a tensor's own memory."""
    kind, ordinal = tensor.__dlpack_device__()
    if kind in dlpack.ON_THE_HOST:
        return copy is False and isinstance(backend, InHostMemory)
    return kind in dlpack.ON_CUDA and _device(backend) == (dlpack.CUDA, ordinal)


def as_operand(tensor: Any) -> Borrowed:
    """Returns the memory of a tensor on a GPU. A call never moves one to another device."""
    kind, ordinal = tensor.__dlpack_device__()
    what, fix = type(tensor).__name__, "copy it over with vyre.asarray(x, device=...)"
    if kind not in dlpack.ON_CUDA:
        raise CannotExchange(f"the {what} is on a kind of device that is not CUDA", fix)
    if not can_borrow(backend := backend_for(tensor), tensor):
        problem = f"the {what} is on CUDA device {ordinal}, and this call runs on {backend}"
        raise CannotExchange(problem, f'use vyre.use("cuda", "{ordinal}"), or {fix}')
    try:
        return borrowed(backend, tensor)
    except VyreError:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise refusal(tensor, error) from error


def refusal(tensor: Any, error: Exception) -> CannotExchange:
    """Returns the error for a tensor that its library does not export."""
    problem = f"the {type(tensor).__name__} cannot be shared: {str(error).rstrip('.')}"
    return CannotExchange(problem, "pass a dense tensor of numbers, with no gradient")


def borrowed(backend: Any, tensor: Any, **options: object) -> Borrowed:
    """Returns a tensor's memory as storage of a backend that can borrow it.

    On a GPU, the tensor's library first orders its pending work before the backend's stream.
    """
    if _device(backend) == HOST:
        found = dlpack.consumed(tensor, dlpack.ON_THE_HOST, **options)
    else:
        found = dlpack.consumed(tensor, dlpack.ON_CUDA, stream=_STREAM, **options)
    what = type(tensor).__name__
    if (type_ := type_of(found.dtype)) is None:
        fix = "convert it to one of " + ", ".join(TYPE_NAMED)
        raise CannotExchange(f"the {what} holds {found.dtype}, which vyre lacks", fix)
    steps = tuple(each // type_.size for each in found.strides)
    first, count = reach(found.shape, steps)
    start = found.address - first * type_.size if count else 0
    if start % type_.size:
        problem = f"the {what}'s address is not a multiple of the {type_.size} bytes of an element"
        raise MustCopy(problem, "pass a copy of it")
    # A binding starts at an aligned address, so the first view may have an offset.
    skipped, stride = start % ALIGNMENT, backend.limits.binding_bytes
    end = skipped + count * type_.size
    memory = backend._borrow(start - skipped, end, found.owner)
    bounds = [skipped, *range(stride, end, stride), end]
    storage = Storage(backend, [View(memory, at, stop - at) for at, stop in pairwise(bounds)])
    is_read_only = bool(found.flags & dlpack.READ_ONLY) or 0 in _steps(found.shape, steps)
    return Borrowed(Meta(type_, (count,)), storage, found.shape, first, steps, is_read_only)


def _steps(shape: Shape, strides: Shape) -> list[int]:
    """Returns the strides that lead from one element to another."""
    pairs = zip(shape, strides, strict=True)
    return [stride for extent, stride in pairs if extent > 1 and 0 not in shape]


def _device(backend: Any) -> tuple[int, int]:
    return (dlpack.CUDA, backend.adapter.number) if hasattr(backend, "_lend") else HOST


def device_of(storage: Storage) -> tuple[int, int]:
    """Returns DLPack's device for an export. All backends but cuda export to the host."""
    return _device(storage.backend)


def validated(storage: Storage, asked: Request) -> Request:
    """Returns a request with its device filled in. Raises if an argument is wrong."""
    for name, pair in (("max_version", asked.max_version), ("dl_device", asked.dl_device)):
        if pair is not None and not (isinstance(pair, tuple) and len(pair) == 2):
            raise BadValue(f"{name} cannot be {pair!r:.80}", "pass a tuple of two integers")
    own, stream = device_of(storage), asked.stream
    if asked.dl_device is not None:
        kind, ordinal = asked.dl_device
        asked = asked._replace(dl_device=(getattr(kind, "value", kind), ordinal))
    if (device := asked.dl_device or own) not in (own, HOST):
        problem = f"an Array on {storage.backend} cannot be exported to the device {device}"
        raise CannotExchange(problem, "export it where it is, or to the host")
    # Some consumers name their stream on the GPU even when they ask for a copy on the host.
    if stream is not None and own == HOST:
        raise BadValue("an export to the host takes no stream", "leave stream= out")
    if stream is not None and not (isinstance(stream, Integral) and stream >= -1 and stream):
        fix = "pass a stream's address, 1 or 2 for a default stream, or -1 for none"
        raise BadValue(f"the stream cannot be {stream!r:.80}", fix)
    return asked._replace(dl_device=device)


def can_lend(storage: Storage, shape: Shape, asked: Request, *, is_read_only: bool) -> bool:
    """Returns whether an export gives the consumer the Array's own memory.

    PyTorch takes no negative strides, and only a capsule with flags can forbid a write.
    """
    if asked.copy or asked.dl_device != device_of(storage):
        return False
    if asked.dl_device == HOST and not (
        asked.copy is False and isinstance(storage.backend, InHostMemory)
    ):
        return False
    if is_read_only and not dlpack.has_flags(asked.max_version):
        return False
    steps = _steps(shape, storage.strided.strides) if storage.strided else []
    return min(steps, default=0) >= 0 and all(
        a.memory is b.memory and a.offset + a.nbytes == b.offset
        for a, b in pairwise(storage.pieces)
    )


def exported(
    storage: Storage, shape: Shape, dtype: np.dtype[Any], asked: Request, flags: int
) -> object:
    """Returns a capsule, of a copy if the flags say so. It waits only for an op that may fail."""
    backend: Any = storage.backend
    device, is_copied = asked.dl_device or HOST, bool(flags & dlpack.IS_COPIED)
    storage.settle()
    if device == HOST:
        owner = storage.read() if is_copied else backend.exposed(storage.pieces[0])
        address = owner.ctypes.data
    else:
        owner = backend._lend(storage.pieces, asked.stream, copy=is_copied)
        address = owner.address
    strides = tuple(dtype.itemsize * x for x in storage.strided.strides) if storage.strided else ()
    tensor = dlpack.Foreign(address, shape, strides, dtype, owner, flags)
    return dlpack.capsule(tensor, device, asked.max_version)
