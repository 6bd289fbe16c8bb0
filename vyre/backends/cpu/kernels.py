"""A program's passes as machine code. Each is compiled when it first runs, and cached on disk."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from vyre.backends.cpu import machine
from vyre.backends.cpu.machine import Machine
from vyre.backends.cpu.threads import Dispatch, Work
from vyre.ir import Program
from vyre.ir.sealed import digest_of, with_one_pass
from vyre.ir.validator import require_valid

_WORD = (1 << 64) - 1


class Kernel(NamedTuple):
    """One pass. Its arguments are the address of each of `buffers`, then each of `uniforms`."""

    library: Any
    """Has the address of the code, and keeps it loaded."""
    buffers: tuple[str, ...]
    uniforms: tuple[str, ...]
    frame_bytes: int


class Compiled:
    """The kernels of a program, by the name of their pass."""

    def __init__(self, target: Machine, threads: int, program: Program) -> None:
        self._target, self._threads, self._program = target, threads, require_valid(program)
        self._kernels: dict[str, Kernel] = {}

    def command(self, name: str, values: Mapping[str, int], groups: int) -> Dispatch:
        """Returns the command that runs a pass. A counter is zero outside its repeat."""
        library, buffers, uniforms, frame_bytes = kernel = self._kernel(name)
        numbers = [values.get(each, 0) & _WORD for each in uniforms]
        work = Work(library["run"], groups, self._threads, frame_bytes)
        return Dispatch(work, buffers, numbers, kernel)

    def _kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            with machine.lock:
                self._kernels.setdefault(name, self._loaded(name))
        return self._kernels[name]

    def _loaded(self, name: str) -> Kernel:
        key = name.encode() + b"\0" + digest_of(self._program)
        kept = machine.remembered(key, self._target, lambda: self._compiled(name))
        header, _, image = kept.partition(b"\n")
        buffers, uniforms, frame_bytes = json.loads(header)
        library = machine.loaded(image, ["run"], {})
        return Kernel(library, tuple(buffers), tuple(uniforms), frame_bytes)

    def _compiled(self, name: str) -> bytes:
        # With a warm cache, neither the lowering nor Jinja is ever imported.
        from vyre.codegen import llvm

        legal = llvm.legal(with_one_pass(self._program, name))
        text, entry = llvm.lower(legal, name, self._target.extensions)
        # Programs that differ often share a pass, and then its text.
        compiled = partial(machine.compiled, text, self._target)
        image = machine.remembered(text.encode(), self._target, compiled)
        return json.dumps(entry).encode() + b"\n" + image
