"""The operands of which a meaning speaks: those in the op's domain that meet its requirements."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

import vyre
from vyre.backends import selection
from vyre.ir import Program
from vyre.ir.types import Lanes
from vyre.spec import source
from vyre.spec.definition import IGNORING, Definition, Port, Setting
from vyre_conform.cases import program_of


@dataclass(frozen=True)
class Kernel:
    """A function of an op's operands, in a program that applies it to each element."""

    program: Program
    name: str

    def run(self, arrays: Sequence[Lanes]) -> Lanes:
        """Returns its results on the interpreter."""
        inputs, config = [each.tobytes() for each in arrays], vyre.DispatchConfig()
        (data,) = selection.resolve("reference").dispatch(self.program, inputs, config)
        return np.frombuffer(data, self.program.outputs[0].type.dtype)


def kernel_of(op: Definition, settings: Mapping[str, Setting]) -> Kernel:
    """Returns an elementwise op's kernel, without the checks of its requirements."""
    program = program_of(op, {**settings, **IGNORING} if op.requirements else settings)
    return Kernel(program, next(each.name for each in program.functions if each.op == op.key))


def preconditions(op: Definition, settings: Mapping[str, Setting]) -> list[Kernel]:
    """Returns each precondition as a function of all the op's operands, which gives a Bool."""
    checking = {**settings, "errors": "raise"} if op.requirements else settings
    return [kernel_of(each, checking) for each in _tests(op)]


def accepted(op: Definition, settings: Mapping[str, Setting], arrays: Sequence[Lanes]) -> Lanes:
    """Returns whether each element of flat arrays meets the preconditions of the op's meaning."""
    results = [each.run(arrays) for each in preconditions(op, settings)]
    return np.asarray(np.all([np.ones(len(arrays[0]), bool), *results], axis=0))


@lru_cache(256)
def _tests(op: Definition) -> list[Definition]:
    """Returns an op for each precondition. It sees the same names as the op's kernel."""
    trees = (source.parse_expression(each.condition, "condition") for each in op.requirements)
    conditions = [*map(ast.unparse, trees)]
    if op.domain and op.contracts:
        conditions += [f"domain.element({name}) == {name}" for name in op.contracts.elements]
    return [
        replace(
            op,
            helpers={**op.helpers, "": op.kernel},
            kernel=f"True if ({condition}) else False",
            outputs=(Port(op.outputs[0].name, "Bool"),),
            requirements=(),
            intrinsic={},
            variants=(),
        )
        for condition in conditions
    ]
