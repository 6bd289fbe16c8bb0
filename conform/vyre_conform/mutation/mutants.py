"""Mutants: a kernel text with one small change, and the changes that each operator gets."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from vyre.spec.source import OPERATOR_NAMES, KernelError, parse
from vyre_conform.search.sources import Source

NAMES = OPERATOR_NAMES | {ast.And: "and", ast.Or: "or", ast.In: "in", ast.NotIn: "not in"}
SYMBOLS = dict(
    zip(
        "add sub mul div mod and or xor shl shr eq ne lt le gt ge".split(),
        "+ - * // % & | ^ << >> == != < <= > >=".split(),
        strict=True,
    )
) | {"in": "in", "not in": "not in"}

OPERATOR_SWAPS = {
    "add": ("sub",),
    "sub": ("add",),
    "mul": ("add", "sub"),
    "div": ("mod",),
    "mod": ("div",),
    "and": ("or", "sub"),
    "or": ("and", "sub"),
    "xor": ("or", "sub"),
    "shl": ("shr",),
    "shr": ("shl",),
    "eq": ("ne", "lt"),
    "ne": ("eq", "lt"),
    "lt": ("le",),
    "le": ("lt",),
    "gt": ("ge",),
    "ge": ("gt",),
    "in": ("not in",),
    "not in": ("in",),
}
"""A symmetric operator's second swap is for one that is not, so that it can break such a law."""

_PAIRS = ["min max", "div mod", "clz ctz", "rotl rotr", "floor ceil"]
_PAIRS += [
    f"{kind}_{a} {kind}_{b}"
    for kind in ("atomic", "group")
    for a, b in (("min", "max"), ("and", "or"))
]
FUNCTION_SWAPS = {a: b for pair in map(str.split, _PAIRS) for a, b in (pair, pair[::-1])} | {
    "popcount": "clz",
    "trunc": "floor",
    "group_sum": "group_or",
    "group_xor": "group_or",
    "atomic_xor": "atomic_or",
    "atomic_add": "atomic_or",
}
CALL_REWRITES = {
    "min": {"min to sub": "{} - {}"},
    "max": {"max to sub": "{} - {}"},
    "mul_hi": {"mul_hi to mul": "{} * {}", "mul_hi to sub": "{} - {}"},
    "mul_wide": {"mul to add": "U64({}) + U64({})", "mul to sub": "U64({}) - U64({})"},
    "ceil_div": {"ceil_div to div": "{} // {}"},
    "reverse_bits": {"reverse_bits to not": "~{}"},
    "abs": {"dropped abs": "{}", "abs to neg": "-{}"},
    "sqrt": {"dropped sqrt": "{}"},
    "fma": {"fma to mul": "{} * {}"},
}
"""What else a call may become, of its first two arguments, by the name of the change."""

UNTAKEN = {True: "never taken", False: "always taken"}
"""The change that stands for a branch that no case has taken in that direction."""


@dataclass(frozen=True)
class Mutant:
    """A text, in which `span` is replaced by `template` with the texts of `parts` in its holes."""

    source: Source
    span: tuple[int, int]
    change: str
    template: str = field(default="", compare=False)
    parts: tuple[str, ...] = field(default=(), compare=False)
    statement_line: int = field(default=1, compare=False)
    is_statement: bool = field(default=False, compare=False)
    """Whether the new text is no expression, and so can have no brackets."""

    @property
    def line(self) -> str:
        """The line that changes. Unlike its number, that survives edits above it."""
        return self._lines[0]

    @property
    def changed_line(self) -> str:
        """What that line becomes."""
        return self._lines[1]

    @property
    def number(self) -> int:
        """The number of that line in its text, counted from 1."""
        return self._lines[2] + 1

    @property
    def occurrence(self) -> int:
        """Which of the lines with that text it is, counted from 1."""
        earlier = self.source.text.splitlines()[: self._lines[2]]
        return 1 + sum(each.strip() == self.line for each in earlier)

    @property
    def statement(self) -> str:
        """The first line of its statement."""
        return self.source.text.splitlines()[self.statement_line - 1].strip()

    def may_be_on(self, line: str) -> bool:
        """Returns False for most lines but its own, without working out the change."""
        text, (start, end) = self.source.text, self.span
        around = text[text.rfind("\n", 0, start) + 1 : (text + "\n").index("\n", end)]
        return line in " ".join(map(str.strip, around.splitlines()))

    def diff(self) -> str:
        """Returns the change as a diff of its line."""
        return f"- {self.line}\n+ {self.changed_line}"

    @cached_property
    def _lines(self) -> tuple[str, str, int]:
        old, new = self.source.text.splitlines(), self.text().splitlines()
        first = min(_alike(old, new), len(old) - 1)
        after = _alike(old[first + 1 :][::-1], new[first + 1 :][::-1])
        before, changed = (" ".join(map(str.strip, x[first : len(x) - after])) for x in (old, new))
        return before, changed, first

    def text(self) -> str:
        """Returns the whole changed text, with only the brackets that it needs."""
        brackets = [True] * len(self.parts) + [not self.is_statement]
        meant = _structure(self._bracketed(brackets))
        for k in range(len(brackets)):
            fewer = [*brackets[:k], False, *brackets[k + 1 :]]
            if _structure(self._bracketed(fewer)) == meant:
                brackets = fewer
        return self._bracketed(brackets)

    def _bracketed(self, brackets: list[bool]) -> str:
        parts = (f"({x})" if has else x for x, has in zip(self.parts, brackets, strict=False))
        new, (start, end), text = self.template.format(*parts), self.span, self.source.text
        return text[:start] + (f"({new})" if brackets[-1] else new) + text[end:]


def _alike(old: list[str], new: list[str]) -> int:
    """Returns how many lines two texts start with alike."""
    return len([*takewhile(bool, map(str.__eq__, old, new))])


def _structure(text: str) -> list[str] | None:
    try:
        return [*map(ast.dump, parse.__wrapped__(text, ""))]
    except KernelError:
        return None


def incremented(text: str, step: int) -> str | None:
    """Returns a number's neighbour in the same base, or None if the text is not a plain number."""
    if re.fullmatch("0x[0-9A-Fa-f_]+", text):
        return f"0x{int(text, 16) + step:0{len(text) - 2}X}"
    return str(int(text) + step) if text.isdecimal() else None
