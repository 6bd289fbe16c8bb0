"""Prints statements for any target with C-like blocks. The target supplies the spellings."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

from vyre.ir import nodes as n
from vyre.ir.tree import assigned
from vyre.ir.types import Type
from vyre.lowering.bounds import upper_bound

INDENT = "    "


def spell(spelling: str, operands: Sequence[str]) -> str:
    """Fills in a spelling: `{0}` is an operand in brackets, `{bare[0]}` without, `{args}` all."""
    return spelling.format(*map(bracketed, operands), bare=operands, args=", ".join(operands))


def bracketed(text: str) -> str:
    """An expression that no neighbouring operator can split."""
    outline = text
    while outline != (outline := re.sub(r"\([^()]*\)|\[[^][]*\]", "", outline)):
        pass
    return text if re.fullmatch(r"[\w.]*(<\w+>)?[\w.]*", outline) else f"({text})"


class Printer(ABC):
    """Prints one body of an optimised program."""

    SYNTAX: ClassVar[Mapping[str, str]]
    TYPES: ClassVar[Mapping[Type, str]]

    def __init__(self, group_size: int, local_name: Callable[[str], str]) -> None:
        self.local_name = local_name
        self.bounds: dict[n.Expr, int] = {n.Id("local_id"): group_size - 1}
        self._changing: set[str] = set()

    @abstractmethod
    def leaf(self, expr: n.Literal | n.Param | n.Length | n.Id) -> str:
        """An expression that has no operands."""

    @abstractmethod
    def spelling(self, expr: n.Apply | n.Call | n.Atomic | n.Collective) -> str:
        """How an expression is written, for `spell`."""

    @abstractmethod
    def load(self, load: n.Load) -> str:
        """A guarded load."""

    @abstractmethod
    def store(self, store: n.Store) -> str:
        """A guarded store, as a statement."""

    @abstractmethod
    def barrier(self) -> str:
        """A barrier, as a statement."""

    def body(self, body: n.Block) -> str:
        """The lines of a function's body."""
        self._changing = assigned(body)
        return "\n".join(self._block(body))

    def expression(self, expr: n.Expr) -> str:
        """The text of an expression."""
        match expr:
            case n.Var():
                return self.local_name(expr.name)
            case n.Load():
                return self.load(expr)
            case n.Apply() | n.Call() | n.Atomic() | n.Collective():
                return spell(self.spelling(expr), [self.expression(arg) for arg in expr.args])
        return self.leaf(expr)

    def _block(self, body: n.Block) -> Iterator[str]:
        for stmt in body:
            for line in self._statement(stmt):
                yield INDENT + line

    def _statement(self, stmt: n.Stmt) -> Iterator[str]:
        text = self.expression
        match stmt:
            case n.Let():
                yield self._declaration(stmt.name, stmt.value)
            case n.Assign():
                yield f"{self.local_name(stmt.name)} = {text(stmt.value)};"
            case n.Store():
                yield self.store(stmt)
            case n.Effect():
                form = "call" if isinstance(stmt.value, n.Call) else "discard"
                yield self.SYNTAX[form].format(text(stmt.value))
            case n.If():
                yield self.SYNTAX["if"].format(text(stmt.condition))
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
                yield self.barrier()
            case n.Return():
                yield f"return {text(stmt.value)};" if stmt.value else "return;"

    def _declaration(self, name: str, value: n.Expr) -> str:
        # Every variable gets a value: wgpu leaves a bare `var` in a loop as the last trip left it.
        form = "variable" if name in self._changing else "constant"
        if form == "constant":
            self.bounds[n.Var(name, value.type)] = upper_bound(value, self.bounds)
        return self.SYNTAX[form].format(
            name=self.local_name(name), type=self.TYPES[value.type], value=self.expression(value)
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
        yield self.SYNTAX["loop"].format(name=name, start=start, stop=end, step=step)
        yield from self._block(loop.body)
        yield "}"
