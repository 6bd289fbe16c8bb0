"""Adds and removes Debug statements, which only the interpreter runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Builder


@contextmanager
def heard_only_if(code: Builder, condition: n.Expr, *element: n.Expr) -> Iterator[None]:
    """Silences what is emitted meanwhile wherever it computes a value that nobody asked for.

    `element` is the position of the element that an elementwise kernel computes there.
    """
    code.emit(n.Debug((n.Note("enter", "", (condition, *element)),)))
    yield
    code.emit(n.Debug((n.Note("leave"),)))


def without_debugging(program: n.Program) -> n.Program:
    """Returns the program with no Debug statement, and no function that only those called."""
    if not any(type(node) is n.Debug for node in tree.all_nodes(program)):
        return program

    def block(body: n.Block) -> n.Block:
        kept = (stmt for stmt in body if not isinstance(stmt, n.Debug))
        return tuple(tree.map_statement(stmt, lambda expr: expr, block) for stmt in kept)

    program = tree.map_program(program, lambda size: size, block)
    roots = [stmt for each in tree.passes(program) for stmt in each.body]
    called = {x.function for x in tree.reach(roots, program.function) if isinstance(x, n.Call)}
    return replace(program, functions=tuple(x for x in program.functions if x.name in called))
