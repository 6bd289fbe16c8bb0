"""Replaces the accesses to a buffer by calls of functions, which may reach other buffers."""

from abc import ABC, abstractmethod
from functools import cache

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Names
from vyre.ir.types import Type


class Accessors(ABC):
    """Makes a function for each kind of access to one buffer. Each takes `index` first."""

    def __init__(self, names: Names, buffer: n.Buffer) -> None:
        self.names, self.buffer = names, buffer
        self.index = n.Var(names.fresh("index"), Type.U32)
        self.functions: list[n.Function] = []
        self._loader, self._storer = cache(self._load_function), cache(self._store_function)
        self._atomic = cache(self._atomic_function)

    @abstractmethod
    def load(self, view: Type) -> n.Block:
        """Returns the body that loads an item and returns it."""

    @abstractmethod
    def store(self, view: Type, value: n.Var) -> n.Block:
        """Returns the body that stores an item."""

    @abstractmethod
    def atomic(self, op: str, operands: tuple[n.Var, ...]) -> n.Block:
        """Returns the body that makes an atomic access, and returns the word as it was."""

    def length(self) -> n.Expr:
        """Returns what stands for the buffer's length."""
        return n.Length(self.buffer.name)

    def expression(self, expr: n.Expr) -> n.Expr:
        """Returns an expression with calls in the place of its accesses."""
        match expr := tree.map_operands(expr, self.expression):
            case n.Length(buffer) if buffer == self.buffer.name:
                return self.length()
            case n.Load(buffer, index, view) if buffer == self.buffer.name:
                return n.Call(self._loader(view), (index,), expr.type)
            case n.Atomic(op, buffer, args) if buffer == self.buffer.name:
                return n.Call(self._atomic(op, len(args) - 1), args, expr.type)
        return expr

    def block(self, body: n.Block) -> n.Block:
        """Returns a block with calls in the place of its accesses."""
        return tuple(map(self._statement, body))

    def _statement(self, stmt: n.Stmt) -> n.Stmt:
        stmt = tree.map_statement(stmt, self.expression, self.block)
        if isinstance(stmt, n.Store) and stmt.buffer == self.buffer.name:
            call = n.Call(self._storer(stmt.view), (stmt.index, stmt.value), Type.VOID)
            return n.Effect(call, at=stmt.at)
        return stmt

    def _load_function(self, view: Type) -> str:
        return self._function("load", (), view.loaded, self.load(view))

    def _store_function(self, view: Type) -> str:
        value = n.Var(self.names.fresh("value"), view.loaded)
        return self._function("store", (value,), Type.VOID, self.store(view, value))

    def _atomic_function(self, op: str, count: int) -> str:
        operands = tuple(n.Var(self.names.fresh("operand"), Type.U32) for _ in range(count))
        return self._function(op, operands, Type.U32, self.atomic(op, operands))

    def _function(self, verb: str, args: tuple[n.Var, ...], type: Type, body: n.Block) -> str:
        name = self.names.fresh(f"{verb}_{self.buffer.name}")
        self.functions.append(n.Function(name, (self.index, *args), type, body))
        return name
