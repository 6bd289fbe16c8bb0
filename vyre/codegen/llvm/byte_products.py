"""`dot_bytes` in a CPU's own instructions. LLVM does not find those in plain arithmetic."""

from collections.abc import Callable
from typing import NamedTuple

from vyre.codegen.llvm.code import Code, vector
from vyre.ir.types import Type

_SIGN_BITS = Type.I32.wrap(0x80808080)


class _Words(NamedTuple):
    """Instructions on vectors of this many words, or with 1 on scalars."""

    code: Code
    lanes: int
    signed: bool

    @property
    def type(self) -> str:
        return vector(self.lanes, "i32")

    def binary(self, instruction: str, a: str, b: str | int) -> str:
        other = b if isinstance(b, str) else self.code.constant(b, "i32", self.lanes > 1)
        return self.code.let(f"{instruction} {self.type} {a}, {other}")

    def parts(self, value: str, bits: int) -> tuple[str, str]:
        """Returns the type and the value of the same bits as narrower integers."""
        type = vector(self.lanes * 32 // bits, f"i{bits}")
        return type, self.code.let(f"bitcast {self.type} {value} to {type}")

    def call(self, name: str, *args: tuple[str, str]) -> str:
        return self.code.call(f"llvm.{name}", self.type, *args)


def _byte_by_byte(words: _Words, a: str, b: str, total: str) -> str:
    down = "ashr" if words.signed else "lshr"
    for place in range(0, 32, 8):
        x, y = (words.binary(down, words.binary("shl", each, place), 24) for each in (a, b))
        total = words.binary("add", total, words.binary("mul", x, y))
    return total


def _by_pairs(words: _Words, a: str, b: str, total: str) -> str:
    """Every x86 adds two products of 16-bit numbers. The even bytes take one, and the odd ones."""
    name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[words.lanes]
    down, let = "ashr" if words.signed else "lshr", words.code.let
    for place in (0, 8):
        halves = []
        for type, value in (words.parts(each, 16) for each in (a, b)):
            high = let(f"shl {type} {value}, splat (i16 {place})")
            halves.append((type, let(f"{down} {type} {high}, splat (i16 8)")))
        total = words.binary("add", total, words.call(f"x86.{name}", *halves))
    return total


def _by_vnni(words: _Words, a: str, b: str, total: str) -> str:
    """This multiplies unsigned bytes by signed ones. So `b` moves by 128, which is made up for."""

    def dot(start: str, of_a: str, of_b: str) -> str:
        factors = (words.parts(x, 8) for x in ((of_b, of_a) if words.signed else (of_a, of_b)))
        return words.call(f"x86.avx512.vpdpbusd.{32 * words.lanes}", (words.type, start), *factors)

    excess = dot("zeroinitializer", a, f"splat (i32 {_SIGN_BITS})")
    return dot(words.binary("sub", total, excess), a, words.binary("xor", b, _SIGN_BITS))


def _by_neon(words: _Words, a: str, b: str, total: str) -> str:
    name = f"aarch64.neon.{'s' if words.signed else 'u'}dot.v4i32.v16i8"
    return words.call(name, (words.type, total), words.parts(a, 8), words.parts(b, 8))


_WAYS: tuple[tuple[str, int, Callable[[_Words, str, str, str], str]], ...] = (
    ("avx512vnni", 16, _by_vnni),
    ("avxvnni", 8, _by_vnni),
    ("avx512bw", 16, _by_pairs),
    ("avx2", 8, _by_pairs),
    ("sse2", 4, _by_pairs),
    ("dotprod", 4, _by_neon),
)
"""From the fastest down: the extension that each way needs, and the words that it takes at once."""


def dot_bytes(code: Code, type: Type, varies: bool, *operands: str) -> str:
    """Returns the result for operands that are all scalars, or if `varies` all vectors."""
    lanes = code.lanes if varies else 1
    usable = ((size, way) for name, size, way in _WAYS if name in code.extensions and size <= lanes)
    width, way = next(usable, (lanes, _byte_by_byte))
    words, whole = _Words(code, width, type.signed), vector(lanes, "i32")
    if width == lanes:
        return way(words, *operands)
    spans = (range(first, first + width) for first in range(0, lanes, width))
    parts = [way(words, *(code.shuffle(whole, x, "poison", s) for x in operands)) for s in spans]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [code.shuffle(vector(width, "i32"), *pair, range(2 * width)) for pair in pairs]
        width *= 2
    return parts[0]
