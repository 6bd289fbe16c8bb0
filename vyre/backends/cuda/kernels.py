"""A program compiled for one GPU."""

import ctypes
import struct
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cuda.bindings import driver as cu

from vyre.backends.cuda import compiler
from vyre.backends.cuda.driver import STREAM, Context, checked
from vyre.backends.schedules import Dispatch
from vyre.codegen import cuda
from vyre.errors import Unsupported
from vyre.ir import Program
from vyre.ir.validator import require_valid

_MAX_GRID = (1 << 31) - 1


class Kernel(NamedTuple):
    """One pass, with the memory from which the driver copies its arguments."""

    function: Any
    buffers: tuple[str, ...]
    group_size: int
    packer: struct.Struct
    arguments: Any
    pointers: Any

    def grid(self, groups: int) -> tuple[int, ...]:
        """Returns the three extents of a launch's grid, and the three of its workgroups."""
        if groups > _MAX_GRID:
            problem = f"a pass has {groups:,} workgroups, and CUDA allows {_MAX_GRID:,}"
            raise Unsupported(problem, "use larger workgroups")
        return groups, 1, 1, self.group_size, 1, 1

    def launch(self, addresses: Sequence[int], uniforms: bytes, groups: int) -> None:
        """Queues a dispatch. Its caller holds the backend's lock and context."""
        self.packer.pack_into(self.arguments, 0, *addresses, uniforms)
        table = ctypes.addressof(self.pointers)
        checked(cu.cuLaunchKernel(self.function, *self.grid(groups), 0, STREAM, table, 0))


class Compiled:
    """The kernels of a program by the name of their pass, and the layout of its uniforms."""

    def __init__(self, context: Context, target: str, program: Program) -> None:
        source = cuda.lower(require_valid(program))
        self._uniforms = source.uniforms
        image = compiler.compiled(program.name, source.text, target)
        with context:
            module = checked(cu.cuModuleLoadData(image))
            self._kernels = {
                name: self._kernel(checked(cu.cuModuleGetFunction(module, x.name.encode())), x)
                for name, x in source.entries.items()
            }
        weakref.finalize(self, _unload, context, module).atexit = False

    def _kernel(self, function: Any, entry: cuda.Entry) -> Kernel:
        count, words = len(entry.buffers), self._uniforms.packer.size // 8 + 1
        arguments = (ctypes.c_uint64 * (count + words))()
        starts = (ctypes.addressof(arguments) + 8 * k for k in range(count + 1))
        pointers = (ctypes.c_void_p * (count + 1))(*starts)
        packer = struct.Struct(f"<{count}Q{8 * words}s")
        return Kernel(function, entry.buffers, entry.group_size, packer, arguments, pointers)

    def command(self, name: str, values: Mapping[str, int], groups: int) -> Dispatch:
        """Returns the command that runs a pass."""
        return Dispatch(self._kernels[name], self._uniforms.pack(values), groups)


def _unload(context: Context, module: Any) -> None:
    with context:
        cu.cuStreamSynchronize(STREAM)
        cu.cuModuleUnload(module)
