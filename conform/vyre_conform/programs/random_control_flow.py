"""Random valid programs in which collectives steer the control flow around barriers.

The generator knows nothing about uniformity. It inserts random statements, and keeps each one that
the validator accepts, so its programs come as close to a divergent barrier as the validator allows.
Each invocation hashes what it sees into its own word of the output, so no two of them race.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vyre.backends.protocol import DispatchConfig
from vyre.ir import nodes as n
from vyre.ir import validate
from vyre.ir.builder import Names
from vyre.ir.operators import FOLDS, apply, u32
from vyre.ir.types import INTEGERS, Type
from vyre_conform.programs.random_programs import Case

_GROUPS = 2
_GROUP_SIZES = (1, 4, 16, 32, 48, 64, 256)
_FUNCTIONS = ("pure", "inner", "outer")
"""Each may call those before it. The first has no effects, so a call of it can be an operand."""
_PARAMETER = n.Param("k", Type.U32)
_OWN_TRACE = n.Load("trace", n.Id("global_id"), Type.U32)
_LEAVES: tuple[n.Expr, ...] = (*map(n.Id, n.IDS), _PARAMETER, n.Length("table"), _OWN_TRACE)


@dataclass(frozen=True)
class _Place:
    """What a statement may use where it is inserted."""

    function: str | None
    """None in the pass itself."""
    variables: tuple[str, ...]
    in_loop: bool = False

    @property
    def callees(self) -> Sequence[str]:
        return _FUNCTIONS[: _FUNCTIONS.index(self.function)] if self.function else _FUNCTIONS


def random_control_flow(rng: random.Random, attempts: int = 30) -> Case:
    """A program of one pass and three functions, after that many attempts to add a statement."""
    maker = _Maker(rng)
    program = maker.empty_program()
    for _ in range(attempts):
        if not validate(grown := maker.grow(program)):
            program = grown
    return Case(program, [rng.randbytes(32)], DispatchConfig({"k": rng.getrandbits(32)}))


def _var(name: str) -> n.Var:
    return n.Var(name, Type.U32)


def _record(value: n.Expr) -> n.Store:
    hashed = apply("add", apply("mul", _OWN_TRACE, u32(31)), value)
    return n.Store("trace", _OWN_TRACE.index, hashed, Type.U32)


class _Maker:
    def __init__(self, rng: random.Random) -> None:
        self.rng, self.names = rng, Names()
        self.group_size = rng.choice(_GROUP_SIZES)

    def empty_program(self) -> n.Program:
        buffers = (
            n.Buffer("table", Type.U32, n.Role.INPUT),
            n.Buffer("trace", Type.U32, n.Role.OUTPUT, u32(_GROUPS * self.group_size)),
        )
        args = (_var("a"), _var("b"))
        functions = tuple(n.Function(f, args, Type.U32, (n.Return(args[0]),)) for f in _FUNCTIONS)
        call = n.Let("called", n.Call("outer", (n.Id("group_id"), _PARAMETER), Type.U32))
        main = n.Pass("main", self.group_size, u32(_GROUPS), (call, _record(_var("called"))))
        return n.Program("random", buffers, (main,), (_PARAMETER,), functions)

    def grow(self, program: n.Program) -> n.Program:
        """The program with one more statement, which may make it invalid."""
        if self.rng.random() < 0.4:
            (main,) = program.steps
            assert isinstance(main, n.Pass)
            body = self.insert(main.body, _Place(None, ()))
            return replace(program, steps=(replace(main, body=body),))
        old = self.rng.choice(program.functions)
        new = replace(old, body=self.insert(old.body, _Place(old.name, ("a", "b"))))
        return replace(program, functions=tuple(new if f is old else f for f in program.functions))

    def insert(self, body: n.Block, place: _Place) -> n.Block:
        """Inserts into one of the block's statements, or before it. Later places are likelier."""
        if not body:
            return self.statements(place)
        at = max(self.rng.randrange(len(body)) for _ in range(2))
        declared = [s.name for s in body[:at] if isinstance(s, n.Let) and s.value.type is Type.U32]
        place = replace(place, variables=(*place.variables, *declared))
        stmt, changed = body[at], (*self.statements(place), body[at])
        match stmt:
            case n.If() if self.rng.random() < 0.5:
                changed = (replace(stmt, then=self.insert(stmt.then, place)),)
            case n.If() if self.rng.random() < 0.5:
                changed = (replace(stmt, otherwise=self.insert(stmt.otherwise, place)),)
            case n.Loop() if self.rng.random() < 0.9:
                inside = _Place(place.function, (*place.variables, stmt.name), in_loop=True)
                changed = (replace(stmt, body=self.insert(stmt.body, inside)),)
            case n.Return(value) if value and self.rng.random() < 0.4:
                changed = (n.Return(self.expr(place)),)
        return (*body[:at], *changed, *body[at + 1 :])

    def statements(self, place: _Place) -> n.Block:
        kinds = ["let", "if", "loop", "loop", "exit", *["assign"] * bool(place.variables)]
        if place.function != "pure":
            kinds += ["barrier", "collective", "collective", "collective", "call", "call"]
        name = self.names.fresh("v")
        match self.rng.choice(kinds):
            case "let":
                return (n.Let(name, self.expr(place)),)
            case "assign":
                return (n.Assign(self.rng.choice(place.variables[-3:]), self.expr(place)),)
            case "if":
                return (n.If(self.condition(place), self.statements(place)),)
            case "loop":
                start, stop = (apply("and", self.expr(place), u32(mask)) for mask in (1, 3))
                inside = _Place(place.function, (*place.variables, name), in_loop=True)
                return (n.Loop(name, start, stop, 1, self.statements(inside)),)
            case "exit" if place.in_loop and self.rng.random() < 0.7:
                return (n.If(self.condition(place), (n.Break(),)),)
            case "exit":
                result = self.expr(place) if place.function else None
                return (n.If(self.condition(place), (n.Return(result),)),)
            case "collective":
                return (*self.collective(name, place), *self.uses(_var(name), place))
            case "call":
                args = (self.expr(place), self.expr(place))
                call = n.Call(self.rng.choice(place.callees), args, Type.U32)
                return (n.Let(name, call), *self.uses(_var(name), place))
        return (n.Barrier(), _record(self.expr(place)))

    def uses(self, result: n.Var, place: _Place) -> n.Block:
        """Records the result of a collective or a call, and often returns it or steers by it."""
        chance = self.rng.random()
        if chance < 0.5 and place.function:
            return (_record(result), n.If(self.condition(place), (n.Return(result),)))
        if chance < 0.75:
            trips, body = apply("and", result, u32(3)), (n.Barrier(), _record(result))
            return (_record(result), n.Loop(self.names.fresh("trip"), u32(0), trips, 1, body))
        return (_record(result),)

    def collective(self, name: str, place: _Place) -> n.Block:
        """Declares a U32 that depends on every bit of the result of a collective."""
        op = self.rng.choice((*FOLDS, "scan", *["broadcast"] * 4))
        type = self.rng.choice(INTEGERS + (Type.BOOL,) * (op == "broadcast"))
        widest = self.group_size & -self.group_size
        width = widest if self.rng.random() < 0.85 else min(widest, 4)
        value = apply("cast", apply("add", self.expr(place), n.Id("local_id")), to=type)
        if type is not Type.BOOL:
            value = apply("mul", value, n.Literal(type.wrap(self.rng.getrandbits(64) | 1), type))
        args = (value, self.expr(place)) if op == "broadcast" else (value,)
        result = n.Var(self.names.fresh("result"), type)
        # The remainder by a prime moves the high bits into the low ones, which steer.
        mixed = apply("mod", apply("cast", result, to=Type.U64), n.Literal(65521, Type.U64))
        return (
            n.Let(result.name, n.Collective(op, args, width, type)),
            n.Let(name, apply("cast", mixed, to=Type.U32)),
        )

    def condition(self, place: _Place) -> n.Expr:
        return apply("eq", apply("and", self.expr(place), u32(3)), u32(self.rng.randrange(4)))

    def expr(self, place: _Place) -> n.Expr:
        chance = self.rng.random()
        if chance < 0.15:
            return apply(self.rng.choice(("add", "xor", "div")), self.expr(place), self.expr(place))
        if chance < 0.22:
            return n.Load("table", apply("and", self.expr(place), u32(7)), Type.U32)
        if chance < 0.29 and place.callees:
            return n.Call("pure", (self.expr(place), self.expr(place)), Type.U32)
        if chance < 0.8 and place.variables:
            return _var(self.rng.choice(place.variables[-3:]))
        return self.rng.choice(_LEAVES)
