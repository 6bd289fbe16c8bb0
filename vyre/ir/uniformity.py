"""Finds barriers and collectives that only part of a workgroup might reach."""

from vyre.ir import nodes as n
from vyre.ir.operators import FOLDS
from vyre.ir.tree import buffers_written, operands, reach


def divergent_meetings(program: n.Program, kernel: n.Pass) -> list[n.Stmt]:
    """The statements of a well-formed pass that synchronise under divergent control flow."""
    nodes = reach(kernel.body, program.function)
    if not any(isinstance(node, (n.Barrier, n.Collective)) for node in nodes):
        return []
    analysis = _Analysis(program, kernel)
    _Frame(analysis, set()).settle(kernel.body, diverged=False)
    return list(analysis.found.values())


class _Analysis:
    def __init__(self, program: n.Program, kernel: n.Pass) -> None:
        self.program = program
        self.group_size = kernel.group_size
        local = {each.name for each in program.buffers if each.role.local}
        self.changing = buffers_written(program, kernel) | local
        self.found: dict[int, n.Stmt] = {}
        self._results: dict[tuple[str, tuple[bool, ...], bool], bool] = {}

    def call(self, name: str, varying: tuple[bool, ...], diverged: bool) -> bool:
        key = (name, varying, diverged)
        if key not in self._results:
            function = self.program.function[name]
            args = {arg.name for arg, varies in zip(function.args, varying, strict=True) if varies}
            self._results[key] = _Frame(self, args).settle(function.body, diverged)
        return self._results[key]


class _Frame:
    """One body. What varies only ever grows, so repeating the walk reaches a fixed point."""

    def __init__(self, analysis: _Analysis, varying: set[str]) -> None:
        self.analysis = analysis
        self.varying = varying
        self.ragged_loops: set[int] = set()
        """The `id` of each loop that some invocations leave before others."""
        self.result_varies = False

    def settle(self, body: n.Block, diverged: bool) -> bool:
        known = -1
        while (found := len(self.varying) + len(self.ragged_loops)) != known:
            known = found
            self.block(body, diverged)
        return self.result_varies

    def block(self, body: n.Block, diverged: bool) -> set[type]:
        """Gives the kinds of exit, Break and Return, that only some invocations may have taken."""
        exits: set[type] = set()
        for stmt in body:
            exits |= self.statement(stmt, diverged or bool(exits))
        return exits

    def statement(self, stmt: n.Stmt, diverged: bool) -> set[type]:
        # Every operand is visited, since a later one may hold a collective.
        operands_vary = [self.varies(expr, stmt, diverged) for expr in operands(stmt)]
        varies = any(operands_vary)
        match stmt:
            case n.Let() | n.Assign() if varies or (diverged and isinstance(stmt, n.Assign)):
                self.varying.add(stmt.name)
            case n.Barrier() if diverged:
                self.analysis.found[id(stmt)] = stmt
            case n.Break() if diverged:
                return {n.Break}
            case n.Return():
                self.result_varies |= varies or diverged
                return {n.Return} if diverged else set()
            case n.If():
                inside = diverged or varies
                return self.block(stmt.then, inside) | self.block(stmt.otherwise, inside)
            case n.Loop():
                if varies:
                    self.varying.add(stmt.name)
                exits = self.block(stmt.body, diverged or varies or id(stmt) in self.ragged_loops)
                if exits:
                    self.ragged_loops.add(id(stmt))
                return exits - {n.Break}
        return set()

    def varies(self, expr: n.Expr, stmt: n.Stmt, diverged: bool) -> bool:
        args = tuple(self.varies(arg, stmt, diverged) for arg in operands(expr))
        match expr:
            case n.Var():
                return expr.name in self.varying
            case n.Id():
                return expr.name in ("local_id", "global_id")
            case n.Load():
                return args[0] or expr.buffer in self.analysis.changing
            case n.Atomic():
                return True
            case n.Call():
                return self.analysis.call(expr.function, args, diverged)
            case n.Collective():
                if diverged:
                    self.analysis.found[id(stmt)] = stmt
                shared = expr.op in FOLDS or (expr.op == "broadcast" and not args[1])
                return not shared or expr.width < self.analysis.group_size
        return any(args)
