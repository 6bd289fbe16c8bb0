"""Translates the conditions of rules into kernel expressions. They are parsed, and never
executed.
"""

import ast
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from vyre.errors import VyreError, suggest

MAX_LENGTH = 20_000
MAX_DEPTH = 32
FUNCTIONS = ("at", "count", "first", "n_of", "all_of", "any_of", "entropy")
READERS = {
    f"uint{8 * size}{suffix}": (size, suffix == "be") for size in (1, 2, 4) for suffix in ("", "be")
}
"""The functions that read an integer, with its bytes and whether it is big-endian. They are not
reserved, since a pattern's name is never called.
"""
_LIMIT = 1 << 62
_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_ARITHMETIC = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
}
_GROUP = 8
"""The most terms in one pair of brackets. A flat chain would nest deeper than a kernel may."""


class Read(NamedTuple):
    """An integer that a condition reads from the file."""

    offset: str
    """A kernel expression, which is negative where the offset is not defined."""
    size: int
    big_endian: bool
    depth: int
    """How deeply other reads nest in the offset."""


@dataclass
class Condition:
    """A kernel expression over `count(k)`, `first(k)`, `at(k, offset)`, `integer(j)`, `filesize()`
    and `entropy()`.

    Each k is a format field `{k}`, and is the number of a pattern within its rule. Each j is a
    field `{reads[j]}`, and is the number of a read. An integer outside the file is negative.
    """

    text: str = ""
    patterns: set[int] = field(default_factory=set)
    offsets: dict[int, set[int] | None] = field(default_factory=dict)
    """The offsets at which each pattern is looked for, or None if they depend on the file."""
    entropy: bool = False
    reads: list[Read] = field(default_factory=list)
    """Each comes after those that its offset needs."""


def translate(source: str, names: Mapping[str, int]) -> Condition:
    """Translates a condition, given each pattern's number by its name. Raises VyreError if
    invalid.
    """
    functions = ", ".join([*FUNCTIONS, *READERS])
    fix = f"use and, or, not, comparisons, the patterns' names, filesize and {functions}"
    translator = _Translator(names)
    try:
        if len(source) > MAX_LENGTH:
            raise VyreError(f"the condition is over {MAX_LENGTH:,} characters", "split the rule")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({source}\n)", mode="eval").body
        if _depth(tree) > MAX_DEPTH:
            raise RecursionError
        translator.made.text = translator.truth(tree)
    except (SyntaxError, ValueError) as error:
        raise VyreError(f"the condition does not parse: {error.args[0]}", fix) from None
    except (RecursionError, MemoryError):
        raise VyreError("the condition nests too deeply", "use fewer brackets") from None
    except _Unknown as error:
        raise VyreError(f"a condition cannot have {error.args[0]!r:.80} there", fix) from None
    if names and not translator.made.patterns:
        raise VyreError("the condition names no pattern", "use one, or remove the rule's patterns")
    return translator.made


def _depth(node: ast.AST) -> int:
    return 1 + max(map(_depth, ast.iter_child_nodes(node)), default=0)


def _reads_tested(node: ast.AST) -> list[ast.Call]:
    """Returns the outermost reads of one test. `and` and `or` are defined whatever they join."""
    match node:
        case ast.Call(ast.Name(name)) if name in READERS:
            return [node]
        case ast.BoolOp():
            return []
    return [read for child in ast.iter_child_nodes(node) for read in _reads_tested(child)]


def _read_depth(node: ast.AST) -> int:
    return max((1 + _read_depth(read.args[0]) for read in _reads_tested(node)), default=0)


class _Unknown(Exception):
    pass


def _joined(operator: str, terms: list[str]) -> str:
    while len(terms) > 1:
        terms = [
            f"({operator.join(terms[at : at + _GROUP])})" for at in range(0, len(terms), _GROUP)
        ]
    return terms[0]


class _Translator:
    def __init__(self, names: Mapping[str, int]) -> None:
        self.names, self.made = names, Condition()

    def truth(self, node: ast.expr) -> str:
        match node:
            case ast.BoolOp(op, values):
                return _joined(
                    " & " if isinstance(op, ast.And) else " | ", [*map(self.truth, values)]
                )
            case ast.UnaryOp(ast.Not(), operand):
                # As in YARA, a test of an integer that is not there fails under `not` as well.
                needs: list[str] = []
                for read in _reads_tested(operand):
                    self.number(read, needs)
                return _joined(" & ", [*needs, f"(not {self.truth(operand)})"])
            case ast.Name(name) if name != "filesize":
                return f"(count({self.pattern(node)}) > 0)"
            case ast.Compare(left, ops, rights):
                return _joined(" & ", [*map(self.compare, (left, *rights), ops, rights)])
            case ast.Call(ast.Name("at"), [pattern, offset], []):
                needs = []
                found = f"at({self.pattern(pattern)}, {self.number(offset, needs)})"
                known = self.made.offsets.setdefault(
                    number := self.names[ast.unparse(pattern)], set()
                )
                constant = isinstance(offset, ast.Constant) and known is not None
                self.made.offsets[number] = (
                    {*(known or ()), ast.literal_eval(offset)} if constant else None
                )
                return _joined(" & ", [*needs, found])
            case ast.Call(ast.Name("all_of" | "any_of" as name), patterns, []):
                return _joined(" & " if name == "all_of" else " | ", self.present(patterns))
            case ast.Call(ast.Name("n_of"), [wanted, *patterns], []):
                needs, terms = [], [f"I64({each})" for each in self.present(patterns)]
                enough = f"({_joined(' + ', terms)} >= {self.number(wanted, needs)})"
                return _joined(" & ", [*needs, enough])
        raise _Unknown(ast.unparse(node))

    def present(self, nodes: list[ast.expr]) -> list[str]:
        """Returns a test for each named pattern, or for all of the rule's if none is named."""
        if not self.names:
            raise VyreError("the rule has no patterns to count", "give it [rule.patterns]")
        return [f"(count({self.pattern(node)}) > 0)" for node in nodes or map(ast.Name, self.names)]

    def pattern(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Name):
            raise _Unknown(ast.unparse(node))
        if node.id not in self.names:
            fix = suggest(node.id, self.names) if self.names else "add it to [rule.patterns]"
            raise VyreError(f"the rule has no pattern {node.id!r:.80}", fix)
        self.made.patterns.add(self.names[node.id])
        return f"{{{self.names[node.id]}}}"

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> str:
        if type(op) not in _COMPARISONS:
            raise _Unknown(op.__class__.__name__.lower())
        needs: list[str] = []
        (a, a_scale), (b, b_scale) = self.fraction(left, needs), self.fraction(right, needs)
        return _joined(
            " & ", [*needs, f"({a} * {b_scale} {_COMPARISONS[type(op)]} {b} * {a_scale})"]
        )

    def fraction(self, node: ast.expr, needs: list[str]) -> tuple[str, int]:
        """Translates one side of a comparison to a numerator and a denominator."""
        match node:
            case ast.Call(ast.Name("entropy"), [], []):
                self.made.entropy = True
                return "entropy()", 1000
            case ast.Constant(float(value)) if math.isfinite(value) and value < 1e12:
                exact = Fraction(str(value)).limit_denominator(1_000_000)
                return f"I64({exact.numerator})", exact.denominator
        return self.number(node, needs), 1

    def number(self, node: ast.expr, needs: list[str]) -> str:
        """Translates an integer expression to I64, and adds to `needs` what makes it defined."""
        match node:
            case ast.Constant(int(value)) if type(value) is int and value < _LIMIT:
                return f"I64({value})"
            case ast.Name("filesize"):
                return "filesize()"
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self.number(operand, needs)})"
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                a, b = self.number(left, needs), self.number(right, needs)
                needs += [f"({b} != 0)"] * isinstance(op, ast.FloorDiv | ast.Mod)
                return f"({a} {_ARITHMETIC[type(op)]} {b})"
            case ast.Call(ast.Name("count" | "first" as name), [pattern], []):
                needs += [f"(count({self.pattern(pattern)}) > 0)"] * (name == "first")
                return f"{name}({self.pattern(pattern)})"
            case ast.Call(ast.Name(name), [offset], []) if name in READERS:
                needs.append(f"({(integer := self.integer(name, offset))} >= 0)")
                return integer
        raise _Unknown(ast.unparse(node))

    def integer(self, reader: str, offset: ast.expr) -> str:
        needs: list[str] = []
        place = self.number(offset, needs)
        place = f"({place} if {_joined(' & ', needs)} else I64(-1))" if needs else place
        if (read := Read(place, *READERS[reader], _read_depth(offset))) not in self.made.reads:
            self.made.reads.append(read)
        return f"integer({{reads[{self.made.reads.index(read)}]}})"
