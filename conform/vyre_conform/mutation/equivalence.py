"""Asks Z3 whether a mutant equals the original, or for operands that tell them apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vyre.ir import Function, Length, Program, Role, Type, tree
from vyre.spec.definition import Definition
from vyre_conform.laws.proofs import Term, elements
from vyre_conform.smt import symbolic
from vyre_conform.smt.solver import z3

_MOST_NODES = 1200
"""Z3 is given no function that is longer, with those that it calls."""
_EFFORT = 3_000_000
"""In Z3's own steps, which unlike seconds are the same on every machine. It is about a second."""
_REWRITES = 200_000


def functions_are_equal(original: Program, mutant: Program) -> bool:
    """Returns whether only functions differ, and each is proved to give the same results."""
    if original.steps != mutant.steps:
        return False
    for ours, theirs in zip(original.functions, mutant.functions, strict=True):
        if ours == theirs:
            continue
        args = [z3.BitVec(each.name, each.type.bits) for each in ours.args]
        if (
            not _is_pure(original, ours)
            or _difference(original, mutant, ours, args, []) is not True
        ):
            return False
    return True


def _is_pure(program: Program, function: Function) -> bool:
    nodes = tree.reach(function.body, program.function)
    used = (x.buffer for x in nodes if isinstance(x, (*tree.ACCESSES, Length)))
    is_plain = all(program.buffer[name].role is Role.CONSTANT for name in used)
    return is_plain and function.result is not Type.VOID


def kernels_differ(op: Definition, original: Program, mutant: Program) -> list[int] | bool | None:
    """Returns operands for which an elementwise op's kernels differ, as their bits.

    It returns False if they are proved equal, and None if Z3 cannot tell.
    """
    kernel = next((each for each in original.functions if each.op == op.key), None)
    if kernel is None:
        return None
    terms = [Term(z3.BitVec(each.name, each.type.bits), each.type) for each in original.inputs]
    names = op.contracts.elements if op.contracts else ()
    members = [term for port, term in zip(op.inputs, terms, strict=True) if port.name in names]
    args = [each.as_type(each.type.loaded) for each in terms]
    match _difference(original, mutant, kernel, args, elements(op, members)):
        case bool(is_equal):
            return False if is_equal else None
        case model:
            return [model.eval(each.bits, model_completion=True).as_long() for each in terms]


def _difference(
    original: Program, mutant: Program, function: Function, args: list[Any], given: list[Any]
) -> Any:
    """Returns True if a function is the same in both, a model if it is not, or else False."""
    if len([*tree.reach(function.body, original.function)]) > _MOST_NODES:
        return False
    try:
        ours, theirs = (symbolic.call(each, function.name, args) for each in (original, mutant))
    except symbolic.NotSymbolic:
        return False
    with _bounded_rewriting():
        solver = z3.Solver()
        solver.set(rlimit=_EFFORT)
        try:
            solver.add(ours != theirs, *given)
        except z3.Z3Exception:
            return False
        verdict = solver.check()
    return solver.model() if verdict == z3.sat else bool(verdict == z3.unsat)


@contextmanager
def _bounded_rewriting() -> Iterator[None]:
    """Bounds what Z3 does to a formula as it is added, which its limit does not count.

    It would flatten k squarings into 2^k factors, and does much the same to a loop of xors.
    """
    steps = z3.get_param("rewriter.max_steps")
    z3.set_param("rewriter.max_steps", _REWRITES)
    z3.set_param("rewriter.flat", False)
    try:
        yield
    finally:
        z3.set_param("rewriter.flat", True)
        z3.set_param("rewriter.max_steps", steps)
