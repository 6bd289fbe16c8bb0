"""The `wgpu` backend: WGSL on Vulkan, Metal, Direct3D 12 or OpenGL."""

from vyre.backends.wgpu.backend import WgpuBackend, open_adapter
from vyre.backends.wgpu.discovery import adapters

__all__ = ["WgpuBackend", "adapters", "open_adapter"]
