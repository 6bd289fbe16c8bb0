"""Evaluates an op's layout for shapes with an extent that only a run can tell."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any, NamedTuple

from vyre.errors import VyreError
from vyre.export.terms import Term, Undecided, Unknown, apply, greatest, is_same, least, product
from vyre.ir.types import Type
from vyre.plan.graph import Call
from vyre.spec import formulas, layouts
from vyre.spec.formula_functions import FUNCTIONS, bounded
from vyre.spec.source import OPERATOR_NAMES

Extents = tuple[Term, ...]


class Text(NamedTuple):
    """A message, in parts of which a run fills in the unknown ones."""

    parts: tuple[str | Unknown, ...]


class Requirement(NamedTuple):
    """A condition that each run checks before a launch, and the two halves of its error."""

    condition: Term
    problem: Text
    fix: Text


def text(*values: object) -> Text:
    """Returns the values one after the other, each as `str` would write it."""
    parts: list[str | Unknown] = []
    for value in values:
        if isinstance(value, Text):
            parts += value.parts
        elif isinstance(value, tuple) and _is_unknown(value):
            items = [part for each in value for part in (", ", each)][1:]
            parts += text("(", *items, ",)" if len(value) == 1 else ")").parts
        else:
            parts.append(value if isinstance(value, Unknown) else str(value))
    return Text(tuple(parts))


def broadcast(op: str, shapes: Sequence[Extents], requirements: list[Requirement]) -> Extents:
    """Returns the shape that all broadcast to, and adds the requirement that they do."""
    rank, result, fits = max(map(len, shapes)), list[Term](), list[Term]()
    for extents in zip(*((1,) * (rank - len(each)) + each for each in shapes), strict=True):
        # A known extent other than 1 is the result's, so those come first.
        common, *others = sorted(extents, key=lambda x: (is_same(x, 1), isinstance(x, Unknown)))
        for each in (x for x in others if not is_same(x, 1) and not is_same(x, common)):
            fits.append(greatest(each == common, each == 1, common == 1))
            common = apply("select", apply("eq", common, 1), each, common)
        result.append(common)
    listed = [part for each in shapes for part in (" and ", each)][1:]
    problem = text(f"{op} cannot broadcast the shapes ", *listed)
    fix = text("make each axis equal, or 1, counting from the last")
    requirements.append(Requirement(least(1, *fits), problem, fix))
    return tuple(result)


def strides(shape: Extents, within: Extents = ()) -> Extents:
    """Returns what `contiguous_strides` does."""
    own = (
        apply("select", apply("eq", extent, 1), 0, product(shape[k + 1 :]))
        for k, extent in enumerate(shape)
    )
    return (0,) * (len(within) - len(shape)) + tuple(own)


class Layout(formulas.Scope):
    """The formulas of one call. Raises Undecided where their structure depends on an extent."""

    def __init__(self, call: Call, shapes: Sequence[Extents]) -> None:
        self._call, self.requirements = call, list[Requirement]()
        arrays = {x.name: _array(shape) for x, shape in zip(call.op.inputs, shapes, strict=False)}
        given = layouts.given_to_formulas(call.op, call.parameters, arrays)
        super().__init__(layouts.formulas_of(call.op), given, call.op.id)

    def parameters(self, wanted: Iterable[str]) -> dict[str, Term]:
        """Returns what `layouts.values` does, apart from the call's own arguments."""
        op, names, found = self._call.op, {*wanted}, dict[str, Term]()
        for port in (*op.inputs, *op.outputs):
            if layouts.rank_parameter(port.name) in names:
                shape = self[f"{port.name}_shape"] if port.shape else self[port.name].shape
                found |= layouts.of_shape(port.name, shape)
        for name, parts in layouts.parameters_of(op).items():
            if parts[0] in names:
                numbers = self[name] if len(parts) > 1 else (self[name],)
                found |= zip(parts, map(_as_unsigned, numbers), strict=True)
        return {name: term for name, term in found.items() if name in names}

    def _require(self, condition: ast.expr, problem: ast.expr, fix: ast.expr) -> None:
        holds = self._checked(condition)
        if isinstance(holds, Unknown) or not holds:
            said = text(f"{self._owner}: ", self._checked(problem)), text(self._checked(fix))
            self.requirements.append(Requirement(holds if isinstance(holds, Unknown) else 0, *said))

    def _checked(self, node: ast.expr) -> Any:
        try:
            return super()._checked(node)
        except VyreError:
            # The trace has checked the call, so it is an Unknown that a function could not take.
            raise Undecided from None

    def _evaluate(self, node: ast.expr | None, local: Mapping[str, object]) -> Any:
        def value(each: ast.expr) -> Any:
            return self._value(each, local)

        match node:
            case ast.JoinedStr(parts):
                return text(*map(value, parts))
            case ast.IfExp(test, yes, no):
                if isinstance(chosen := value(test), Unknown):
                    return _either(chosen, value(yes), value(no))
                return value(yes if chosen else no)
            case ast.BoolOp(op, [first, *rest]) if rest:
                found, is_or = value(first), isinstance(op, ast.Or)
                if not isinstance(found, Unknown):
                    return found if bool(found) == is_or else value(ast.BoolOp(op, rest))
                other = value(ast.BoolOp(op, rest))
                return _either(found, found, other) if is_or else _either(found, other, 0)
            case ast.BoolOp(_, [only]):
                return value(only)
            case ast.Subscript(items, index) if not isinstance(index, ast.Slice):
                table, at = self._evaluate(items, local), value(index)
                return _item(table, at) if isinstance(at, Unknown) else table[at]
            case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.Call():
                function, nodes, _ = formulas.operation(node)
                args = [self._value(each, local) for each in nodes]
                if any(map(_is_unknown, args)):
                    function = _on_terms(node, args) or function
                return bounded(function(*args))
        return super()._evaluate(node, local)


def _array(shape: Extents) -> SimpleNamespace:
    steps = tuple(0 if is_same(x, 1) else product(shape[k + 1 :]) for k, x in enumerate(shape))
    return SimpleNamespace(shape=shape, ndim=len(shape), size=product(shape), strides=steps)


def _is_unknown(value: object) -> bool:
    return isinstance(value, Unknown) or (isinstance(value, tuple) and any(map(_is_unknown, value)))


def _as_unsigned(term: Term) -> Term:
    """A negative stride wraps. A number that 32 bits cannot hold stays too large for them."""
    wraps = apply("and", apply("lt", term, 0), apply("ge", term, -Type.U32.max))
    return apply("select", wraps, term + (1 << 32), term)


def _either(condition: Term, yes: Any, no: Any) -> Any:
    if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
        return tuple(_either(condition, *pair) for pair in zip(yes, no, strict=True))
    if isinstance(yes, int | Unknown) and isinstance(no, int | Unknown):
        return apply("select", condition, yes, no)
    raise Undecided


def _item(table: tuple[Any, ...], index: Unknown) -> Any:
    place = apply("mod", index, len(table))
    return reduce(lambda rest, k: _either(place == k, table[k], rest), range(len(table)), table[0])


def _equal(a: Any, b: Any) -> Term:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return least(int(len(a) == len(b)), *map(_equal, a, b))
    is_term = isinstance(a, int | Unknown) and isinstance(b, int | Unknown)
    return 1 if a is b else apply("eq", a, b) if is_term else int(a == b)


def _compared(op: ast.cmpop, a: Any, b: Any) -> Term:
    match op:
        case ast.Eq() | ast.NotEq():
            return apply("eq", _equal(a, b), isinstance(op, ast.Eq))
        case ast.In() | ast.NotIn():
            return apply("eq", greatest(0, *(_equal(a, x) for x in b)), isinstance(op, ast.In))
        case ast.Is() | ast.IsNot() if a is None or b is None:
            return (a is b) == isinstance(op, ast.Is)
    if type(op) not in OPERATOR_NAMES or isinstance(a, tuple):
        raise Undecided
    return apply(OPERATOR_NAMES[type(op)], a, b)


def _on_terms(node: ast.expr, args: Sequence[Any]) -> Callable[..., Any] | None:
    """Returns the function of a node for unknown operands, unless the ordinary one serves."""
    has_tuple = any(isinstance(each, tuple) for each in args)
    match node:
        case ast.BinOp(_, op) if type(op) in OPERATOR_NAMES and not has_tuple:
            return lambda a, b: apply(OPERATOR_NAMES[type(op)], a, b)
        case ast.UnaryOp(ast.Not()) if not has_tuple:
            return lambda term: term == 0
        case ast.Compare(_, ops):
            return lambda *values: least(*map(_compared, ops, values, values[1:]))
        case ast.Call(ast.Name(name)):
            return _FUNCTIONS.get(name)
    return None


def _merged(extents: Extents, *all_strides: Extents) -> tuple[Extents, ...]:
    """Only the axes inside the last unknown one are merged. A walk over more axes is as right."""
    axes = [*zip(extents, *all_strides, strict=True)]
    count = max(k + 1 for k, axis in enumerate(axes) if _is_unknown(axis))
    inner = FUNCTIONS["merged"](*(each[count:] for each in (extents, *all_strides)))
    outer = [axis for axis in reversed(axes[:count]) if not is_same(axis[0], 1)]
    return tuple((*known, *(axis[k] for axis in outer)) for k, known in enumerate(inner))


def _span(start: Any, stop: Any, step: int | None, extent: Term) -> Extents:
    """Follows `slice.indices`. Where a slice has under two elements, its step does not matter."""
    pace = int(step or 1)
    low, high = (0, extent) if pace > 0 else (-1, extent - 1)

    def clamped(bound: int | None, default: Term) -> Term:
        if bound is None:
            return default
        return greatest(extent + bound, low) if bound < 0 else least(bound, high)

    first = clamped(start, low if pace > 0 else high)
    count = greatest(-((first - clamped(stop, high if pace > 0 else low)) // pace), 0)
    return apply("select", count, first, 0), count, pace


def _of_items(function: Callable[..., Term]) -> Callable[..., Term]:
    return lambda *args: function(*(args[0] if len(args) == 1 else args))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": _of_items(least),
    "max": _of_items(greatest),
    "all": lambda items: least(1, *(_equal(_equal(each, 0), 0) for each in items)),
    "any": lambda items: greatest(0, *(_equal(_equal(each, 0), 0) for each in items)),
    "abs": lambda term: greatest(term, -term),
    "bit_length": lambda term: apply("bit_length", term),
    "prod": product,
    "strides": strides,
    "merged": _merged,
    "span": _span,
}
"""The others, such as `sum` and `padded`, either work on terms as they are, or raise Undecided."""
