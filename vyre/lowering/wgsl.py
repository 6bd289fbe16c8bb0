"""Lowers a program to one WGSL module, with an entry point a pass."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Names, stem_of
from vyre.ir.operators import FOLDS, is_loop
from vyre.ir.optimiser import optimise
from vyre.ir.types import Type
from vyre.lowering import wgsl_spellings as spellings
from vyre.lowering.bounds import upper_bound
from vyre.lowering.printer import INDENT, Printer, spell
from vyre.lowering.templates import environment
from vyre.lowering.wgsl_memory import Cells, needs_storage_fence, plan_cells
from vyre.lowering.wgsl_spellings import TYPES, WORDS, conversion

DONE, LOOP_CUT_SHORT, LANES_OUT_OF_ORDER = 1, 2, 4
"""The bits that a dispatch sets in its status word."""

LOOP_PROBE = 3
_ARITHMETIC = ("wgsl/arithmetic.wgsl.j2", "wgsl/floats.wgsl.j2", "wgsl/conversions.wgsl.j2")


@dataclass(frozen=True)
class Entry:
    """The entry point of a pass, and the storage buffers that it binds."""

    name: str
    storage: tuple[Cells, ...]


@dataclass(frozen=True)
class Shader:
    """WGSL text, and what a host needs to call it.

    Binding 0 is a uniform: the workgroup count, the index of the dispatch's status word,
    LOOP_PROBE, a zero, then `uniforms` (parameters and lengths) by name, widest first.
    Binding 1 is the array of status words.
    """

    text: str
    entries: dict[str, Entry]
    uniforms: tuple[n.Param, ...]


def lower(program: n.Program, features: Collection[str] = ()) -> Shader:
    """The shader of a valid program. It may use the features "subgroups" and "int64"."""
    return _Module(optimise(program), features).render()


@cache
def _arithmetic(name: str, int64: bool) -> str | None:
    for template in map(environment().get_template, _ARITHMETIC):
        if block := template.blocks.get(name):
            return "".join(block(template.new_context({"int64": int64})))
    return None


def _identifier(names: Names, wanted: str) -> str:
    name = re.sub(r"[_ ]+", "_", wanted).strip("_")
    if re.match(spellings.RESERVED_PREFIXES, name):
        name = f"my_{name}"
    return names.fresh(f"{name}_" if name in spellings.RESERVED else name)


class _Module:
    """What the passes share: names, declarations and functions, each of them written once."""

    def __init__(self, program: n.Program, features: Collection[str]) -> None:
        self.program = program
        self.features = features
        self.names = Names()
        self.globals: dict[object, str] = {}
        self.arrays: dict[str, Cells] = {}
        self.exchanges: dict[tuple[str, int], str] = {}
        self.accessors: dict[str, str] = {}
        self.collectives: dict[str, str] = {}
        self.functions: dict[str, str] = {}
        self.fields: dict[n.Param, str] = {}
        self._field_names = Names(["group_count", "status_word", "loop_probe", "zero"])
        self.macros = environment().get_template("wgsl/functions.wgsl.j2").module

    def name(self, key: object, wanted: str) -> str:
        """The module-level name of whatever `key` identifies."""
        if key not in self.globals:
            self.globals[key] = _identifier(self.names, wanted)
        return self.globals[key]

    def macro(self, macro: str, **arguments: object) -> str:
        return str(getattr(self.macros, macro)(**arguments))

    def uniform(self, param: n.Param, wanted: str) -> str:
        if param not in self.fields:
            self.fields[param] = _identifier(self._field_names, wanted)
        return f"params.{self.fields[param]}"

    def render(self) -> Shader:
        kernels = [_Kernel(self, each) for each in tree.passes(self.program)]
        for kernel in kernels:
            kernel.declare_arrays()
        entries = [kernel.entry_point() for kernel in kernels]
        uniforms = sorted(self.fields, key=lambda param: -param.type.size)
        text = (
            environment()
            .get_template("wgsl/module.wgsl.j2")
            .render(
                name=self.program.name,
                fields=[(self.fields[param], WORDS[param.type.size]) for param in uniforms],
                arrays=self.arrays,
                exchanges=self.exchanges,
                subgroups=any(kernel.subgroups for kernel in kernels),
                functions=[*self._library(), *self.functions.values()],
                entries=entries,
            )
        )
        return Shader(text, {k.kernel.name: k.entry for k in kernels}, tuple(uniforms))

    def _library(self) -> list[str]:
        """The functions that no spec wrote, with the arithmetic that anything mentions."""
        texts = [*self.accessors.values(), *self.collectives.values()]
        found: dict[str, str] = {}
        pending = [*texts, *self.functions.values()]
        while pending:
            for name in re.findall(r"\bvy_\w+", pending.pop()):
                if name not in found and (text := _arithmetic(name, "int64" in self.features)):
                    found[name] = text
                    pending.append(text)
        return [*(found[name] for name in sorted(found)), *texts]


class _Kernel:
    """One pass, and the functions that it calls as they read under its cells."""

    def __init__(self, module: _Module, kernel: n.Pass) -> None:
        program = module.program
        self.module, self.kernel = module, kernel
        self.cells = plan_cells(program, kernel)
        self.fenced = needs_storage_fence(program, kernel)
        nodes = list(tree.reach(kernel.body, program.function))
        self.loops = any(map(_may_loop, nodes))
        self.subgroups = "subgroups" in module.features and n.Collective in map(type, nodes)
        storage = tuple(each for each in self.cells.values() if not each.buffer.role.local)
        self.entry = Entry(module.name(("entry", kernel.name), kernel.name), storage)
        self._called: dict[str, str] = {}

    def declare_arrays(self) -> None:
        self.module.arrays |= {self.array(name): cells for name, cells in self.cells.items()}

    def array(self, buffer: str) -> str:
        """A buffer that passes see through different cells is declared once for each."""
        cells, taken = self.cells[buffer], self.module.globals.values()
        suffix = "_atomic" if cells.atomic else "_out" if cells.written else "_in"
        return self.module.name(cells, buffer + suffix * (buffer in taken))

    def entry_point(self) -> str:
        body = n.Function(f"{self.kernel.name}_body", (), Type.VOID, self.kernel.body)
        workgroup = [c for c in self.cells.values() if c.buffer.role is n.Role.WORKGROUP]
        return self.module.macro(
            "entry_point",
            name=self.entry.name,
            body=self.function(body),
            size=self.kernel.group_size,
            subgroups=self.subgroups,
            cleared={self.array(c.buffer.name): c for c in workgroup if c.buffer.clear},
            loops=self.loops or any(cells.buffer.clear for cells in workgroup),
            flags=(DONE, LOOP_CUT_SHORT, LANES_OUT_OF_ORDER),
        )

    def function(self, function: n.Function) -> str:
        """The name of a function, which is printed unless another pass has printed the same."""
        if function.name in self._called:
            return self._called[function.name]
        # A first printing names everything global that the body uses, so no local can hide one.
        _Printer(self, str).body(function.body)
        names = Names(self.module.globals.values())
        printer = _Printer(self, cache(partial(_identifier, names)))
        args = [printer.local_name(arg.name) for arg in function.args]
        pieces = {
            "args": ", ".join(
                f"{name}: {TYPES[arg.type]}" for name, arg in zip(args, function.args, strict=True)
            ),
            "result": TYPES.get(function.result),
            "body": _fast_path(function, args) or printer.body(function.body),
        }
        name = self.module.name((stem_of(function.name), *pieces.values()), function.name)
        self.module.functions[name] = self.module.macro("function", name=name, **pieces)
        self._called[function.name] = name
        return name

    def accessor(self, kind: str, buffer: str, size: int) -> str:
        """The function that makes one kind of access, of `size` bytes, safe at any index."""
        cells, module = self.cells[buffer], self.module
        suffix = {1: "_byte", 2: "_half", 4: "_word", 8: "_vec2", 16: "_vec4"}[size]
        wanted = f"{kind}_{self.array(buffer)}" + suffix * (size != cells.buffer.type.size)
        name = module.name((kind, cells, size), wanted)
        if name not in module.accessors:
            element = cells.buffer.type.size
            length = (
                f"{cells.fixed_bytes // element}u" if cells.fixed_bytes else self.length(buffer)
            )
            module.accessors[name] = module.macro(
                kind if kind in ("load", "store") else "atomic",
                name=name,
                kind=kind.removeprefix("atomic_"),
                array=self.array(buffer),
                cells=cells,
                size=size,
                type=WORDS[size],
                length=length,
            )
        return name

    def length(self, name: str) -> str:
        return self.module.uniform(n.Param(name, Type.U32), f"{name}_length")

    def collective(self, expr: n.Collective) -> str:
        module, size = self.module, self.kernel.group_size
        type, raw = TYPES[expr.type], WORDS[expr.type.size]
        bits = upper_bound(expr.args[1], {}) if expr.op in ("rank", "peers") else None
        wanted = f"{'group' if expr.width == size else f'team{expr.width}'}_{expr.op}"
        name = module.name((expr.op, expr.type, expr.width, bits, size), wanted)
        if name not in module.collectives:
            exchange = module.name(("exchange", raw, size), "exchange")
            module.exchanges[raw, size] = exchange
            combine = spellings.OPERATORS[expr.type].get(FOLDS.get(expr.op, "add"), "")
            module.collectives[name] = module.macro(
                "group_match" if bits else "broadcast" if expr.op == "broadcast" else "fold",
                name=name,
                op=expr.op,
                type=type,
                width=expr.width,
                bits=bits,
                exchange=exchange,
                subgroups=self.subgroups,
                combine=lambda *operands: spell(combine, operands),
                raw=lambda text: spell(conversion(type, raw), [text]),
                cooked=lambda text: spell(conversion(raw, type), [text]),
            )
        return name


def _may_loop(node: tree.Node) -> bool:
    if isinstance(node, n.Apply):
        return is_loop(node)
    return isinstance(node, n.Loop | n.Collective | n.Atomic)


def _fast_path(function: n.Function, args: list[str]) -> str | None:
    """The body that an intrinsic stands for. WGSL's operators agree on types only for U32."""
    if {function.result, *(arg.type for arg in function.args)} != {Type.U32}:
        return None
    for intrinsic in function.intrinsics:
        symbol = intrinsic.spelling.strip()
        if intrinsic.target == "wgsl" and (symbol, len(args)) in spellings.FAST_PATHS:
            if symbol.isidentifier() or len(args) == 1:
                return f"{INDENT}return {symbol}({', '.join(args)});"
            return f"{INDENT}return u32(({args[0]} {symbol} {args[1]}));"
    return None


class _Printer(Printer):
    SYNTAX = spellings.SYNTAX
    TYPES = TYPES

    def __init__(self, kernel: _Kernel, local_name: Callable[[str], str]) -> None:
        super().__init__(kernel.kernel.group_size, local_name)
        self.kernel = kernel

    def leaf(self, expr: n.Literal | n.Param | n.Length | n.Id) -> str:
        match expr:
            case n.Literal():
                return spellings.literal(expr)
            case n.Param():
                field = self.kernel.module.uniform(expr, expr.name)
                return spell(conversion(WORDS[expr.type.size], TYPES[expr.type]), [field])
            case n.Length():
                return self.kernel.length(expr.buffer)
        return "params.group_count" if expr.name == "group_count" else expr.name

    def spelling(self, expr: n.Apply | n.Call | n.Atomic | n.Collective) -> str:
        match expr:
            case n.Apply():
                return spellings.operator(expr)
            case n.Call():
                name = self.kernel.function(self.kernel.module.program.function[expr.function])
            case n.Atomic():
                name = self.kernel.accessor(f"atomic_{expr.op}", expr.buffer, 4)
            case n.Collective():
                name = self.kernel.collective(expr)
                return name + ("({args})" if expr.op == "broadcast" else "({bare[0]})")
        return name + "({args})"

    def load(self, load: n.Load) -> str:
        index = self.expression(load.index)
        if self._plainly_inside(load):
            item = f"{self.kernel.array(load.buffer)}[{index}]"
        else:
            item = f"{self.kernel.accessor('load', load.buffer, load.view.size)}({index})"
        return spell(conversion(WORDS[load.view.size], TYPES[load.type]), [item])

    def store(self, store: n.Store) -> str:
        index, size = self.expression(store.index), store.view.size
        as_words = conversion(TYPES[store.value.type], WORDS[size])
        item = spell(as_words, [self.expression(store.value)])
        if self._plainly_inside(store):
            return f"{self.kernel.array(store.buffer)}[{index}] = {item};"
        return f"{self.kernel.accessor('store', store.buffer, size)}({index}, {item});"

    def barrier(self) -> str:
        return "storageBarrier(); " * self.kernel.fenced + "workgroupBarrier();"

    def _plainly_inside(self, access: n.Load | n.Store) -> bool:
        cells = self.kernel.cells[access.buffer]
        end = (upper_bound(access.index, self.bounds) + 1) * access.view.size
        return (
            access.view.size == cells.size and not cells.atomic and end <= (cells.fixed_bytes or 0)
        )
