"""The optimiser: inlining, constant folding, common subexpressions and dead code.

A forward pass gives every *stable* expression, one whose value cannot change during a pass, a
variable of its own, so that equal ones meet in a table. A backward pass drops what nothing uses,
and a last one puts the variables that are used once back where they came from.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import ATOMS, TEMPORARY, Builder, Names, stem_of
from vyre.ir.operators import u32
from vyre.ir.passes.debugging import without_debugging
from vyre.ir.passes.rewrites import rewrite
from vyre.ir.validator import MAX_NESTING

_SMALL_FUNCTION = 24
"""Nodes. A larger function that has several callers stays a function, for the driver to inline."""

_READABLE_DEPTH = 6
"""A deeper expression keeps its variable."""


def optimise(program: n.Program) -> n.Program:
    """A program with the same results as a valid one, no Debug and no operator on constants."""
    program = without_debugging(program)
    nodes = tree.all_nodes(program)
    callers = Counter(node.function for node in nodes if isinstance(node, n.Call))

    def kernel(old: n.Pass) -> n.Pass:
        return replace(old, body=_Simplifier(program, callers).run(old.body, ())[0])

    result = replace(program, steps=tree.map_passes(program.steps, kernel))
    kept: dict[str, n.Function] = {}
    pending = [each.body for each in tree.passes(result)]
    while pending:
        for node in tree.walk(pending.pop()):
            if isinstance(node, n.Call) and node.function not in kept:
                old = program.function[node.function]
                body, args = _Simplifier(program, callers).run(old.body, old.args)
                kept[old.name] = replace(old, args=args, body=body)
                pending.append(body)
    return replace(
        result, functions=tuple(kept[f.name] for f in program.functions if f.name in kept)
    )


def flatten(function: n.Function, callees: Sequence[n.Function]) -> n.Function:
    """A pure function, optimised, with every callee that has a single exit inlined into it."""
    program = n.Program(function.name, (), (), functions=tuple(callees))
    once = Counter(each.name for each in callees)
    body, args = _Simplifier(program, once).run(function.body, function.args)
    return replace(function, args=args, body=body)


@dataclass
class _Scope:
    values: dict[str, n.Expr]
    """What stands for each variable of the source."""
    changing: set[str]
    """The variables of the source that are assigned."""
    known: dict[n.Expr, n.Var]
    """The stable expressions that have been computed."""
    depth: int = 0

    def inner(self) -> "_Scope":
        return _Scope(dict(self.values), self.changing, dict(self.known), self.depth + 1)


class _Simplifier:
    """Rewrites one body."""

    def __init__(self, program: n.Program, callers: Counter[str]) -> None:
        self.program = program
        self.callers = callers
        self.code = Builder(Names())
        self.mutable: set[str] = set()
        self.definitions: dict[str, n.Expr] = {}

    def run(self, body: n.Block, args: tuple[n.Var, ...]) -> tuple[n.Block, tuple[n.Var, ...]]:
        renamed = {a.name: n.Var(self.code.names.fresh(stem_of(a.name)), a.type) for a in args}
        body = self.block(body, _Scope(dict(renamed), tree.assigned(body), {}))
        while (smaller := _drop_dead(body, _uses(body), self.program)) != body:
            body = smaller
        args = tuple(renamed.values())
        return _restore_trees(body, set(self.definitions), {arg.name for arg in args}), args

    def block(self, body: n.Block, scope: _Scope) -> n.Block:
        with self.code.nested() as statements:
            self.statements(body, scope)
        return tuple(statements)

    def statements(self, body: n.Block, scope: _Scope) -> None:
        for stmt in body:
            emitted = self.code.statements
            if emitted and isinstance(emitted[-1], n.Break | n.Return):
                return
            self.code.at = stmt.at
            self.statement(stmt, scope)

    def statement(self, stmt: n.Stmt, scope: _Scope) -> None:
        match stmt:
            case n.Let():
                self.declare(stmt.name, self.expression(stmt.value, scope), scope)
            case n.Assign():
                target = scope.values[stmt.name]
                assert isinstance(target, n.Var)
                self.code.emit(n.Assign(target.name, self.operand(stmt.value, scope), at=stmt.at))
            case n.Effect():
                self.code.emit(replace(stmt, value=self.expression(stmt.value, scope)))
            case n.If():
                condition = self.operand(stmt.condition, scope)
                if isinstance(condition, n.Literal):
                    self.statements(stmt.then if condition.value else stmt.otherwise, scope)
                else:
                    arms = [self.block(arm, scope.inner()) for arm in (stmt.then, stmt.otherwise)]
                    self.code.emit(n.If(condition, *arms, at=stmt.at))
            case n.Loop():
                start, stop = self.operand(stmt.start, scope), self.operand(stmt.stop, scope)
                name, inner = self.code.names.fresh(stem_of(stmt.name)), scope.inner()
                inner.values[stmt.name] = n.Var(name, start.type)
                body = self.block(stmt.body, inner)
                self.code.emit(n.Loop(name, start, stop, stmt.step, body, at=stmt.at))
            case _:
                self.code.emit(tree.map_statement(stmt, lambda e: self.operand(e, scope), tuple))

    def declare(self, name: str, value: n.Expr, scope: _Scope) -> None:
        if name in scope.changing:
            scope.values[name] = var = self.code.let(stem_of(name), value)
            self.mutable.add(var.name)
        elif self.stable(value):
            scope.values[name] = self.share(value, scope, stem_of(name))
        else:
            scope.values[name] = self.code.let(stem_of(name), value)

    def stable(self, expr: n.Expr) -> bool:
        """Whether an expression whose operands have been shared keeps its value."""
        match expr:
            case n.Var():
                return expr.name not in self.mutable
            case n.Load() if self.program.buffer[expr.buffer].role.writable:
                return False
            case n.Call():
                reached = tree.reach([replace(expr, args=())], self.program.function)
                if any(self.depends_on_time(node) for node in reached):
                    return False
            case n.Atomic() | n.Collective():
                return False
        return all(isinstance(arg, ATOMS) and self.stable(arg) for arg in tree.operands(expr))

    def depends_on_time(self, node: tree.Node) -> bool:
        if isinstance(node, n.Load):
            return self.program.buffer[node.buffer].role.writable
        return isinstance(node, tree.EFFECTS)

    def share(self, expr: n.Expr, scope: _Scope, name: str = TEMPORARY) -> n.Expr:
        if isinstance(expr, ATOMS):
            return expr
        if expr not in scope.known:
            scope.known[expr] = var = self.code.let(name, expr)
            self.definitions[var.name] = expr
        return scope.known[expr]

    def operand(self, expr: n.Expr, scope: _Scope) -> n.Expr:
        expr = self.expression(expr, scope)
        return self.share(expr, scope) if self.stable(expr) else expr

    def expression(self, expr: n.Expr, scope: _Scope) -> n.Expr:
        if isinstance(expr, n.Var):
            return scope.values[expr.name]
        expr = tree.map_operands(expr, lambda arg: self.operand(arg, scope))
        if isinstance(expr, n.Apply):
            return rewrite(expr, self.definition)
        if isinstance(expr, n.Call) and self.worth_inlining(expr, scope):
            return self.inline(expr, scope)
        return expr

    def definition(self, expr: n.Expr) -> n.Expr:
        return self.definitions.get(expr.name, expr) if isinstance(expr, n.Var) else expr

    def worth_inlining(self, call: n.Call, scope: _Scope) -> bool:
        function = self.program.function[call.function]
        nodes = list(tree.walk(function.body))
        if any(isinstance(node, n.Return) and node is not function.body[-1] for node in nodes):
            return False
        if scope.depth and scope.depth + _depth(function.body) >= MAX_NESTING - _READABLE_DEPTH:
            return False
        if call.args and all(isinstance(arg, n.Literal) for arg in call.args):
            return True
        small = len(nodes) <= _SMALL_FUNCTION or self.callers[function.name] == 1
        return small and not function.intrinsics

    def inline(self, call: n.Call, scope: _Scope) -> n.Expr:
        function = self.program.function[call.function]
        callee = _Scope({}, tree.assigned(function.body), scope.known, scope.depth)
        for arg, value in zip(function.args, call.args, strict=True):
            self.declare(arg.name, value, callee)
        body, result = function.body, None
        if body and isinstance(last := body[-1], n.Return):
            body, result = body[:-1], last.value
        self.statements(body, callee)
        # A function without a result is called as an Effect, which dies with its constant.
        return self.expression(result, callee) if result else u32(0)


def _depth(roots: tuple[tree.Node, ...]) -> int:
    return max((1 + _depth(tree.children(node)) for node in roots), default=0)


def _uses(body: n.Block) -> Counter[str]:
    return Counter(node.name for node in tree.walk(body) if isinstance(node, n.Var))


def _drop_dead(body: n.Block, uses: Counter[str], program: n.Program) -> n.Block:
    """Walks backwards, so that dropping a use can kill its definition in the same sweep."""
    kept: list[n.Stmt] = []
    for old in reversed(body):
        stmt = tree.map_statement(old, lambda e: e, lambda b: _drop_dead(b, uses, program))
        match stmt:
            case n.Let() | n.Assign() if uses[stmt.name]:
                dead = False
            case n.Let(_, value) | n.Assign(_, value) | n.Effect(value):
                dead = not tree.has_effect(value, program.function)
                stmt = n.Effect(value, at=old.at)
            case n.If():
                dead = not stmt.then and not stmt.otherwise
            case n.Loop(_, n.Literal(start), n.Literal(stop)) if start >= stop:
                dead = True
            case _:
                dead = isinstance(stmt, n.Loop) and not stmt.body
        if dead:
            uses.subtract(_uses((stmt,)))
        else:
            kept.append(stmt)
    return tuple(reversed(kept))


def _restore_trees(body: n.Block, dissolvable: set[str], args: set[str]) -> n.Block:
    """Puts each temporary that is used once where it is used, and numbers the rest afresh."""
    uses = _uses(body)
    replacements: dict[str, n.Expr] = {}
    names = Names(args | {node.name for node in tree.walk(body) if isinstance(node, n.Loop)})

    def expression(expr: n.Expr) -> n.Expr:
        if isinstance(expr, n.Var):
            return replacements.get(expr.name, expr)
        return tree.map_operands(expr, expression)

    def block(statements: n.Block) -> n.Block:
        kept: list[n.Stmt] = []
        for old in statements:
            stmt = tree.map_statement(old, expression, block)
            if isinstance(stmt, n.Let) and stem_of(stmt.name) == TEMPORARY:
                once = stmt.name in dissolvable and uses[stmt.name] == 1
                if once and _depth((stmt.value,)) < _READABLE_DEPTH:
                    replacements[stmt.name] = stmt.value
                    continue
                replacements[stmt.name] = n.Var(names.fresh(TEMPORARY), stmt.value.type)
            if isinstance(stmt, n.Let | n.Assign) and (var := replacements.get(stmt.name)):
                assert isinstance(var, n.Var)
                stmt = replace(stmt, name=var.name)
            kept.append(stmt)
        return tuple(kept)

    return block(body)
