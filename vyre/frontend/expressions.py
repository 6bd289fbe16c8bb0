"""Compiling the expressions of a kernel."""

import ast
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial

from vyre.errors import Location, suggest
from vyre.frontend import advice, arrays, builtins
from vyre.frontend import values as v
from vyre.frontend.complex_numbers import joined, parts_of
from vyre.frontend.unit import Deferred, Unit
from vyre.frontend.values import AlreadyReported, Value
from vyre.ir import exact
from vyre.ir import nodes as n
from vyre.ir.builder import TEMPORARY, Builder
from vyre.ir.operators import apply, u32
from vyre.ir.passes.debugging import heard_only_if
from vyre.ir.types import FLOATS, INTEGERS, NARROW_FLOATS, VECTORS, Type
from vyre.resources import manual
from vyre.spec import layouts
from vyre.spec.definition import MAX_CONSTANT_BITS, MORE, Definition
from vyre.spec.source import OPERATOR_NAMES, KernelError

_MAX_UNROLL = 4096

_TYPE_ATTRIBUTES = ("bits", "size", "signed", "floating", "complex", "part")
_FLOAT_ATTRIBUTES = ("fraction_bits", "exponent_bits", "bias", "unsigned")
_signature = cache(inspect.signature)
_Arm = Callable[[], Value]


@dataclass(frozen=True)
class Local:
    """A name in a function. It is `broken` if the statement that defined it had a fault."""

    value: Value
    assignable: bool = False
    broken: bool = False


class Expressions(ABC):
    """Turns expressions into values, emitting whatever statements they need on the way."""

    def __init__(self, unit: Unit, origin: str | None, defining: str | None = None) -> None:
        self.unit = unit
        self.origin = origin
        self.defining = defining
        """The top-level name whose value this is, if it is not in a function."""
        self.assigning = "array"
        """The last name to be assigned in a function, which an array that it declares takes."""
        self.code = Builder(unit.linker.names)
        self.locals: dict[str, Local] = {}

    @abstractmethod
    def call_helper(self, helper: v.Helper, args: Sequence[Value]) -> Value:
        """Calls a function of the kernel text."""

    @abstractmethod
    def call_op(self, op: Definition, args: Sequence[Value], settings: dict[str, Value]) -> Value:
        """Calls an elementwise op."""

    @abstractmethod
    def top_level(self, name: str, tree: ast.expr, origin: str) -> Value:
        """Evaluates an assignment that stands outside the functions."""

    def place(self, node: ast.expr | ast.stmt | ast.arg) -> Location | None:
        """Where a node is in the spec."""
        return Location(self.origin, node.lineno, node.col_offset + 1) if self.origin else None

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forgets afterwards the names that are declared meanwhile."""
        outer, self.locals = self.locals, dict(self.locals)
        try:
            yield
        finally:
            self.locals = outer

    def value(self, node: ast.expr) -> Value:
        """What an expression stands for."""
        self.unit.linker.spend(self.code.at)
        try:
            return self._value(node)
        except KernelError as error:
            error.at = error.at or self.place(node)
            raise

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """Evaluates from left to right: an operand is saved before a later one's statements."""
        values: list[Value] = []
        for node in nodes:
            with self.code.nested() as statements:
                value = self.value(node)
            if statements:
                values = [self.settled(earlier) for earlier in values]
                self.code.statements += statements
            values.append(value)
        return values

    def settled(self, value: Value) -> Value:
        """A value that no write to memory can change."""
        if isinstance(value, tuple):
            return tuple(map(self.settled, value))
        return self.code.atom(TEMPORARY, value) if isinstance(value, n.Expr) else value

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number)) if number.bit_length() <= MAX_CONSTANT_BITS:
                return number
            case ast.Constant(float(real)):
                return v.FloatConstant.of(real)
            case ast.Constant(bytes(text)) if 0 < 8 * len(text) <= MAX_CONSTANT_BITS:
                return int.from_bytes(text, "little")
            case ast.Name(name):
                return self.lookup(name)
            case ast.BinOp(left, op, right):
                return self.binary(op, *self.values([left, right]))
            case ast.UnaryOp(op, operand):
                return self._unary(op, self.value(operand))
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [items]):
                found = self._among(self.settled(self.value(left)), items)
                return found if isinstance(op, ast.In) else self._unary(ast.Not(), found)
            case ast.Compare(left, ops, comparators):
                return self._compare(self.values([left, *comparators]), ops)
            case ast.BoolOp(op, operands):
                return self._logical(isinstance(op, ast.And), operands)
            case ast.IfExp(test, yes, no):
                condition = v.truth(self.value(test))
                return self.choose(condition, lambda: self.value(yes), lambda: self.value(no))
            case ast.Subscript(container, index):
                return self._index(*self.values([container, index]))
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Call():
                return self._call(node)
            case ast.Tuple(items) | ast.List(items):
                return tuple(self.values(items))
            case ast.ListComp(item, [ast.comprehension(ast.Name(name), source, [], 0)]):
                return tuple(self._item(item, name, each) for each in self.unrolled(source))
        problem = f"kernels have no {ast.unparse(node):.40}"
        raise KernelError("syntax", problem, "use numbers, operators, indexing and calls")

    def lookup(self, name: str, *, called: bool = False) -> Value:
        """What a name stands for: a local, a name of the spec, or one of the language."""
        unit = self.unit
        if local := self.locals.get(name):
            if local.broken:
                raise AlreadyReported
            return local.value
        if name in unit.names and self.origin:  # The prelude does not see the spec.
            entry = unit.names[name]
            return self._resolve(name, entry) if isinstance(entry, Deferred) else entry
        if name in layouts.parameters_of(unit.definition) and self.origin:
            return unit.layout(name)
        if name == "domain" and unit.definition.contracts and unit.definition.contracts.functions:
            return unit.domain
        if name == MORE and unit.definition.window:
            return unit.linker.parameter(MORE, Type.BOOL, reserved=True) if unit.windowed else False
        language = {**builtins.ANYWHERE, **unit.prelude}
        cooperative = {**builtins.COOPERATIVE, "group_size": unit.group_size}
        if name in language or (name in cooperative and unit.group_size):
            return (language | cooperative)[name]
        if name in cooperative:
            problem = f"an elementwise kernel cannot use {name}"
            raise KernelError("unknown-variable", problem, "declare [[passes]] to write a pass")
        own = [*self.locals, *unit.names, *layouts.parameters_of(unit.definition)]
        language |= cooperative
        fix = advice.for_undefined(name, unit.definition, own, language, called=called)
        raise KernelError("unknown-variable", f"{name!r} is not defined", fix)

    def _resolve(self, name: str, entry: Deferred) -> Value:
        names = self.unit.names
        if isinstance(entry.value, tuple):
            data = b"".join(Type.U32.lanes(word).tobytes() for word in entry.value)
            value: Value = self.unit.linker.buffer(name, Type.U32, n.Role.CONSTANT, data=data)
        else:
            del names[name]  # So that a definition cannot mention itself.
            try:
                value = self.top_level(name, entry.value, entry.origin)
            finally:
                names[name] = entry
        names[name] = value
        return value

    def unrolled(self, node: ast.expr) -> Sequence[Value]:
        """The items of `unroll(...)` or of a tuple."""
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "unroll":
            start, stop, step = self.bounds(node)
            steps = range(v.constant(start, "unroll's start"), v.constant(stop, "its stop"), step)
            if steps[_MAX_UNROLL:]:
                problem = f"this unrolls over {_MAX_UNROLL} times"
                raise KernelError("too-large", problem, "loop over range()", self.place(node))
            return steps
        items = self.settled(self.value(node))
        if not isinstance(items, tuple):
            fix = "loop over range(...), unroll(...) or a tuple"
            raise v.mismatch(f"{v.describe(items)} has no items", fix)
        return items

    def bounds(self, call: ast.Call) -> tuple[Value, Value, int]:
        """The start, stop and step of `range(...)` or `unroll(...)`."""
        match [] if call.keywords else self.values(call.args):
            case [stop]:
                return 0, stop, 1
            case [start, stop]:
                return start, stop, 1
            case [start, stop, step]:
                if (stride := v.constant(step, "the step of a loop")) > 0:
                    return start, stop, stride
                raise KernelError("bad-step", f"the step is {stride}", "count upwards and subtract")
        raise KernelError("bad-call", "the range is malformed", "pass [start,] stop[, step]")

    def _item(self, node: ast.expr, name: str, each: Value) -> Value:
        with self.scope():
            self.locals[name] = Local(each)
            return self.settled(self.value(node))

    def binary(self, op: ast.operator | ast.cmpop, left: Value, right: Value) -> Value:
        """`left op right`."""
        if isinstance(op, ast.Mult) and tuple in (type(left), type(right)):
            raise v.mismatch("a tuple cannot be repeated", advice.FOR_ARRAYS)
        if isinstance(op, ast.Div):
            if v.common_type([left, right]) not in FLOATS:
                fix = "use // to floor or div() to truncate; or write 1.0 / 3, or F32(a) / 3"
                raise v.mismatch("only floats have /", fix)
            return v.operate("div", left, right)
        if type(op) not in OPERATOR_NAMES:
            problem = f"kernels have no {'**' if isinstance(op, ast.Pow) else '@'} operator"
            raise KernelError("syntax", problem, "multiply with *, or shift for a power of two")
        name = OPERATOR_NAMES[type(op)]
        if isinstance(left, Type) and isinstance(right, Type) and name in ("eq", "ne"):
            return (left is right) == (name == "eq")
        if isinstance(left, int) and isinstance(right, int):
            return _exactly(name, left, right)
        if name in ("div", "mod") and (narrow := v.common_type([left, right])) in NARROW_FLOATS:
            return v.by_way_of_f32(partial(self.binary, op), [left, right], narrow)
        result = v.operate(name, left, right)
        if name in ("div", "mod") and (result.type.signed or result.type.floating):
            operands = [v.typed(side, result.type) for side in (left, right)]
            return self.call_helper(self.unit.prelude[f"floor_{name}"], operands)
        return result

    def _unary(self, op: ast.unaryop, operand: Value) -> Value:
        if isinstance(op, ast.Not):
            condition = v.truth(operand)
            return not condition if isinstance(condition, bool) else apply("not", condition)
        if isinstance(op, ast.UAdd):
            return self.binary(ast.Add(), operand, 0)
        if isinstance(operand, v.FloatConstant) and isinstance(op, ast.USub):
            return v.FloatConstant.of(-operand.digits)
        if type(operand) is int:
            return -operand if isinstance(op, ast.USub) else ~operand
        return v.operate("neg" if isinstance(op, ast.USub) else "not", operand)

    def _compare(self, sides: list[Value], ops: Sequence[ast.cmpop]) -> Value:
        result: Value = True
        for op, left, right in zip(ops, sides, sides[1:], strict=False):
            link = self.binary(op, left, right)
            result = link if result is True else self.binary(ast.BitAnd(), result, link)
        return result

    def _among(self, value: Value, node: ast.expr) -> Value:
        spelt = isinstance(node, ast.Constant) and isinstance(node.value, bytes)
        items: Sequence[Value] = ast.literal_eval(node) if spelt else self.unrolled(node)
        result: Value = False
        for item in items:
            equal = self.binary(ast.Eq(), value, item)
            result = equal if result is False else self.binary(ast.BitOr(), result, equal)
        return result

    def _logical(self, conjunction: bool, nodes: Sequence[ast.expr]) -> Value:
        first = self.value(nodes[0])
        if not isinstance(first, bool) and v.typed(first).type is not Type.BOOL:
            problem = f"`and` and `or` take Bool, not {v.describe(first)}"
            raise KernelError("type-mismatch", problem, "compare it with 0", self.place(nodes[0]))
        if len(nodes) == 1:
            return first
        rest = partial(self._logical, conjunction, nodes[1:])
        if conjunction:
            result = self.choose(v.truth(first), rest, lambda: False)
        else:
            result = self.choose(v.truth(first), lambda: True, rest)
        if isinstance(result, n.Apply) and result.op == "select" and result.args[0] is first:
            # The rest had no effect to skip, so a plain operator does.
            condition, yes, no = result.args
            return apply("and", condition, yes) if conjunction else apply("or", condition, no)
        return result

    def choose(self, condition: bool | n.Expr, if_true: _Arm, if_false: _Arm) -> Value:
        """One of two values. Both are computed, unless that would have an effect."""
        if isinstance(condition, bool):
            return if_true() if condition else if_false()
        blocks, values = [], []
        for arm in (if_true, if_false):
            with self.code.nested() as statements:
                values.append(arm())
            blocks.append(statements)
        yes, no = (v.typed(value, v.common_type(values)) for value in values)
        both = blocks[0] + blocks[1]
        if not any(map(self.unit.linker.has_effect, both)):
            for block, chosen in zip(blocks, (condition, apply("not", condition)), strict=True):
                debugs = self.unit.linker.debugs(block)
                with heard_only_if(self.code, chosen) if debugs else nullcontext():
                    self.code.statements += block
            return apply("select", condition, yes, no)
        result = self.code.let(TEMPORARY, n.Literal(0, yes.type))
        then, otherwise = (
            (*block, n.Assign(result.name, value))
            for block, value in zip(blocks, (yes, no), strict=True)
        )
        self.code.emit(n.If(condition, then, otherwise, at=self.code.at))
        return result

    def _index(self, container: Value, index: Value) -> Value:
        if isinstance(container, v.Extents):
            return arrays.extent(self.unit.linker, container, v.constant(index, "the axis"))
        if not isinstance(container, tuple):
            memory, at = arrays.element(self.unit.linker, self.code, container, index)
            return n.Load(memory.name, at, memory.view)
        if isinstance(index, n.Expr) and not isinstance(index, n.Literal):
            problem = "the index of a tuple is not a compile-time integer"
            raise KernelError("not-constant", problem, f"use unroll(), or {advice.FOR_ARRAYS}")
        position = v.constant(index, "the index of a tuple")
        if not -len(container) <= position < len(container):
            raise v.mismatch(f"{v.describe(container)} has no item {position}", "stay within it")
        return container[position]

    def _attribute(self, owner: Value, name: str) -> Value:
        known: dict[str, Value] = {}
        if isinstance(owner, Type):
            known = {key: getattr(owner, key) for key in _TYPE_ATTRIBUTES}
            if owner.floating:
                special = {"inf": math.inf, "nan": math.nan}
                known |= {key: n.Literal(owner.literal(x), owner) for key, x in special.items()}
                known |= {key: getattr(owner, key) for key in _FLOAT_ATTRIBUTES}
            elif not owner.complex:
                known |= {"min": owner.min, "max": owner.max}
            if owner in INTEGERS:
                known |= {"unsigned": owner.unsigned, "word": owner.word}
        elif isinstance(owner, v.Namespace):
            if name in owner.unit.names:
                return type(self)(owner.unit, self.origin).lookup(name)
            known = dict.fromkeys(owner.unit.names)
        elif isinstance(owner, v.Memory):
            known = {"shape": arrays.shape_of(owner) if name == "shape" else None}
        elif isinstance(owner, v.Choice):
            known = {choice: choice == owner.chosen for choice in owner.choices}
            # A choice that is a keyword is written with an underscore, as in `op.and_`.
            known |= {f"{choice}_": known[choice] for choice in owner.choices}
        elif isinstance(owner, n.Expr) and owner.type.complex:
            known = dict(zip(("real", "imag"), parts_of(owner), strict=True))
        elif isinstance(owner, n.Expr) and owner.type in VECTORS:
            lanes = "xyzw"[: owner.type.size // 4]
            known = {key: apply("lane", owner, u32(k)) for k, key in enumerate(lanes)}
        if name not in known:
            fix = suggest(name, known) if known else "remove it"
            raise v.mismatch(f"{v.describe(owner)} has no .{name}", fix)
        return known[name]

    def _call(self, node: ast.Call) -> Value:
        callee = self._callee(node.func)
        values = self.values([*node.args, *(keyword.value for keyword in node.keywords)])
        args = values[: len(node.args)]
        named = {str(k.arg): x for k, x in zip(node.keywords, values[len(args) :], strict=True)}
        match callee:
            case Definition():
                return self.call_op(callee, args, named)
            case v.Builtin():
                try:
                    _signature(callee.run).bind(self, *args, **named)
                except TypeError as error:
                    fix = f"see the table of built-in functions in {manual('kernels')}"
                    raise KernelError("bad-call", f"{callee.name}(): {error}", fix) from None
                return callee.run(self, *args, **named)
            case v.Helper() if not named:
                return self.call_helper(callee, args)
            case Type(complex=True) if not named and len(args) == 2:
                return joined(v.typed(args[0], callee.part), v.typed(args[1], callee.part), callee)
            case Type(complex=False) if (
                not named and callee in VECTORS and len(args) == callee.size // 4
            ):
                return apply("pack", *(v.typed(arg, Type.U32) for arg in args))
            case Type() if not named and len(args) == 1:
                return self._convert(args[0], callee)
        problem = f"{v.describe(callee)} cannot be called like this"
        raise KernelError("bad-call", problem, "call a function or a type, by position")

    def _convert(self, value: Value, type: Type) -> Value:
        # The IR reaches a half only by way of F32, which would round an F64 or a large integer
        # twice. An integer that F32 rounds is far past the range of F16.
        if type in NARROW_FLOATS and v.is_double(value):
            value = self.call_helper(self.unit.prelude["to_odd_f32"], [value])
        if type is Type.BF16 and isinstance(value, n.Expr) and value.type in INTEGERS:
            return self.call_helper(self.unit.prelude["to_bf16"], [value])
        return v.convert(value, type)

    def _callee(self, node: ast.expr) -> Value | Definition:
        if isinstance(node, ast.Name):
            return self.lookup(node.id, called=True)
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name):
            return self.value(node)
        path, definition = ast.unparse(node), self.unit.definition
        ops = {op.path: op for op in map(definition.resolve, definition.dependencies)}
        if path in ops:
            return ops[path]
        if root.id in {*self.locals, *self.unit.names, *builtins.ANYWHERE, "domain"}:
            return self.value(node)
        if path.rpartition(".")[2] in advice.ARRAY_MAKERS and root.id in ("np", "numpy"):
            raise KernelError("syntax", f"kernels have no {path}", advice.FOR_ARRAYS)
        fix = "add its id to `dependencies`" + (f", which has {', '.join(ops)}" if ops else "")
        raise KernelError("undeclared-dependency", f"the op {path} is not declared", fix)


def _exactly(name: str, left: int, right: int) -> int:
    """Applies an operator to two bare numbers."""
    if name not in ("shl", "shr") or 0 <= right <= MAX_CONSTANT_BITS:
        result: int = exact.OPERATORS[name](left, right)
        if result.bit_length() <= MAX_CONSTANT_BITS:
            return result
    raise v.mismatch("this constant is out of range", "give an operand a type")
