"""Runs a batch of workgroups in lockstep, one NumPy element an invocation.

A mask says which lanes a statement acts for. Lockstep makes every barrier hold by itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce

import numpy as np
from numpy import count_nonzero as count

from vyre.backends.reference.debugging import Listener, Printout
from vyre.backends.reference.memory import Memory
from vyre.ir import nodes as n
from vyre.ir.byte_products import TILE_PRODUCTS, tile_product
from vyre.ir.operators import FOLDS, OPERATORS, evaluate
from vyre.ir.tree import operands, reach
from vyre.ir.types import Lanes, Type

_BATCH_LANES = 1 << 15
"""Invocations that run in lockstep: enough to hide Python, few enough to stay in the cache."""


@dataclass
class _Frame:
    """The state of one call of a function."""

    variables: dict[str, Lanes] = field(default_factory=dict)
    result: Lanes | None = None
    returned: Lanes | None = None


@dataclass(frozen=True)
class Dispatch:
    """One run of a pass. `values` has the parameters and the buffers' lengths."""

    program: n.Program
    kernel: n.Pass
    group_count: int
    values: Mapping[str, int]
    storage: Mapping[str, Memory]
    unwritten: int

    def batches(self, most_groups: int) -> list[range]:
        """The workgroups that run together."""
        stride = min(max(_BATCH_LANES // self.kernel.group_size, 1), most_groups)
        groups = range(self.group_count)
        return [groups[first : first + stride] for first in groups[::stride]]


class Batch:
    """Some consecutive workgroups of one dispatch."""

    def __init__(self, dispatch: Dispatch, groups: range, printout: Printout | None = None) -> None:
        self.program, self.kernel, self.values = dispatch.program, dispatch.kernel, dispatch.values
        self.buffers, self.unwritten = dict(dispatch.storage), dispatch.unwritten
        size = self.kernel.group_size
        self.lanes = len(groups) * size
        global_id = np.arange(groups.start * size, groups.stop * size, dtype=np.uint32)
        self.ids: dict[str, Lanes] = {
            "global_id": global_id,
            "local_id": global_id % np.uint32(size),
            "group_id": global_id // np.uint32(size),
            "group_count": Type.U32.lanes(dispatch.group_count),
        }
        self.listener = Listener(self.program, self.kernel, global_id, printout)

    def run(self) -> None:
        """Runs the pass for these workgroups."""
        self.block(self.kernel.body, _Frame(), np.ones(self.lanes, bool))

    def memory(self, name: str) -> Memory:
        """A buffer. Those of a workgroup or an invocation are made when first touched."""
        if name not in self.buffers:
            buffer = self.program.buffer[name]
            sharers = self.kernel.group_size if buffer.role is n.Role.WORKGROUP else 1
            owners = np.arange(self.lanes) // sharers
            self.buffers[name] = Memory(buffer, self.values[name], self.unwritten, owners=owners)
        return self.buffers[name]

    def atomic(self, op: str, name: str, args: list[Lanes], active: Lanes) -> Lanes:
        """Applies an atomic to a buffer, at the index `args[0]`."""
        kind = "atomic read" if op == "load" else "atomic write"
        self.touch(kind, name, Type.U32, args[0], active)
        return self.memory(name).atomic(op, args[0], args[1:], active)

    def touch(self, kind: str, name: str, view: Type, index: Lanes, active: Lanes) -> None:
        """Hears of each access to memory before it is made."""

    def barrier(self, active: Lanes) -> None:
        """Hears of each barrier."""

    def trip(self, running: Lanes) -> None:
        """Hears of each trip of a loop."""

    def block(self, body: n.Block, frame: _Frame, active: Lanes) -> Lanes:
        """Runs statements, and gives the lanes that reach their end."""
        for stmt in body:
            reached = self.statement(stmt, frame, active)
            if reached is not active and not count(reached):
                return reached
            active = reached
        return active

    def statement(self, stmt: n.Stmt, frame: _Frame, active: Lanes) -> Lanes:
        """Runs a statement, and gives the lanes that go on to the next."""
        if type(stmt) is n.Let:
            frame.variables[stmt.name] = self.value(stmt.value, frame, active)
            return active
        match stmt:
            case n.Assign():
                value = self.value(stmt.value, frame, active)
                frame.variables[stmt.name] = _merge(active, value, frame.variables[stmt.name])
            case n.If():
                taken = active & self.value(stmt.condition, frame, active)
                arms = ((stmt.then, taken), (stmt.otherwise, active ^ taken))
                then, otherwise = (self.block(b, frame, m) if count(m) else m for b, m in arms)
                return np.asarray(then | otherwise)
            case n.Store():
                index, value = (self.value(e, frame, active) for e in (stmt.index, stmt.value))
                self.touch("write", stmt.buffer, stmt.view, index, active)
                self.memory(stmt.buffer).store(stmt.view, index, value, active)
            case n.Effect():
                self.value(stmt.value, frame, active)
            case n.Loop():
                return self.loop(stmt, frame, active)
            case n.Barrier():
                self.barrier(active)
            case n.Break():
                return np.zeros_like(active)
            case n.Return():
                if stmt.value:
                    value = self.value(stmt.value, frame, active)
                    earlier = value if frame.result is None else frame.result
                    frame.result = _merge(active, value, earlier)
                frame.returned = active if frame.returned is None else frame.returned | active
                return np.zeros_like(active)
            case n.Debug():
                self.debug(stmt, frame, active)
            case n.Note():
                self.listener.hear(stmt, [self.value(x, frame, active) for x in stmt.args], active)
        return active

    def debug(self, stmt: n.Debug, frame: _Frame, active: Lanes) -> None:
        """Runs the body of a Debug, and undoes what it does to variables and private arrays."""
        written = {x.buffer for x in reach(stmt.body, self.program.function) if type(x) is n.Store}
        saved = {name: self.memory(name).rows.copy() for name in written}
        self.block(stmt.body, _Frame(dict(frame.variables)), active)
        for name, rows in saved.items():
            self.memory(name).rows[:] = rows

    def loop(self, loop: n.Loop, frame: _Frame, active: Lanes) -> Lanes:
        """Runs a loop until its last lane is done."""
        counter = self.value(loop.start, frame, active).astype(np.uint64)
        stop, running = self.value(loop.stop, frame, active), active
        while count(running := running & (counter < stop)):
            self.trip(running)
            frame.variables[loop.name] = counter.astype(np.uint32)
            running = self.block(loop.body, frame, running)
            counter = counter + loop.step
        return active if frame.returned is None else np.asarray(active & ~frame.returned)

    def value(self, expr: n.Expr, frame: _Frame, active: Lanes) -> Lanes:
        """An expression's value in each lane. What it is in the inactive ones means nothing."""
        # Nine nodes in ten are of these kinds, and `match` would take as long as their work.
        if type(expr) is n.Var:
            return frame.variables[expr.name]
        if type(expr) is n.Apply:
            return evaluate(expr.op, [self.value(a, frame, active) for a in expr.args], expr.type)
        if type(expr) is n.Literal:
            return _constant(expr.type, expr.value)
        match expr:
            case n.Load():
                index = self.value(expr.index, frame, active)
                self.touch("read", expr.buffer, expr.view, index, active)
                return self.memory(expr.buffer).load(expr.view, index)
            case n.Param(name) | n.Length(name):
                return _constant(expr.type, self.values[name])
            case n.Id():
                return self.ids[expr.name]
        args = [self.value(arg, frame, active) for arg in operands(expr)]
        match expr:
            case n.Atomic():
                return self.atomic(expr.op, expr.buffer, args, active)
            case n.Collective():
                teams = [np.broadcast_to(arg, self.lanes).reshape(-1, expr.width) for arg in args]
                if expr.op in TILE_PRODUCTS:
                    return tile_product(expr.op, *teams)
                return np.broadcast_to(_collective(expr.op, *teams), teams[0].shape).ravel()
        assert isinstance(expr, n.Call)
        function = self.program.function[expr.function]
        callee = _Frame({arg.name: value for arg, value in zip(function.args, args, strict=True)})
        self.block(function.body, callee, active)
        return active if callee.result is None else callee.result


_constant = lru_cache(4096)(Type.lanes)


def _merge(active: Lanes, new: Lanes, old: Lanes) -> Lanes:
    return new if count(active) == len(active) else np.where(active, new, old)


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
