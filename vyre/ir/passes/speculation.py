"""Tests a run of F32 operators once, for a device whose own are right only on ordinary numbers.

A branch after each operator would cost several times as much as the operator. So a run of
declarations is first computed with *attempts*, which give the right result or else no ordinary
number. If any result was not ordinary, one branch computes them all again with strict operators.
"""

from dataclasses import replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import TEMPORARY, Builder, Names
from vyre.ir.operators import apply, u32
from vyre.ir.types import Type

ATTEMPT = "attempt_"
"""What the name of an attempt has before that of its operator. Only a legaliser can take these."""

_ATTEMPTED = ("add", "sub", "mul", "fma", "div", "sqrt")
_LEAST, _INFINITY = (Type.F32.literal(each) << 1 for each in (2.0**-99, float("inf")))
"""The sizes of ordinary numbers, without the sign bit. A subnormal is too small to change those."""


def speculate(program: n.Program) -> n.Program:
    """Returns an optimised program with attempts in the place of its runs of F32 operators."""
    if not any(map(_is_attempted, tree.all_nodes(program))):
        return program
    code = Builder(Names(tree.declared_names(program)))

    def is_plain(expr: n.Expr) -> bool:
        return not any(isinstance(x, n.Call | n.Atomic | n.Collective) for x in tree.walk([expr]))

    def block(body: n.Block) -> n.Block:
        with code.nested() as statements:
            run = _Run(code)
            for stmt in body:
                if isinstance(stmt, n.Let | n.Assign | n.Store | n.Return) and all(
                    map(is_plain, tree.operands(stmt))
                ):
                    run.add(stmt)
                else:
                    run.finish()
                    code.emit(tree.map_statement(stmt, lambda expr: expr, block))
            run.finish()
        return tuple(statements)

    return tree.map_program(program, lambda size: size, block)


def _is_attempted(node: tree.Node) -> bool:
    return isinstance(node, n.Apply) and node.op in _ATTEMPTED and node.type is Type.F32


def _has_attempts(stmt: n.Stmt) -> bool:
    return any(map(_is_attempted, tree.walk([stmt])))


def _names_read(stmt: n.Stmt) -> set[str]:
    nodes = [*tree.walk(tree.operands(stmt))]
    variables = {each.name for each in nodes if isinstance(each, n.Var)}
    return variables | {each.buffer for each in nodes if isinstance(each, n.Load)}


class _Run:
    """Declarations that can be computed twice, and the writes that wait until they are right."""

    def __init__(self, code: Builder) -> None:
        self._code = code
        self._lets: list[n.Let] = []
        self._writes: list[n.Stmt] = []
        self._written: set[str] = set()

    def add(self, stmt: n.Stmt) -> None:
        if not self._written.isdisjoint(_names_read(stmt)):
            self.finish()
        if isinstance(stmt, n.Let):
            self._lets.append(stmt)
            return
        self._writes.append(tree.map_statement(stmt, self._declared, tuple))
        if isinstance(stmt, n.Assign | n.Store):
            self._written.add(stmt.name if isinstance(stmt, n.Assign) else stmt.buffer)

    def _declared(self, expr: n.Expr) -> n.Expr:
        if not any(map(_is_attempted, tree.walk([expr]))):
            return expr
        self._lets.append(n.Let(self._code.names.fresh(TEMPORARY), expr))
        return n.Var(self._lets[-1].name, expr.type)

    def finish(self) -> None:
        """Emits what has been added."""
        lets, code = self._lets, self._code
        count = sum(map(_is_attempted, tree.walk(lets)))
        if count > 1:
            end = max(k for k, each in enumerate(lets) if _has_attempts(each)) + 1
            self._speculate(lets[:end])
            lets = lets[end:]
        code.statements += (*lets, *self._writes)
        self._lets, self._writes, self._written = [], [], set()

    def _speculate(self, lets: list[n.Let]) -> None:
        code = self._code
        farthest: n.Expr = u32(0)

        def attempted(expr: n.Expr) -> n.Expr:
            nonlocal farthest
            expr = tree.map_operands(expr, attempted)
            if not (isinstance(expr, n.Apply) and _is_attempted(expr)):
                return expr
            result = code.let(TEMPORARY, replace(expr, op=ATTEMPT + expr.op))
            size = apply("shl", apply("bitcast", result, to=Type.U32), u32(1))
            farthest = code.let("farthest", apply("max", farthest, apply("sub", size, u32(_LEAST))))
            return result

        again: dict[str, n.Assign] = {}
        for each in lets:
            code.emit(replace(each, value=attempted(each.value)))
            if _has_attempts(each) or not again.keys().isdisjoint(_names_read(each)):
                again[each.name] = n.Assign(each.name, each.value)
        code.emit(n.If(apply("ge", farthest, u32(_INFINITY - _LEAST)), tuple(again.values())))
