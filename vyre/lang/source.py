"""Reading kernel text. `ast` parses it; nothing ever executes it."""

import ast
import warnings
from functools import lru_cache

from vyre.errors import Location
from vyre.lang.values import KernelError

PRELUDE = """
def floor_div(a, b):
    return div(a, b) - type_of(a)(mod(a, b) != 0 and (a ^ b) < 0)

def floor_mod(a, b):
    rest = mod(a, b)
    return rest + b if rest != 0 and (rest ^ b) < 0 else rest

def abs(a):
    return -a if type_of(a).signed and a < 0 else a

def rotl(a, count):
    word, last = type_of(a).unsigned(a), type_of(a).bits - 1
    return type_of(a)(word << (count & last) | word >> (-count & last))

def rotr(a, count):
    return rotl(a, -count & type_of(a).bits - 1)

def mul_wide(a: U32, b: U32):
    return U64(a) * U64(b)

def bisect(values, low: U32, high: U32, limit):
    for _ in range(32):
        if low >= high:
            break
        middle = low + (high - low) // 2
        if values[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    return low
"""
"""The part of the language that is written in the language."""

SPELLINGS = {
    **{
        (symbol, 2): f"{{}} {symbol} {{}}" for symbol in "+ - * & | ^ << >> == != < <= > >=".split()
    },
    ("/", 2): "div({}, {})",
    ("%", 2): "mod({}, {})",
    ("-", 1): "-{}",
    ("~", 1): "~{}",
    ("!", 1): "not {}",
    ("min", 2): "min({}, {})",
    ("max", 2): "max({}, {})",
    ("abs", 1): "abs({})",
    ("countOneBits", 1): "popcount({})",
    ("countLeadingZeros", 1): "clz({})",
    ("countTrailingZeros", 1): "ctz({})",
    ("reverseBits", 1): "reverse_bits({})",
}
"""The kernel that a WGSL spelling stands for, by its number of operands."""


@lru_cache(maxsize=1024)
def parse(text: str, origin: str) -> tuple[ast.stmt, ...]:
    """The statements of a text, which may be indented as a whole."""
    code = [line for line in text.splitlines() if line.strip()[:1] not in ("", "#")]
    indented = bool(code) and code[0][0].isspace()
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse("if 1:\n" + text if indented else text)
    except SyntaxError as error:
        at = Location(origin, max((error.lineno or 1) - indented, 1), error.offset or 1)
        raise KernelError("syntax", error.msg, "write it in Python's syntax", at) from None
    except (ValueError, RecursionError, MemoryError):
        problem = "the text nests too deeply or holds a null character"
        raise KernelError("syntax", problem, "simplify it", Location(origin)) from None
    if not indented:
        return tuple(module.body)
    wrapper, *rest = ast.increment_lineno(module, -1).body
    assert isinstance(wrapper, ast.If)
    return (*wrapper.body, *rest)


def parse_expression(text: str, origin: str) -> ast.expr:
    """The one expression that a text holds."""
    match parse(text, origin):
        case [ast.Expr(expression)]:
            return expression
    raise KernelError("syntax", "this is not one expression", "write one", Location(origin))
