"""The numbers in an op's programs, at which its behaviour may change."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.types import INTEGERS
from vyre.spec import layouts
from vyre.spec.definition import Definition

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "min", "max")


@lru_cache(64)
def values(program: n.Program) -> list[int]:
    """Returns the program's constants and their neighbours, with floats as their bits.

    Those that it compares with come first.
    """
    nodes = [*tree.all_nodes(program)]
    tests = (x for x in nodes if isinstance(x, n.Apply) and x.op in _COMPARISONS)
    literals = _literals([*(arg for test in tests for arg in test.args), *nodes])
    return [*dict.fromkeys(each.value + step for each in literals for step in (0, 1, -1))]


def sizes(op: Definition, programs: Sequence[n.Program]) -> list[int]:
    """Returns the lengths at which an op may start another tile, workgroup, round or path.

    The likeliest come first: what the host divides by, then what the kernels count up to.
    """
    counted = [size for each in programs for size in _sizes_in(tree.walk(_host_sizes(each)))]
    counted += [each.group_size for program in programs for each in tree.passes(program)]
    formulas = layouts.formulas_of(op).named.values() if op.shaped else ()
    numbers = (node for each in formulas for node in ast.walk(each))
    counted += [x.value for x in numbers if isinstance(x, ast.Constant) and type(x.value) is int]
    counted = sorted({*counted})
    products = sorted(a * b for a, b in combinations_with_replacement(counted, 2))
    others = sorted(size for each in programs for size in _sizes_in(tree.all_nodes(each)))
    conditions = (each.condition for program in programs for each in program.requirements)
    limits = sorted(_sizes_in(tree.walk(conditions)))
    found = [*counted, *limits, *(2 * each for each in counted), *others, *products]
    return [each for each in dict.fromkeys(found) if each > 1]


def sizing_parameters(program: n.Program) -> set[str]:
    """Returns the parameters that may reach a length, a count, a loop's bound or an index.

    It follows names and not paths, so it may find too many.
    """
    flows: list[tuple[str, n.Expr]] = [("", each) for each in _host_sizes(program)]
    owners: list[n.Function | n.Pass] = [*program.functions, *tree.passes(program)]
    for owner in owners:
        for node in tree.walk(owner.body):
            match node:
                case n.Let(name, value) | n.Assign(name, value):
                    flows.append((name, value))
                case n.Return(value) if value:
                    flows.append((owner.name, value))
                case n.Call(function, args):
                    formal = (arg.name for arg in program.function[function].args)
                    flows += zip(formal, args, strict=True)
                case n.Loop() | n.Load() | n.Store() | n.Atomic():
                    count = 2 if isinstance(node, n.Loop) else 1
                    flows += [("", each) for each in tree.operands(node)[:count]]
    found, known = {""}, 0
    while known < len(found):
        known = len(found)
        reached = tree.walk(value for name, value in flows if name in found)
        found |= {_name(x) for x in reached if isinstance(x, n.Var | n.Param | n.Call)}
    return found & {each.name for each in program.parameters}


def _name(node: n.Var | n.Param | n.Call) -> str:
    return node.function if isinstance(node, n.Call) else node.name


def _host_sizes(program: n.Program) -> Iterator[n.Expr]:
    yield from (each.length for each in program.buffers if each.length and not each.role.local)
    for step in tree.all_steps(program.steps):
        if isinstance(step, n.Pass | n.Repeat):
            yield step.groups if isinstance(step, n.Pass) else step.times


def _sizes_in(nodes: Iterable[tree.Node]) -> Iterator[int]:
    """A shift stands for a power of two, and a mask for the one above it."""
    for node in nodes:
        constants = [x.value for x in _literals(tree.operands(node)) if x.type in INTEGERS]
        match node:
            case n.Apply("shl" | "shr"):
                yield from (1 << each for each in constants if 0 <= each < 32)
            case n.Apply("and"):
                yield from (each + 1 for each in constants if not each & each + 1)
            case n.Apply("div" | "mod" | "mul") | n.Loop():
                yield from (*constants, getattr(node, "step", 0))
            case n.Apply(op) if op in _COMPARISONS:
                yield from constants


def _literals(nodes: Iterable[tree.Node]) -> list[n.Literal]:
    return [each for each in nodes if isinstance(each, n.Literal)]
