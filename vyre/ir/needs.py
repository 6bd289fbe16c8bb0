"""What each pass of a program needs of a device."""

from typing import NamedTuple

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.validator import workgroup_bytes


class Needs(NamedTuple):
    """What one pass needs of a device."""

    bound: dict[str, bool]
    """For each buffer that it binds, whether it writes that."""
    group_size: int
    workgroup_bytes: int


def needs_of(program: n.Program) -> dict[str, Needs]:
    """Returns the needs of each pass by its name."""
    return {kernel.name: _of_pass(program, kernel) for kernel in tree.passes(program)}


def _of_pass(program: n.Program, kernel: n.Pass) -> Needs:
    touched, written = tree.buffers_touched(program, kernel), tree.buffers_written(program, kernel)
    names = (x.name for x in program.buffers if x.name in touched and not x.role.local)
    bound = {name: name in written for name in names}
    return Needs(bound, kernel.group_size, workgroup_bytes(program, kernel))
