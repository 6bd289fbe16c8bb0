"""The IR's values as Z3's integers, in which multiplication and division by constants are easy.

A value is the number that its literal would be. Each operator is exact, and is then wrapped.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from vyre.ir import Apply, Type
from vyre_conform.smt.encoding import NotSymbolic
from vyre_conform.smt.linear import Linear, Sum, number, total
from vyre_conform.smt.solver import z3


class Integers(Linear):
    """An encoding of the IR, and of Python's operators on unbounded integers."""

    def literal(self, value: int, type: Type) -> Sum:
        """Returns the term for a literal."""
        return number(value)

    def unknown(self, type: Type) -> Sum:
        """Returns a new term that may be any value of a type."""
        return self.variable(type.min, type.max)

    def operator(self, expr: Apply, args: Sequence[Sum]) -> Sum:
        """Returns the term for an IR operator applied to these terms."""
        source, result = expr.args[0].type, expr.type
        if expr.op not in ("select", "bitcast") and (source.floating or result.floating):
            raise NotSymbolic
        return self.wrap(self._unwrapped(expr.op, args, source, result), result)

    def wrap(self, x: Sum, type: Type) -> Sum:
        """Returns the value of a type that has the low bits of a number."""
        return self.remainder(x - type.min, 1 << type.bits) + type.min

    def differ(self, x: Sum, y: Sum) -> Any:
        """Returns Z3's condition that two sums are not equal."""
        return self.term(self.is_zero(x - y)) == 0

    def exact(self, op: str, *args: Sum) -> Sum:
        """Applies one of Python's operators, by the IR's name for it. Division by 0 gives 0."""
        match op, args:
            case "add", (a, b):
                return a + b
            case "sub", (a, b):
                return a - b
            case "mul", (a, b):
                return self.product(a, b)
            case "div", (a, b):
                return self._division(a, b)[0]
            case "mod", (a, b):
                return self._division(a, b)[1]
            case "shl", (a, b):
                return self._shifted(a, b, Sum.__mul__)
            case "shr", (a, b):
                return self._shifted(a, b, self.quotient)
            case "and" | "or" | "xor", (a, b):
                return self._bitwise(a, b)[op]
            case "eq", (a, b):
                return self.is_zero(a - b)
            case "ne", (a, b):
                return -self.is_zero(a - b) + 1
            case ("ge", (a, b)) | ("le", (b, a)):
                return self.nonnegative(a - b)
            case ("gt", (a, b)) | ("lt", (b, a)):
                return self.nonnegative(a - b - 1)
            case "min", (a, b):
                return self.choose(self.nonnegative(a - b), b, a)
            case "max", (a, b):
                return self.choose(self.nonnegative(a - b), a, b)
            case "select", (condition, yes, no):
                return self.choose(condition, yes, no)
        raise NotSymbolic

    def remainder(self, x: Sum, divisor: int) -> Sum:
        """Returns a sum modulo a positive constant."""
        quotient = self.quotient(x, divisor)
        rest = x - quotient * divisor
        return self.bounded(rest, 0, divisor - 1) if quotient.terms else rest.within(0, divisor - 1)

    def _unwrapped(self, op: str, args: Sequence[Sum], source: Type, result: Type) -> Sum:
        places = range(source.bits)
        match op, args:
            case "cast", [a] if result is Type.BOOL:
                return self.exact("ne", a, number(0))
            case "cast" | "bitcast", [a]:
                return a
            case "neg", [a]:
                return -a
            case "not", [a]:
                return -a - 1
            case "mul_hi", [a, b]:
                return self.quotient(self.product(a, b), 1 << source.bits)
            case "dot_bytes", [a, b, start]:
                xs, ys = (self._bytes(each, source.signed) for each in (a, b))
                return total([start, *map(self.product, xs, ys)])
            case "div" | "mod", [a, b]:
                return self._truncated(a, b)[op == "mod"]
            case "shl" | "shr", [a, count]:
                return self.exact(op, a, self.remainder(count, source.bits))
            case "popcount", [a]:
                return total(self._bit(a, k) for k in places)
            case "reverse_bits", [a]:
                return total(self._bit(a, k) * (1 << places[-1] - k) for k in places)
            case "clz", [a]:
                return total(self.exact("lt", a, number(1 << k)) for k in places)
            case "ctz", [a]:
                return total(self.is_zero(self.remainder(a, 2 << k)) for k in places)
            case "pack", words:
                return total(word * (1 << 32 * k) for k, word in enumerate(words))
            case "lane", [vector, lane]:
                return self.quotient(vector, 1 << 32 * lane.constant)
        return self.exact(op, *args)

    def _bit(self, x: Sum, place: int) -> Sum:
        return self.remainder(self.quotient(x, 1 << place), 2)

    def _bytes(self, x: Sum, signed: bool) -> list[Sum]:
        bias = 128 if signed else 0
        shifted = (self.quotient(x, 1 << place) for place in range(0, 32, 8))
        return [self.remainder(each + bias, 256) - bias for each in shifted]

    def _shifted(self, x: Sum, count: Sum, by: Callable[[Sum, int], Sum]) -> Sum:
        """Shifts by each bit of a small count that is not negative, as a barrel shifter does."""
        if not count.terms:
            return by(x, 1 << count.constant)
        for place in range(count.high.bit_length()):
            x = self.choose(self._bit(count, place), by(x, 1 << (1 << place)), x)
        return x

    def _division(self, x: Sum, y: Sum) -> tuple[Sum, Sum]:
        """Returns the quotient, rounded down, and the remainder."""
        if not y.terms:
            if y.constant < 0:
                return self.quotient(-x, -y.constant), -self.remainder(-x, -y.constant)
            return (
                (self.quotient(x, y.constant), self.remainder(x, y.constant)) if y.low else (y, y)
            )
        most = max(-x.low, x.high)
        key = ("division", x.terms, x.constant, y.terms, y.constant)
        quotient, is_new = self.shared(key, -most if min(x.low, y.low) < 0 else 0, most)
        rest = x - self.product(quotient, y)
        if is_new:
            q, r, d = map(self.term, (quotient, rest, y))
            below = z3.If(d < 0, z3.And(d < r, r <= 0), q == 0)
            self.facts.append(z3.If(d > 0, z3.And(r >= 0, r < d), below))
        rest = self.choose(self.is_zero(y), number(0), rest)
        return quotient, self.bounded(rest, min(y.low + 1, 0), max(y.high - 1, 0))

    def _truncated(self, x: Sum, y: Sum) -> tuple[Sum, Sum]:
        """Returns the quotient, rounded towards zero, and the remainder."""
        quotient, rest = self._division(x, y)
        opposite = self.exact("ne", self.nonnegative(x), self.nonnegative(y))
        if opposite == number(0):
            return quotient, rest
        is_low = self.choose(self.is_zero(rest), number(0), opposite)
        return quotient + is_low, self.choose(is_low, rest - y, rest)

    def _bitwise(self, x: Sum, y: Sum) -> dict[str, Sum]:
        """Returns the results of `and`, `or` and `xor`. The last two follow from the first."""
        size = 1 << max(max(~each.low, each.high, 0).bit_length() for each in (x, y))
        low, both = -size if min(x.low, y.low) < 0 else 0, self._and(x, y, size)
        results = {"and": both, "or": x + y - both, "xor": x + y - both * 2}
        return {op: self.bounded(each, low, size - 1) for op, each in results.items()}

    def _and(self, x: Sum, y: Sum, size: int) -> Sum:
        """Is exact for a mask or for separate fields, and otherwise knows only signs and bounds."""
        x, y = sorted((x, y), key=lambda each: (each.high - each.low) // max(each.step, 1))
        if not x.terms:
            return self._masked(y, x.constant)
        if x.high - x.low == x.step:
            is_high = self.nonnegative(x - x.high)
            return self.choose(is_high, self._masked(y, x.high), self._masked(y, x.low))
        for field, above in ((x, y), (y, x)):
            if (
                field.low >= 0
                and (above.step | above.constant) % (1 << field.high.bit_length()) == 0
            ):
                return number(0)
        key = ("and", frozenset((each.terms, each.constant) for each in (x, y)))
        result, is_new = self.shared(key, -size, size - 1)
        if is_new:
            a, b, both = map(self.term, (x, y, result))
            self.facts += [
                (both < 0) == z3.And(a < 0, b < 0),
                (a + b - both < 0) == z3.Or(a < 0, b < 0),
                (a + b - 2 * both < 0) == z3.Xor(a < 0, b < 0),
                z3.Implies(z3.Or(a >= 0, b < 0), both <= a),
                z3.Implies(z3.Or(b >= 0, a < 0), both <= b),
            ]
        limits = [each.high for each in (x, y) if each.low >= 0]
        return result.within(0, min(limits)) if limits else result

    def _masked(self, x: Sum, mask: int) -> Sum:
        if mask < 0:
            return x - self._masked(x, ~mask)
        runs = (run.span() for run in re.finditer("1+", f"{mask:b}"[::-1]))
        fields = (
            self.remainder(self.quotient(x, 1 << start), 1 << stop - start) * (1 << start)
            for start, stop in runs
        )
        return total(fields)
