"""Emits the statements of one gang.

Control flow that is the same in every lane is a plain branch. Otherwise both sides run, each under
a mask of its lanes. Code runs only while its mask has a lane, so a scalar store needs no mask.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from vyre.codegen.bounds import upper_bound
from vyre.codegen.llvm import collectives, operators
from vyre.codegen.llvm.code import Code, Value, like
from vyre.codegen.llvm.divergence import Divergence
from vyre.codegen.llvm.memory import Array, Memory
from vyre.codegen.llvm.regions import breaks
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.types import Type

_LIKELY = ", !prof !0"
_SHORT_LOOP = 4096
"""An innermost loop with visibly no more than this many trips is not counted as it runs."""
_CHEAP_NODES = 24
"""A side of an If that has no more nodes, and only computes, runs with no test of its mask."""


class Slot(NamedTuple):
    """Where a variable is that changes, or that outlasts its region."""

    address: str
    type: Type
    mask: str | None
    """The lanes that were on where it was declared. No others ever read it."""


@dataclass(frozen=True)
class _Loop:
    end: str
    running: str | None
    """The address of the mask of lanes that are still in it, if they may leave one by one."""


class Gang:
    """Emits blocks with no call, Return or barrier.

    `values` has what is fixed for the gang: the ids, parameters, lengths and variables.
    """

    def __init__(self, code: Code, memory: Memory, divergence: Divergence, body: n.Block) -> None:
        self._code, self._memory, self._divergence = code, memory, divergence
        self._changing = tree.assigned(body)
        self.values: dict[n.Expr, Value] = {}
        self.slots: dict[str, Slot] = {}
        self.arrays: dict[str, Array] = {}
        self.fuel = code.alloca("i64")
        self._mask: str | None = None
        self._loop: _Loop | None = None

    def block(self, body: n.Block) -> None:
        """Emits statements. Lanes that leave the loop are off for the rest of them."""
        code, mask, end = self._code, self._mask, self._code.fresh("end")
        for stmt in body:
            self._statement(stmt)
            if (loop := self._loop) and loop.running and breaks((stmt,)):
                self._mask = self._and(self._mask, self._load_mask(loop.running))
                code.only_if(code.any(self._mask), end)
        code.enter(end)
        self._mask = mask

    def _statement(self, stmt: n.Stmt) -> None:
        match stmt:
            case n.Let(name, value):
                self._let(name, self.value(value))
            case n.Assign(name, value):
                self._assign(name, self.value(value))
            case n.Store(buffer, index, value, view):
                place, stored = self.value(index), self.value(value)
                self._memory.store(self.arrays[buffer], place, stored, view, self._mask)
            case n.If():
                self._if(stmt)
            case n.Loop():
                self._for(stmt)
            case n.Break():
                self._break()

    def _let(self, name: str, value: Value) -> None:
        if name in self.slots:
            self.slots[name] = self.slots[name]._replace(mask=self._mask)
        elif name in self._changing:
            held = self._code.type(value.type, name in self._divergence.varying)
            self.slots[name] = Slot(self._code.alloca(held), value.type, self._mask)
        else:
            self.values[n.Var(name, value.type)] = value
            return
        self._assign(name, value)

    def _assign(self, name: str, value: Value) -> None:
        code, (address, type, mask) = self._code, self.slots[name]
        varies = name in self._divergence.varying
        text = code.held(value, varies)
        if varies and self._mask and self._mask != mask:
            old = self.value(n.Var(name, type)).text
            text = code.select(like(self._mask, Type.BOOL, True), type, True, text, old)
        code.do(f"store {code.type(type, varies)} {text}, ptr {address}, align 1")

    def value(self, expr: n.Expr) -> Value:
        """Emits an expression, and returns its value."""
        code = self._code
        match expr:
            case n.Var(name, type) if name in self.slots:
                varies, address = name in self._divergence.varying, self.slots[name].address
                text = code.let(f"load {code.type(type, varies)}, ptr {address}, align 1")
                return like(text, type, varies)
            case n.Literal():
                return operators.literal(expr)
            case n.Var() | n.Param() | n.Length() | n.Id():
                return self.values[expr]
        args = [*map(self.value, tree.operands(expr))]
        match expr:
            case n.Load(buffer, _, view):
                return self._memory.load(self.arrays[buffer], args[0], view)
            case n.Atomic(op, buffer):
                return self._memory.atomic(self.arrays[buffer], op, args, self._mask)
            case n.Collective():
                return collectives.exchanged(code, expr, args)
        assert isinstance(expr, n.Apply)
        return operators.applied(code, expr, args)

    def _and(self, mask: str | None, flags: str) -> str:
        return self._code.let(f"and <{self._code.lanes} x i1> {mask}, {flags}") if mask else flags

    def _not(self, flags: str) -> str:
        return self._code.let(f"xor <{self._code.lanes} x i1> {flags}, splat (i1 true)")

    def _load_mask(self, address: str) -> str:
        return self._code.let(f"load <{self._code.lanes} x i1>, ptr {address}")

    def _store_mask(self, mask: str | None, address: str) -> None:
        self._code.do(f"store <{self._code.lanes} x i1> {mask or 'splat (i1 true)'}, ptr {address}")

    def _if(self, stmt: n.If) -> None:
        code, condition, mask = self._code, self.value(stmt.condition), self._mask
        if not condition.varies:
            self.branch(
                condition.text, lambda: self.block(stmt.then), lambda: self.block(stmt.otherwise)
            )
            return
        for arm, flags in (
            (stmt.then, condition.text),
            (stmt.otherwise, self._not(condition.text)),
        ):
            self._mask, end = self._and(mask, flags), code.fresh("end")
            if not _is_cheap(arm):
                code.only_if(code.any(self._mask), end)
            self.block(arm)
            code.enter(end)
        self._mask = mask

    def branch(
        self, condition: str, then: Callable[[], None], otherwise: Callable[[], None]
    ) -> None:
        """Emits a plain branch on a scalar."""
        code, other, end = self._code, self._code.fresh("else"), self._code.fresh("end")
        code.only_if(condition, other)
        then()
        code.jump(end, other)
        otherwise()
        code.enter(end)

    def _break(self) -> None:
        assert self._loop
        if running := self._loop.running:
            assert self._mask
            self._store_mask(self._and(self._load_mask(running), self._not(self._mask)), running)
        else:
            self._code.jump(self._loop.end)

    def _for(self, loop: n.Loop) -> None:
        code, outer, mask = self._code, self._loop, self._mask
        start, stop = self.value(loop.start), self.value(loop.stop)
        running = None
        if loop.name in self._divergence.ragged:
            self._store_mask(mask, running := code.alloca(f"<{code.lanes} x i1>"))

        def body(in_range: str | None, end: str) -> None:
            if running:
                self._mask = self._and(in_range, self._load_mask(running))
                code.only_if(code.any(self._mask), end)
            self._loop = _Loop(end, running)
            self.block(loop.body)

        self.loop(loop.name, start, stop, loop.step, body, _cost_of_a_trip(loop))
        self._loop, self._mask = outer, mask

    def loop(
        self,
        name: str,
        start: Value,
        stop: Value,
        step: int,
        body: Callable[[str | None, str], None],
        cost: int,
    ) -> None:
        """Emits a loop. `body` gets the lanes in range, if they vary, and the exit's label.

        The loop counts how far it is from the start, in 64 bits, so that a large step cannot wrap.
        """
        code, varies = self._code, start.varies or stop.varies
        words, head, end = code.type(Type.U32, varies), code.fresh("loop"), code.fresh("end")
        ends = ((words, code.held(each, varies)) for each in (stop, start))
        length, address = code.intrinsic("usub.sat", words, *ends), code.alloca("i64")
        code.do(f"store i64 0, ptr {address}")
        code.enter(head)
        done = code.let(f"load i64, ptr {address}")
        limit = 1 << 32 if varies else code.let(f"zext i32 {length} to i64")
        code.only_if(code.let(f"icmp ult i64 {done}, {limit}"), end)
        self._spend(cost)
        offset = Value(code.let(f"trunc i64 {done} to i32"), Type.U32)
        counter = n.Var(name, Type.U32)
        added = n.Apply("add", (counter, counter), Type.U32)
        self.values[counter] = operators.applied(code, added, (start, offset))
        body(
            code.let(f"icmp ult {words} {code.held(offset, True)}, {length}") if varies else None,
            end,
        )
        code.do(f"store i64 {code.let(f'add i64 {done}, {step}')}, ptr {address}")
        code.jump(head, end)

    def _spend(self, cost: int) -> None:
        """Uses fuel. With none left the thread asks for more, and is told if it should stop."""
        if not cost:
            return
        code, empty, end = self._code, self._code.fresh("empty"), self._code.fresh("end")
        left = code.let(f"sub i64 {code.let(f'load i64, ptr {self.fuel}')}, {cost}")
        code.do(f"store i64 {left}, ptr {self.fuel}")
        code.only_if(code.let(f"icmp sgt i64 {left}, 0"), empty, _LIKELY)
        code.jump(end, empty)
        granted = code.let("call i64 %refuel(ptr %thread) cold")
        code.do(f"store i64 {granted}, ptr {self.fuel}")
        code.only_if(code.let(f"icmp ne i64 {granted}, 0"), "finish")
        code.enter(end)


def cost_of(body: n.Block) -> int:
    """Estimates the operations of a block, apart from the loops that count their own."""
    total = 0
    for stmt in body:
        total += 1 + sum(1 for _ in tree.walk(tree.operands(stmt)))
        if isinstance(stmt, n.If):
            total += max(cost_of(stmt.then), cost_of(stmt.otherwise))
        elif isinstance(stmt, n.Loop):
            total += (trips := _constant_trips(stmt)) and trips * cost_of(stmt.body)
    return total


def _constant_trips(loop: n.Loop) -> int:
    """Returns the most trips of a loop that is too short to count them as it runs, and else 0."""
    start = loop.start.value if isinstance(loop.start, n.Literal) else 0
    trips = len(range(start, upper_bound(loop.stop, {}), loop.step))
    is_innermost = not any(isinstance(node, n.Loop) for node in tree.walk(loop.body))
    return trips if trips <= (_SHORT_LOOP if is_innermost else 1) else 0


def _cost_of_a_trip(loop: n.Loop) -> int:
    return 0 if _constant_trips(loop) else 1 + cost_of(loop.body)


def _is_cheap(body: n.Block) -> bool:
    nodes = [*tree.walk(body)]
    plain = n.Let | n.Assign | n.Apply | n.Var | n.Literal | n.Param | n.Length | n.Id
    return len(nodes) <= _CHEAP_NODES and all(isinstance(node, plain) for node in nodes)
