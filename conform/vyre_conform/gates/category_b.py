"""No indirection at run time: no Python of the op's own, and no bytecode loop."""

from collections import defaultdict
from collections.abc import Iterator

import vyre
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre_conform.subject import Subject

_OPCODES = 3
"""A loop that chooses among this many operators counts as an interpreter."""


def run(subject: Subject) -> Iterator[str]:
    if type(subject.op) is not vyre.OpSpec:
        yield "is a subclass of OpSpec, and so may run Python of its own"
    for program in subject.programs():
        loops = (node for node in tree.all_nodes(program) if isinstance(node, n.Loop))
        if any(_interprets(loop, program) for loop in loops):
            yield "has a loop in which data choose the operator, as in a bytecode interpreter"
            return


def _interprets(loop: n.Loop, program: n.Program) -> bool:
    """Returns whether comparisons of one value with constants select several different
    operators.
    """
    chosen: dict[n.Expr, set[str]] = defaultdict(set)
    for node in tree.reach(loop.body, program.function):
        match node:
            case n.If(
                n.Apply("eq", (opcode, n.Literal())), (*_, n.Assign(_, value) | n.Return(value))
            ):
                if isinstance(value, n.Apply) and n.Literal not in map(type, value.args):
                    chosen[opcode].add(value.op)
    return any(len(operators) >= _OPCODES for operators in chosen.values())
