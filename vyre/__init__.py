"""GPU operations that give the same bytes on every GPU.

>>> from vyre import ops
>>> ops.hash.crc32(b"123456789")
3421780262
"""

from importlib import import_module
from typing import TYPE_CHECKING

from vyre import ir
from vyre._version import __version__
from vyre.array import Array, asarray, domain, from_dlpack
from vyre.array.compiler import Compiled, compile
from vyre.backends.protocol import Backend, DispatchConfig, Limits, ResidentBackend, View
from vyre.backends.selection import synchronize, use
from vyre.calls.op_spec import OpSpec
from vyre.errors import DataError, Rejected, Unsupported, VyreError
from vyre.matmul_certificate import check_skips
from vyre.plan.planner import Plan
from vyre.spec.domains import Domain

if TYPE_CHECKING:
    from vyre import engines, formats, ops
else:

    def __getattr__(name):
        if name in ("engines", "formats", "ops"):
            return import_module(f"vyre.{name}")
        raise AttributeError(f"module 'vyre' has no attribute {name!r}")


__all__ = [
    "Array",
    "Backend",
    "Compiled",
    "DataError",
    "DispatchConfig",
    "Domain",
    "Limits",
    "OpSpec",
    "Plan",
    "Rejected",
    "ResidentBackend",
    "Unsupported",
    "View",
    "VyreError",
    "__version__",
    "asarray",
    "check_skips",
    "compile",
    "domain",
    "engines",
    "formats",
    "from_dlpack",
    "ir",
    "ops",
    "synchronize",
    "use",
]
