"""The lowering to LLVM's assembly text, for any CPU that LLVM compiles for.

A workgroup runs on one thread, as gangs of up to 16 invocations, each of which is one vector. Only
the products of bytes name a CPU's instructions, so all run the same operations in the same order.
"""

from collections.abc import Set
from typing import NamedTuple

from vyre.codegen import templates
from vyre.codegen.llvm import operators
from vyre.codegen.llvm.kernel import Entry, Kernel
from vyre.codegen.llvm.memory import AtomicHelper, Helper
from vyre.frontend.arithmetic import routine
from vyre.ir import Program, tree
from vyre.ir.passes.legalise import Legaliser, Target
from vyre.ir.passes.nans import with_canonical_nans
from vyre.ir.passes.optimiser import optimise


class Source(NamedTuple):
    """A module, and what the host needs to run its pass."""

    text: str
    entry: Entry


def legal(program: Program) -> Program:
    """Returns a program optimised, and with only the operators that are emitted."""
    return with_canonical_nans(Legaliser(optimise(program), Target(operators.has, routine)).program)


def lower(program: Program, name: str, extensions: Set[str] = frozenset()) -> Source:
    """Returns the module for one pass of a program that `legal` has given.

    It may use the `extensions` of a CPU's instruction set, which go by LLVM's names.
    """
    (found,) = (each for each in tree.passes(program) if each.name == name)
    declarations, helpers = dict[str, None](), dict[Helper | AtomicHelper, None]()
    kernel = Kernel(program, found, extensions, declarations, helpers)
    text = (
        templates.environment()
        .get_template("llvm/module.ll.j2")
        .render(
            buffers=len(kernel.entry.buffers),
            lines=kernel.lines,
            declarations=declarations,
            accesses=[each for each in helpers if isinstance(each, Helper)],
            atomics=[each for each in helpers if isinstance(each, AtomicHelper)],
        )
    )
    return Source(text, kernel.entry)
