"""Prints statements for any target with C-like blocks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from vyre.codegen.bounds import upper_bound
from vyre.codegen.dialect import Dialect, spell
from vyre.ir import nodes as n
from vyre.ir.tree import assigned
from vyre.ir.types import Type

INDENT = "    "
_SHIFTS = {"shl": "{0} << {1}", "shr": "{0} >> {1}"}
"""Of a U32, by a count that needs no mask."""


class Frame(Protocol):
    """What surrounds the statements of one pass, and how they reach it."""

    dialect: Dialect
    kernel: n.Pass

    def uniform(self, param: n.Param | n.Length) -> str:
        """The words of a value that the host supplies."""

    def callee(self, name: str) -> str:
        """One of the program's functions."""

    def builtins(self, call: n.Call | n.Collective) -> Sequence[str]:
        """The built-in values that a call passes on, after its own operands."""

    def accessor(self, kind: str, buffer: str, size: int) -> str:
        """The function that makes a load, a store or an atomic of `size` bytes safe anywhere."""

    def item(self, access: n.Load | n.Store, last: int) -> str | None:
        """The spelling of an item with no guard, if no index up to `last` needs one."""

    def collective(self, expr: n.Collective) -> str:
        """The function that is a collective."""

    def barrier(self, stmt: n.Barrier) -> str:
        """A barrier, as a statement."""


class Printer:
    """Prints one body of an optimised program."""

    def __init__(self, frame: Frame, local_name: Callable[[str], str]) -> None:
        self.frame, self.dialect, self.local_name = frame, frame.dialect, local_name
        self.bounds: dict[n.Expr, int] = {n.Id("local_id"): frame.kernel.group_size - 1}
        self._changing: set[str] = set()

    def body(self, body: n.Block) -> str:
        """The lines of a function's body."""
        self._changing = assigned(body)
        return "\n".join(self._block(body))

    def expression(self, expr: n.Expr) -> str:
        """The text of an expression."""
        match expr:
            case n.Var():
                return self.local_name(expr.name)
            case n.Literal():
                return self.dialect.literal(expr)
            case n.Id():
                return self.dialect.syntax.get(expr.name, expr.name)
            case n.Param() | n.Length():
                return self._typed(self.frame.uniform(expr), expr.type.size, expr.type)
            case n.Load():
                index = self.expression(expr.index)
                item = self._item(expr) or self._accessor("load", expr)
                return self._typed(spell(item, [index]), expr.view.size, expr.type)
        return spell(self._spelling(expr), [self.expression(arg) for arg in expr.args])

    def _typed(self, words: str, size: int, type: Type) -> str:
        return self.dialect.converted(words, self.dialect.words[size], self.dialect.types[type])

    def _spelling(self, expr: n.Apply | n.Call | n.Atomic | n.Collective) -> str:
        match expr:
            case n.Apply():
                return self._operator(expr)
            case n.Call():
                return self._call(self.frame.callee(expr.function), expr, len(expr.args))
            case n.Atomic():
                return self.frame.accessor(f"atomic_{expr.op}", expr.buffer, 4) + "({args})"
        # The bits of a rank or of peers are a constant, and so part of the function.
        operands = 1 if expr.op in ("rank", "peers") else len(expr.args)
        return self._call(self.frame.collective(expr), expr, operands)

    def _operator(self, expr: n.Apply) -> str:
        if expr.op in _SHIFTS and upper_bound(expr.args[1], self.bounds) < 32:
            return _SHIFTS[expr.op]
        spelling = self.dialect.spelling(expr)
        assert spelling, f"{expr.op} on {expr.args[0].type} was not legalised"
        return spelling

    def _call(self, name: str, call: n.Call | n.Collective, operands: int) -> str:
        own = [f"{{bare[{k}]}}" for k in range(operands)]
        return f"{name}({', '.join([*own, *self.frame.builtins(call)])})"

    def _item(self, access: n.Load | n.Store) -> str | None:
        return self.frame.item(access, upper_bound(access.index, self.bounds))

    def _accessor(self, kind: str, access: n.Load | n.Store) -> str:
        return self.frame.accessor(kind, access.buffer, access.view.size) + "({args})"

    def _store(self, store: n.Store) -> str:
        dialect, index = self.dialect, self.expression(store.index)
        types = dialect.types[store.value.type], dialect.words[store.view.size]
        words = dialect.converted(self.expression(store.value), *types)
        if item := self._item(store):
            return f"{spell(item, [index])} = {words};"
        return spell(self._accessor("store", store), [index, words]) + ";"

    def _block(self, body: n.Block) -> Iterator[str]:
        for stmt in body:
            for line in self._statement(stmt):
                yield INDENT + line
            # Code that cannot be reached is a warning in Dawn, and can be an error in wgpu.
            if _always_leaves(stmt):
                return

    def _statement(self, stmt: n.Stmt) -> Iterator[str]:
        text = self.expression
        match stmt:
            case n.Let():
                yield self._declaration(stmt.name, stmt.value)
            case n.Assign():
                yield f"{self.local_name(stmt.name)} = {text(stmt.value)};"
            case n.Store():
                yield self._store(stmt)
            case n.Effect():
                form = "call" if isinstance(stmt.value, n.Call) else "discard"
                yield self.dialect.syntax[form].format(text(stmt.value))
            case n.If():
                yield self.dialect.syntax["if"].format(text(stmt.condition))
                yield from self._block(stmt.then)
                if stmt.otherwise:
                    yield "} else {"
                    yield from self._block(stmt.otherwise)
                yield "}"
            case n.Loop():
                yield from self._loop(stmt)
            case n.Break():
                yield "break;"
            case n.Barrier():
                yield self.frame.barrier(stmt)
            case n.Return():
                yield f"return {text(stmt.value)};" if stmt.value else "return;"

    def _declaration(self, name: str, value: n.Expr) -> str:
        # Every variable gets a value: wgpu leaves a bare `var` in a loop as the last trip left it.
        form = "variable" if name in self._changing else "constant"
        if form == "constant":
            self.bounds[n.Var(name, value.type)] = upper_bound(value, self.bounds)
        return self.dialect.syntax[form].format(
            name=self.local_name(name),
            type=self.dialect.types[value.type],
            value=self.expression(value),
        )

    def _loop(self, loop: n.Loop) -> Iterator[str]:
        stop, last = loop.stop, max(upper_bound(loop.stop, self.bounds) - 1, 0)
        fixed = isinstance(stop, n.Var) and stop.name not in self._changing
        if not fixed and not isinstance(stop, n.Literal | n.Param | n.Length):
            # No IR name holds a space, so this one is free.
            yield self._declaration(f"{loop.name} end", stop)
            stop = n.Var(f"{loop.name} end", Type.U32)
        name, end = self.local_name(loop.name), self.expression(stop)
        step = self.expression(n.Literal(loop.step, Type.U32))
        # A stride must not carry the counter past 2^32. The margin is for Mesa, which never ends
        # such a loop when its constant bounds are merely close to that.
        if loop.step > 1 and last + loop.step > Type.I32.max:
            step = f"min({step}, {end} - {name})"
        self.bounds[n.Var(loop.name, Type.U32)] = last
        start = self.expression(loop.start)
        yield self.dialect.syntax["loop"].format(name=name, start=start, stop=end, step=step)
        yield from self._block(loop.body)
        yield "}"


def _always_leaves(stmt: n.Stmt) -> bool:
    """Whether every path through a statement ends in a break or a return."""
    if isinstance(stmt, n.If):
        return all(any(map(_always_leaves, arm)) for arm in (stmt.otherwise, stmt.then))
    return isinstance(stmt, n.Break | n.Return)
