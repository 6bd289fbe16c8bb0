"""Inlines every call, for a target that compiles a pass as one function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import TEMPORARY, Builder
from vyre.ir.operators import u32
from vyre.ir.types import Type

TRUE, FALSE = n.Literal(1, Type.BOOL), n.Literal(0, Type.BOOL)


def inlined(code: Builder, body: n.Block, functions: Mapping[str, n.Function]) -> n.Block:
    """Returns a pass's body with no Call and no Return, and with a name of its own for each Let.

    A function that returns early becomes a loop of one trip, which it leaves with Break.
    """
    with code.nested() as statements:
        _Inliner(code, functions).call(n.Function("pass", (), Type.VOID, body), [])
    return tuple(statements)


def once(code: Builder, body: n.Block) -> n.Loop:
    """Returns a loop of one trip."""
    return n.Loop(code.names.fresh("once"), u32(0), u32(1), 1, body)


@dataclass(frozen=True)
class _Frame:
    """One call. `variables` has what stands for each of the function's own."""

    variables: dict[str, n.Var]
    result: n.Var | None
    returned: n.Var | None
    """Is set by a return from inside a loop, so that the loops around that one end too."""


class _Inliner:
    def __init__(self, code: Builder, functions: Mapping[str, n.Function]) -> None:
        self._code, self._functions = code, functions

    def call(self, function: n.Function, args: list[n.Expr]) -> n.Expr:
        """Emits a function's body, and returns its result, or zero if it has none."""
        code, body = self._code, function.body
        variables = {x.name: code.let(x.name, a) for x, a in zip(function.args, args, strict=True)}
        returns = [node for node in tree.walk(body) if isinstance(node, n.Return)]
        if not returns or (len(returns) == 1 and returns[0] is body[-1]):
            frame = _Frame(variables, None, None)
            self._statements(body[: len(body) - len(returns)], frame)
            value = returns[0].value if returns else None
            return self._expression(value, frame) if value else u32(0)
        has_result = function.result is not Type.VOID
        result = code.let("result", n.Literal(0, function.result)) if has_result else None
        in_a_loop = any(map(_is_loop_that_returns, tree.walk(body)))
        frame = _Frame(variables, result, code.let("returned", FALSE) if in_a_loop else None)
        code.emit(once(code, self._block(body, frame)))
        return result or u32(0)

    def _block(self, body: n.Block, frame: _Frame) -> n.Block:
        with self._code.nested() as statements:
            self._statements(body, replace(frame, variables=dict(frame.variables)))
        return tuple(statements)

    def _statements(self, body: n.Block, frame: _Frame) -> None:
        for stmt in body:
            self._statement(stmt, frame)

    def _statement(self, old: n.Stmt, frame: _Frame) -> None:
        code = self._code
        stmt = tree.map_statement(old, lambda expr: self._expression(expr, frame), tuple)
        match stmt:
            case n.Let(name, value):
                frame.variables[name] = code.let(name, value)
            case n.Assign(name, value):
                code.emit(n.Assign(frame.variables[name].name, value))
            case n.Effect(value):
                code.let(TEMPORARY, value)
            case n.If(condition, then, otherwise):
                code.emit(n.If(condition, self._block(then, frame), self._block(otherwise, frame)))
            case n.Loop():
                counter = n.Var(code.names.fresh(stmt.name), Type.U32)
                inner = replace(frame, variables=frame.variables | {stmt.name: counter})
                code.emit(replace(stmt, name=counter.name, body=self._block(stmt.body, inner)))
                if frame.returned and _is_loop_that_returns(old):
                    code.emit(n.If(frame.returned, (n.Break(),)))
            case n.Return(value):
                for variable, new in ((frame.result, value), (frame.returned, TRUE)):
                    if variable and new:
                        code.emit(n.Assign(variable.name, new))
                code.emit(n.Break())
            case _:
                code.emit(stmt)

    def _expression(self, expr: n.Expr, frame: _Frame) -> n.Expr:
        """A call among operands has no effect, so it may run before the rest of its statement."""
        if isinstance(expr, n.Var):
            return frame.variables[expr.name]
        expr = tree.map_operands(expr, lambda operand: self._expression(operand, frame))
        if isinstance(expr, n.Call):
            return self.call(self._functions[expr.function], [*expr.args])
        return expr


def _is_loop_that_returns(node: tree.Node) -> bool:
    return isinstance(node, n.Loop) and any(isinstance(x, n.Return) for x in tree.walk(node.body))
