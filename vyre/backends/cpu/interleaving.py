"""Interleaves the independent arithmetic of a module, in LLVM's text.

An invocation often computes the same long formula for several elements, one after the other. LLVM
leaves them so, and a core cannot look far enough ahead to overlap them.
"""

import re
from itertools import groupby, islice

_ARITHMETIC = re.compile(
    r"  (%[\w.]+) = (?:(?:tail )?call [^@]*@llvm\.(?!masked|x86|aarch64)"
    r"|(?!phi|load|alloca|atomicrmw|cmpxchg|(?:\w+ )?call ))"
)
_VALUE = re.compile(r"%[\w.]+")
_WINDOW = 128
"""The most instructions that are reordered together. More formulas would not fit the registers."""


def interleaved(text: str) -> str:
    """Returns a module in which each run of instructions without effects is in order of depth."""
    lines: list[str] = []
    for is_arithmetic, run in groupby(text.split("\n"), lambda x: bool(_ARITHMETIC.match(x))):
        while window := [*islice(run, _WINDOW)]:
            lines += _by_depth(window) if is_arithmetic else window
    return "\n".join(lines)


def _by_depth(run: list[str]) -> list[str]:
    """An instruction is deeper than any whose result it uses, so it stays after them."""
    depths: dict[str, int] = {}
    lines = {}
    for line in run:
        result, *used = _VALUE.findall(line)
        depths[result] = 1 + max((depths.get(each, 0) for each in used), default=0)
        lines[result] = line
    return [lines[each] for each in sorted(lines, key=depths.__getitem__)]
