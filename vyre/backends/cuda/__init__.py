"""The `cuda` backend: CUDA C++ through NVRTC and NVIDIA's driver. It needs the extra `cuda`."""

from vyre.backends.cuda.backend import CudaBackend, open_adapter
from vyre.backends.cuda.driver import adapters

__all__ = ["CudaBackend", "adapters", "open_adapter"]
