"""Runs a function of the IR on terms, along all of its paths at once.

Whatever is not modelled raises NotSymbolic, so that nothing is proved of a part of a kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from vyre.codegen.bounds import upper_bound
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.operators import u32
from vyre.ir.types import Type
from vyre_conform.smt import bit_vectors
from vyre_conform.smt.bit_vectors import resize
from vyre_conform.smt.encoding import Encoding, NotSymbolic
from vyre_conform.smt.memory import Memory
from vyre_conform.smt.values import FALSE, TRUE, Symbol, Value, Values

__all__ = ["NotSymbolic", "call", "resize"]

_MAX_TRIPS = 64


def call(
    program: n.Program, name: str, args: Sequence[Any], encoding: Encoding = bit_vectors
) -> Any:
    """Returns the term for the result of one of a program's functions.

    Raises NotSymbolic if the function does anything that the encoding or the executor lacks.
    """
    values, function = Values(encoding), program.function[name]
    given = [Symbol(term, arg.type) for term, arg in zip(args, function.args, strict=True)]
    result = _Frame(program, values, Memory(program, values), function, TRUE).run(given)
    return values.term(result)


@dataclass
class _Frame:
    """One call of a function. `live` is the condition for reaching a statement from its start."""

    program: n.Program
    values: Values
    memory: Memory
    function: n.Function
    called: Value
    """The condition on which the call is made."""
    variables: dict[str, Value] = field(default_factory=dict)
    bounds: dict[n.Expr, int] = field(default_factory=dict)
    """An upper bound of each variable, for the loops that it limits."""
    results: list[tuple[Value, Value]] = field(default_factory=list)
    """The condition and the value of each `return`."""
    returned: Value = FALSE

    @cached_property
    def changing(self) -> set[str]:
        """The variables that are assigned after their declaration."""
        return tree.assigned(self.function.body)

    def run(self, args: Sequence[Value]) -> Value:
        """Returns the function's result. For a function with none, the value means nothing."""
        self.variables = {arg.name: x for arg, x in zip(self.function.args, args, strict=True)}
        ends = self.block(self.function.body, TRUE)
        if self.function.result is Type.VOID:
            return FALSE
        if ends != FALSE or not self.results:
            raise NotSymbolic
        # It returns on every path, so its last exit needs no condition.
        _, result = self.results.pop()
        for live, value in reversed(self.results):
            result = self.values.select(live, value, result)
        return result

    def block(self, body: n.Block, live: Value) -> Value:
        for stmt in body:
            if live == FALSE:
                break
            live = self.statement(stmt, live)
        return live

    def statement(self, stmt: n.Stmt, live: Value) -> Value:
        """Returns the condition for going on to the next statement."""
        values = self.values
        values.spend()
        match stmt:
            case n.Let(name, expr):
                self.variables[name] = self.value(expr, live)
                bound = Type.U32.max if name in self.changing else upper_bound(expr, self.bounds)
                self.bounds[n.Var(name, expr.type)] = bound
            case n.Assign(name, expr):
                changed = self.value(expr, live)
                self.variables[name] = values.select(live, changed, self.variables[name])
            case n.Store(buffer, index, expr, view):
                place, stored = self.value(index, live), self.value(expr, live)
                self.memory.store(buffer, view, place, stored, values.both(self.called, live))
            case n.Effect(expr):
                self.value(expr, live)
            case n.If():
                return self.branch(stmt, live)
            case n.Loop():
                self.loop(stmt, live)
                return values.both(live, values.apply("not", self.returned))
            case n.Return(result):
                if result:
                    self.results.append((live, self.value(result, live)))
                self.returned = values.either(self.returned, live)
                return FALSE
            case n.Break():
                return FALSE
            case n.Debug():
                pass
            case _:
                raise NotSymbolic
        return live

    def branch(self, stmt: n.If, live: Value) -> Value:
        values, taken = self.values, self.value(stmt.condition, live)
        entries = [values.both(live, each) for each in (taken, values.apply("not", taken))]
        exits = [*map(self.block, (stmt.then, stmt.otherwise), entries)]
        return live if exits == entries else values.either(*exits)

    def loop(self, loop: n.Loop, live: Value) -> None:
        values = self.values
        start, stop = self.value(loop.start, live), self.value(loop.stop, live)
        least = start.value if isinstance(start, n.Literal) else 0
        most = stop.value if isinstance(stop, n.Literal) else upper_bound(loop.stop, self.bounds)
        advances = range(0, most - least, loop.step)
        # The loop that clears an array builds no terms, however long it is.
        clears = all(isinstance(s, n.Store) and isinstance(s.value, n.Literal) for s in loop.body)
        if len(advances) > _MAX_TRIPS and not (clears and isinstance(stop, n.Literal)):
            raise NotSymbolic
        # Comparing with the distance, and not the counter, keeps the counter from wrapping.
        distance = values.apply("sub", stop, values.apply("min", start, stop))
        self.bounds[n.Var(loop.name, Type.U32)] = max(most - 1, 0)
        for advance in map(u32, advances):
            live = values.both(live, values.apply("lt", advance, distance))
            if live == FALSE:
                return
            self.variables[loop.name] = values.apply("add", start, advance)
            live = self.block(loop.body, live)

    def value(self, expr: n.Expr, live: Value) -> Value:
        match expr:
            case n.Literal():
                return expr
            case n.Var(name):
                return self.variables[name]
            case n.Apply(op, args, type):
                return self.values.apply(op, *(self.value(arg, live) for arg in args), to=type)
            case n.Call(name, args):
                function, called = self.program.function[name], self.values.both(self.called, live)
                callee = _Frame(self.program, self.values, self.memory, function, called)
                return callee.run([self.value(arg, live) for arg in args])
            case n.Length(buffer):
                return u32(self.memory.length(buffer))
            case n.Load(buffer, index, view):
                return self.memory.load(buffer, view, self.value(index, live))
        raise NotSymbolic
