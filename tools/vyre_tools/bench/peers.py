"""The libraries that are benchmarked, and how each one uploads, waits and downloads."""

import binascii
import hashlib
import platform
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

import vyre
from vyre.calls.resident import Resident
from vyre_tools.bench import nvcomp

_OPTIONAL = {
    "liblz4": "lz4.block",
    "libzstd": "zstandard",
    "pyarrow": "pyarrow",
    "SciPy": "scipy.sparse",
    "Hyperscan": "hyperscan",
    "galois": "galois",
    "python-flint": "flint",
}


@dataclass(frozen=True)
class Peer:
    """One library. For a CPU library, `upload` and `download` do nothing."""

    name: str
    version: str
    module: Any
    on_device: bool = False
    upload: Callable[[Any], Any] = np.asarray
    download: Callable[[Any], Any] = np.asarray
    wait: Callable[[], object] = lambda: None
    release: Callable[[], object] = lambda: None
    backend: str | None = None
    """For vyre, a backend to use instead of the current one."""

    @property
    def label(self) -> str:
        """The library's name in the report."""
        return f"{self.name} on {self.backend}" if self.backend else self.name


def ours() -> Peer:
    """Returns vyre."""
    return Peer("vyre", vyre.__version__, vyre.ops, True, vyre.asarray, _download, vyre.synchronize)


def installed() -> list[Peer]:
    """Returns vyre, then the installed libraries that find a GPU, then those for the CPU."""
    cupy = _cupy()
    peers = [
        ours(),
        cupy,
        _torch(),
        _nvcomp(cupy) if cupy else None,
        Peer("NumPy", np.__version__, np),
        Peer("zlib", zlib.ZLIB_RUNTIME_VERSION, zlib),
        Peer("binascii", platform.python_version(), binascii),
        Peer("hashlib", platform.python_version(), hashlib),
        *(_on_cpu(name, module) for name, module in _OPTIONAL.items()),
    ]
    return [peer for peer in peers if peer]


def _download(result: Any) -> Any:
    """Copies a result to the host. An Array in a domain allows that only through `.numpy()`."""
    if isinstance(result, tuple):
        return tuple(map(_download, result))
    return result.numpy() if isinstance(result, Resident) else np.asarray(result)


def _on_cpu(name: str, module: str) -> Peer | None:
    try:
        return Peer(
            name, import_module(module.partition(".")[0]).__version__, import_module(module)
        )
    except ImportError:
        return None


def _nvcomp(cupy: Peer) -> Peer | None:
    try:
        library = nvcomp.load()
    except (ImportError, OSError):
        return None
    version = import_module("nvidia.libnvcomp").__version__
    return replace(cupy, name="nvCOMP", version=version, module=library)


def _cupy() -> Peer | None:
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError):
        return None
    wait, release = cupy.cuda.Device().synchronize, cupy.get_default_memory_pool().free_all_blocks
    return Peer("CuPy", cupy.__version__, cupy, True, cupy.asarray, cupy.asnumpy, wait, release)


def _torch() -> Peer | None:
    try:
        import torch
    except ImportError:
        return None
    if not torch.cuda.is_available():
        return None

    def upload(array: Any) -> Any:
        # PyTorch has hardly any uint32 arithmetic; on int32 these rows give the same bits.
        return torch.from_numpy(array.view(np.int32) if array.dtype == np.uint32 else array).cuda()

    def download(tensor: Any) -> Any:
        return tensor.cpu().numpy()

    wait, release = torch.cuda.synchronize, torch.cuda.empty_cache
    return Peer("PyTorch", torch.__version__, torch, True, upload, download, wait, release)
