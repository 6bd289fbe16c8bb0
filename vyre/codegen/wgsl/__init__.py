"""Lowers a program to one WGSL module, with an entry point a pass."""

import re
import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial

from vyre.codegen.bounds import upper_bound
from vyre.codegen.dialect import spell
from vyre.codegen.module import Kernel, Module
from vyre.codegen.templates import environment
from vyre.codegen.wgsl.memory import Cells, Exchange, fenced_barriers, plan_cells
from vyre.codegen.wgsl.spellings import TYPES, WGSL, WORDS, dialect_for
from vyre.codegen.wgsl.uniformity import UNIFORM, mark_uniform_collectives
from vyre.codegen.work import Work, estimate
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.operators import FOLDS, is_loop
from vyre.ir.types import Type
from vyre.ir.uniforms import Uniforms

DONE, LOOP_CUT_SHORT, LANES_OUT_OF_ORDER = 1, 2, 4
"""The bits that a dispatch sets in its status word."""

LOOP_PROBE = 3
"""The trips of the loop with which an entry point finds out whether Mesa has cut loops short."""

_HEADER_FIELDS = ("group_count", "status_word", "loop_probe", "zero", "first_group", "end_group")
HEADER = struct.Struct(f"<{len(_HEADER_FIELDS)}I")
"""The words that come before a shader's own uniforms."""

_VIEW_SUFFIXES = {1: "_byte", 2: "_half", 4: "_word", 8: "_vec2", 16: "_vec4"}
_COLLECTIVE_MACROS = {"rank": "group_match", "peers": "group_match", "broadcast": "broadcast"}
_UNIFORM_FOLDS = {UNIFORM + op for op in FOLDS}
_EXCHANGE_ROW = 16
"""How many partial results a uniform fold reads at once."""
_BUILTINS = ("group_id", "local_id", "global_id", "vy_subgroup_size")
"""What an entry point passes down. In a `var<private>`, WGSL would take none to be uniform."""


@dataclass(frozen=True)
class Entry:
    """The entry point of a pass, the storage buffers that it binds, and how long it runs."""

    name: str
    storage: tuple[Cells, ...]
    work: Work
    uses_subgroups: bool


@dataclass(frozen=True)
class Shader:
    """WGSL text, and what a host needs to call it.

    Binding 0 is a uniform: the `header` of the dispatch, then `uniforms`.
    Binding 1 is the array of status words.
    """

    text: str
    entries: dict[str, Entry]
    uniforms: Uniforms


def header(groups: int, status_word: int, first: int, end: int) -> bytes:
    """The header of a dispatch that runs those of a pass's `groups` from `first` up to `end`."""
    return HEADER.pack(groups, status_word, LOOP_PROBE, 0, first, end)


def lower(program: n.Program, features: Collection[str] = (), *, stored: bool = False) -> Shader:
    """The shader of a valid program. It may use the `features` of a device.

    With `stored`, each invocation copies the parameters from a storage buffer. Dawn then no longer
    counts them as uniform.
    """
    return _Module(program, features, stored=stored).render()


@cache
def _hardware_function(name: str) -> str | None:
    template = environment().get_template("wgsl/hardware.wgsl.j2")
    block = template.blocks.get(name)
    return "".join(block(template.new_context())) if block else None


class _Module(Module):
    def __init__(self, program: n.Program, features: Collection[str], *, stored: bool) -> None:
        dialect = dialect_for({*features})
        super().__init__(program, dialect, _HEADER_FIELDS)
        self.program = mark_uniform_collectives(self.program)
        self.features, self.stored = features, stored
        self.arrays: dict[str, Cells] = {}
        self.exchanges: dict[str, Exchange] = {}
        self.accessors: dict[str, str] = {}
        self.collectives: dict[str, str] = {}
        self.macros = environment().get_template("wgsl/functions.wgsl.j2").module

    def macro(self, macro: str, **arguments: object) -> str:
        return str(getattr(self.macros, macro)(**arguments))

    def render(self) -> Shader:
        kernels = [_Kernel(self, each) for each in tree.passes(self.program)]
        for kernel in kernels:
            kernel.declare_arrays()
        entries = [kernel.entry_point() for kernel in kernels]
        text = (
            environment()
            .get_template("wgsl/module.wgsl.j2")
            .render(
                name=self.program.name,
                fields=self.fields(),
                stored=self.stored,
                arrays=self.arrays,
                exchanges=self.exchanges.values(),
                functions=[*self._library(), *self.functions.values()],
                entries=entries,
            )
        )
        return Shader(text, {k.kernel.name: k.entry for k in kernels}, self.uniforms())

    def _library(self) -> list[str]:
        """The functions that no spec wrote, with those of the hardware that anything mentions."""
        texts = [*self.accessors.values(), *self.collectives.values()]
        found: dict[str, str] = {}
        pending = [*texts, *self.functions.values()]
        while pending:
            for name in re.findall(r"\bvy_\w+", pending.pop()):
                if name not in found and (text := _hardware_function(name)):
                    found[name] = text
                    pending.append(text)
        return [*(found[name] for name in sorted(found)), *texts]


class _Kernel(Kernel):
    def __init__(self, module: _Module, kernel: n.Pass) -> None:
        super().__init__(module, kernel)
        self.module, program = module, module.program
        self.cells = plan_cells(program, kernel)
        nodes = list(tree.reach(kernel.body, program.function))
        self.loops = any(map(_may_loop, nodes))
        self.collectives = [node for node in nodes if isinstance(node, n.Collective)]
        self.subgroups = "subgroups" in module.features and bool(self.collectives)
        storage = tuple(each for each in self.cells.values() if not each.buffer.role.local)
        changing = {each.buffer.name for each in storage if each.written}
        self.fenced = fenced_barriers(program, kernel, changing)
        self.entry = Entry(self.name, storage, estimate(program, kernel), self.subgroups)

    def declare_arrays(self) -> None:
        self.module.arrays |= {self.array(name): cells for name, cells in self.cells.items()}

    def array(self, buffer: str) -> str:
        """A buffer that passes see through different cells is declared once for each."""
        cells, taken = self.cells[buffer], self.module.globals.values()
        suffix = "_atomic" if cells.atomic else "_out" if cells.written else "_in"
        return self.module.name(cells, buffer + suffix if buffer in taken else buffer)

    def entry_point(self) -> str:
        workgroup = [c for c in self.cells.values() if c.buffer.role is n.Role.WORKGROUP]
        return self.module.macro(
            "entry_point",
            name=self.name,
            body=self.body(),
            builtins=self.builtins_used(self.kernel.body),
            size=self.kernel.group_size,
            subgroups=self.subgroups,
            cleared={self.array(c.buffer.name): c for c in workgroup if c.buffer.clear},
            loops=self.loops or any(cells.buffer.clear for cells in workgroup),
            stored=self.module.stored,
            flags=(DONE, LOOP_CUT_SHORT, LANES_OUT_OF_ORDER),
        )

    def builtins_used(self, roots: Sequence[tree.Node]) -> Sequence[str]:
        used: set[str] = set()
        for node in tree.reach(roots, self.module.program.function):
            if isinstance(node, n.Id):
                used.add(node.name)
            elif isinstance(node, n.Collective):
                used |= {"local_id", "vy_subgroup_size"} if self.subgroups else {"local_id"}
        return [name for name in _BUILTINS if name in used]

    def barrier(self, stmt: n.Barrier) -> str:
        fence = "storageBarrier(); " if id(stmt) in self.fenced else ""
        return fence + "workgroupBarrier();"

    def item(self, access: n.Load | n.Store, last: int) -> str | None:
        cells, size = self.cells[access.buffer], access.view.size
        if cells.atomic or last >= cells.buffer.fixed_bytes // size:
            return None
        array, words = self.array(access.buffer), size // 4
        if size == cells.size:
            return array + "[{args}]"
        if isinstance(access, n.Load) and cells.size == 4 < size:
            parts = (f"{array}[{{0}} * {words}u + {k}u]" for k in range(words))
            return f"vec{words}({', '.join(parts)})"
        return None

    def accessor(self, kind: str, buffer: str, size: int) -> str:
        cells, module = self.cells[buffer], self.module
        suffix = "" if size == cells.buffer.type.size else _VIEW_SUFFIXES[size]
        wanted = f"{kind}_{self.array(buffer)}{suffix}"
        name = module.name((kind, cells, size), wanted)
        if name not in module.accessors:
            fixed = cells.buffer.fixed_bytes // cells.buffer.type.size
            module.accessors[name] = module.macro(
                kind if kind in ("load", "store") else "atomic",
                name=name,
                kind=kind.removeprefix("atomic_"),
                array=self.array(buffer),
                cells=cells,
                size=size,
                type=WORDS[size],
                length=f"{fixed}u" if fixed else self.uniform(n.Length(buffer)),
            )
        return name

    def collective(self, expr: n.Collective) -> str:
        module, size = self.module, self.kernel.group_size
        type, raw = TYPES[expr.type], WORDS[expr.type.size]
        bits = upper_bound(expr.args[1], {}) if expr.op in ("rank", "peers") else None
        wanted = f"{'group' if expr.width == size else f'team{expr.width}'}_{expr.op}"
        exchange = self._exchange(raw)
        name = module.name((expr.op, expr.type, expr.width, bits, exchange), wanted)
        if name not in module.collectives:
            op = expr.op.removeprefix(UNIFORM)
            macro = _COLLECTIVE_MACROS.get(op, "fold")
            module.collectives[name] = module.macro(
                macro if op == expr.op else UNIFORM + macro,
                name=name,
                op=op,
                type=type,
                width=expr.width,
                bits=bits,
                exchange=exchange,
                subgroups=self.subgroups,
                combine=partial(self._operate, FOLDS.get(op, "add"), expr.type),
                subtract=partial(self._operate, "sub", expr.type),
                raw=partial(WGSL.converted, source=type, target=raw),
                cooked=partial(WGSL.converted, source=raw, target=type),
            )
        return name

    def _operate(self, op: str, type: Type, *operands: str) -> str:
        """An operator of a collective, applied to the texts of two operands."""
        operand = n.Var("", type)
        if spelling := self.dialect.spelling(n.Apply(op, (operand, operand), type)):
            return spell(spelling, operands)
        routine = self.module.legaliser.routine(op, type, type)
        assert routine
        return f"{self.callee(routine.name)}({', '.join(operands)})"

    def _exchange(self, cell_type: str) -> Exchange:
        """The one array that all of the pass's collectives on such words share."""
        size = self.kernel.group_size
        ops = {each.op for each in self.collectives if WORDS[each.type.size] == cell_type}
        row = min(size, _EXCHANGE_ROW) if ops & _UNIFORM_FOLDS else None
        name = self.module.name(("exchange", cell_type, size, row), "exchange")
        return self.module.exchanges.setdefault(name, Exchange(name, cell_type, size, row))


def _may_loop(node: tree.Node) -> bool:
    if isinstance(node, n.Apply):
        return is_loop(node)
    return isinstance(node, n.Loop | n.Collective | n.Atomic)
