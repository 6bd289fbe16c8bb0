"""Unbounded integers as linear sums of Z3's integer variables, each with an interval.

Sums and constant multiples need no variable. A comparison, a quotient or a product is a variable
with linear facts about it, and equal ones share that variable. So multiples of a modulus stay
visible, and the intervals show which wraps cannot happen.

A product of two variables has only its bounds. Z3 may therefore find values that no input gives,
but what it finds impossible is impossible.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from vyre_conform.smt.encoding import NotSymbolic
from vyre_conform.smt.solver import z3

_MAX_VARIABLES = 300
_MAX_MONOMIALS = 64

Terms = tuple[tuple[int, int], ...]
"""Pairs of a variable's number and its coefficient, which is not 0, in the variables' order."""


@dataclass(frozen=True)
class Sum:
    """A linear sum, whose value is always from `low` to `high`."""

    terms: Terms
    constant: int
    low: int
    high: int

    def __add__(self, other: "Sum | int") -> "Sum":
        other = number(other) if isinstance(other, int) else other
        weights = Counter(dict(self.terms))
        weights.update(dict(other.terms))
        terms = tuple(sorted(each for each in weights.items() if each[1]))
        constant = self.constant + other.constant
        return Sum(terms, constant, self.low + other.low, self.high + other.high).within()

    def __mul__(self, factor: int) -> "Sum":
        terms = tuple((variable, weight * factor) for variable, weight in self.terms if factor)
        return Sum(terms, self.constant * factor, *sorted((self.low * factor, self.high * factor)))

    def __neg__(self) -> "Sum":
        return self * -1

    def __sub__(self, other: "Sum | int") -> "Sum":
        return self + -other

    @property
    def step(self) -> int:
        """The greatest common divisor of the coefficients, or 0 for a constant."""
        return math.gcd(*(weight for _, weight in self.terms))

    def within(self, low: int | None = None, high: int | None = None) -> "Sum":
        """Returns the sum with these further bounds, and its interval cut to values it can take."""
        if not self.terms:
            return number(self.constant)
        low = self.low if low is None else max(low, self.low)
        high = self.high if high is None else min(high, self.high)
        low, high = (
            low + (self.constant - low) % self.step,
            high - (high - self.constant) % self.step,
        )
        return number(low) if low == high else replace(self, low=low, high=high)


def number(value: int) -> Sum:
    """Returns a constant."""
    return Sum((), value, value, value)


class Linear:
    """The variables of one problem. Each of the `facts` holds of their true values."""

    def __init__(self) -> None:
        self.facts: list[Any] = []
        self.products: list[tuple[Sum, Sum, Sum]] = []
        """Each variable that stands for a product, after its two factors."""
        self._symbols: list[Any] = []
        self._variables: list[Sum] = []
        self._shared: dict[Hashable, Sum] = {}
        self._quotients: dict[int, tuple[Sum, int]] = {}
        self._tests: dict[int, Sum] = {}
        self._factors: dict[int, tuple[int, ...]] = {}
        self._intervals: dict[Hashable, list[Fraction]] = {}

    def term(self, x: Sum) -> Any:
        """Returns a sum as a term of Z3."""
        parts = [weight * self._symbols[variable] for variable, weight in x.terms]
        return z3.Sum(*parts, z3.IntVal(x.constant))

    def variable(self, low: int, high: int) -> Sum:
        """Returns a new variable."""
        if len(self._symbols) >= _MAX_VARIABLES:
            raise NotSymbolic
        symbol = z3.Int(f"v{len(self._symbols)}")
        self._variables.append(Sum(((len(self._symbols), 1),), 0, low, high))
        self._symbols.append(symbol)
        self.facts += [symbol >= low, symbol <= high]
        return self._variables[-1]

    def shared(self, key: Hashable, low: int, high: int) -> tuple[Sum, bool]:
        """Returns the variable for a key, and whether it is new and so needs its facts."""
        if is_new := key not in self._shared:
            self._shared[key] = self.variable(low, high)
        return self._shared[key], is_new

    def bounded(self, x: Sum, low: int, high: int) -> Sum:
        """Returns a sum with bounds that hold for every input, and records them."""
        known = self._loose(x)
        narrow = x.within(max(low, known.low), min(high, known.high))
        if x.terms and (narrow.low, narrow.high) != (known.low, known.high):
            low, high, first = narrow.low, narrow.high, x.terms[0][1]
            self.facts += [self.term(x) >= low, self.term(x) <= high]
            ends = sorted(Fraction(end - x.constant, first) for end in (low, high))
            self._intervals[_direction(dict(x.terms))] = ends
        return narrow

    def nonnegative(self, x: Sum) -> Sum:
        """Returns 1 where a sum is at least 0, and 0 elsewhere."""
        x = self._narrowed(x) if x.low < 0 <= x.high else x
        if not x.low < 0 <= x.high:
            return number(x.low >= 0)
        if x.terms[0][1] < 0:
            return -self.nonnegative(-x - 1) + 1
        x = _divided(x, x.step)
        if len(x.terms) == 1 and _is_bit(only := self._variables[x.terms[0][0]]):
            return only
        bit, is_new = self.shared(("test", x.terms, x.constant), 0, 1)
        if is_new:
            self._tests[bit.terms[0][0]] = x
            self.facts.append(z3.If(self.term(x) >= 0, self.term(bit) >= 1, self.term(bit) <= 0))
        return bit

    def is_zero(self, x: Sum) -> Sum:
        """Returns 1 where a sum is 0, and 0 elsewhere."""
        return (self.nonnegative(x) - self.nonnegative(x - 1)).within(0, 1)

    def choose(self, condition: Sum, yes: Sum, no: Sum) -> Sum:
        """Returns `yes` where a condition that is 0 or 1 holds, and `no` elsewhere."""
        bit = self.nonnegative(condition - 1)
        if not bit.terms:
            return yes if bit.constant else no
        if bit.constant:
            bit, yes, no = -bit + 1, no, yes
        # The arms' intervals now hold only on their own side, so only their hull may be kept.
        yes, no = self._assuming(bit, 1, yes), self._assuming(bit, 0, no)
        change = self._loose(yes) - self._loose(no)
        if not change.terms:
            change = bit * change.constant
        else:
            scale = math.gcd(change.step, change.constant)
            change = self._gated(bit, self._narrowed(_divided(change, scale))) * scale
        return self.bounded(self._loose(no) + change, min(yes.low, no.low), max(yes.high, no.high))

    def quotient(self, x: Sum, divisor: int) -> Sum:
        """Returns a sum divided by a positive constant, rounded down."""
        if x.step % divisor == 0:
            return _divided(x, divisor)
        x = x if x.low // divisor == x.high // divisor else self._narrowed(x)
        low, high = x.low // divisor, x.high // divisor
        if low == high:
            return number(low)
        multiples = tuple(each for each in x.terms if each[1] % divisor == 0)
        whole = self._loose(Sum(multiples, x.constant - x.constant % divisor, 0, 0))
        # Multiples of the divisor pass through, unless the sum is small only together with them.
        if whole != number(0):
            rest = self._narrowed(x - whole)
            if high - low > 1 or rest.high // divisor - rest.low // divisor <= 1:
                return (_divided(whole, divisor) + self.quotient(rest, divisor)).within(low, high)
        if high - low == 1:
            return self.nonnegative(x - high * divisor) + low
        if (common := math.gcd(x.step, divisor)) > 1:
            return self.quotient(_divided(x, common), divisor // common)
        match x.terms:
            case [(variable, 1)] if variable in self._quotients:
                inner, first = self._quotients[variable]
                return self.quotient(inner + x.constant * first, first * divisor).within(low, high)
        result, is_new = self.shared(("quotient", x.terms, x.constant, divisor), low, high)
        if is_new:
            self._quotients[result.terms[0][0]] = x, divisor
            self.bounded(x - result * divisor, 0, divisor - 1)
        return result.within(low, high)

    def product(self, x: Sum, y: Sum) -> Sum:
        """Returns a product, multiplied out so that products of the parts of numbers add up."""
        x, y = sorted(map(self._narrowed, (x, y)), key=lambda each: each.high - each.low)
        if not x.terms:
            return y * x.constant
        if x.high - x.low == 1:
            return self.choose(x - x.low, y * x.high, y * x.low)
        if len(x.terms) * len(y.terms) > _MAX_MONOMIALS:
            raise NotSymbolic
        total = self._loose(x - x.constant) * y.constant + self._loose(y) * x.constant
        for left, first in x.terms:
            for right, second in y.terms:
                total += self._monomial(left, right) * (first * second)
        return self.bounded(total, *_product_interval(x, y))

    def _monomial(self, left: int, right: int) -> Sum:
        x, y = self._variables[left], self._variables[right]
        if _is_bit(x) or _is_bit(y):
            return self._gated(x, y) if _is_bit(x) else self._gated(y, x)
        factors = tuple(
            sorted(self._factors.get(left, (left,)) + self._factors.get(right, (right,)))
        )
        result, is_new = self.shared(("product", factors), *_product_interval(x, y))
        if is_new:
            self._factors[result.terms[0][0]] = factors
            self.products.append((x, y, result))
        return result

    def _gated(self, bit: Sum, x: Sum) -> Sum:
        """Returns the product of a sum and a variable that is 0 or 1, which is linear."""
        key = ("gate", bit.terms, x.terms, x.constant)
        result, is_new = self.shared(key, min(x.low, 0), max(x.high, 0))
        if is_new:
            self.facts.append(self.term(result) == z3.If(self.term(bit) >= 1, self.term(x), 0))
        return result

    def _assuming(self, bit: Sum, value: int, x: Sum) -> Sum:
        """Returns what a sum and its interval are where a variable that is 0 or 1 has a value."""
        ((variable, _),) = bit.terms
        weight = dict(x.terms).get(variable, 0)
        rest = tuple(each for each in x.terms if each[0] != variable)
        known = self._narrowed(self._loose(Sum(rest, x.constant + weight * value, 0, 0)))
        low, high = max(x.low, known.low), min(x.high, known.high)
        if test := self._tests.get(variable):
            margin = test if value else -test - 1
            low = max(low, self._narrowed(known - margin).low)
            high = min(high, self._narrowed(known + margin).high)
        # If no value is left, the variable never has this one, and any interval would do.
        return known.within(low, high) if low <= high else known

    def _loose(self, x: Sum) -> Sum:
        """Returns a sum with the interval that its terms alone give it."""
        low, high = self._span(dict(x.terms))
        low, high = x.constant + math.ceil(low), x.constant + math.floor(high)
        return replace(x, low=low, high=high).within()

    def _narrowed(self, x: Sum) -> Sum:
        """Narrows an interval by writing each quotient as a fraction less its rounding error.

        That is how `x - x * R // 2**64 * p` is found to be small, though both its terms are large.
        """
        weights = {variable: Fraction(weight) for variable, weight in x.terms}
        least = most = Fraction(x.constant)
        low, high = x.low, x.high
        while True:
            span = self._span(weights)
            low, high = max(low, math.ceil(least + span[0])), min(high, math.floor(most + span[1]))
            if not (quotients := weights.keys() & self._quotients.keys()):
                return x.within(low, high)
            dividend, divisor = self._quotients[max(quotients)]
            scale = weights.pop(max(quotients)) / divisor
            for variable, weight in dividend.terms:
                weights[variable] = weights.get(variable, Fraction()) + scale * weight
            weights = {variable: weight for variable, weight in weights.items() if weight}
            errors = scale * dividend.constant, scale * (dividend.constant - divisor + 1)
            least, most = least + min(errors), most + max(errors)

    def _span(self, weights: Mapping[int, Fraction | int]) -> tuple[Fraction | int, Fraction | int]:
        """Returns the bounds of a sum, from those of its variables and those on record."""
        ends = [
            sorted((weight * self._variables[k].low, weight * self._variables[k].high))
            for k, weight in weights.items()
        ]
        low, high = sum(each[0] for each in ends), sum(each[1] for each in ends)
        if weights and (known := self._intervals.get(_direction(weights))):
            least, most = sorted(end * weights[min(weights)] for end in known)
            return max(low, least), min(high, most)
        return low, high


def total(parts: Iterable[Sum]) -> Sum:
    """Returns the sum of sums."""
    return sum(parts, number(0))


def _direction(weights: Mapping[int, Fraction | int]) -> Hashable:
    """Returns a key that is the same for all multiples of a sum."""
    first = weights[min(weights)]
    return frozenset((variable, Fraction(weight) / first) for variable, weight in weights.items())


def _divided(x: Sum, divisor: int) -> Sum:
    """Returns the quotient, rounded down, by a positive divisor of all the coefficients."""
    terms = tuple((variable, weight // divisor) for variable, weight in x.terms)
    return Sum(terms, x.constant // divisor, x.low // divisor, x.high // divisor)


def _is_bit(x: Sum) -> bool:
    return (x.low, x.high) == (0, 1)


def _product_interval(x: Sum, y: Sum) -> tuple[int, int]:
    corners = [a * b for a in (x.low, x.high) for b in (y.low, y.high)]
    return min(corners), max(corners)
