"""Random valid programs of all the exact IR, whose results are the same in any schedule.

No two invocations race: each writes only its own slots, reads another's only across barriers, and
shares only atomics that commute and whose values it drops.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from vyre.backends.protocol import DispatchConfig
from vyre.ir import nodes as n
from vyre.ir.builder import Names
from vyre.ir.byte_products import TEAM, TILE_OPERANDS, TILE_PRODUCTS
from vyre.ir.operators import ATOMICS, EXACT, FOLDS, OPERATORS, accepts, u32
from vyre.ir.types import ELEMENTS, FLOATS, INTEGERS, REALS, SCALARS, VALUES, VECTORS, WORDS, Type
from vyre_conform.cases import witnesses

_T = TypeVar("_T")

_AWKWARD_NAMES = ("x", "min", "filter", "params", "vec4", "local_id", "_", "vy_status", "out", "t")
# A complex number is a vector of words to the IR, but for the type of its buffer.
_ELEMENTS, _VALUES, _VECTORS = (
    tuple(type for type in each if not type.complex) for each in (ELEMENTS, VALUES, VECTORS)
)
_PRIVATE = [type for type in INTEGERS + _VECTORS if type.size >= 4]
_LOCAL_ID, _GLOBAL_ID = n.Id("local_id"), n.Id("global_id")


@dataclass(frozen=True)
class Case:
    """A program with what to dispatch it on."""

    program: n.Program
    inputs: list[bytes]
    config: DispatchConfig


@dataclass
class _Scope:
    variables: list[n.Var] = field(default_factory=list)
    assignable: list[n.Var] = field(default_factory=list)
    uniform: bool = False
    """Whether the whole workgroup is sure to get here."""
    in_loop: bool = False
    result: Type | None = None
    """What the function returns; None in the pass itself, which alone has effects."""

    def inner(self, *, uniform: bool = False, in_loop: bool | None = None) -> "_Scope":
        loop = self.in_loop if in_loop is None else in_loop
        return _Scope([*self.variables], [*self.assignable], uniform, loop, self.result)


def random_case(rng: random.Random, statements: int = 24) -> Case:
    """Returns a program of one pass with about that many statements, and its inputs."""
    return _Maker(rng).case(statements)


def _operand_types(op: str, source: Type, result: Type) -> list[Type]:
    if op == "select":
        return [Type.BOOL, result, result]
    if op == "pack" and result.size >= 4:
        return [Type.U32] * (result.size // 4)
    return [source] * (OPERATORS[op].arity if op in OPERATORS else 1)


class _Maker:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.numbers = np.random.default_rng(rng.getrandbits(64))
        self.names = Names()
        self.group_size = self.pick((1, 4, 16, 64))
        self.groups = rng.randint(1, 3)
        self.inputs = [self.buffer(type, n.Role.INPUT) for type in rng.sample(_ELEMENTS, 4)]
        self.parameters = [n.Param(self.name(), type) for type in rng.sample(SCALARS + FLOATS, 2)]
        self.functions: list[n.Function] = []
        self.slots = 0
        self.total_op = self.pick(list(FOLDS.values()))
        lanes = self.group_size * self.groups
        self.totals = self.buffer(Type.U32, n.Role.OUTPUT, 5)
        self.own_words = self.buffer(Type.U32, n.Role.OUTPUT, lanes - 1)
        self.own_items = self.buffer(self.pick(_ELEMENTS), n.Role.OUTPUT, 2 * lanes + 1)
        self.shared = self.buffer(
            self.pick((*_VALUES, Type.BYTES)), n.Role.WORKGROUP, self.group_size
        )
        self.private = self.buffer(self.pick(_PRIVATE), n.Role.PRIVATE, 3)
        self.log = self.names.fresh("log")

    def pick(self, choices: Sequence[_T]) -> _T:
        return self.rng.choice(choices)

    def name(self) -> str:
        return self.names.fresh(self.pick(_AWKWARD_NAMES))

    def buffer(self, type: Type, role: n.Role, length: int | None = None) -> n.Buffer:
        return n.Buffer(self.name(), type, role, None if length is None else u32(length))

    def case(self, statements: int) -> Case:
        for _ in range(2):
            self.functions.append(self.function())
        body = self.block(_Scope(uniform=True), statements, depth=2)
        log = n.Buffer(
            self.log, Type.VEC4, n.Role.OUTPUT, u32(self.slots * self.groups * self.group_size)
        )
        buffers = (
            *self.inputs,
            self.totals,
            self.own_words,
            self.own_items,
            log,
            self.shared,
            self.private,
        )
        main = n.Pass("main", self.group_size, u32(self.groups), body)
        program = n.Program(
            "random", buffers, (main,), tuple(self.parameters), tuple(self.functions)
        )
        inputs = [self.values(b.type, self.pick((0, 1, 7, 61, 200))).tobytes() for b in self.inputs]
        return Case(
            program,
            inputs,
            DispatchConfig({p.name: self.literal(p.type).value for p in self.parameters}),
        )

    def values(self, type: Type, count: int) -> np.ndarray:
        edges = self.numbers.choice(witnesses.boundaries(type), count)
        return np.where(
            self.numbers.random(count) < 0.4, edges, witnesses.random(type, count, self.numbers)
        )

    def literal(self, type: Type) -> n.Literal:
        if type in _VECTORS:
            return n.Literal(self.rng.getrandbits(type.bits), type)
        return n.Literal(type.wrap(int.from_bytes(self.values(type, 1).tobytes(), "little")), type)

    def function(self) -> n.Function:
        args = [n.Var(self.name(), self.pick(_VALUES)) for _ in range(self.rng.randint(0, 3))]
        result = self.pick(_VALUES)
        scope = _Scope([*args], result=result)
        body = (
            *self.block(scope, self.rng.randint(0, 4), depth=2),
            n.Return(self.expr(result, scope)),
        )
        return n.Function(self.name(), tuple(args), result, body)

    def block(self, scope: _Scope, count: int, depth: int) -> n.Block:
        known = len(scope.variables)
        body = [stmt for _ in range(count) for stmt in self.statement(scope, depth)]
        if scope.result is None:
            body += [self.record(var) for var in scope.variables[known:]]
        return tuple(body)

    def record(self, value: n.Expr) -> n.Store:
        """Writes a value to a slot of the log that is the invocation's alone."""
        if value.type.size < 8:
            op = "bitcast" if value.type.floating else "cast"
            value = n.Apply("pack", (n.Apply(op, (value,), Type.U32),) * 4, Type.VEC4)
        elif value.type.size == 8:
            pair = n.Apply("bitcast", (value,), Type.VEC2)
            words = tuple(n.Apply("lane", (pair, u32(k % 2)), Type.U32) for k in range(4))
            value = n.Apply("pack", words, Type.VEC4)
        self.slots += 1
        first = u32((self.slots - 1) * self.groups * self.group_size)
        return n.Store(self.log, n.Apply("add", (first, _GLOBAL_ID), Type.U32), value, Type.VEC4)

    def let(self, scope: _Scope, value: n.Expr) -> n.Let:
        var = n.Var(self.name(), value.type)
        scope.variables.append(var)
        scope.assignable.append(var)
        return n.Let(var.name, value)

    def statement(self, scope: _Scope, depth: int) -> list[n.Stmt]:
        kinds = ["let"] * 4
        if scope.assignable:
            kinds += ["assign"] * 2
        if depth > 0:
            kinds += ["if", "loop"]
        if not scope.uniform and (scope.in_loop or depth < 2):
            kinds += ["exit"]
        if scope.result is None:
            kinds += ["store", "atomic"]
        if scope.uniform:
            kinds += ["exchange", "collective"]
        match self.pick(kinds):
            case "let":
                type = self.pick((*INTEGERS, *REALS, *_VALUES))
                return [self.let(scope, self.expr(type, scope))]
            case "assign":
                var = self.pick(scope.assignable)
                return [n.Assign(var.name, self.expr(var.type, scope))]
            case "if":
                arms = (self.block(scope.inner(), self.rng.randint(0, 3), depth - 1) for _ in "ab")
                return [n.If(self.expr(Type.BOOL, scope), *arms)]
            case "loop":
                return [self.loop(scope, depth)]
            case "exit" if scope.in_loop and (scope.result is None or self.rng.random() < 0.5):
                return [n.If(self.expr(Type.BOOL, scope), (n.Break(),))]
            case "exit" if scope.result:
                return [
                    n.If(self.expr(Type.BOOL, scope), (n.Return(self.expr(scope.result, scope)),))
                ]
            case "store":
                return self.store(scope)
            case "atomic":
                return [self.atomic(scope)]
            case "exchange":
                type, name = self.shared.type, self.shared.name
                write = n.Store(name, _LOCAL_ID, self.expr(type.loaded, scope), type)
                early = self.let(scope, self.load(self.shared, scope))
                read = self.let(scope, self.load(self.shared, scope))
                return [early, n.Barrier(), write, n.Barrier(), read]
            case "collective":
                return [self.let(scope, self.collective(scope))]
        return []

    def loop(self, scope: _Scope, depth: int) -> n.Loop:
        uniform = scope.uniform and self.rng.random() < 0.4
        start = u32(self.pick((0, 1, Type.U32.max - 7)))
        trips = u32(self.rng.randint(0, 3)) if uniform else self.small(scope, 7)
        inner = scope.inner(uniform=uniform, in_loop=not uniform)
        counter = n.Var(self.name(), Type.U32)
        inner.variables.append(counter)
        body = self.block(inner, self.rng.randint(1, 3), depth - 1)
        stop = n.Apply("add", (start, trips), Type.U32)
        return n.Loop(counter.name, start, stop, self.pick((1, 1, 3)), body)

    def store(self, scope: _Scope) -> list[n.Stmt]:
        if self.rng.random() < 0.5:
            view = self.pick((self.private.type, *WORDS.values()))
            write = n.Store(self.private.name, self.small(scope, 3), self.expr(view, scope), view)
            return [write, self.let(scope, self.load(self.private, scope))]
        type = self.own_items.type
        return [n.Store(self.own_items.name, _GLOBAL_ID, self.expr(type.loaded, scope), type)]

    def atomic(self, scope: _Scope) -> n.Stmt:
        if self.rng.random() < 0.4:
            args = (self.small(scope, 7), self.expr(Type.U32, scope))
            return n.Effect(n.Atomic(self.total_op, self.totals.name, args))
        op = self.pick(list(ATOMICS))
        operands = [self.small(scope, self.pick((1, Type.U32.max))) for _ in range(ATOMICS[op])]
        return self.let(scope, n.Atomic(op, self.own_words.name, (_GLOBAL_ID, *operands)))

    def collective(self, scope: _Scope) -> n.Collective:
        op = self.pick((*FOLDS, "scan", "scan", "broadcast", "broadcast", "rank", "peers"))
        if self.group_size % TEAM == 0 and self.rng.random() < 0.1:
            factors = tuple(self.expr(each, scope) for each in TILE_OPERANDS)
            return n.Collective(self.pick([*TILE_PRODUCTS]), factors, TEAM, TILE_OPERANDS[-1])
        widest = min(self.group_size, 32 if op == "peers" else 64)
        width = self.pick([w for w in (1, 2, 4, 8, 16, 32, 64, widest) if w <= widest])
        if op in ("rank", "peers"):
            args = (self.expr(Type.U32, scope), u32(self.pick((1, 2, 8, 32))))
            return n.Collective(op, args, width, Type.U32)
        value = self.expr(self.pick(SCALARS if op == "broadcast" else INTEGERS), scope)
        lane = self.expr(Type.U32, scope)
        return n.Collective(op, (value, lane) if op == "broadcast" else (value,), width, value.type)

    def small(self, scope: _Scope, mask: int) -> n.Expr:
        return n.Apply("and", (self.expr(Type.U32, scope, 1), u32(mask)), Type.U32)

    def load(self, buffer: n.Buffer, scope: _Scope) -> n.Load:
        index = self.small(scope, self.pick((1, 3, 63, Type.U32.max)))
        return n.Load(buffer.name, index, self.pick((buffer.type, buffer.type, *WORDS.values())))

    def leaf(self, type: Type, scope: _Scope) -> n.Expr:
        index = self.pick((_GLOBAL_ID, _LOCAL_ID))
        loads = [
            n.Load(b.name, index, view) for b in self.inputs for view in (b.type, *WORDS.values())
        ]
        others: list[n.Expr] = [
            *self.parameters,
            *map(n.Id, n.IDS),
            *(n.Length(b.name) for b in self.inputs),
        ]
        pools: list[Sequence[n.Expr]] = [scope.variables, scope.variables, loads, loads, others]
        fitting = [each for each in self.pick(pools) if each.type is type]
        return self.pick(fitting) if fitting and self.rng.random() < 0.85 else self.literal(type)

    def expr(self, type: Type, scope: _Scope, depth: int = 3) -> n.Expr:
        """Tries random shapes until one has the type."""
        while depth and self.rng.random() < 0.97:
            op = self.pick(
                (*EXACT, "cast", "cast", "bitcast", "select", "pack", "lane", "call", "load")
            )
            source = self.pick((type, self.pick(_VALUES)))
            if op == "load":
                if (load := self.load(self.pick(self.inputs), scope)).type is type:
                    return load
                continue
            if op == "call":
                for each in (each for each in self.functions if each.result is type):
                    args = tuple(self.expr(arg.type, scope, depth - 1) for arg in each.args)
                    return n.Call(each.name, args, type)
                continue
            types = _operand_types(op, source, type)
            which = u32(self.rng.randrange(4))
            lane = (which,) if op == "lane" else ()
            if accepts(op, [*(n.Var("", each) for each in types), *lane], type):
                below = (self.expr(each, scope, self.rng.randrange(depth)) for each in types)
                return n.Apply(op, (*below, *lane), type)
        return self.leaf(type, scope)
