"""Formulas: exact arithmetic on integers and tuples, which the host does before anything runs.

A text of formulas holds `name = value` lines, in any order, and `require(condition, problem, fix)`.
Like a kernel, it is parsed and never executed. It has no recursion, so its evaluation always ends.
"""

import ast
import math
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from vyre.errors import Fault, Location, VyreError, suggest
from vyre.ir import exact
from vyre.resources import manual
from vyre.spec import source
from vyre.spec.formula_functions import (
    FUNCTIONS,
    Shape,
    bounded,
    contiguous_strides,
    multiply,
    power,
    shift_left,
)
from vyre.spec.source import KernelError

OPEN: Any = ...
"""Stands for an extent that depends on the data, and for any value computed from one."""

OF_A_DOMAIN = ("ORDER", "CHARACTERISTIC", "GENERATOR")
"""The constants that layouts and kernels can read of any domain. One that it lacks is 0."""

_MAX_STEPS = 200_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{
        syntax: exact.OPERATORS[name]
        for syntax, name in source.OPERATOR_NAMES.items()
        if name in ("add", "sub", "and", "or", "xor", "shr", "eq", "ne", "lt", "le", "gt", "ge")
    },
    ast.Mult: multiply,
    # No device has to agree with a formula, so here a zero divisor is an error.
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda a, b: +a % b,  # The + refuses a string, which % would format.
    ast.Pow: power,
    ast.LShift: shift_left,
    ast.Invert: lambda a: -1 - a,  # Python warns of ~ on a bool.
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_SYNTAX = (
    *_OPERATORS,
    *(ast.Name, ast.Tuple, ast.List, ast.Subscript, ast.Slice),
    *(ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.IfExp),
    *(ast.ListComp, ast.comprehension, ast.JoinedStr, ast.FormattedValue, ast.Load, ast.Store),
)
_STRUCTURAL = ("len", "zip", "enumerate")
"""The functions whose result is known even if a tuple's items are OPEN."""
_BAD_VALUES = (TypeError, AttributeError, ValueError, LookupError, ArithmeticError, RecursionError)
"""The exceptions that Python raises when a formula is applied to unsuitable values."""


class Formulas:
    """The parsed formulas of several texts. A later text may redefine an earlier one's name."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.named: dict[str, ast.expr] = {}
        self.requirements: list[list[ast.expr]] = []
        self._trees: list[tuple[str, ast.expr]] = []
        for origin, text in texts.items():
            for node in source.parse(text, origin):
                self._trees += [(origin, tree) for tree in self._add(node, origin)]

    def _add(self, node: ast.stmt, origin: str) -> Sequence[ast.expr]:
        match node:
            case ast.Assign([ast.Name(name)], value):
                self.named[name] = value
                return [value]
            case ast.Assign([ast.Tuple(targets)], value):
                for k, target in enumerate(targets):
                    self.named[ast.unparse(target)] = ast.Subscript(value, ast.Constant(k))
                return [value]
            case ast.Expr(ast.Call(ast.Name("require"), [_, _, _] as args, [])):
                self.requirements.append(args)
                return args
        at, fix = _place(origin, node), "write `name = value` or require(condition, problem, fix)"
        raise KernelError("syntax", "this is no formula", fix, at)

    def names_read(self) -> set[str]:
        """Returns the names that the texts use and do not define."""
        nodes = (node for _, tree in self._trees for node in ast.walk(tree))
        return {node.id for node in nodes if isinstance(node, ast.Name)} - self.named.keys()

    def faults(self, given: Collection[str]) -> Iterator[Fault]:
        """Yields the faults of syntax and the undefined names, if `given` are defined."""
        for origin, tree in self._trees:
            nodes = list(ast.walk(tree))
            names = [each for each in nodes if isinstance(each, ast.Name)]
            known = {*given, *self.named, *(n.id for n in names if isinstance(n.ctx, ast.Store))}
            called = [each.func for each in nodes if isinstance(each, ast.Call)]
            for node in (each for each in nodes if not _is_allowed(each)):
                at = _place(origin, node if isinstance(node, ast.expr) else tree)
                fix = f"use integers, tuples, operators and the functions in {manual('specs')}"
                what = ast.unparse(node)[:60] or type(node).__name__
                yield Fault("syntax", f"formulas have no {what}", fix, at)
            for name in names:
                if name.id not in (choices := FUNCTIONS if name in called else known):
                    problem, fix = f"{name.id!r} is not defined", suggest(name.id, choices)
                    yield Fault("unknown-variable", problem, fix, _place(origin, name))


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value):
            return isinstance(value, int | str | None)
        case ast.Attribute(ast.Name("domain"), name) if name in OF_A_DOMAIN:
            return True
        case ast.Attribute(_, name):
            return name in vars(array(()))
    return isinstance(node, _SYNTAX)


def _place(origin: str, node: ast.stmt | ast.expr) -> Location:
    return Location(origin, node.lineno, node.col_offset + 1)


def array(shape: Shape, strides: Shape | None = None) -> SimpleNamespace:
    """Returns an array as formulas see it. With no `strides` it is contiguous."""
    if OPEN in shape:
        return SimpleNamespace(shape=shape, ndim=len(shape), size=OPEN, strides=OPEN)
    strides = strides or contiguous_strides(shape)
    return SimpleNamespace(shape=shape, ndim=len(shape), size=math.prod(shape), strides=strides)


def _is_open(value: object) -> bool:
    return value is OPEN or (isinstance(value, tuple) and any(map(_is_open, value)))


class Scope:
    """Evaluates formulas on demand for one set of arguments, which must meet the requirements."""

    def __init__(self, formulas: Formulas, given: Mapping[str, object], owner: str) -> None:
        self._formulas, self._values, self._owner = formulas, dict(given), owner
        self._steps = 0
        for condition, problem, fix in formulas.requirements:
            self._require(condition, problem, fix)

    def _require(self, condition: ast.expr, problem: ast.expr, fix: ast.expr) -> None:
        if not self._checked(condition):
            raise VyreError(f"{self._owner}: {self._checked(problem)}", str(self._checked(fix)))

    def __getitem__(self, name: str) -> Any:
        return self._checked(ast.Name(name))

    def _checked(self, node: ast.expr) -> Any:
        try:
            return self._value(node, {})
        except KernelError as error:
            raise VyreError(f"{self._owner}: {error.problem}", error.fix) from None
        except _BAD_VALUES as error:
            problem = f"a formula of {self._owner} fails, in {ast.unparse(node):.60}: {error!r:.80}"
            raise VyreError(problem, "correct it, or require what it needs") from None

    def _value(self, node: ast.expr | None, local: Mapping[str, object]) -> Any:
        self._spend(value := self._evaluate(node, local))
        return value

    def _spend(self, value: object) -> None:
        """Counts a step for each nested item, since the value's user may visit them all."""
        self._steps += len(value) + 1 if isinstance(value, str) else 1
        if self._steps > _MAX_STEPS:
            raise OverflowError(f"over {_MAX_STEPS:,} steps")
        for item in value if isinstance(value, tuple) else ():
            self._spend(item)

    def _evaluate(self, node: ast.expr | None, local: Mapping[str, object]) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(int() | str() | None as constant):
                return constant
            case ast.Name(name):
                if name not in local and name not in self._values:
                    self._values[name] = self._value(self._formulas.named[name], {})
                return local[name] if name in local else self._values[name]
            case ast.Attribute(owner, name):
                return vars(self._value(owner, local))[name]
            case ast.Tuple(items) | ast.List(items):
                return tuple(self._value(item, local) for item in items)
            case ast.JoinedStr(parts):
                texts = (f"{self._value(part, local)!s:.200}" for part in parts)
                return "".join(texts).replace(str(OPEN), "?")
            case ast.FormattedValue(inner):
                return self._value(inner, local)
            case ast.IfExp(test, yes, no):
                chosen = self._value(test, local)
                return OPEN if chosen is OPEN else self._value(yes if chosen else no, local)
            case ast.BoolOp(op, operands):
                for operand in operands:
                    value = self._value(operand, local)
                    if value is OPEN or bool(value) == isinstance(op, ast.Or):
                        break
                return value
            case ast.ListComp(item, [loop]):
                return self._comprehension(item, loop, local)
            case ast.Subscript(ast.Name() as table, index) if not isinstance(index, ast.Slice):
                # One item of a long table costs a step, and not one for each of the others.
                both = self._evaluate(table, local), self._value(index, local)
                return OPEN if OPEN in both else operator.getitem(*both)
        function, nodes, sees_items = operation(node)
        args = tuple(self._value(each, local) for each in nodes)
        return OPEN if OPEN in args or (sees_items and _is_open(args)) else bounded(function(*args))

    def _comprehension(
        self, item: ast.expr, loop: ast.comprehension, local: Mapping[str, object]
    ) -> Any:
        if (items := self._value(loop.iter, local)) is OPEN:
            return OPEN
        names, found = [ast.unparse(each) for each in getattr(loop.target, "elts", ())], []
        for each in items:
            pairs = zip(names, each, strict=True) if names else [(ast.unparse(loop.target), each)]
            inner = {**local, **dict(pairs)}
            if OPEN in (tests := [self._value(test, inner) for test in loop.ifs]):
                return OPEN
            if all(tests):
                found.append(self._value(item, inner))
        return tuple(found)


def operation(node: ast.expr) -> tuple[Callable[..., Any], Sequence[ast.expr | None], bool]:
    """Returns a node's function, its operands, and whether it reads the items of tuples."""
    match node:
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)], (left, right), False
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)], (operand,), False
        case ast.Compare(left, ops, rest):
            tests = [_OPERATORS[type(op)] for op in ops]
            return lambda *v: all(map(operator.call, tests, v, v[1:])), (left, *rest), True
        case ast.Subscript(items, ast.Slice(start, stop, step)):
            return lambda each, *part: each[slice(*part)], (items, start, stop, step), False
        case ast.Subscript(items, index):
            return operator.getitem, (items, index), False
        case ast.Call(ast.Name(name), args, []):
            return FUNCTIONS[name], args, name not in _STRUCTURAL
    raise ValueError("no formula")
