"""Constant folding: evaluates an elementwise op on literals, with the interpreter."""

from functools import lru_cache

from vyre.backends import selection
from vyre.backends.protocol import DispatchConfig
from vyre.ir.passes.debugging import without_debugging
from vyre.plan.graph import Settings
from vyre.plan.programs import own_program
from vyre.spec.definition import Definition


@lru_cache(4096)
def folded(op: Definition, settings: Settings, literals: tuple[int, ...]) -> int:
    """Returns the literal that the op gives for these operands. It never prints or asserts."""
    program = without_debugging(own_program(op, settings))
    pairs = zip(program.inputs, literals, strict=True)
    inputs = [buffer.type.lanes(literal).tobytes() for buffer, literal in pairs]
    (result,) = selection.resolve("reference").dispatch(program, inputs, DispatchConfig())
    return int.from_bytes(result, "little", signed=program.outputs[0].type.signed)
