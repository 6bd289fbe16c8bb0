"""The libraries that race: how each takes data, waits, and hands results back."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import vyre


@dataclass(frozen=True)
class Peer:
    """One library. With no device, `upload` and `download` have nothing to do."""

    name: str
    version: str
    module: Any
    on_device: bool = False
    upload: Callable[[Any], Any] = np.asarray
    download: Callable[[Any], Any] = np.asarray
    wait: Callable[[], object] = lambda: None
    release: Callable[[], object] = lambda: None


def installed() -> list[Peer]:
    """vyre, then the peers that import and find a GPU, then those of the CPU."""
    return [
        Peer("vyre", vyre.__version__, vyre.ops, True, vyre.asarray, wait=vyre.synchronize),
        *filter(None, (_cupy(), _torch())),
        Peer("NumPy", np.__version__, np),
        Peer("zlib", zlib.ZLIB_RUNTIME_VERSION, zlib),
    ]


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

    cuda = torch.cuda
    return Peer(
        "PyTorch",
        torch.__version__,
        torch,
        True,
        upload,
        download,
        cuda.synchronize,
        cuda.empty_cache,
    )
