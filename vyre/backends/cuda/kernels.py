"""A program compiled for one GPU. Its passes compile side by side, each when it is first needed."""

import ctypes
import struct
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, NamedTuple

from cuda.bindings import driver as cu

from vyre.backends.cuda import compiler, disposal
from vyre.backends.cuda.driver import STREAM, Context, checked
from vyre.backends.lowering import lowered
from vyre.errors import Unsupported
from vyre.ir import Program
from vyre.ir.uniforms import Uniforms
from vyre.ir.validator import require_valid

_MAX_GRID = (1 << 31) - 1
_compilers = ThreadPoolExecutor(thread_name_prefix="vyre-nvrtc")


class _Source(NamedTuple):
    """One pass in CUDA C++."""

    text: str
    entry: str
    buffers: tuple[str, ...]
    group_size: int
    uniforms: Uniforms


def _source(name: str, program: Program) -> _Source:
    # With a warm cache, neither the lowering nor Jinja is ever imported.
    from vyre.codegen import cuda

    source = cuda.lower(program)
    entry = source.entries[name]
    return _Source(source.text, entry.name, entry.buffers, entry.group_size, source.uniforms)


class Kernel:
    """One pass, with the memory from which the driver copies its arguments."""

    def __init__(self, context: Context, target: str, title: str, source: _Source) -> None:
        self._image = _compilers.submit(compiler.compiled, title, source.text, target)
        self._context, self._entry, self._group_size = context, source.entry, source.group_size
        self.buffers, self.uniforms = source.buffers, source.uniforms
        count, words = len(self.buffers), self.uniforms.nbytes // 8 + 1
        self._arguments = (ctypes.c_uint64 * (count + words))()
        starts = (ctypes.addressof(self._arguments) + 8 * k for k in range(count + 1))
        self._pointers = (ctypes.c_void_p * (count + 1))(*starts)
        self._packer = struct.Struct(f"<{count}Q{8 * words}s")

    @cached_property
    def function(self) -> Any:
        """The driver's handle, for which this waits until the pass is compiled."""
        image = self._image.result()
        with self._context:
            module = checked(cu.cuModuleLoadData(image))
            disposal.when_gone(self, self._context, _unload, module)
            return checked(cu.cuModuleGetFunction(module, self._entry.encode()))

    def grid(self, groups: int) -> tuple[int, ...]:
        """Returns the three extents of a launch's grid, and the three of its workgroups."""
        if groups > _MAX_GRID:
            problem = f"a pass has {groups:,} workgroups, and CUDA allows {_MAX_GRID:,}"
            raise Unsupported(problem, "use larger workgroups")
        return groups, 1, 1, self._group_size, 1, 1

    def launch(self, addresses: Sequence[int], uniforms: bytes, groups: int) -> None:
        """Queues a dispatch. Its caller holds the backend's lock and context."""
        self._packer.pack_into(self._arguments, 0, *addresses, uniforms)
        table = ctypes.addressof(self._pointers)
        checked(cu.cuLaunchKernel(self.function, *self.grid(groups), 0, STREAM, table, 0))


class Dispatch(NamedTuple):
    """The command to run one pass."""

    kernel: Kernel
    uniforms: bytes
    groups: int

    @property
    def buffers(self) -> tuple[str, ...]:
        """The names of the buffers that it binds."""
        return self.kernel.buffers


class Compiled:
    """The kernels of a program by the name of their pass."""

    def __init__(self, context: Context, target: str, program: Program) -> None:
        self._context, self._target, self._program = context, target, require_valid(program)
        self._kernels: dict[str, Kernel] = {}

    def command(self, name: str, values: Mapping[str, int], groups: int) -> Dispatch:
        """Returns the command that runs a pass."""
        if (kernel := self._kernels.get(name)) is None:
            source = lowered(self._program, name, "cuda", partial(_source, name))
            kernel = Kernel(self._context, self._target, self._program.name, source)
            self._kernels[name] = kernel
        return Dispatch(kernel, kernel.uniforms.pack(values), groups)


def _unload(module: Any) -> None:
    cu.cuStreamSynchronize(STREAM)
    cu.cuModuleUnload(module)
