"""Lowers a program to CUDA C++, with a kernel a pass. It includes no header."""

from collections.abc import Sequence
from dataclasses import dataclass

from vyre.codegen.bounds import grain, upper_bound
from vyre.codegen.cuda.spellings import CUDA
from vyre.codegen.module import Kernel, Module
from vyre.codegen.templates import environment
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.uniforms import Uniforms


@dataclass(frozen=True)
class Entry:
    """The kernel of a pass. It takes a pointer to each of `buffers`, then the uniforms."""

    name: str
    buffers: tuple[str, ...]
    group_size: int


@dataclass(frozen=True)
class Source:
    """The text, and what a host needs to call it."""

    text: str
    entries: dict[str, Entry]
    uniforms: Uniforms


@dataclass(frozen=True)
class _Array:
    """A buffer as one pass uses it."""

    name: str
    buffer: n.Buffer
    length: str
    written: bool

    @property
    def grain(self) -> int:
        return grain(self.buffer)


def lower(program: n.Program) -> Source:
    """The source of a valid program."""
    module = Module(program, CUDA)
    kernels = [_Kernel(module, each) for each in tree.passes(module.program)]
    entries = [kernel.entry_point() for kernel in kernels]
    text = (
        environment()
        .get_template("cuda/module.cu.j2")
        .render(
            name=program.name,
            fields=module.fields(),
            arrays={each.name: each for kernel in kernels for each in kernel.arrays.values()},
            functions=module.functions.values(),
            entries=entries,
        )
    )
    return Source(text, {k.kernel.name: k.entry for k in kernels}, module.uniforms())


class _Kernel(Kernel):
    def __init__(self, module: Module, kernel: n.Pass) -> None:
        super().__init__(module, kernel)
        used = tree.buffers_touched(module.program, kernel)
        written = tree.buffers_written(module.program, kernel)
        self.arrays = {
            each.name: _Array(
                module.name(each, each.name), each, self._length(each), each.name in written
            )
            for each in module.program.buffers
            if each.name in used
        }
        bound = (name for name, each in self.arrays.items() if not each.buffer.role.local)
        self.entry = Entry(self.name, tuple(bound), kernel.group_size)

    def _length(self, buffer: n.Buffer) -> str:
        if buffer.fixed_bytes:
            return f"{buffer.fixed_bytes // buffer.type.size}u"
        return self.uniform(n.Length(buffer.name))

    def entry_point(self) -> str:
        template, size = environment().get_template("cuda/entry.cu.j2"), self.kernel.group_size
        return template.render(
            name=self.name, body=self.body(), size=size, arrays=[*self.arrays.values()]
        )

    def builtins_used(self, roots: Sequence[tree.Node]) -> Sequence[str]:
        return ()  # Any function of CUDA C++ can read threadIdx and blockIdx.

    def accessor(self, kind: str, buffer: str, size: int) -> str:
        sized = f"<{size}>" if kind in ("load", "store") else ""
        return f"{self.arrays[buffer].name}.{kind}{sized}"

    def item(self, access: n.Load | n.Store, last: int) -> str | None:
        array, size = self.arrays[access.buffer], access.view.size
        plain = size >= 4 and last < array.buffer.fixed_bytes // size
        return f"{array.name}.item<{size}>({{args}})" if plain else None

    def collective(self, expr: n.Collective) -> str:
        bits = f", {upper_bound(expr.args[1], {})}" if expr.op in ("rank", "peers") else ""
        return f"Team<{self.kernel.group_size}, {expr.width}{bits}>::{expr.op}_of"

    def barrier(self, stmt: n.Barrier) -> str:
        return "__syncthreads();"
