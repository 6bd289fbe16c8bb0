"""Finds the collectives whose results WGSL must be able to prove uniform.

WGSL accepts a barrier only where its own analysis proves that control flow is uniform. The
validator's analysis has the same rules, and one more: a fold or a broadcast over the whole
workgroup gives a uniform result. WGSL knows that only of a value from `workgroupUniformLoad`,
which can cost a barrier. So this pass works back from each barrier and collective, by the rules
in the section "Uniformity" of WGSL's specification, and marks only the collectives that it meets.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from vyre.ir import nodes as n
from vyre.ir import tree

UNIFORM = "uniform_"
"""The prefix of the `op` of a marked collective. No valid program has such an op."""


def mark_uniform_collectives(program: n.Program) -> n.Program:
    """An optimised program in which each collective that steers synchronisation is marked.

    A function gets a marked copy for the callers that steer by its result. Its other callers pay
    nothing, and may go on broadcasting from a lane that differs between invocations.
    """
    if not any(isinstance(node, n.Collective) for node in tree.all_nodes(program)):
        return program
    marker = _Marker(program)
    steps = tree.map_passes(
        program.steps, lambda kernel: replace(kernel, body=_Graph(marker, kernel.body).marked())
    )
    marked = {each.function.name: each.function for each in marker.callees.values()}
    functions = program.function | marked
    return replace(program, steps=steps, functions=tuple(functions.values()))


@dataclass(frozen=True)
class _Callee:
    """A marked function, and what it requires of a call."""

    function: n.Function
    synchronises: bool
    """Whether the call must be in uniform control flow."""
    uniform_variables: set[str]

    def uniform_arguments(self, call: n.Call) -> list[n.Expr]:
        pairs = zip(self.function.args, call.args, strict=True)
        return [value for arg, value in pairs if arg.name in self.uniform_variables]


class _Marker:
    """Marks each function once for the callers that need a uniform result, and once for others."""

    def __init__(self, program: n.Program) -> None:
        self.program = program
        self.callees: dict[tuple[str, bool], _Callee] = {}

    def callee(self, name: str, *, uniform_result: bool) -> _Callee:
        if (name, uniform_result) not in self.callees:
            function = self.program.function[name]
            graph = _Graph(self, function.body, uniform_result=uniform_result)
            marked = replace(function, body=graph.marked())
            if uniform_result and marked != self.callee(name, uniform_result=False).function:
                # No IR name holds a space, so this one is free.
                marked = replace(marked, name=f"uniform {name}")
            self.callees[name, uniform_result] = _Callee(marked, graph.synchronises, graph.uniform)
        return self.callees[name, uniform_result]


@dataclass(eq=False)
class _Flow:
    """Control flow at some point of a body. It is uniform if all of its `sources` are."""

    sources: list["_Flow | n.Expr"]


class _Graph:
    """What depends on what in one body, and from that, which variables must be uniform."""

    def __init__(self, marker: _Marker, body: n.Block, *, uniform_result: bool = False) -> None:
        self.synchronises = False
        self.uniform: set[str] = set()
        self._marker, self._body, self._uniform_result = marker, body, uniform_result
        self._sources: dict[str, list[_Flow | n.Expr]] = defaultdict(list)
        self._required: list[_Flow | n.Expr] = []
        self._connect(body, _Flow([]))
        self._propagate()

    def marked(self) -> n.Block:
        """The body, with the collectives and calls that give a uniform variable its value."""
        return self._mark(self._body)

    def _connect(self, body: n.Block, flow: _Flow) -> tuple[_Flow, set[type]]:
        """Gives the control flow at a block's end, and the kinds of exit that may leave it."""
        exits: set[type] = set()
        for stmt in body:
            self._require_for(stmt, flow)
            match stmt:
                case n.Let() | n.Assign():
                    self._sources[stmt.name] += [flow, stmt.value]
                case n.Break():
                    exits.add(n.Break)
                case n.Return():
                    exits.add(n.Return)
                    if self._uniform_result:
                        self._required += [flow, *tree.operands(stmt)]
                case n.If():
                    inside = _Flow([flow, stmt.condition])
                    then, then_exits = self._connect(stmt.then, inside)
                    otherwise, other_exits = self._connect(stmt.otherwise, inside)
                    # Invocations meet again after a branch, unless some may have left in it.
                    if then_exits or other_exits:
                        flow, exits = _Flow([then, otherwise]), exits | then_exits | other_exits
                case n.Loop():
                    trip = _Flow([flow, stmt.start, stmt.stop])
                    self._sources[stmt.name].append(trip)
                    end, loop_exits = self._connect(stmt.body, trip)
                    trip.sources.append(end)
                    if n.Return in loop_exits:
                        flow, exits = trip, exits | {n.Return}
        return flow, exits

    def _require_for(self, stmt: n.Stmt, flow: _Flow) -> None:
        """Records what must be uniform for the barriers and collectives that a statement runs."""
        for node in (stmt, *tree.walk(tree.operands(stmt))):
            synchronises = isinstance(node, n.Barrier | n.Collective)
            if isinstance(node, n.Call):
                callee = self._marker.callee(node.function, uniform_result=False)
                self._required += callee.uniform_arguments(node)
                synchronises = callee.synchronises
            if synchronises:
                self.synchronises = True
                self._required.append(flow)

    def _propagate(self) -> None:
        seen: set[_Flow] = set()
        while self._required:
            match node := self._required.pop():
                case _Flow() if node not in seen:
                    seen.add(node)
                    self._required += node.sources
                case n.Var() if node.name not in self.uniform:
                    self.uniform.add(node.name)
                    self._required += self._sources[node.name]
                case n.Call():
                    callee = self._marker.callee(node.function, uniform_result=True)
                    self._required += callee.uniform_arguments(node)
                case n.Apply() | n.Load():
                    self._required += tree.operands(node)

    def _mark(self, body: n.Block) -> n.Block:
        return tuple(map(self._mark_statement, body))

    def _mark_statement(self, stmt: n.Stmt) -> n.Stmt:
        # A collective, or a call that has one, is always the whole value of a Let or an Effect.
        match stmt:
            case n.Let(name, n.Collective() as value) if name in self.uniform:
                return replace(stmt, value=replace(value, op=UNIFORM + value.op))
            case n.Let(name, n.Call() as value) if name in self.uniform:
                callee = self._marker.callee(value.function, uniform_result=True)
                return replace(stmt, value=replace(value, function=callee.function.name))
        return tree.map_statement(stmt, lambda expr: expr, self._mark)
