"""A schema is one program that holds many mutants, so that they are all compiled at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from vyre.errors import Rejected
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Builder, Names
from vyre.ir.operators import apply, u32
from vyre.ir.types import Type
from vyre_conform.mutation.changes import MutatingFrame
from vyre_conform.mutation.mutants import Mutant
from vyre_conform.search.forms import Form
from vyre_conform.search.instrumenting import FormLinker


@dataclass(frozen=True)
class Schema:
    """A program whose first input holds the number of the mutant to run, or 0 for none."""

    program: n.Program
    numbers: dict[Mutant, int]

    def selector(self, mutant: Mutant | None) -> bytes:
        """Returns that input."""
        return np.uint32(self.numbers[mutant] if mutant else 0).tobytes()

    def alone(self, mutant: Mutant | None) -> n.Program:
        """Returns the program of one mutant, or the original, without that input."""
        plain = _with_chosen(self.program, self.numbers[mutant] if mutant else 0)
        return replace(plain, buffers=plain.buffers[1:])

    def tracing(self) -> tuple[n.Program, dict[int, list[int]]]:
        """Returns the original, with a first output that flags each basic block that runs.

        It also returns the blocks that hold each mutant, by its number.
        """
        selector, *others = self.program.buffers
        blocks, places = defaultdict[int, list[int]](list), count()

        def traced(body: n.Block) -> n.Block:
            made, place = list[n.Stmt](), None
            for stmt in body:
                numbers = {_number_in(x, selector.name) for x in tree.walk(tree.operands(stmt))}
                for number in filter(None, numbers):
                    if place is None:
                        place = next(places)
                        made.append(n.Store(selector.name, u32(place), u32(1), Type.U32))
                    blocks[number].append(place)
                made.append(tree.map_statement(stmt, lambda each: each, traced))
                place = None if isinstance(stmt, n.If | n.Loop) else place
            return tuple(made)

        plain = _with_chosen(tree.map_program(self.program, lambda size: size, traced), 0)
        flags = n.Buffer(selector.name, Type.U32, n.Role.OUTPUT, u32(next(places)))
        return _with_calls_named(replace(plain, buffers=(flags, *others))), blocks


def _with_calls_named(program: n.Program) -> n.Program:
    """Gives each call a variable, since a function that writes a buffer may not be an operand."""
    names = Names(tree.declared_names(program))

    def block(body: n.Block) -> n.Block:
        code = Builder(names)

        def expression(expr: n.Expr) -> n.Expr:
            expr = tree.map_operands(expr, expression)
            is_named = isinstance(expr, n.Call) and expr.type is not Type.VOID
            return code.let("called", expr) if is_named else expr

        for stmt in body:
            code.emit(tree.map_statement(stmt, expression, block))
        return tuple(code.statements)

    return tree.map_program(program, lambda size: size, block)


def _with_chosen(program: n.Program, chosen: int) -> n.Program:
    selector = program.buffers[0].name

    def expression(expr: n.Expr) -> n.Expr:
        if (number := _number_in(expr, selector)) is not None:
            return n.Literal(int(number == chosen), Type.BOOL)
        match expr := tree.map_operands(expr, expression):
            case n.Apply("select", (n.Literal(holds), yes, no)):
                return yes if holds else no
            case n.Apply("cast", (n.Literal() as constant,), type):
                return apply("cast", constant, to=type)
        return expr

    return tree.map_program(program, lambda size: size, lambda x: tree.map_block(x, expression))


def schemata(form: Form, is_wanted: Callable[[Mutant], bool]) -> Iterator[Schema]:
    """Yields schemata that together hold a form's wanted mutants.

    There is one, unless it would be past the limits of a program. A mutant that is not valid even
    alone is left out.
    """
    linker = _SchemaLinker(form, is_wanted)
    try:
        program = form.build(linker)
    except Rejected:
        if len(asked := [*linker.numbers]) > 1:
            first = {*asked[: len(asked) // 2]}
            yield from schemata(form, first.__contains__)
            yield from schemata(form, lambda each: each not in first and is_wanted(each))
        elif not asked:
            raise
        return
    bodies = [stmt for each in tree.passes(program) for stmt in each.body]
    used = {_number_in(node, linker.selector) for node in tree.reach(bodies, program.function)}
    if numbers := {mutant: k for mutant, k in linker.numbers.items() if k in used}:
        yield Schema(program, numbers)


def _number_in(node: tree.Node, selector: str) -> int | None:
    match node:
        case n.Apply("eq", (n.Load(buffer), n.Literal(number))) if buffer == selector:
            return number
    return None


class _SchemaLinker(FormLinker):
    frame_type = MutatingFrame

    def __init__(self, form: Form, is_wanted: Callable[[Mutant], bool]) -> None:
        super().__init__(form)
        self.selector = self.buffer("mutant", Type.U32, n.Role.INPUT).name
        self.numbers: dict[Mutant, int] = {}
        self._is_wanted = is_wanted

    def switch(self, mutant: Mutant) -> n.Expr | None:
        if not self._is_wanted(mutant):
            return None
        number = self.numbers.setdefault(mutant, len(self.numbers) + 1)
        return apply("eq", n.Load(self.selector, u32(0), Type.U32), u32(number))
