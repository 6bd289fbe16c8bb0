"""Derives specs/helpers/coefficients.toml: the constants and polynomials of the float functions.

Run `python -m vyre_tools.coefficients` to write the file again. Each polynomial interpolates its
function at Chebyshev's nodes, and has the fewest terms that reach the accuracy asked of it.
"""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from typing import Any

import gmpy2
from gmpy2 import mpfr

from vyre import files
from vyre.resources import SPECS

PATH = SPECS / "helpers" / "coefficients.toml"

Real = Any
"""An MPFR number. gmpy2 has no type stubs."""

_PRECISION = 640
_CONSTANT_BITS = 192
_TWO_OVER_PI_WORDS = 42
"""What the greatest F64 reaches, with the two words of zeros that the least one needs."""
_TERM_BITS = 52
"""How many bits of a term a single F64 gets right."""

_HEADING = """\
# The constants and the polynomials of the float functions.
#
# Do not edit: `python -m vyre_tools.coefficients` derives this file.
#
# A constant is a significand of 192 bits and an exponent. A polynomial has four forms, each with
# its highest term first. Two are a first index and a count in SHORT_TERMS and in LONG_TERMS, which
# hold signed fractions of 64 and of 128 bits. The other two estimate narrower floats and F64: each
# lists terms that are one F64, and then terms that are the sum of two.
"""


@dataclass(frozen=True)
class Polynomial:
    """A function to approximate from `low` to `high`."""

    name: str
    meaning: str
    function: Callable[[Real], Real]
    low: float
    high: float
    weight: float
    """The most that an error of the polynomial is multiplied by, relative to the result."""
    extra_bits: int = 0
    """What estimates need beyond the usual, because a later step magnifies their error."""
    narrow_low: float | None = None
    """Where the range starts for floats narrower than F64, if they need less of it."""


def _odd_part(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """Returns the P for which function(x) is x + x^3 P(x^2)."""
    return lambda z: (function(gmpy2.sqrt(z)) / gmpy2.sqrt(z) - 1) / z


def _normal_tail(t: Real) -> Real:
    w = (t + 0.875) / 2
    a = 4 / w - 5
    return gmpy2.erfc(a / gmpy2.sqrt(2)) / 2 * gmpy2.exp(a * a / 2) / w


# fmt: off
POLYNOMIALS = (
    Polynomial("EXP", "e^r is 1 + r + r^2 P(r)",
               lambda r: (gmpy2.expm1(r) - r) / r**2, -0.3467, 0.3468, 0.42),
    Polynomial("LOG", "2 atanh(s / 2) is s + s^3 P(s^2)",
               _odd_part(lambda s: 2 * gmpy2.atanh(s / 2)), 0, 0.1178, 0.12, extra_bits=8),
    Polynomial("SINE", "sin(r) is r + r^3 P(r^2)", _odd_part(gmpy2.sin), 0, 0.617, 0.7),
    Polynomial("COSINE", "cos(r) is 1 + r^2 P(r^2)",
               lambda z: (gmpy2.cos(gmpy2.sqrt(z)) - 1) / z, 0, 0.617, 0.9),
    Polynomial("ARCTANGENT", "atan(t) is t + t^3 P(t^2)", _odd_part(gmpy2.atan), 0, 0.1716, 0.2),
    Polynomial("ERF", "erf(x) is x + x P(x^2)",
               lambda z: gmpy2.erf(gmpy2.sqrt(z)) / gmpy2.sqrt(z) - 1, 0, 0.25, 1),
    Polynomial("TAIL", "the normal tail past a is e^(-a^2 / 2) w P(2w - 7/8), with w = 4 / (a + 5)",
               _normal_tail, -0.6973, 0.725, 8, narrow_low=-0.4941),
)
# fmt: on


def _interpolated(function: Callable[[Real], Real], nodes: Sequence[Real]) -> list[Real]:
    """Returns the coefficients of the polynomial through these nodes, the highest first."""
    differences = [*map(function, nodes)]
    for order in range(1, len(nodes)):
        for k in reversed(range(order, len(nodes))):
            differences[k] = (differences[k] - differences[k - 1]) / (nodes[k] - nodes[k - order])
    terms = [differences[-1]]
    for node, difference in zip(nodes[-2::-1], differences[-2::-1], strict=True):
        terms = [a - node * b for a, b in zip([*terms, difference], [0, *terms], strict=True)]
    return terms


def _partial_sums(terms: Iterable[Real], x: Real) -> list[Real]:
    return [*accumulate(terms, lambda total, term: total * x + term)]


def _chebyshev_nodes(low: float, high: float, number: int) -> list[Real]:
    middle, half = (mpfr(high) + low) / 2, (mpfr(high) - low) / 2
    angles = ((k + 0.5) * gmpy2.const_pi() / number for k in range(number))
    return [middle + half * gmpy2.cos(angle) for angle in angles]


def fitted(polynomial: Polynomial, bits: int, *, narrow: bool) -> list[Real]:
    """Returns the fewest terms with which the relative error of a result is under 2^-bits."""
    low = polynomial.narrow_low if narrow and polynomial.narrow_low else polynomial.low
    samples = {x: polynomial.function(x) for x in _chebyshev_nodes(low, polynomial.high, 400)}
    for number in count(2):
        terms = _interpolated(polynomial.function, _chebyshev_nodes(low, polynomial.high, number))
        sums = ((_partial_sums(terms, x), y) for x, y in samples.items())
        if all(abs(each[-1] - y) * polynomial.weight < 2.0**-bits for each, y in sums):
            break
    if any(abs(each) >= 1 for x in samples for each in _partial_sums(terms, x)):
        raise OverflowError(f"a partial sum of {polynomial.name} is no fraction")
    return terms


def _words(terms: Iterable[Real], bits: int) -> Iterator[int]:
    """Yields signed fractions of that many bits as words, the lowest of each first."""
    for term in terms:
        whole = int(gmpy2.rint(term * 2 ** (bits - 1)))
        yield from (whole >> shift & 0xFFFFFFFF for shift in range(0, bits, 32))


def _in_doubles(polynomial: Polynomial, bits: int, *, narrow: bool) -> str:
    """Returns the form for estimates. A term is two F64 from the first that one would spoil."""
    bits += polynomial.extra_bits
    terms, reach = fitted(polynomial, bits, narrow=narrow), max(-polynomial.low, polynomial.high)
    sizes = [abs(term) * reach**power * polynomial.weight for power, term in enumerate(terms[::-1])]
    large = [k + 1 for k, size in enumerate(sizes) if size > 2.0 ** (_TERM_BITS - bits)]
    singles = len(terms) - max(large, default=0)
    pairs = [f"({float(each)!r},{float(each - float(each))!r})" for each in terms[singles:]]
    lists = (
        [
            *(repr(float(each)) for each in terms[:singles]),
        ],
        pairs,
    )
    text = ", ".join(f"[{', '.join(each)}]" for each in lists)
    return (
        _wrapped(f"({text}),").replace(",", ", ").replace(",  ", ", ").replace(" \n", "\n").rstrip()
    )


def _wrapped(text: str) -> str:
    return textwrap.fill(
        text, 116, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
    )


def _constants() -> dict[str, Real]:
    ln_2 = gmpy2.const_log2()
    leading = gmpy2.floor(ln_2 * 2**40) / 2**40
    return {
        "LN_2": ln_2,
        "LN_2_LEADING": leading,
        "LN_2_TRAILING": ln_2 - leading,
        "LOG2_E": 1 / ln_2,
        "LOG10_E": 1 / gmpy2.log(10),
        "PI": gmpy2.const_pi(),
        "TWO_BY_PI": 2 / gmpy2.const_pi(),
        "ROOT_2": gmpy2.sqrt(2),
        "TAN_EIGHTH_PI": gmpy2.sqrt(2) - 1,
    }


def _table(name: str, words: Iterable[int]) -> str:
    return f"{name} = [\n{_wrapped(' '.join(f'0x{word:08X},' for word in words))}\n]"


def text() -> str:
    """Returns the contents of the helper."""
    lines, short, long = ["kernel = '''"], list[int](), list[int]()
    with gmpy2.context(precision=_PRECISION):
        for name, value in _constants().items():
            exponent, fraction = gmpy2.frexp(value)
            digits = int(gmpy2.floor(fraction * 2**_CONSTANT_BITS))
            lines.append(f"{name} = constant(0x{digits:X}, {exponent - 1})")
        for each in POLYNOMIALS:
            few, many = fitted(each, 65, narrow=True), fitted(each, 129, narrow=False)
            spans = f"    ({len(short) // 2}, {len(few)}), ({len(long) // 4}, {len(many)}),"
            estimates = _in_doubles(each, 42, narrow=True), _in_doubles(each, 73, narrow=False)
            lines += ["", f"# P, where {each.meaning}.", f"{each.name}_POLYNOMIAL = (", spans]
            lines += [*estimates, ")"]
            short += _words(few, 64)
            long += _words(many, 128)
    with gmpy2.context(precision=2 * 32 * _TWO_OVER_PI_WORDS):
        digits = int(gmpy2.floor(2 / gmpy2.const_pi() * 2 ** (32 * (_TWO_OVER_PI_WORDS - 2))))
    turns = (digits >> 32 * k & 0xFFFFFFFF for k in reversed(range(_TWO_OVER_PI_WORDS)))
    tables = {"SHORT_TERMS": short, "LONG_TERMS": long, "TWO_BY_PI_BITS": turns}
    lines += ["'''", "", "[constants]", *(_table(*each) for each in tables.items())]
    return _HEADING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    files.write({PATH: text().encode()})
