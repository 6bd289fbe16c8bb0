"""Walking and rebuilding IR trees."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from vyre.ir import nodes as n

Node = n.Expr | n.Stmt

ACCESSES = (n.Load, n.Store, n.Atomic)
"""The nodes that touch a buffer's contents."""
EFFECTS = (n.Store, n.Atomic, n.Barrier, n.Collective)
"""Those that write memory or involve other invocations."""

_OPERANDS: dict[type, Callable[[Any], tuple[n.Expr, ...]]] = {
    **dict.fromkeys((n.Apply, n.Call, n.Atomic, n.Collective, n.Note), attrgetter("args")),
    **dict.fromkeys((n.Let, n.Assign, n.Effect), lambda stmt: (stmt.value,)),
    n.Load: lambda load: (load.index,),
    n.Store: attrgetter("index", "value"),
    n.If: lambda branch: (branch.condition,),
    n.Loop: attrgetter("start", "stop"),
    n.Return: lambda stmt: (stmt.value,) if stmt.value else (),
}
_CHILDREN: dict[type, Callable[[Any], tuple[Node, ...]]] = {
    **_OPERANDS,
    n.If: lambda branch: (branch.condition, *branch.then, *branch.otherwise),
    n.Loop: lambda loop: (loop.start, loop.stop, *loop.body),
    n.Debug: attrgetter("body"),
}


def operands(node: Node) -> tuple[n.Expr, ...]:
    """The expressions directly under a node, in the order of their evaluation."""
    return get(node) if (get := _OPERANDS.get(type(node))) else ()


def children(node: Node) -> tuple[Node, ...]:
    """The expressions and statements directly under a node."""
    return get(node) if (get := _CHILDREN.get(type(node))) else ()


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Every node of some trees, parents first, in program order."""
    stack = list(roots)[::-1]
    while stack:
        yield (node := stack.pop())
        if get := _CHILDREN.get(type(node)):
            stack += get(node)[::-1]


def reach(roots: Iterable[Node], functions: Mapping[str, n.Function]) -> Iterator[Node]:
    """Like `walk`, and once through each function that the trees call, however indirectly."""
    seen: set[str] = set()
    pending = [roots]
    while pending:
        for node in walk(pending.pop()):
            yield node
            if isinstance(node, n.Call) and node.function not in seen:
                seen.add(node.function)
                if node.function in functions:
                    pending.append(functions[node.function].body)


def has_effect(node: Node, functions: Mapping[str, n.Function]) -> bool:
    """Whether running a tree meets one of the EFFECTS."""
    return any(isinstance(each, EFFECTS) for each in reach([node], functions))


def acts_outside(
    body: Iterable[Node], functions: Mapping[str, n.Function], buffers: Mapping[str, n.Buffer]
) -> bool:
    """Whether running some trees meets one of the EFFECTS other than a store to a private array."""
    private = {name for name, buffer in buffers.items() if buffer.role is n.Role.PRIVATE}
    effects = (each for each in reach(body, functions) if isinstance(each, EFFECTS))
    return not all(isinstance(each, n.Store) and each.buffer in private for each in effects)


def buffers_touched(program: n.Program, kernel: n.Pass) -> set[str]:
    """The buffers that a pass reads or writes."""
    nodes = reach(kernel.body, program.function)
    return {node.buffer for node in nodes if isinstance(node, ACCESSES)}


def buffers_written(program: n.Program, kernel: n.Pass) -> set[str]:
    """The buffers in which a pass has a store or an atomic."""
    nodes = reach(kernel.body, program.function)
    return {node.buffer for node in nodes if isinstance(node, n.Store | n.Atomic)}


def assigned(body: n.Block) -> set[str]:
    """The variables that change after their declaration."""
    return {node.name for node in walk(body) if isinstance(node, n.Assign)}


def map_operands(expr: n.Expr, change: Callable[[n.Expr], n.Expr]) -> n.Expr:
    """An expression with `change` applied to each expression directly under it."""
    match expr:
        case n.Apply():
            return n.Apply(expr.op, tuple(map(change, expr.args)), expr.type)
        case n.Call() | n.Atomic() | n.Collective():
            return replace(expr, args=tuple(map(change, expr.args)))
        case n.Load():
            return n.Load(expr.buffer, change(expr.index), expr.view)
    return expr


def map_statement(
    stmt: n.Stmt, change: Callable[[n.Expr], n.Expr], block: Callable[[n.Block], n.Block]
) -> n.Stmt:
    """A statement with `change` applied to its expressions, then `block` to its blocks."""
    match stmt:
        case n.Let() | n.Assign() | n.Effect() | n.Return() if stmt.value is not None:
            return replace(stmt, value=change(stmt.value))
        case n.Store():
            return replace(stmt, index=change(stmt.index), value=change(stmt.value))
        case n.If():
            return n.If(change(stmt.condition), block(stmt.then), block(stmt.otherwise), at=stmt.at)
        case n.Loop():
            start, stop = change(stmt.start), change(stmt.stop)
            return replace(stmt, start=start, stop=stop, body=block(stmt.body))
        case n.Debug():
            return replace(stmt, body=block(stmt.body))
        case n.Note():
            return replace(stmt, args=tuple(map(change, stmt.args)))
    return stmt


def map_block(body: n.Block, change: Callable[[n.Expr], n.Expr]) -> n.Block:
    """A block with `change` applied to the expressions of its statements, at any depth."""
    return tuple(map_statement(s, change, lambda inner: map_block(inner, change)) for s in body)


def all_steps(steps: Iterable[n.Step]) -> Iterator[n.Step]:
    """Every step, those inside repeats included."""
    for step in steps:
        yield step
        if isinstance(step, n.Repeat):
            yield from all_steps(step.steps)


def passes(program: n.Program) -> list[n.Pass]:
    """Every pass of a program, in the order of its text."""
    return [step for step in all_steps(program.steps) if isinstance(step, n.Pass)]


def all_nodes(program: n.Program) -> Iterator[Node]:
    """Every node of every pass and function."""
    bodies = [each.body for each in passes(program)] + [each.body for each in program.functions]
    return walk(stmt for body in bodies for stmt in body)


def map_passes(steps: Iterable[n.Step], change: Callable[[n.Pass], n.Pass]) -> tuple[n.Step, ...]:
    """The steps with `change` applied to each pass."""

    def one(step: n.Step) -> n.Step:
        if isinstance(step, n.Repeat):
            return replace(step, steps=map_passes(step.steps, change))
        return change(step) if isinstance(step, n.Pass) else step

    return tuple(map(one, steps))


def map_program(
    program: n.Program, size: Callable[[n.Expr], n.Expr], block: Callable[[n.Block], n.Block]
) -> n.Program:
    """A program with `size` applied to all that the host computes, and `block` to each body."""

    def step(old: n.Step) -> n.Step:
        if isinstance(old, n.Pass):
            return replace(old, groups=size(old.groups), body=block(old.body))
        if isinstance(old, n.Repeat):
            return replace(old, times=size(old.times), steps=tuple(map(step, old.steps)))
        return old

    return replace(
        program,
        buffers=tuple(replace(b, length=b.length and size(b.length)) for b in program.buffers),
        steps=tuple(map(step, program.steps)),
        functions=tuple(replace(f, body=block(f.body)) for f in program.functions),
        requirements=tuple(replace(r, condition=size(r.condition)) for r in program.requirements),
    )


def declared_names(program: n.Program) -> set[str]:
    """The names of its buffers, parameters, functions, passes, counters and variables."""
    named: tuple[Any, ...] = (
        *program.buffers,
        *program.parameters,
        *program.functions,
        *passes(program),
    )
    counters = {step.counter for step in all_steps(program.steps) if isinstance(step, n.Repeat)}
    variables = {node.name for node in all_nodes(program) if isinstance(node, n.Let | n.Loop)}
    arguments = {arg.name for function in program.functions for arg in function.args}
    return {each.name for each in named} | counters | variables | arguments
