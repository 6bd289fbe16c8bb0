"""The legaliser: it rewrites the operators that a target lacks into those that it has.

An 8- or 16-bit integer is held in a word, extended by its sign, and is computed there. Any other
operator that the target cannot spell becomes a call of a routine, such as a 64-bit addition on two
words or a float's addition on its bits. A routine may need further routines.

The result is a valid program with the same meaning. Values keep their types, and the table of types
says how the target holds each. What is left of a cast between two types that are held alike changes
no bit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import TEMPORARY, Names
from vyre.ir.byte_products import TILE_PRODUCTS
from vyre.ir.operators import CONVERSIONS, FOLDS, apply
from vyre.ir.types import NARROW, SCALARS, Type

_STAY_IN_RANGE = ("and", "or", "xor", "min", "max", "mod", "popcount", "broadcast")
"""The operators and collectives whose result on extended words needs no wrapping."""


@dataclass(frozen=True)
class Target:
    """What the legaliser knows of a target."""

    has: Callable[[n.Apply], bool]
    """Whether it can spell an operator. It is not asked about narrow integers."""
    routine: Callable[[str, Type, Type], n.Function | None]
    """The function for an operator with these types of operand and result, if there is one."""
    has_tensor_cores: bool = False


class Legaliser:
    """Rewrites one valid program. `program` is the result."""

    def __init__(self, program: n.Program, target: Target) -> None:
        self._target, self._names = target, Names(program.function)
        self._routines: dict[tuple[str, Type, Type], n.Function | None] = {}
        steps = tree.map_passes(program.steps, lambda p: replace(p, body=self._body(p.body, ())))
        own = [replace(each, body=self._body(each.body, each.args)) for each in program.functions]
        routines = filter(None, self._routines.values())
        self.program = replace(program, steps=steps, functions=(*routines, *own))

    def routine(self, op: str, source: Type, result: Type) -> n.Function | None:
        """The legal function that stands for an operator."""
        key = op, source, result
        if key not in self._routines:
            if function := self._target.routine(*key):
                wanted = f"{source}_to_{result}" if op == "cast" else f"{source}_{op}"
                body = self._body(function.body, function.args)
                function = replace(function, name=self._names.fresh(wanted.lower()), body=body)
            self._routines[key] = function
        return self._routines[key]

    def _body(self, body: n.Block, args: tuple[n.Var, ...]) -> n.Block:
        nodes = list(tree.walk(body))
        if all(map(self._is_legal, nodes)):
            return body
        declared = (node.name for node in nodes if isinstance(node, n.Let | n.Loop))
        return self._block(body, Names([*declared, *(arg.name for arg in args)]))

    def _is_legal(self, node: tree.Node) -> bool:
        if isinstance(node, n.Apply):
            return {node.type, node.args[0].type}.isdisjoint(NARROW) and self._target.has(node)
        if isinstance(node, n.Load):
            return node.type not in NARROW
        return not isinstance(node, n.Collective)

    def _block(self, body: n.Block, names: Names) -> n.Block:
        legal: list[n.Stmt] = []
        for old in body:
            stmt = tree.map_statement(old, self._expression, lambda b: self._block(b, names))
            match old, stmt:
                case n.Let(_, n.Collective(op, _, _, type)), n.Let(name, value) if type in NARROW:
                    # A collective must stay the whole value of its statement.
                    word = n.Var(names.fresh(TEMPORARY), value.type)
                    legal.append(replace(stmt, name=word.name))
                    stmt = n.Let(name, _narrowed(word, type, op), at=stmt.at)
            legal.append(stmt)
        return tuple(legal)

    def _expression(self, expr: n.Expr) -> n.Expr:
        expr = tree.map_operands(expr, self._expression)
        match expr:
            case n.Apply():
                return self._operator(expr)
            case n.Load() if expr.type in NARROW and expr.type.signed:
                # A target loads the bytes of an element and no more.
                return _narrowed(_widened(expr), expr.type)
            case n.Collective():
                return self._collective(expr)
        return expr

    def _collective(self, expr: n.Collective) -> n.Expr:
        """The target combines lanes with operators too, so their routines must be there."""
        if expr.op in TILE_PRODUCTS:
            if self._target.has_tensor_cores:
                return expr
            function = self.routine("product", TILE_PRODUCTS[expr.op], expr.type)
            assert function
            return n.Call(function.name, expr.args, expr.type)
        type, args = expr.type.word, tuple(map(_widened, expr.args))
        for op in ("add", "sub") if expr.op == "scan" else filter(None, [FOLDS.get(expr.op)]):
            self._operator(n.Apply(op, (args[0], args[0]), type))
        return replace(expr, args=args, type=type)

    def _operator(self, expr: n.Expr) -> n.Expr:
        """An operator whose operands are legal already."""
        if not isinstance(expr, n.Apply) or expr.op == "select":
            return expr
        op, source, result = expr.op, expr.args[0].type, expr.type
        if op in CONVERSIONS and (source in NARROW or result in NARROW):
            return self._narrow_conversion(expr)
        if source not in NARROW and self._target.has(expr):
            return expr
        if call := self._call(expr):
            return call
        assert source in NARROW, f"neither the target nor a routine has {op} on {source}"
        word = self._operator(apply(op, *map(_widened, expr.args)))
        return _narrowed(word, result, op) if result in NARROW else word

    def _narrow_conversion(self, expr: n.Apply) -> n.Expr:
        (value,), result = expr.args, expr.type
        if expr.op == "bitcast":
            bits = apply("bitcast" if value.type.floating else "cast", value, to=Type.U32)
            return (
                _narrowed(bits, result) if result in NARROW else apply("bitcast", bits, to=result)
            )
        if result not in NARROW:
            return self._conversion(_widened(value), result)
        if value.type in SCALARS and result.min <= value.type.min and value.type.max <= result.max:
            return expr
        return (value.type.floating and self._call(expr)) or _narrowed(value, result)

    def _conversion(self, value: n.Expr, type: Type) -> n.Expr:
        return value if value.type is type else self._operator(apply("cast", value, to=type))

    def _call(self, expr: n.Apply) -> n.Expr | None:
        """Routines take and return floats as their bits."""
        if (function := self.routine(expr.op, expr.args[0].type, expr.type)) is None:
            return None
        pairs = zip(expr.args, function.args, strict=True)
        args = tuple(apply("bitcast", value, to=arg.type) for value, arg in pairs)
        return apply("bitcast", n.Call(function.name, args, function.result), to=expr.type)


def _widened(value: n.Expr) -> n.Expr:
    return apply("cast", value, to=value.type.word)


def _narrowed(value: n.Expr, type: Type, op: str = "cast") -> n.Expr:
    """The low bits of an integer that `op` gave, extended again to fill their word."""
    word = apply("cast", value, to=type.word)
    if op not in _STAY_IN_RANGE and type.signed:
        spare = n.Literal(32 - type.bits, type.word)
        word = apply("shr", apply("shl", word, spare), spare)
    elif op not in _STAY_IN_RANGE:
        word = apply("and", word, n.Literal(type.max, type.word))
    return apply("cast", word, to=type)
