"""A target language, as tables of spellings."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from vyre.ir import nodes as n
from vyre.ir.builder import Names
from vyre.ir.types import NARROW_FLOATS, Type

INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "and": "&",
    "or": "|",
    "xor": "^",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}
"""The operators that the C family spells alike."""

INTRINSIC_OPERATORS = {
    *((name, 2) for name in "+ - * / % & | ^ << >> == != < <= > >= min max".split()),
    ("~", 1),
}
"""Those that may stand in for a kernel on U32 in any target, with their number of operands."""


@dataclass(frozen=True)
class Dialect:
    """All that the printer knows of a target."""

    name: str
    """Its key in a spec's `[intrinsic]`."""
    syntax: Mapping[str, str]
    types: Mapping[Type, str]
    words: Mapping[int, str]
    """What memory is read as, by the size of the access."""
    casts: Mapping[tuple[str, str], str]
    intrinsics: Collection[tuple[str, int]]
    operator: Callable[[n.Apply], str | None]
    """The spelling of an operator or of a float's cast, or None if the target lacks it."""
    literal: Callable[[n.Literal], str]
    escape: Callable[[str], str]
    """Keeps a spec's name clear of the target's own."""
    hardware: frozenset[Type] = frozenset()
    """The floats whose routines may start with the device's fused multiply-add."""
    has_tensor_cores: bool = False
    """Whether it spells the products of tiles."""

    def identifier(self, names: Names, wanted: str) -> str:
        """A free name that is valid in the target."""
        return names.fresh(self.escape(re.sub(r"[_ ]+", "_", wanted).strip("_")))

    def spelling(self, expr: n.Apply) -> str | None:
        """The spelling of any operator, or None if the legaliser must replace it."""
        type = expr.args[0].type
        match expr.op, expr.args[-1]:
            case "cast", _ if type.floating or expr.type.floating:
                return self.operator(expr)
            case "bitcast", _ if expr.type in NARROW_FLOATS:
                return f"{{0}} & 0x{expr.type.max:X}u"
            case "cast" | "bitcast", _:
                old, new = self.types[type], self.types[expr.type]
                return "{args}" if old == new else self.casts.get((old, new))
            case "lane", n.Literal(lane):
                return "{0}." + "xyzw"[lane]
        return self.operator(expr)

    def converted(self, text: str, source: str, target: str) -> str:
        """An expression of one of the target's types as another."""
        return text if source == target else spell(self.casts[source, target], [text])


def spell(spelling: str, operands: Sequence[str]) -> str:
    """Fills in a spelling: `{0}` is an operand in brackets, `{bare[0]}` without, `{args}` all."""
    return spelling.format(*map(_bracketed, operands), bare=operands, args=", ".join(operands))


def _bracketed(text: str) -> str:
    """An expression that no neighbouring operator can split."""
    if text.isidentifier() or text.isalnum():
        return text
    outline, removed = text, 1
    while removed:  # The innermost brackets go first.
        outline, removed = re.subn(r"\([^()]*\)|\[[^][]*\]", "", outline)
    return text if re.fullmatch(r"[\w.]*(<\w+>)?[\w.]*", outline) else f"({text})"
