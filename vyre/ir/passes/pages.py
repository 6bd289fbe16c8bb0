"""Splits a buffer into pages, so that a program can use more of it than one binding holds.

Each access becomes a search for its page. The program does the same work in the same order, so
its results do not change.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Names
from vyre.ir.operators import apply, u32
from vyre.ir.types import Type

_Access = Callable[[str, n.Expr], n.Block]
"""Makes the statements that access a page at an index."""


def paged(program: n.Program, name: str, count: int) -> tuple[n.Program, list[str]]:
    """Returns a program with `count` buffers in place of one, and its new parameters.

    The first page keeps the name. Each parameter is the position at which a page ends, and all
    but the last must be multiples of 16 bytes.
    """
    names, whole = Names(tree.declared_names(program)), program.buffer[name]
    pages = [name, *(names.fresh(f"{name}_page") for _ in range(1, count))]
    ends = [n.Param(names.fresh(f"{name}_end"), Type.U32) for _ in pages]
    starts: list[n.Expr] = [u32(0), *ends[:-1]]
    accessors = _Accessors(names, whole.type, pages, starts)

    def change(expr: n.Expr) -> n.Expr:
        match expr := tree.map_operands(expr, change):
            case n.Length(buffer) if buffer == name:
                return ends[-1]
            case n.Load(buffer, index, view) if buffer == name:
                return n.Call(accessors.load(view), (index,), expr.type)
            case n.Atomic(op, buffer, args) if buffer == name:
                return n.Call(accessors.atomic(op, len(args) - 1), args, expr.type)
        return expr

    def statement(stmt: n.Stmt) -> n.Stmt:
        stmt = tree.map_statement(stmt, change, block)
        if isinstance(stmt, n.Store) and stmt.buffer == name:
            call = n.Call(accessors.store(stmt.view), (stmt.index, stmt.value), Type.VOID)
            return n.Effect(call, at=stmt.at)
        return stmt

    def block(body: n.Block) -> n.Block:
        return tuple(map(statement, body))

    changed = tree.map_program(program, change, block)
    split = [
        replace(whole, name=page, length=apply("sub", end, start) if whole.length else None)
        for page, start, end in zip(pages, starts, ends, strict=True)
    ]
    at = program.buffers.index(whole)
    result = replace(
        changed,
        buffers=(*changed.buffers[:at], *split, *changed.buffers[at + 1 :]),
        steps=tuple(_clearing_all(changed.steps, pages)),
        parameters=(*changed.parameters, *ends),
        functions=(*accessors.functions, *changed.functions),
    )
    return result, [end.name for end in ends]


def _clearing_all(steps: Sequence[n.Step], pages: Sequence[str]) -> Iterator[n.Step]:
    for step in steps:
        if isinstance(step, n.Repeat):
            yield replace(step, steps=tuple(_clearing_all(step.steps, pages)))
        elif isinstance(step, n.Clear) and step.buffer == pages[0]:
            yield from (replace(step, buffer=page) for page in pages)
        else:
            yield step


class _Accessors:
    """Makes a function for each kind of access, once, and gives its name."""

    def __init__(
        self, names: Names, type: Type, pages: Sequence[str], starts: Sequence[n.Expr]
    ) -> None:
        self._names, self._type, self._pages, self._starts = names, type, pages, starts
        self._index = n.Var(names.fresh("index"), Type.U32)
        self._result = names.fresh("found")
        self.functions: list[n.Function] = []
        self.load, self.store = cache(self._load), cache(self._store)
        self.atomic = cache(self._atomic)

    def _load(self, view: Type) -> str:
        def access(page: str, index: n.Expr) -> n.Block:
            return (n.Assign(self._result, n.Load(page, index, view)),)

        return self._function("load", (), view.loaded, self._search(view, access))

    def _store(self, view: Type) -> str:
        value = n.Var(self._names.fresh("value"), view.loaded)
        search = self._search(view, lambda page, index: (n.Store(page, index, value, view),))
        return self._function("store", (value,), Type.VOID, search)

    def _atomic(self, op: str, operands: int) -> str:
        args = tuple(n.Var(self._names.fresh("operand"), Type.U32) for _ in range(operands))
        old = n.Var(self._names.fresh("old"), Type.U32)

        def access(page: str, index: n.Expr) -> n.Block:
            return n.Let(old.name, n.Atomic(op, page, (index, *args))), n.Assign(self._result, old)

        return self._function(op, args, Type.U32, self._search(Type.U32, access))

    def _function(self, verb: str, args: tuple[n.Var, ...], type: Type, body: n.Block) -> str:
        if type is not Type.VOID:
            zero, found = n.Literal(0, type), n.Var(self._result, type)
            body = (n.Let(found.name, zero), *body, n.Return(found))
        name = self._names.fresh(f"{verb}_{self._pages[0]}")
        self.functions.append(n.Function(name, (self._index, *args), type, body))
        return name

    def _search(self, view: Type, access: _Access) -> n.Block:
        """A binary search. An index that is out of bounds is so in the last page too."""
        size = self._type.size
        op, ratio = ("div", view.size // size) if view.size > size else ("mul", size // view.size)
        starts = [apply(op, start, u32(ratio)) for start in self._starts]

        def among(low: int, high: int) -> n.Block:
            if high - low == 1:
                return access(self._pages[low], apply("sub", self._index, starts[low]))
            middle = (low + high) // 2
            is_before = apply("lt", self._index, starts[middle])
            return (n.If(is_before, among(low, middle), among(middle, high)),)

        return among(0, len(self._pages))
