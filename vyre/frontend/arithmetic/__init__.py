"""The arithmetic that a target may lack, written in the kernel language.

Each `.kernel` file here defines routines, with T for the type of the operands and R for that of the
result. A routine is named for the family of T and the operator, as in `pair_add` and `float_div`,
or for the kinds that it casts between, as in `float_to_integer`. It takes and returns a float as
its bits. `vyre.ir.passes.legalise` puts calls of these in the place of operators.
"""

from functools import cache
from itertools import repeat
from pathlib import Path

from vyre.errors import Rejected
from vyre.frontend.statements import Frame
from vyre.frontend.unit import Linker, Unit
from vyre.frontend.values import Helper
from vyre.ir import nodes as n
from vyre.ir.byte_products import TEAM, TILE_OPERANDS
from vyre.ir.passes.optimiser import flatten
from vyre.ir.types import NARROW, Type
from vyre.spec.definition import Definition, Port

# An error bound admits the hardware's estimates, and the routines correct them.
_LIBRARY = Definition(
    id="arithmetic",
    python_name="arithmetic",
    archetype="elementwise",
    category="A",
    inputs=(Port("a", "T"),),
    outputs=(Port("result", "R"),),
    ulp=0,
)


@cache
def routine(
    op: str, source: Type, result: Type, hardware: frozenset[Type] = frozenset()
) -> n.Function | None:
    """The function that computes an operator from simpler ones, or None if no text defines it.

    `source` is the type of the operator's operands. If that and `result` are among the types
    in `hardware`, a routine of hardware.kernel is preferred. The function calls no other.
    """
    linker = Linker(_LIBRARY.key)
    unit = Unit(linker, _LIBRARY, {"T": source, "R": result}, group_size=TEAM)
    for origin, text in _texts().items():
        unit.read(text, origin)
    name = f"{_kind(source)}_to_{_kind(result)}" if op == "cast" else f"{_family(source)}_{op}"
    if {source, result} <= hardware and f"hardware_{name}" in unit.names:
        name = f"hardware_{name}"
    if not isinstance(helper := unit.names.get(name), Helper):
        return None
    held = source if not source.floating else Type.U32 if source.size < 4 else source.unsigned
    types = TILE_OPERANDS if op == "product" else repeat(held)
    args = [n.Var(arg.arg, type) for arg, type in zip(helper.tree.args.args, types, strict=False)]
    with linker.recovering(None):
        function = Frame(unit, helper.origin).compile(helper, args)
    if linker.faults:
        raise Rejected(linker.faults)
    return flatten(function, linker.functions)


@cache
def _texts() -> dict[str, str]:
    paths = sorted(Path(__file__).parent.glob("*.kernel"))
    return {path.name: path.read_text("utf-8") for path in paths}


def _kind(type: Type) -> str:
    return "bool" if type is Type.BOOL else "float" if type.floating else "integer"


def _family(type: Type) -> str:
    if type.floating:
        return "float"
    return "narrow" if type in NARROW else "pair" if type.size == 8 else "word"
