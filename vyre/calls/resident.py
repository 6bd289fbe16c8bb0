"""The part of an Array that needs no op: its shape, its type and its way back to the host."""

from collections.abc import Callable
from typing import Any, ClassVar, Self
from weakref import ref

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vyre.backends.hosted import as_given
from vyre.backends.protocol import Backend
from vyre.calls import dlpack, exchange
from vyre.calls.aliases import Alias, Place, all_of
from vyre.calls.observing import current_observer
from vyre.errors import MustCopy, VyreError
from vyre.plan.graph import Meta, Node
from vyre.plan.views import normalised
from vyre.runtime import execution
from vyre.runtime.storage import Storage


class Resident:
    """An array on a backend or, while a function is being compiled, a node that stands for one."""

    __slots__ = (
        "__weakref__",
        "_alias",
        "_before_write",
        "_declared",
        "_held",
        "_is_shared",
        "_is_variable",
        "_views",
    )

    _adopt: ClassVar[Callable[[Any], "Resident"]]
    """Makes an Array of a tensor on a GPU. That takes ops, so the layer that has them sets it."""

    _weak: ClassVar[bool] = False
    """Whether it stands for a Python number or list, which adapts to the type of an array."""

    _has_views: ClassVar[bool] = False
    """Whether it can be written to, so that its views must know of it."""

    def __init__(self, meta: Meta, source: Storage | Node) -> None:
        self._declared = meta
        self._held: Any = source
        """Its memory or its node, unless it is a view."""
        self._alias: Alias | None = None
        self._views: set[ref[Alias]] | None = None
        """The views that have taken their part of what it holds."""
        self._is_shared = False
        """Whether another library has its memory, which a write must therefore not replace."""
        self._is_variable = False
        """Whether it is no scalar even if it has no axes, as what `asarray` makes is not."""
        self._before_write: Callable[[], None] | None = None
        """Raises if a write to this base would be missing from an array that should show it."""

    @property
    def _source(self) -> Storage | Node:
        """Its memory, or the node that stands for it."""
        if (alias := self._alias) is None:
            held: Storage | Node = self._held
            return held
        # Another library may have written to the base, of which a part keeps a copy.
        if alias.source is None or (alias.part and alias.base._is_shared):
            if not (alias.place and alias.take):
                if observer := current_observer.get():
                    observer.give_up(
                        "writes to an Array, and uses a view that the data have placed"
                    )
                raise VyreError("the data decide where this view lies", "take it after the write")
            alias.source = alias.take(alias.base, self._declared.shape, alias.place)
            alias.base._note(alias)
        return alias.source

    @property
    def _base(self) -> Any:
        """The array that holds its memory."""
        return self._alias.base if self._alias else self

    @property
    def _place(self) -> Place | None:
        """Where it lies in its base, unless a length that is still unknown decides that."""
        if self._alias:
            return self._alias.place
        return all_of(meta.shape) if (meta := self._meta).known else None

    @property
    def _is_scalar(self) -> bool:
        """Whether NumPy would have a scalar here, which is a value that nothing changes."""
        base = self._base
        return not (self._declared.shape or base._declared.shape or base._is_variable)

    def _is_contiguous(self) -> bool:
        """Returns whether its elements lie side by side in its base, in order."""
        if self._alias and self._alias.part:
            return self._meta.shape == (1,) * len(self._meta.shape)
        return not (place := self._place) or normalised(self._meta.shape, place.strides) is None

    def _become_view(self, alias: Alias) -> None:
        self._alias, self._held = alias, None
        alias.base._note(alias)

    def _take_over(self, other: "Resident") -> None:
        """Makes a stand-in the array that it stood for, which nothing else may refer to."""
        self._declared, self._views = other._declared, None
        if other._alias:
            self._become_view(other._alias)
        else:
            self._alias, self._held = None, other._source

    def _note(self, alias: Alias) -> None:
        if self._views is None:
            self._views = set()
        self._views.add(ref(alias, self._views.discard))

    def _hold(self, source: Storage | Node) -> None:
        """Gives a base other contents. Its views let go of the old ones."""
        self._declared, self._held, views, self._views = self._meta, source, self._views, None
        for each in views.copy() if views else ():
            if alias := each():
                alias.source = None

    @property
    def _meta(self) -> Meta:
        """Its Meta. This waits if the data decide the length, which in a trace stays unknown."""
        if not self._declared.known and isinstance(self._source, Storage):
            return self._declared.holding(self._source.nbytes)
        return self._declared

    def _measured(self) -> Meta:
        """Returns its Meta with every extent known. Raises if bad input has decided one."""
        if not self._declared.known:
            if not isinstance(self._source, Storage):
                problem = "the data decide this array's length, and vyre.compile runs without them"
                raise _refusal(problem, "return the array, or pass it to another op")
            self._source.settle()
        return self._meta

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis. If the data decide one, this waits for it."""
        return self._measured().shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of the elements."""
        return self._declared.type.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._declared.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._measured().size

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self._measured().nbytes

    @property
    def backend(self) -> Backend:
        """The backend that holds it."""
        return as_given(self._stored().backend)

    def numpy(self) -> NDArray[Any]:
        """Waits for the array, and returns a copy on the host.

        Raises DataError if an op that it depends on has rejected its input.
        """
        return self._contents().read().view(self.dtype).reshape(self.shape)

    def _given_up(self) -> NDArray[Any]:
        """The same as `numpy`, for a result that nothing else has, and so needs no copy."""
        return self._contents().given_up().view(self.dtype).reshape(self.shape)

    def _contents(self) -> Storage:
        """Returns the elements in order, for code that reads them and is no op."""
        storage = self._stored()
        if observer := current_observer.get():
            observer.read(self)
        return execution.contiguous(self._meta, storage) if storage.strided else storage

    def _stored(self) -> Storage:
        if not isinstance(self._source, Storage):
            raise _refusal(
                "this array stands for data inside vyre.compile, and has no values",
                "return it from the compiled function and read the result",
            )
        return self._source

    def item(self) -> Any:
        """Returns the only element as a Python number. Raises if there is not exactly one."""
        if self.size != 1:
            fix = "reduce it to one, or read it with .numpy()"
            raise VyreError(f"an array of {self.size} elements is not one value", fix)
        return self.numpy().item()

    def tolist(self) -> Any:
        """Returns the elements as Python numbers, in nested lists."""
        return self.numpy().tolist()

    def _promotable(self) -> Self:
        """Returns the operand that is about to get another type. Some stand-ins refuse."""
        return self

    def _defer_to_host(self) -> None:
        """Is called where only a host value could go on. A stand-in for one then gives up."""

    def _require_plain(self) -> None:
        """Raises if the Array is in a domain, which another library would ignore."""
        if domain := self._declared.domain:
            problem = f"NumPy would compute with plain integers, and not in {domain}"
            raise VyreError(problem, "use the operators or ops.tensor, or pass it .numpy()")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._require_plain()
        if copy is False:
            raise VyreError("reading an Array copies it", "leave out copy=False")
        host = self.numpy()
        if not copy:
            # The caller may expect a write to reach the Array.
            host.flags.writeable = False
        return np.asarray(host, dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return exchange.device_of(self._stored())

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        self._require_plain()
        storage = self._stored()
        asked = exchange.validated(storage, exchange.Request(stream, max_version, dl_device, copy))
        alias, shape = self._alias, self.shape
        is_read_only, is_part = bool(alias and alias.is_read_only), bool(alias and alias.part)
        if is_part or not exchange.can_lend(storage, shape, asked, is_read_only=is_read_only):
            if copy is False:
                problem = f"exporting this Array from {storage.backend} copies it"
                raise MustCopy(problem, "leave out copy=False")
            return exchange.exported(self._contents(), shape, self.dtype, asked, dlpack.IS_COPIED)
        if observer := current_observer.get():
            observer.read(self)
        flags = dlpack.READ_ONLY * is_read_only
        capsule = exchange.exported(storage, shape, self.dtype, asked, flags)
        if not self._base._is_shared:
            self._base._share()
        return capsule

    def _share(self) -> None:
        """Marks a base as shared. Compiled functions that have read it see another Storage."""
        self._is_shared, self._held = True, self._held.renewed()
        for each in self._views.copy() if self._views else ():
            if (alias := each()) and isinstance(alias.source, Storage):
                alias.source = alias.source.renewed()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-dimensional array has no length. Fix: use .size.")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._real_item())

    def __float__(self) -> float:
        self._require_plain()
        return float(self._real_item())

    def _real_item(self) -> Any:
        if self._declared.type.complex:
            raise TypeError("a complex Array is no real number. Fix: use complex(), or .real.")
        return self.item()

    def __complex__(self) -> complex:
        self._require_plain()
        return complex(self.item())

    def __index__(self) -> int:
        # NumPy and bytes() try this first, and a mask or an array of one is no number.
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only a 0-dimensional integer Array is an index. Fix: use .numpy().")
        return int(self)

    def __bytes__(self) -> bytes:
        return self.numpy().tobytes()

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)


def _refusal(problem: str, fix: str) -> VyreError:
    """Returns the error for a question that a traced array cannot answer.

    vyre.compile is told of it, because the function may catch it and take another branch.
    """
    if observer := current_observer.get():
        observer.refused()
    return VyreError(problem, fix)


def adopted(value: Any) -> Any:
    """Returns another library's tensor on a GPU as an Array, and anything else as it is."""
    foreign = not isinstance(value, Resident) and dlpack.is_on_a_device(value)
    return Resident._adopt(value) if foreign else value
