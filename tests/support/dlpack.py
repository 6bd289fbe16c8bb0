"""A producer of DLPack's capsules, and a reader of their fields."""

import ctypes
import struct
from typing import NamedTuple

READ_ONLY, IS_COPIED = 1, 2
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Fields(NamedTuple):
    """The start of dlpack.h's DLManagedTensorVersioned."""

    major: int
    flags: int
    data: int
    kind: int
    code: int


_OFFSETS = Fields((0, "I"), (24, "Q"), (32, "Q"), (40, "i"), (52, "B"))


def _memory(capsule):
    return (ctypes.c_char * 56).from_address(_pointer(capsule, b"dltensor_versioned"))


def fields(capsule):
    return Fields(*(struct.unpack_from(kind, _memory(capsule), at)[0] for at, kind in _OFFSETS))


class OnlyDlpack:
    """Hides all but the protocol. `legacy` speaks it as libraries did before version 1.

    `changed` are fields to overwrite in each capsule, and `asked` has the last request.
    """

    def __init__(self, inner, device=None, *, legacy=False, **changed):
        self.inner, self.device, self.legacy, self.changed = inner, device, legacy, changed

    def __dlpack_device__(self):
        return self.device or self.inner.__dlpack_device__()

    def __dlpack__(self, **asked):
        if self.legacy and asked.keys() - {"stream"}:
            raise TypeError("no such argument")
        self.asked, capsule = asked, self.inner.__dlpack__(**asked)
        for name, value in self.changed.items():
            at, kind = getattr(_OFFSETS, name)
            struct.pack_into(kind, _memory(capsule), at, value)
        return capsule
