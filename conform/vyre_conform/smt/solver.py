"""Loads Z3 so that it works in a process that has opened Mesa's drivers.

Those drivers load the system's older libz3 through LLVM, and make its symbols global. Python's
libz3 would then call into that one and fail, unless it is bound to its own symbols first.
"""

import ctypes
import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _load() -> Any:
    package = find_spec("z3")
    if package and package.origin and hasattr(os, "RTLD_DEEPBIND"):
        for library in Path(package.origin).parent.glob("lib/libz3.so*"):
            ctypes.CDLL(str(library), os.RTLD_DEEPBIND)
    return import_module("z3")


z3 = _load()
