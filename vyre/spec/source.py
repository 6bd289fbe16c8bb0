"""Reading kernel text. `ast` parses it; nothing ever executes it."""

import ast
import warnings
from functools import lru_cache

from vyre.errors import Fault, Location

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

OPERATOR_NAMES: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "div",
    ast.Mod: "mod",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "shr",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
"""The IR's name for each binary operator of Python that kernels and formulas share."""


class KernelError(Exception):
    """A fault in a kernel. The innermost node that it passes through gives it its place."""

    def __init__(self, id: str, problem: str, fix: str, at: Location | None = None) -> None:
        super().__init__(problem)
        self.id, self.problem, self.fix, self.at = id, problem, fix, at

    def fault(self, at: Location | None = None) -> Fault:
        """The error as a record, at its own place or else at this one."""
        return Fault(self.id, self.problem, self.fix, self.at or at)


@lru_cache(maxsize=1024)
def parse(text: str, origin: str) -> tuple[ast.stmt, ...]:
    """The statements of a text, which may be indented as a whole."""
    code = [line for line in text.splitlines() if line.strip()[:1] not in ("", "#")]
    indented = bool(code) and code[0][0].isspace()
    try:
        # As the body of an `if`, indented text parses and keeps its columns.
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
