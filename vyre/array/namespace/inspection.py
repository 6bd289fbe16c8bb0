"""What the namespace can do, and on which devices."""

from typing import Any

import numpy as np

from vyre.array.array import Device
from vyre.array.namespace.data_type_functions import isdtype
from vyre.backends import selection
from vyre.backends.hosted import as_given
from vyre.backends.protocol import Backend
from vyre.ir.types import NARROW_FLOATS, TYPE_NAMED

_MOST_AXES = 64


class Info:
    """The Array API's inspection object. A device is a backend, and each has every type."""

    def capabilities(self) -> dict[str, bool | int]:
        """Returns the optional features of the standard that vyre has."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _MOST_AXES,
        }

    def default_device(self) -> Backend:
        """Returns the backend to which a new Array would go."""
        return as_given(selection.current())

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, np.dtype[Any]]:
        """Returns the types that Python's numbers and positions get."""
        integer = np.dtype(np.int64)
        floats = {"real floating": np.dtype(float), "complex floating": np.dtype(complex)}
        return {**floats, "integral": integer, "indexing": integer}

    def devices(self) -> tuple[Backend, ...]:
        """Returns the default device, and then the other built-in backends that open here."""
        found = (self.default_device(), *selection.available())
        return tuple({id(each): each for each in found}.values())

    def dtypes(
        self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, np.dtype[Any]]:
        """Returns the standard's types by name: all, or those of some kinds."""
        named = {name: x.dtype for name, x in TYPE_NAMED.items() if x not in NARROW_FLOATS}
        return {name: x for name, x in named.items() if kind is None or isdtype(x, kind)}


def __array_namespace_info__() -> Info:
    """Returns the object that describes the namespace and its devices."""
    return Info()
