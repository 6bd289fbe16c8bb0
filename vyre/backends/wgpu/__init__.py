"""The `wgpu` backend: WGSL on Vulkan, Metal, Direct3D 12 or OpenGL."""

from vyre.backends.wgpu.backend import WgpuBackend, open_adapter

__all__ = ["WgpuBackend", "open_adapter"]
