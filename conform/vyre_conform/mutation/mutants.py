"""Mutants: an op's program with one small change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from vyre.errors import Location
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.operators import apply, u32
from vyre.ir.types import FLOATS, NUMBERS, SCALARS, Type, promote

_SWAPS = {
    "add": "sub",
    "sub": "add",
    "mul": "add",
    "mul_hi": "mul",
    "div": "mod",
    "mod": "div",
    "and": "or",
    "or": "and",
    "xor": "or",
    "shl": "shr",
    "shr": "shl",
    "min": "max",
    "max": "min",
    "neg": "not",
    "popcount": "clz",
    "clz": "ctz",
    "ctz": "clz",
    "reverse_bits": "not",
    "eq": "ne",
    "ne": "eq",
    "lt": "le",
    "le": "lt",
    "gt": "ge",
    "ge": "gt",
    "sum": "or",
}
_ASYMMETRIC = {"eq": "lt", "ne": "lt"} | dict.fromkeys(
    ("and", "or", "xor", "min", "max", "mul", "mul_hi"), "sub"
)
_DROPPED = {
    n.Barrier: "barrier",
    n.Store: "store",
    n.Assign: "assignment",
    n.Effect: "call",
    n.Break: "break",
}


@dataclass(frozen=True)
class Mutant:
    """`change` says what differs in the statement at `at`. The program may be invalid."""

    program: n.Program
    change: str
    at: Location


def mutants(program: n.Program) -> Iterator[Mutant]:
    """Yields every mutant of the code that comes from the op's own spec and helpers."""

    def own(at: Location | None) -> bool:
        return at is not None and ":" not in at.origin

    for k, function in enumerate(program.functions):
        for body, change, at in _of_block(function.body):
            changed = replace(function, body=body, intrinsics=())
            functions = (*program.functions[:k], changed, *program.functions[k + 1 :])
            if at and own(at):
                yield Mutant(replace(program, functions=functions), change, at)
    for kernel in tree.passes(program):
        for body, change, at in _of_block(kernel.body):
            if at and own(at):
                swap = partial(_swapped, replace(kernel, body=body))
                steps = tree.map_passes(program.steps, swap)
                yield Mutant(replace(program, steps=steps), change, at)


def estimate_alone(program: n.Program, key: str) -> n.Program:
    """Returns an op's variant without the op's own kernel: it gives NaN where it declines."""
    kernel = next(each for each in program.functions if each.op == key)
    nan = n.Literal(kernel.result.literal(float("nan")), kernel.result)

    def change(expr: n.Expr) -> n.Expr:
        is_kernel = isinstance(expr, n.Call) and expr.function == kernel.name
        return nan if is_kernel else tree.map_operands(expr, change)

    program = tree.map_program(program, change, lambda body: tree.map_block(body, change))
    bodies = [stmt for each in tree.passes(program) for stmt in each.body]
    reached = tree.reach(bodies, {each.name: each for each in program.functions})
    called = {node.function for node in reached if isinstance(node, n.Call)}
    return replace(program, functions=tuple(x for x in program.functions if x.name in called))


def _swapped(changed: n.Pass, kernel: n.Pass) -> n.Pass:
    return changed if kernel.name == changed.name else kernel


def _of_block(body: n.Block) -> Iterator[tuple[n.Block, str, Location | None]]:
    for k, stmt in enumerate(body):
        if type(stmt) in _DROPPED:
            yield (*body[:k], *body[k + 1 :]), f"dropped {_DROPPED[type(stmt)]}", stmt.at
        for changed, change, at in _of_statement(stmt):
            yield (*body[:k], changed, *body[k + 1 :]), change, at


def _of_statement(stmt: n.Stmt) -> Iterator[tuple[n.Stmt, str, Location | None]]:
    for operands, change in _of_operands(tree.operands(stmt)):
        yield tree.map_statement(stmt, _in_turn(operands), tuple), change, stmt.at
    match stmt:
        case n.Return(value) if value and value.type in SCALARS:
            yield replace(stmt, value=apply("not", value)), "complemented result", stmt.at
            yield replace(stmt, value=n.Literal(0, value.type)), "result to 0", stmt.at
        case n.Return(value) if value and value.type in FLOATS:
            yield replace(stmt, value=n.Literal(0, value.type)), "result to 0", stmt.at
            wide = apply("cast", value, to=promote(value.type, Type.F32))
            negated = apply("cast", apply("neg", wide), to=value.type)
            yield replace(stmt, value=negated), "negated result", stmt.at
        case n.Store():
            yield replace(stmt, index=apply("add", stmt.index, u32(1))), "index + 1", stmt.at
        case n.If():
            swapped = replace(stmt, then=stmt.otherwise, otherwise=stmt.then)
            yield swapped, "swapped branches", stmt.at
            for body, change, at in _of_block(stmt.then):
                yield replace(stmt, then=body), change, at
            for body, change, at in _of_block(stmt.otherwise):
                yield replace(stmt, otherwise=body), change, at
        case n.Loop():
            for body, change, at in _of_block(stmt.body):
                yield replace(stmt, body=body), change, at


def _in_turn(operands: tuple[n.Expr, ...]) -> Callable[[n.Expr], n.Expr]:
    remaining = iter(operands)
    return lambda _: next(remaining)


def _of_operands(operands: tuple[n.Expr, ...]) -> Iterator[tuple[tuple[n.Expr, ...], str]]:
    for k, operand in enumerate(operands):
        for changed, change in _of_expression(operand):
            yield (*operands[:k], changed, *operands[k + 1 :]), change


def _of_expression(expr: n.Expr) -> Iterator[tuple[n.Expr, str]]:
    match expr:
        case n.Literal(value, type) if type in SCALARS:
            yield n.Literal(type.wrap(value + 1), type), "constant + 1"
        case n.Load():
            yield replace(expr, index=apply("add", expr.index, u32(1))), "index + 1"
        case n.Apply("select", (condition, yes, no)):
            yield replace(expr, args=(condition, no, yes)), "swapped branches"
        case n.Apply("not", (operand,)):
            yield operand, "dropped not"
        case n.Apply(op) | n.Atomic(op) | n.Collective(op) if op in _SWAPS:
            yield replace(expr, op=_SWAPS[op]), f"{op} to {_SWAPS[op]}"
    # These break the symmetry that the swaps above keep.
    if isinstance(expr, n.Apply) and expr.op in _ASYMMETRIC and expr.args[0].type in NUMBERS:
        yield replace(expr, op=_ASYMMETRIC[expr.op]), f"{expr.op} to {_ASYMMETRIC[expr.op]}"
    if isinstance(expr, n.Apply) and expr.op == "or":
        yield expr.args[0], "dropped operand"
    for operands, change in _of_operands(tree.operands(expr)):
        yield tree.map_operands(expr, _in_turn(operands)), change
