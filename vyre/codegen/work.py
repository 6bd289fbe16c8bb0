"""Estimates the operations of one workgroup, by which a host keeps its dispatches short.

The estimate follows the first invocation of the middle workgroup. It takes the dearer arm of each
branch that the data decide, so it counts the rare paths of floats. It is no bound, because the
trips of a loop that the data decide are a guess.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.operators import apply, is_loop, u32
from vyre.ir.schedule import SIZE_OPERATORS, size
from vyre.ir.types import Type

_ACCESS, _LOCAL_ACCESS, _EXCHANGE, _DIVISION, _LONG_DIVISION = 16, 2, 32, 16, 512
"""What these cost, where a simple operator costs 1."""
_FEWEST_OUTER, _FEWEST_INNER, _MOST_TRIPS = 64, 4, 65_535
"""The range of the guess for a loop that the data decide. Mesa allows no more."""
_LONGEST_FORMULA = 100
_GROUP, _GROUPS = n.Param("the group", Type.U32), n.Param("the groups", Type.U32)
"""No name in a program has a space."""


class Arithmetic(NamedTuple):
    """The functions that evaluate an estimate: on integers, or for an export, on formulas."""

    size: Callable[..., Any]
    least: Callable[..., Any]
    greatest: Callable[..., Any]
    select: Callable[..., Any]


_INTEGERS = Arithmetic(size, min, max, SIZE_OPERATORS["select"])


class _Known(NamedTuple):
    """A value as a formula that the host can evaluate."""

    formula: n.Expr
    nodes: int = 1
    varies: bool = False
    """Whether it is only that of the first invocation, or of a loop's first trip."""


class _Loop(NamedTuple):
    """A loop whose trips depend on a call."""

    span: n.Expr | None
    """The stop less the start, unless the data decide it."""
    step: int
    may_leave: bool
    body: "Cost"


class _Branch(NamedTuple):
    condition: n.Expr | None
    then: "Cost"
    otherwise: "Cost"


class Cost(NamedTuple):
    """The operations of a block: a number, and the parts that depend on a call's sizes."""

    fixed: int = 0
    parts: tuple[_Loop | _Branch, ...] = ()

    def given(self, values: Mapping[str, Any], share: Any, arithmetic: Arithmetic) -> Any:
        """Returns the operations. `share` guesses the trips of a loop that the data decide."""
        size_of, least, greatest, select = arithmetic
        total = self.fixed
        for part in self.parts:
            if isinstance(part, _Loop):
                trips = share
                if part.span:
                    trips = -(-greatest(size_of(part.span, values), 0) // part.step)
                trips = least(trips, share) if part.may_leave else trips
                if not isinstance(trips, int) or trips:
                    inner = greatest(share // trips, _FEWEST_INNER)
                    total += trips * part.body.given(values, inner, arithmetic)
            elif part.condition and isinstance(chosen := size_of(part.condition, values), int):
                total += (part.then if chosen else part.otherwise).given(values, share, arithmetic)
            else:
                arms = [arm.given(values, share, arithmetic) for arm in (part.then, part.otherwise)]
                total += select(chosen, *arms) if part.condition else greatest(*arms)
        return total


@dataclass(frozen=True)
class Work:
    """The estimate for one pass, as a function of a call's sizes."""

    cost: Cost
    group_size: int
    buffers: tuple[str, ...]

    def per_group(
        self, values: Mapping[str, Any], groups: Any, arithmetic: Arithmetic = _INTEGERS
    ) -> Any:
        """Returns the operations of one of `groups` workgroups, given what `measure` returns.

        A loop that the data decide is taken to cover an equal share of the pass's longest buffer.
        """
        if not self.cost.parts:
            return self.group_size * self.cost.fixed
        longest = reduce(arithmetic.greatest, [values[name] for name in self.buffers], 0)
        share = arithmetic.greatest(longest // (groups * self.group_size), _FEWEST_OUTER)
        guess = arithmetic.least(share, _MOST_TRIPS)
        sample = {**values, _GROUP.name: (groups - 1) // 2, _GROUPS.name: groups}
        return self.group_size * self.cost.given(sample, guess, arithmetic)


def estimate(program: n.Program, kernel: n.Pass) -> Work:
    """Returns the work of a pass of a program that has been legalised for its target."""
    touched = sorted(tree.buffers_touched(program, kernel))
    buffers = tuple(name for name in touched if not program.buffer[name].role.local)
    return Work(_Estimator(program, kernel).body(kernel.body, {}), kernel.group_size, buffers)


_Scope = dict[str, _Known | None]


class _Estimator:
    def __init__(self, program: n.Program, kernel: n.Pass) -> None:
        self._program = program
        self._ids = {
            "local_id": _Known(u32(0), varies=True),
            "global_id": _Known(apply("mul", _GROUP, u32(kernel.group_size)), 3, varies=True),
            "group_id": _Known(_GROUP),
            "group_count": _Known(_GROUPS),
        }
        self._calls: dict[object, Cost] = {}

    def body(self, body: n.Block, arguments: _Scope) -> Cost:
        return self._block(body, arguments, tree.assigned(body))

    def _block(self, body: n.Block, outer: _Scope, changing: set[str]) -> Cost:
        scope, costs = dict(outer), list[Cost]()
        for stmt in body:
            costs += (self._own(node, scope) for node in (stmt, *tree.walk(tree.operands(stmt))))
            match stmt:
                case n.Let(name, value) if name not in changing:
                    scope[name] = self._known(value, scope)
                case n.If():
                    costs.append(self._branch(stmt, scope, changing))
                case n.Loop():
                    costs.append(self._loop(stmt, scope, changing))
        return Cost(sum(x.fixed for x in costs), tuple(part for x in costs for part in x.parts))

    def _branch(self, branch: n.If, scope: _Scope, changing: set[str]) -> Cost:
        arms = [self._block(arm, scope, changing) for arm in (branch.then, branch.otherwise)]
        if not any(arm.parts for arm in arms):
            return max(arms)
        known = self._known(branch.condition, scope)
        return Cost(0, (_Branch(known.formula if known and not known.varies else None, *arms),))

    def _loop(self, loop: n.Loop, scope: _Scope, changing: set[str]) -> Cost:
        start, stop = self._known(loop.start, scope), self._known(loop.stop, scope)
        counter = start and start._replace(varies=True)
        body = self._block(loop.body, scope | {loop.name: counter}, changing)
        span = n.Apply("sub", (stop.formula, start.formula), Type.U32) if start and stop else None
        may_leave = _may_leave(loop.body)
        if span and not body.parts and all(isinstance(x, n.Literal) for x in span.args):
            trips = -(-max(size(span, {}), 0) // loop.step)
            if trips <= _FEWEST_OUTER or not may_leave:
                return Cost(trips * body.fixed)
        return Cost(0, (_Loop(span, loop.step, may_leave, body),))

    def _own(self, node: tree.Node, scope: _Scope) -> Cost:
        """Returns the cost of a node without its operands and its blocks."""
        match node:
            case n.Call():
                return self._call(node, scope)
            case n.Load() | n.Store() | n.Atomic():
                is_local = self._program.buffer[node.buffer].role.local
                return Cost(_LOCAL_ACCESS if is_local else _ACCESS)
            case n.Barrier() | n.Collective():
                return Cost(_EXCHANGE)
            case n.Apply() if is_loop(node):
                return Cost(_LONG_DIVISION)
            case n.Apply("div" | "mod", (_, divisor)) if not isinstance(divisor, n.Literal):
                return Cost(_DIVISION)
            case n.Apply(op) if op not in ("bitcast", "lane", "pack"):
                return Cost(1)
        return Cost(int(isinstance(node, n.If | n.Loop)))

    def _call(self, call: n.Call, scope: _Scope) -> Cost:
        function = self._program.function[call.function]
        if function.name not in self._calls:
            self._calls[function.name] = self.body(function.body, {})
        if not self._calls[function.name].parts:
            return self._calls[function.name]
        known = tuple(self._known(arg, scope) for arg in call.args)
        if (key := (function.name, known)) not in self._calls:
            names = (arg.name for arg in function.args)
            self._calls[key] = self.body(function.body, dict(zip(names, known, strict=True)))
        return self._calls[key]

    def _known(self, expr: n.Expr, scope: _Scope) -> _Known | None:
        match expr:
            case _ if expr.type not in (Type.U32, Type.BOOL):
                return None
            case n.Literal() | n.Param() | n.Length():
                return _Known(expr)
            case n.Id():
                return self._ids[expr.name]
            case n.Var():
                return scope.get(expr.name)
            case n.Apply(op, args) if op in SIZE_OPERATORS and (op, expr.type) != ("not", Type.U32):
                return _applied(expr, [self._known(arg, scope) for arg in args])
        return None


def _applied(expr: n.Apply, operands: Sequence[_Known | None]) -> _Known | None:
    known = [each for each in operands if each]
    nodes = 1 + sum(each.nodes for each in known)
    if len(known) < len(operands) or nodes > _LONGEST_FORMULA:
        return None
    formula = apply(expr.op, *(each.formula for each in known), to=expr.type)
    return _Known(formula, nodes, any(each.varies for each in known))


def _may_leave(body: n.Block) -> bool:
    """Returns whether a loop with this body can end before its last trip."""
    return any(
        isinstance(stmt, n.Break | n.Return)
        or (isinstance(stmt, n.If) and _may_leave(stmt.then + stmt.otherwise))
        or (isinstance(stmt, n.Loop) and any(isinstance(x, n.Return) for x in tree.walk([stmt])))
        for stmt in body
    )
