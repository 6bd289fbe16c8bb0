"""Makes NaNs canonical only where their bits can be seen, for a target with IEEE instructions.

The hardware gives a NaN of its own choice. Arithmetic and comparisons treat all NaNs alike, so a
chain of them needs no test until its result is stored, passed to a function or read as bits.

The pass runs last before printing, because its result is no valid program: in it, arithmetic may
give any NaN, and the operator CANONICAL replaces that with vyre's.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.floats import STRICT
from vyre.ir.types import REALS, Type

CANONICAL = "canonical"

_Holder = tuple[str | None, str]
"""A variable with the name of its function or pass, or a private array with None."""


def with_canonical_nans(program: n.Program) -> n.Program:
    """Returns an optimised and legalised program, with CANONICAL wherever it is needed."""
    applied = (each for each in tree.all_nodes(program) if isinstance(each, n.Apply))
    types = {x.type for x in applied if x.type in REALS and x.args[0].type.floating and _rounds(x)}
    if not types:
        return program
    loose = _loose_holders(program)

    def body(owner: n.Pass | n.Function) -> n.Block:
        return _Rewriter(owner.name, loose, types).block(owner.body)

    return replace(
        program,
        steps=tree.map_passes(program.steps, lambda each: replace(each, body=body(each))),
        functions=tuple(replace(each, body=body(each)) for each in program.functions),
    )


def _loose_holders(program: n.Program) -> set[_Holder]:
    """Returns those that get only numbers and results, and so have no NaN's payload to keep."""
    given = [*_assignments(program)]
    loose = {holder for holder, _, _ in given}
    while strict := {
        holder
        for holder, owner, value in given
        if holder in loose and not (value and _is_loose(value, owner, loose))
    }:
        loose -= strict
    return loose


def _assignments(program: n.Program) -> Iterator[tuple[_Holder, str, n.Expr | None]]:
    """Yields each value that a holder of floats gets, or None where it is accessed as words."""
    private = {b.name: b.type for b in program.buffers if b.role is n.Role.PRIVATE}
    owners: tuple[n.Pass | n.Function, ...] = (*tree.passes(program), *program.functions)
    for owner in owners:
        for node in tree.walk(owner.body):
            if isinstance(node, n.Let | n.Assign) and node.value.type in REALS:
                yield (owner.name, node.name), owner.name, node.value
            elif isinstance(node, n.Load | n.Store) and private.get(node.buffer) in REALS:
                if node.view is not private[node.buffer]:
                    yield (None, node.buffer), owner.name, None
                elif isinstance(node, n.Store):
                    yield (None, node.buffer), owner.name, node.value


def _rounds(expr: n.Apply) -> bool:
    """Returns whether an operator makes its own NaNs, and takes all of its operands' for one."""
    return expr.op == "cast" or (expr.op in STRICT and expr.op != "neg")


def _is_loose(expr: n.Expr, owner: str, loose: set[_Holder]) -> bool:
    """Returns whether any NaN that an expression gives stands for the canonical one."""
    match expr:
        case n.Literal(value, type):
            return value == type.literal(math.nan) or not math.isnan(type.number(value))
        case n.Var(name):
            return (owner, name) in loose
        case n.Load(buffer):
            return (None, buffer) in loose
        case n.Apply("select", (_, *arms)):
            return all(_is_loose(arm, owner, loose) for arm in arms)
    return isinstance(expr, n.Apply) and _rounds(expr)


class _Rewriter:
    def __init__(self, owner: str, loose: set[_Holder], types: set[Type]) -> None:
        self._owner, self._loose, self._types = owner, loose, types

    def block(self, body: n.Block) -> n.Block:
        return tuple(map(self._statement, body))

    def _statement(self, stmt: n.Stmt) -> n.Stmt:
        holder: _Holder | None = None
        if isinstance(stmt, n.Let | n.Assign):
            holder = self._owner, stmt.name
        elif isinstance(stmt, n.Store):
            holder = None, stmt.buffer
        seen = holder not in self._loose
        return tree.map_statement(stmt, lambda expr: self._expression(expr, seen), self.block)

    def _expression(self, expr: n.Expr, seen: bool) -> n.Expr:
        """`seen` says whether the bits of a NaN in the expression's value matter."""
        may_be_nan = expr.type in self._types and not isinstance(expr, n.Literal)
        if seen and may_be_nan and _is_loose(expr, self._owner, self._loose):
            return n.Apply(CANONICAL, (self._expression(expr, False),), expr.type)
        if not isinstance(expr, n.Apply) or expr.op == "bitcast":
            seen = True
        elif expr.op not in ("select", "neg"):
            seen = False
        return tree.map_operands(expr, lambda operand: self._expression(operand, seen))
