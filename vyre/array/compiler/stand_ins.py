"""Stand-ins for the values that an eager call would hold on the host.

With no Array among its operands, an op gives a NumPy array, a Python number or bytes. Those do not
behave as an Array does: a Python integer never wraps, `+` joins bytes, and `+=` changes a NumPy
array for all who see it. Each class here does what it can do as its value would, and otherwise
raises NeedsEagerCall.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from vyre.array.array import Array
from vyre.calls.calling import gives_bytes
from vyre.calls.host_values import BYTES_LIKE
from vyre.calls.resident import Resident
from vyre.plan.graph import Call, Leaf, Meta, Scalar
from vyre.spec.definition import Port

_CONVERSIONS = ("tensor.astype", "tensor.convert")
_NEVER_WRAP = {f"tensor.{name}" for name in "and or xor eq ne lt le gt ge".split()}
_SHRINK = {f"tensor.{name}" for name in "floor_div mod shr".split()}
"""With a positive constant as their second operand, these never wrap either."""


class NeedsEagerCall(BaseException):
    """A stand-in cannot do what its value would. The user's `except Exception` lets it pass."""


def _refusing(reason: str) -> Callable[..., Any]:
    def refuse(*_: object) -> NoReturn:
        raise NeedsEagerCall(reason)

    return refuse


_changes_it = _refusing("changes an argument in place, or an array that has views")
_uses_it_as_a_sequence = _refusing("uses a list or bytes as a Python sequence")
_computes_with_it = _refusing("computes with a Python number that an op has returned")


def _rebinds(*_: Any) -> Any:
    """A scalar never changes, so Python is to apply the plain operator and rebind the name."""
    return NotImplemented


class HostStandIn(Array):
    """Stands for a NumPy scalar, which acts as an Array does. The other classes derive from it."""

    __slots__ = ()

    _has_views = False
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _rebinds
    __ipow__ = __imatmul__ = __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = _rebinds
    __setitem__ = _changes_it
    _defer_to_host = _refusing("uses a value from the host in a way that only NumPy or Python can")

    def __new__(cls, *args: Any) -> Any:
        """An op makes its results in an operand's class. `classify` gives them their own."""
        return Array(*args)


class NumberStandIn(HostStandIn):
    """Stands for a Python number, which has no type of its own."""

    __slots__ = ()

    _weak = True
    _promotable = _computes_with_it


class SharedStandIn(HostStandIn):
    """Stands for a NumPy array whose memory another object shares: an argument, or a view."""

    __slots__ = ()

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _changes_it
    __ipow__ = __imatmul__ = __iand__ = __ior__ = __ixor__ = __ilshift__ = _changes_it
    __irshift__ = _changes_it

    def __getitem__(self, key: Any) -> Array:
        return self._shared_with(super().__getitem__(key))

    def reshape(self, *shape: Any) -> Array:
        """Returns the same elements in another shape, which NumPy gives as a view."""
        return self._shared_with(super().reshape(*shape))

    @property
    def T(self) -> Array:
        """The array with its axes reversed, which NumPy gives as a view."""
        return self._shared_with(super().T)

    def _shared_with(self, view: Array) -> Array:
        for each in [each for each in (self, view) if type(each) is OwnedStandIn]:
            object.__setattr__(each, "__class__", SharedStandIn)
        return view


def _in_place(name: str) -> Callable[..., Any]:
    def operate(self: Array, other: object) -> Array:
        result = getattr(self, name)(other)
        if type(result) is not OwnedStandIn or result._declared != self._declared:
            _changes_it()
        self._hold(result._source)
        return self

    return operate


class OwnedStandIn(SharedStandIn):
    """Stands for a NumPy array that the function has computed, and has taken no view of."""

    __slots__ = ()

    __iadd__, __isub__, __imul__ = map(_in_place, ("__add__", "__sub__", "__mul__"))
    __itruediv__, __ifloordiv__ = map(_in_place, ("__truediv__", "__floordiv__"))
    __imod__, __ipow__, __imatmul__ = map(_in_place, ("__mod__", "__pow__", "__matmul__"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("__and__", "__or__", "__xor__"))
    __ilshift__, __irshift__ = map(_in_place, ("__lshift__", "__rshift__"))


class SequenceStandIn(SharedStandIn):
    """Stands for a list or bytes. An op takes it as an array, but Python's operators would not."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        _uses_it_as_a_sequence()

    __add__ = __radd__ = __mul__ = __rmul__ = __mod__ = __eq__ = __ne__ = _uses_it_as_a_sequence
    __lt__ = __le__ = __gt__ = __ge__ = __bool__ = __contains__ = _uses_it_as_a_sequence
    copy = __copy__ = __deepcopy__ = _uses_it_as_a_sequence
    __getitem__ = __delitem__ = __iter__ = __bytes__ = __array__ = _uses_it_as_a_sequence


class ListStandIn(SequenceStandIn):
    """Stands for a list of Python's numbers, which takes the type of an array beside it."""

    __slots__ = ()

    _weak = True


def stand_in(cls: type[Array], meta: Meta) -> Array:
    """Returns a stand-in of a class, for a new input of the graph."""
    made = object.__new__(cls)
    Array.__init__(made, meta, Leaf(meta))
    return made


def class_for(argument: type, *, weak: bool) -> type[Array]:
    """Returns the class of the stand-in for an argument of this class."""
    if issubclass(argument, Array):
        return Array
    if weak:
        return ListStandIn
    if issubclass(argument, np.generic):
        return HostStandIn
    return SequenceStandIn if issubclass(argument, (list, *BYTES_LIKE)) else SharedStandIn


def classify(call: Call, operands: Sequence[object], results: Sequence[Resident]) -> bool:
    """Gives a traced call's results their classes, and returns whether they are on the host."""
    ports = call.op.inputs_for(dict(call.settings))
    for port, operand in zip(ports, operands, strict=True):
        peers = [x for other, x in zip(ports, operands, strict=True) if other.type == port.type]
        if type(operand) is NumberStandIn and not _acts_as_a_number(call, port, peers):
            _computes_with_it()
    classes = {type(each) for each in operands if isinstance(each, Resident)}
    if not all(issubclass(cls, HostStandIn) for cls in classes):
        return False
    gives_number = classes == {NumberStandIn} and call.op.id not in _CONVERSIONS
    for result in (each for each in results if not each._declared.domain):
        scalar = NumberStandIn if gives_number else HostStandIn
        result.__class__ = OwnedStandIn if result.ndim else scalar
    return True


def _acts_as_a_number(call: Call, port: Port, peers: Sequence[Any]) -> bool:
    """Whether a stand-in in this place gives what a Python number, which has no type, would."""
    if port.type not in call.op.types or call.op.id in _CONVERSIONS:
        return True
    if any(type(x) is not NumberStandIn and (isinstance(x, Resident) or x.ndim) for x in peers):
        return True
    if (last := call.args[-1]).meta.type.floating:
        return len(call.args) == 1
    is_positive = isinstance(last, Scalar) and (last.value or 0) > 0
    return call.op.id in _NEVER_WRAP or (call.op.id in _SHRINK and is_positive)


def as_returned(result: Resident, port: Port) -> None:
    """Makes a result on the host what an op's function returns, where that is no NumPy array."""
    is_bytes = gives_bytes(port, result.ndim)
    if isinstance(result, HostStandIn) and (is_bytes or not result.ndim):
        result.__class__ = SequenceStandIn if is_bytes else NumberStandIn
