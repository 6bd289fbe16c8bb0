"""Reads the text of a meaning as a formula. Like a kernel, it is parsed and never executed."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce

from vyre.errors import Location, Rejected, VyreError, suggest
from vyre.frontend.settings import output_types
from vyre.ir import Type
from vyre.ir.types import INTEGERS, SCALARS
from vyre.resources import manual
from vyre.spec import source
from vyre.spec.contracts import domain_of
from vyre.spec.definition import IGNORING, Definition, Setting
from vyre.spec.domains import FUNCTIONS, Domain
from vyre.spec.source import KernelError
from vyre_conform.cases import covering_settings, input_types, is_map
from vyre_conform.meanings.formula import (
    COMPARISONS,
    MAX_STEPS,
    OF_POLYNOMIALS,
    Builder,
    Formula,
    Step,
    too_long,
)

_FUNCTIONS = ("min", "max", "abs", "pow", "gcd", "sum", "all", "any", "wrap", *OF_POLYNOMIALS)
_OF_TYPES = ("bits", "min", "max", "signed")
_OPERATORS = {**source.OPERATOR_NAMES, ast.Pow: "pow"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq"}
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "ne": "eq"}
_ADVICE = f"use integers, their operators, and the functions in {manual('proofs')}"
_MAX_SETTINGS = 64


@dataclass(frozen=True)
class _Choice:
    """A compile-time parameter with `choices`."""

    choices: tuple[str, ...]
    chosen: str


_Named = Step | Type | _Choice | Domain | int | tuple[int, ...]
_Items = list[tuple[Step, Step]]
"""The items of a sequence, each after the condition on which it is there."""


class _Unstated(KernelError):
    """The meaning calls a function to which this domain gives none."""


def _is_on_integers(op: Definition, settings: Mapping[str, Setting]) -> bool:
    types = (*input_types(op, settings), *output_types(op, settings))
    return all(type.of_array in SCALARS for type in types)


def integer_settings(op: Definition) -> list[dict[str, Setting]]:
    """Returns the settings in which an op is an elementwise function of integers or Bools.

    Checking the requirements changes no result, so these settings leave the checks out.
    """
    unchecked = IGNORING if op.requirements else {}
    every = covering_settings(op, _MAX_SETTINGS) if is_map(op) else []
    different = {tuple(sorted((each | unchecked).items())): each | unchecked for each in every}
    return [each for each in different.values() if _is_on_integers(op, each)]


def has_meaning(op: Definition, settings: Mapping[str, Setting]) -> bool:
    """Returns whether the op states a meaning that applies to these types, in its domain."""
    return _formula(op, tuple(sorted(settings.items()))) is not None


def meaning_settings(op: Definition) -> list[dict[str, Setting]]:
    """Returns the settings in which to judge an op's meaning, or none if it has no meaning."""
    candidates = integer_settings(op) if op.meaning is not None else []
    return [each for each in candidates if has_meaning(op, each)]


def formula_of(op: Definition, settings: Mapping[str, Setting]) -> Formula:
    """Returns an op's meaning. Raises VyreError if it has a fault, or if there is none."""
    if (formula := _formula(op, tuple(sorted(settings.items())))) is None:
        fix = "give its spec a `meaning`, and choose integer types"
        raise VyreError(f"{op.label} has no meaning under these settings", fix)
    return formula


@lru_cache(1024)
def _formula(op: Definition, chosen: tuple[tuple[str, Setting], ...]) -> Formula | None:
    settings = dict(chosen)
    if op.meaning is None or not (is_map(op) and _is_on_integers(op, settings)):
        return None
    builder = Builder(input_types(op, settings))
    names: dict[str, _Named] = {**op.constants}
    for name, value in chosen:
        if isinstance(value, Type | int | tuple):
            names[name] = value
        else:
            names[name] = _Choice(_choices(op, name), value)
    if op.contracts and op.contracts.functions:
        names["domain"] = domain_of(op)
    names |= zip((port.name for port in op.inputs), builder.inputs, strict=True)
    (result,) = output_types(op, settings)
    try:
        return builder.finish(_Reader(builder, "meaning", names, result).read(op.meaning))
    except _Unstated:
        return None
    except KernelError as error:
        raise Rejected([error.fault()]) from None


def _choices(op: Definition, name: str) -> tuple[str, ...]:
    """Those that a meaning may ask about. A replaced version itself may offer fewer."""
    if op.replaced_by:
        return _choices(op.resolve(f"{op.id}@{op.replaced_by}"), name)
    return tuple(map(str, op.options()[name]))


def domain_formula(domain: Domain, function: str, type: Type, operand: Type) -> Formula:
    """Returns the meaning of a domain's function. Raises KernelError if it has a fault."""
    builder = Builder([operand] * len(FUNCTIONS[function]))
    return builder.finish(_in_domain(builder, domain, function, type, builder.inputs))


def _in_domain(
    builder: Builder, domain: Domain, function: str, type: Type, args: Sequence[Step]
) -> Step:
    names: dict[str, _Named] = {**dict(domain._constants), "T": type}
    names |= zip(FUNCTIONS[function], args, strict=True)
    reader = _Reader(builder, f"domain.meanings.{function}", names, type)
    return reader.read(domain._spec.meanings[function])


@dataclass(frozen=True)
class _Reader:
    """One scope of one text."""

    builder: Builder
    origin: str
    names: Mapping[str, _Named]
    result: Type
    limits: tuple[tuple[str, str, int], ...] = ()
    """What the enclosing conditions say of names, as in `("count", "min", 31)`."""

    def read(self, text: str) -> Step:
        try:
            return self.number(source.parse_expression(text, self.origin))
        except RecursionError:
            at = Location(self.origin)
            raise KernelError(
                "too-deep", "the meaning nests too deeply", "simplify it", at
            ) from None

    def number(self, node: ast.expr) -> Step:
        value = self._value(node)
        if isinstance(value, Step):
            return value
        raise self._fault(node, f"`{ast.unparse(node):.60}` is not an integer", _ADVICE)

    def _fault(self, node: ast.expr, problem: str, fix: str) -> KernelError:
        return KernelError("meaning", problem, fix, self._place(node))

    def _place(self, node: ast.expr) -> Location:
        return Location(self.origin, node.lineno, node.col_offset + 1)

    def _value(self, node: ast.expr) -> _Named:
        try:
            self.builder.spend()
            value = self._evaluate(node)
            return self.builder.constant(value) if isinstance(value, int) else value
        except KernelError as error:
            error.at = error.at or self._place(node)
            raise

    def _evaluate(self, node: ast.expr) -> _Named:
        apply = self.builder.apply
        match node:
            case ast.Constant(int(value)):
                return value
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.Name(name) if name in INTEGERS:
                return Type(name)
            case ast.Name(name):
                raise self._fault(node, f"{name!r} is not defined", suggest(name, self.names))
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript(owner, index) if isinstance(table := self._value(owner), tuple):
                return self.builder.item(table, self.number(index))
            case ast.BinOp(left, ast.LShift() | ast.RShift() | ast.Pow() as op, right):
                return apply(_OPERATORS[type(op)], self.number(left), self._count(right))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], self.number(left), self.number(right))
            case ast.BinOp(_, ast.Div()):
                raise self._fault(node, "integers have no /", "write //")
            case ast.UnaryOp(ast.Not(), operand):
                return apply("eq", self.number(operand), 0)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.number(operand)
            case ast.UnaryOp(op, operand):
                return apply("sub", -isinstance(op, ast.Invert), self.number(operand))
            case ast.Compare(left, ops, rest):
                tests = map(self._comparison, [left, *rest], ops, rest)
                return reduce(partial(apply, "and"), tests)
            case ast.BoolOp(op, [first, *rest]):
                other = rest[0] if len(rest) == 1 else ast.copy_location(ast.BoolOp(op, rest), node)
                arms = (other, None) if isinstance(op, ast.And) else (None, other)
                return self._conditional(first, *arms)
            case ast.IfExp(test, yes, no):
                return self._conditional(test, yes, no)
            case ast.Call(ast.Name(name), args, []):
                return self._call(node, name, args)
            case ast.Call(ast.Attribute(owner, name), args, []):
                if isinstance(domain := self._value(owner), Domain):
                    return self._domain_call(node, domain, name, args)
        raise self._fault(node, f"a meaning has no `{ast.unparse(node):.60}`", _ADVICE)

    def _attribute(self, node: ast.Attribute) -> int:
        known: Mapping[str, int] = {}
        match self._value(node.value):
            case Type() as type if not type.floating:
                known = {name: getattr(type, name) for name in _OF_TYPES}
            case _Choice(choices, chosen):
                known = {each: each == chosen for each in choices}
            case Domain() as domain:
                known = dict(domain._constants)
        if node.attr not in known:
            problem = f"`{ast.unparse(node.value):.60}` has no {node.attr!r}"
            raise self._fault(node, problem, suggest(node.attr, known) if known else _ADVICE)
        return known[node.attr]

    def _truth(self, x: Step) -> Step:
        return x if x.low >= 0 and x.high <= 1 else self.builder.apply("ne", x, 0)

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Step:
        if type(op) not in _OPERATORS:
            raise self._fault(left, "a meaning has no `in` or `is`", "write ==, or any(...)")
        return self.builder.apply(_OPERATORS[type(op)], self.number(left), self.number(right))

    def _conditional(self, test: ast.expr, yes: ast.expr | None, no: ast.expr | None) -> Step:
        """Reads `yes if test else no`, where None stands for the value of the test."""
        value = self.number(test)
        condition = self._truth(value)

        def arm(node: ast.expr | None, holds: bool) -> Step:
            limits = (*self.limits, *self._limits(test, holds))
            return replace(self, limits=limits).number(node) if node else value

        if condition.is_constant:
            return arm(yes if condition.low else no, bool(condition.low))
        return self.builder.apply("select", condition, arm(yes, True), arm(no, False))

    def _limits(self, test: ast.expr, holds: bool) -> Iterator[tuple[str, str, int]]:
        """Yields the bounds on names that follow where a condition holds, or where it does not."""
        match test:
            case ast.BoolOp(joint, parts) if isinstance(joint, ast.And) == holds:
                for part in parts:
                    yield from self._limits(part, holds) if isinstance(part, ast.Compare) else ()
            case ast.Compare(first, ops, rest) if holds or len(ops) == 1:
                for left, kind, right in zip([first, *rest], ops, rest, strict=False):
                    op = _OPERATORS.get(type(kind), "")
                    op = op if holds else _NEGATED.get(op, "")
                    yield from self._limit(left, op, right)
                    yield from self._limit(right, _MIRRORED.get(op, ""), left)

    def _limit(self, name: ast.expr, op: str, other: ast.expr) -> Iterator[tuple[str, str, int]]:
        if not (isinstance(name, ast.Name) and op in COMPARISONS):
            return
        # A bound may itself be small only under an earlier condition. It is then left out.
        with suppress(KernelError):
            bound = self.number(other)
            if op in ("lt", "le", "eq"):
                yield name.id, "min", bound.high - (op == "lt")
            if op in ("gt", "ge", "eq"):
                yield name.id, "max", bound.low + (op == "gt")

    def _count(self, node: ast.expr) -> Step:
        """Reads a shift count or an exponent, so that `1 << n if n < 32 else 0` is not too large.

        Clamping a name to what the conditions allow changes no value that is used.
        """
        names = dict(self.names)
        for name, op, bound in self.limits:
            if isinstance(value := names.get(name), Step):
                names[name] = self.builder.apply(op, value, bound)
        return replace(self, names=names).number(node)

    def _call(self, node: ast.expr, name: str, args: list[ast.expr]) -> Step:
        builder, apply = self.builder, self.builder.apply
        match name, args:
            case "wrap", [x]:
                return builder.wrap(self.number(x), self.result)
            case "abs", [x]:
                value = self.number(x)
                return apply("max", apply("max", value, apply("sub", 0, value)), 0)
            case "pow", [base, exponent]:
                return apply("pow", self.number(base), self._count(exponent))
            case "pow", [_, _, _]:
                return apply("pow_mod", *map(self.number, args))
            case _, [_, _, _] if name in OF_POLYNOMIALS:
                return apply(name, *map(self.number, args))
            case "min" | "max" | "gcd", [_, _, *_]:
                return reduce(partial(apply, name), map(self.number, args))
            case "sum", [items]:
                terms = (self._if_there(there, x, 0) for there, x in self._items(items))
                return reduce(partial(apply, "add"), terms, builder.constant(0))
            case "all" | "any", [items]:
                empty, op = (1, "and") if name == "all" else (0, "or")
                tests = (self._if_there(c, self._truth(x), empty) for c, x in self._items(items))
                return reduce(partial(apply, op), tests, builder.constant(empty))
        if name in _FUNCTIONS:
            problem = f"{name} cannot take {len(args)} argument{'s' * (len(args) != 1)}"
            raise self._fault(node, problem, f"call it as {manual('proofs')} shows")
        raise self._fault(node, f"a meaning has no function {name}", suggest(name, _FUNCTIONS))

    def _if_there(self, there: Step, item: Step, otherwise: int) -> Step:
        return item if there.is_constant else self.builder.apply("select", there, item, otherwise)

    def _domain_call(self, node: ast.expr, domain: Domain, name: str, args: list[ast.expr]) -> Step:
        if name not in FUNCTIONS:
            raise self._fault(node, f"no domain has a function {name}", suggest(name, FUNCTIONS))
        if len(args) != len(FUNCTIONS[name]):
            fix = f"write domain.{name}({', '.join(FUNCTIONS[name])})"
            raise self._fault(node, f"{name} has the wrong number of arguments", fix)
        if name not in domain._spec.meanings:
            raise _Unstated("meaning", f"{domain} gives {name} no meaning", "add one")
        type = self.names.get("T")
        type = type if isinstance(type, Type) else domain._type
        return _in_domain(self.builder, domain, name, type, [*map(self.number, args)])

    def _items(self, node: ast.expr) -> _Items:
        always = self.builder.constant(1)
        match node:
            case ast.GeneratorExp(item, loops) | ast.ListComp(item, loops):
                return self._comprehension(item, loops, always)
            case ast.Tuple(items) | ast.List(items):
                return [(always, self.number(each)) for each in items]
            case ast.Call(ast.Name("range"), [_] | [_, _] | [_, _, _] as args, []):
                bounds = [*map(self.number, args)]
                if not all(x.is_constant for x in bounds) or (bounds[2:] and not bounds[2].low):
                    problem = "a range needs constant bounds, and a step that is not 0"
                    raise self._fault(node, problem, "write it as `for k in range(32) if k < n`")
                numbers = range(*(each.low for each in bounds))
                if numbers[MAX_STEPS:]:
                    raise too_long()
                return [(always, self.builder.constant(each)) for each in numbers]
        if isinstance(table := self._value(node), tuple):
            return [(always, self.builder.constant(each)) for each in table]
        fix = "write a comprehension, as in `a >> k & 1 for k in range(32)`"
        raise self._fault(node, f"`{ast.unparse(node):.60}` has no items", fix)

    def _comprehension(
        self, item: ast.expr, loops: Sequence[ast.comprehension], there: Step
    ) -> _Items:
        if not loops:
            return [(there, self.number(item))]
        loop, found = loops[0], _Items()
        if not isinstance(loop.target, ast.Name) or loop.is_async:
            raise self._fault(loop.target, "a comprehension has one variable a loop", "name one")
        limits = tuple(each for each in self.limits if each[0] != loop.target.id)
        for condition, value in self._items(loop.iter):
            self.builder.spend()
            inner = replace(self, names={**self.names, loop.target.id: value}, limits=limits)
            tests = (self._truth(inner.number(test)) for test in loop.ifs)
            kept = reduce(partial(self.builder.apply, "and"), (condition, *tests), there)
            found += inner._comprehension(item, loops[1:], kept) if kept.high else []
        return found
