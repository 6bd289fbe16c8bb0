"""The `cpu` backend: programs compiled in the process by LLVM, and run on every core."""

from vyre.backends.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
