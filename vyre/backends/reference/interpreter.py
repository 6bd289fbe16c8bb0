"""Runs a batch of workgroups in lockstep, one NumPy element an invocation.

A mask says which lanes a statement acts for. Lockstep makes every barrier hold by itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from vyre.backends.reference.memory import Memory
from vyre.ir import nodes as n
from vyre.ir.operators import FOLDS, OPERATORS, evaluate
from vyre.ir.types import Lanes, Type


@dataclass
class Frame:
    """The state of one call of a function."""

    variables: dict[str, Lanes] = field(default_factory=dict)
    result: Lanes | None = None
    returned: Lanes | None = None


class Batch:
    """Some consecutive workgroups of one dispatch."""

    def __init__(
        self,
        program: n.Program,
        kernel: n.Pass,
        group_count: int,
        groups: range,
        values: Mapping[str, int],
        storage: Mapping[str, Memory],
        *,
        unwritten: int,
    ) -> None:
        self.program, self.kernel, self.values = program, kernel, values
        self.buffers, self.unwritten = dict(storage), unwritten
        size = kernel.group_size
        self.lanes = len(groups) * size
        global_id = np.arange(groups.start * size, groups.stop * size, dtype=np.uint32)
        self.ids: dict[str, Lanes] = {
            "global_id": global_id,
            "local_id": global_id % np.uint32(size),
            "group_id": global_id // np.uint32(size),
            "group_count": Type.U32.lanes(group_count),
        }

    def run(self) -> None:
        """Runs the pass for these workgroups."""
        self.block(self.kernel.body, Frame(), np.ones(self.lanes, bool))

    def memory(self, name: str) -> Memory:
        """A buffer. Those of a workgroup or an invocation are made when first touched."""
        if name not in self.buffers:
            buffer = self.program.buffer[name]
            sharers = self.kernel.group_size if buffer.role is n.Role.WORKGROUP else 1
            owners = np.arange(self.lanes) // sharers
            self.buffers[name] = Memory(buffer, self.values[name], self.unwritten, owners=owners)
        return self.buffers[name]

    def block(self, body: n.Block, frame: Frame, active: Lanes) -> Lanes:
        """Runs statements, and gives the lanes that reach their end."""
        for stmt in body:
            reached = self.statement(stmt, frame, active)
            if reached is not active and not reached.any():
                return reached
            active = reached
        return active

    def statement(self, stmt: n.Stmt, frame: Frame, active: Lanes) -> Lanes:
        """Runs a statement, and gives the lanes that go on to the next."""
        match stmt:
            case n.Let():
                frame.variables[stmt.name] = self.value(stmt.value, frame, active)
            case n.Assign():
                value = self.value(stmt.value, frame, active)
                frame.variables[stmt.name] = _merge(active, value, frame.variables[stmt.name])
            case n.Store():
                index, value = (self.value(e, frame, active) for e in (stmt.index, stmt.value))
                self.memory(stmt.buffer).store(stmt.view, index, value, active)
            case n.Effect():
                self.value(stmt.value, frame, active)
            case n.If():
                condition = self.value(stmt.condition, frame, active)
                arms = ((stmt.then, active & condition), (stmt.otherwise, active & ~condition))
                then, otherwise = (self.block(b, frame, m) if m.any() else m for b, m in arms)
                return np.asarray(then | otherwise)
            case n.Loop():
                return self.loop(stmt, frame, active)
            case n.Break():
                return np.zeros_like(active)
            case n.Return():
                if stmt.value:
                    value = self.value(stmt.value, frame, active)
                    earlier = value if frame.result is None else frame.result
                    frame.result = _merge(active, value, earlier)
                frame.returned = active if frame.returned is None else frame.returned | active
                return np.zeros_like(active)
        return active

    def loop(self, loop: n.Loop, frame: Frame, active: Lanes) -> Lanes:
        """Runs a loop until its last lane is done."""
        counter = self.value(loop.start, frame, active).astype(np.uint64)
        stop, running = self.value(loop.stop, frame, active), active
        while (running := running & (counter < stop)).any():
            frame.variables[loop.name] = counter.astype(np.uint32)
            running = self.block(loop.body, frame, running)
            counter = counter + loop.step
        return active if frame.returned is None else np.asarray(active & ~frame.returned)

    def value(self, expr: n.Expr, frame: Frame, active: Lanes) -> Lanes:
        """An expression's value in each lane. What it is in the inactive ones means nothing."""
        match expr:
            case n.Var():
                return frame.variables[expr.name]
            case n.Literal():
                return expr.type.lanes(expr.value)
            case n.Param(name) | n.Length(name):
                return expr.type.lanes(self.values[name])
            case n.Id():
                return self.ids[expr.name]
            case n.Load():
                index = self.value(expr.index, frame, active)
                return self.memory(expr.buffer).load(expr.view, index)
        args = [self.value(arg, frame, active) for arg in expr.args]
        match expr:
            case n.Apply():
                return evaluate(expr.op, args, expr.type)
            case n.Atomic():
                return self.memory(expr.buffer).atomic(expr.op, args[0], args[1:], active)
            case n.Collective():
                teams = [np.broadcast_to(arg, self.lanes).reshape(-1, expr.width) for arg in args]
                return np.broadcast_to(_collective(expr.op, *teams), teams[0].shape).ravel()
        function = self.program.function[expr.function]
        callee = Frame({arg.name: value for arg, value in zip(function.args, args, strict=True)})
        self.block(function.body, callee, active)
        return active if callee.result is None else callee.result


def _merge(active: Lanes, new: Lanes, old: Lanes) -> Lanes:
    return new if active.all() else np.where(active, new, old)


def _collective(op: str, teams: Lanes, second: Lanes | None = None) -> Lanes:
    """A collective's results, for an array with one row a team."""
    width = teams.shape[1]
    if second is None:
        if op == "scan":
            return np.asarray(np.cumsum(teams, axis=1, dtype=teams.dtype) - teams)
        while teams.shape[1] > 1:
            teams = OPERATORS[FOLDS[op]].meaning(*np.hsplit(teams, 2))
        return teams
    if op == "broadcast":
        return np.take_along_axis(teams, second % width, axis=1)
    keys = teams & np.uint32((1 << int(second[0, 0])) - 1)
    lanes = np.arange(width, dtype=np.uint32)
    weights = ((lanes > k) if op == "rank" else np.uint32(1 << k) for k in range(width))
    terms = ((keys == keys[:, k : k + 1]) * weight for k, weight in enumerate(weights))
    return reduce(np.add, terms, np.zeros_like(keys))
