"""Compiles each expression and statement beside its mutants, of which a number selects one."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, cast

from vyre.frontend import values as v
from vyre.frontend.arguments import at_run_time
from vyre.frontend.expressions import Local
from vyre.frontend.values import Value
from vyre.ir import nodes as n
from vyre.ir.builder import TEMPORARY
from vyre.ir.operators import apply
from vyre.ir.types import FLOATS, SCALARS, Type
from vyre.spec.source import KernelError
from vyre_conform.mutation import mutants as m
from vyre_conform.mutation.mutants import Mutant
from vyre_conform.search.instrumenting import InstrumentingFrame, changed, is_for_debugging, known
from vyre_conform.search.sources import Source

_DROPPED = {n.Barrier: "barrier", n.Store: "store", n.Assign: "assignment", n.Break: "break"}
_SHAPING = re.compile(r"group_(?!broadcast)\w+|load|store|private")
"""The functions whose constant arguments shape the code, and so cannot be chosen as it runs."""
_INDEXING = re.compile(r"atomic_\w+|load|store")

_Option = tuple[Mutant, Callable[[], Value]]


class Switches(Protocol):
    """What the linker offers."""

    def switch(self, mutant: Mutant) -> n.Expr | None:
        """Returns the condition under which a mutant runs, or None if it is not wanted."""


class _Compiled(NamedTuple):
    statements: list[n.Stmt]
    value: Value


class MutatingFrame(InstrumentingFrame):
    """Mutates what is computed at run time. A constant is mutated where it meets such a value."""

    def branch(self, source: Source, test: ast.expr, condition: n.Expr) -> n.Expr:
        """Returns the condition, or under a mutant its opposite or a constant."""
        options = [self._rewritten(test, "swapped branches", "not {}", [test], [condition])]
        options += [self._rewritten(test, x, str(not way), [], []) for way, x in m.UNTAKEN.items()]
        return v.typed(self._one_of(options, lambda: condition))

    def value(self, node: ast.expr) -> Value:
        """What an expression stands for, under whichever mutant runs."""
        match node if self.source else None:
            case ast.BinOp(left, op, right):
                return self._binary(node, op, [left, right], self.operands([left, right]))
            case ast.Compare() as comparison:
                return self._comparison(comparison)
            case ast.BoolOp() as logic:
                return self._logic(logic)
            case ast.UnaryOp(op, operand):
                values = self.operands([operand])
                change = (
                    ("neg to not", "~{}") if isinstance(op, ast.USub) else ("dropped not", "{}")
                )
                original = partial(self._plain, changed(node, operand=known(values[0], operand)))
                return self._one_of([self._rewritten(node, *change, [operand], values)], original)
            case ast.Subscript() as element:
                return self._plain(self._indexed(element))
            case ast.Call(ast.Name(name), _, []) as call if self._is_built_in(name):
                return self._built_in(call, name)
            case ast.IfExp(_, yes, no) as choice:
                result = super().value(tested := self.tested(choice))
                is_choice = at_run_time(self.value(tested.test))
                if is_choice and isinstance(result, n.Apply) and result.op == "select":
                    arms = map(self._literal, (yes, no), result.args[1:])
                    return replace(result, args=(result.args[0], *arms))
                return result
        return super().value(node)

    def statement(self, node: ast.stmt) -> None:
        """Emits a statement, and its mutants."""
        if not self.source or is_for_debugging(node):
            super().statement(node)
            return
        at, declared = self.code.at, len(self.locals)
        with self.code.nested() as body:
            self._emit(node)
            self.code.at = at
            if body and body[-1].at == at:
                last = body.pop()
                self.code.emit(self._with_operands_changed(node, last))
        is_simple = isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.Break)
        if is_simple and body and len(self.locals) == declared:
            kind = _DROPPED.get(type(body[-1]), "call")
            dropped = replace(self._mutant(node, f"dropped {kind}", "pass"), is_statement=True)
            if (switch := self._switch(dropped)) is not None:
                body = [n.If(switch, (), tuple(body), at=at)]
        self.code.statements += body

    def _emit(self, node: ast.stmt) -> None:
        match node:
            case ast.AugAssign(target, op, right):
                place = self._indexed(target) if isinstance(target, ast.Subscript) else target
                values = [self.settled(self._plain(place)), *self.operands([right])]
                result = self._binary(node, op, [target, right], values)
                node = ast.copy_location(ast.Assign([place], known(result, node)), node)
            case ast.Assign([ast.Subscript() as target], right):
                stored = known(self.operands([right])[0], right)
                node = changed(node, targets=[self._indexed(target)], value=stored)
        super().statement(node)

    def _with_operands_changed(self, node: ast.stmt, last: n.Stmt) -> n.Stmt:
        """Mutates the operands that have their types only once they are in a statement."""
        match node, last:
            case ast.Assign([ast.Name() | ast.Subscript()], value) | ast.AnnAssign(
                value=ast.expr() as value
            ), n.Let() | n.Assign() | n.Store():
                return replace(last, value=self._literal(value, last.value))
            case ast.Return(ast.expr() as value), n.Return(result) if result and self.result:
                result = v.typed(self.settled(self._literal(value, result)))
                changes = self._of_a_result(value, result)
                return replace(last, value=v.typed(self._one_of(changes, lambda: result)))
            case ast.For(_, ast.Call(ast.Name("range"), args)), n.Loop():
                start = self._literal(args[0], last.start) if args[1:] else last.start
                end = args[len(args) > 1]
                stop = v.typed(self.settled(self._literal(end, last.stop)))
                shorter = self._rewritten(end, "bound - 1", "{} - 1", [end], [stop])
                return replace(
                    last, start=start, stop=v.typed(self._one_of([shorter], lambda: stop))
                )
        return last

    def _of_a_result(self, node: ast.expr, result: n.Expr) -> Iterator[_Option]:
        type = result.type
        if type in FLOATS:
            yield self._rewritten(node, "negated result", "-{}", [node], [result])
        elif type in SCALARS:
            template = "not {}" if type is Type.BOOL else "~{}"
            yield self._rewritten(node, "complemented result", template, [node], [result])
        if type in (*FLOATS, *SCALARS) and self._text(node) not in ("0", "0.0", "False"):
            yield self._mutant(node, "result to 0", "0"), lambda: n.Literal(0, type)

    def _binary(
        self,
        node: ast.expr | ast.stmt,
        op: ast.operator,
        nodes: list[ast.expr],
        values: list[Value],
    ) -> Value:
        def original(values: Sequence[Value] = values) -> Value:
            return self.binary(op, *values)

        name = m.NAMES.get(type(op), "true_div")
        options = [*self._constants(nodes, values, original)]
        is_logical = v.common_type(values) is Type.BOOL
        for other in m.OPERATOR_SWAPS.get(name, ("mul",))[: 1 if is_logical else None]:
            mutant = self._swapped(node, nodes, f"{name} to {other}", m.SYMBOLS[other])
            options.append((mutant, partial(self._filled, f"{{}} {m.SYMBOLS[other]} {{}}", values)))
        if name == "or" and isinstance(node, ast.expr):
            options.append(self._rewritten(node, "dropped operand", "{}", nodes[:1], values[:1]))
        return self._one_of(options, original)

    def _comparison(self, node: ast.Compare) -> Value:
        is_membership = isinstance(node.ops[0], ast.In | ast.NotIn)
        nodes = [node.left, *node.comparators]
        values = self.operands(nodes[: 1 if is_membership else None])

        def compared(values: Sequence[Value] = values, ops: list[ast.cmpop] = node.ops) -> Value:
            operands = [*map(known, values, nodes), *nodes[len(values) :]]
            return self._plain(changed(node, left=operands[0], ops=ops, comparators=operands[1:]))

        options = [*self._constants(nodes, values, compared)]
        kinds = {name: kind for kind, name in m.NAMES.items() if issubclass(kind, ast.cmpop)}
        for k, op in enumerate(node.ops):
            for other in m.OPERATOR_SWAPS.get(name := m.NAMES.get(type(op), ""), ()):
                mutant = self._operator(
                    nodes[k], nodes[k + 1], f"{name} to {other}", m.SYMBOLS[other]
                )
                ops = [*node.ops[:k], kinds[other](), *node.ops[k + 1 :]]
                options.append((mutant, partial(compared, values, ops)))
        return self._one_of(options, compared)

    def _logic(self, node: ast.BoolOp) -> Value:
        """Evaluates all operands first, unless one has an effect that the others may prevent."""
        values, name = list[Value](), m.NAMES[type(node.op)]
        with self.code.nested() as statements:
            for each in node.values:
                values += self.operands([each])
                if v.truth(values[-1]) is (name == "or"):
                    break
        if any(map(self.unit.linker.has_effect, statements)):
            return super().value(node)
        self.code.statements += statements
        nodes, other = node.values[: len(values)], "or" if name == "and" else "and"
        original = partial(self._filled, f" {name} ".join(["{}"] * len(values)), values)
        if len(nodes) < len(node.values):
            return original()
        holes = ["{}"] * len(nodes)
        options = [
            self._rewritten(node, f"{name} to {other}", f" {other} ".join(holes), nodes, values)
        ]
        if name == "or":
            shorter = " or ".join(holes[1:])
            options.append(
                self._rewritten(node, "dropped operand", shorter, nodes[:-1], values[:-1])
            )
        return self._one_of(options, original)

    def _is_built_in(self, name: str) -> bool:
        return name not in self.locals and name not in self.unit.names

    def _built_in(self, node: ast.Call, name: str) -> Value:
        nodes, values = node.args, self.operands(node.args)

        def called(values: Sequence[Value] = values, function: str = name) -> Value:
            return self._filled(f"{function}({', '.join(['{}'] * len(values))})", values)

        candidates = range(0 if _SHAPING.fullmatch(name) else len(nodes))
        if name == "group_broadcast":
            candidates = range(2)
        if _INDEXING.fullmatch(name):
            values[1], candidates = self._next_index(nodes[1], values[1]), candidates[2:]
        options = [*self._constants(nodes, values, called, candidates)]
        if other := m.FUNCTION_SWAPS.get(name):
            change = f"{name.removeprefix('atomic_')} to {other.removeprefix('atomic_')}"
            mutant = self._mutant(node.func, change.replace("group_", ""), other)
            options.append((mutant, partial(called, values, other)))
        for rewrite in m.CALL_REWRITES.get(name, {}).items():
            options.append(self._rewritten(node, *rewrite, nodes[:2], values[:2]))
        return self._one_of(options, called)

    def _indexed(self, node: ast.Subscript) -> ast.Subscript:
        container, index = self.operands([node.value, node.slice])
        if isinstance(container, v.Memory) and isinstance(index, tuple):
            axes = getattr(node.slice, "elts", None)
            index = tuple(map(self._next_index, axes, index)) if axes else index
        elif isinstance(container, v.Memory):
            index = self._next_index(node.slice, index)
        return changed(node, value=known(container, node.value), slice=known(index, node.slice))

    def _next_index(self, node: ast.expr, index: Value) -> Value:
        if (switch := self._switch(self._neighbour(node, "index + 1", 1))) is None:
            return index
        step = apply("cast", switch, to=Type.U32)
        return self.settled(apply("add", v.typed(index, Type.U32), step))

    def _constants(
        self,
        nodes: Sequence[ast.expr],
        values: Sequence[Value],
        original: Callable[[Sequence[Value]], Value],
        among: range | None = None,
    ) -> Iterator[_Option]:
        """Yields a mutant for each constant operand. One whose bits are all set gets smaller."""
        for k in range(len(values)) if among is None else among:
            if (step := _step_for(values[k])) is not None:
                other = self._filled(f"{{}} {'+' if step > 0 else '-'} 1", [values[k]])
                mutant = self._neighbour(nodes[k], _constant_change(step), step)
                yield mutant, partial(original, [*values[:k], other, *values[k + 1 :]])

    def _literal(self, node: ast.expr, value: n.Expr) -> n.Expr:
        """Returns a value, which if it is a constant is now another one under its mutant."""
        options = self._constants([node], [value], lambda values: values[0])
        return v.typed(self._one_of(options, lambda: value, always=True))

    def _one_of(
        self,
        options: Iterator[_Option] | Sequence[_Option],
        original: Callable[[], Value],
        *,
        always: bool = False,
    ) -> Value:
        """Returns the original's value, or that of the option whose mutant runs."""
        usual = self._compiled(original)
        arms: list[tuple[n.Expr, _Compiled]] = []
        if always or usual.value is None or at_run_time(usual.value):
            type = getattr(usual.value, "type", None)
            for mutant, compute in options:
                if (switch := self._switch(mutant)) is not None:
                    with suppress(KernelError):
                        statements, value = self._compiled(compute)
                        arm = _Compiled(statements, type and v.typed(value, type))
                        arms += [(switch, arm)] * (arm != usual)
        if arms and any(map(self.unit.linker.has_effect, usual.statements)):
            return self._branching(arms, usual)
        self.code.statements += usual.statements
        result = usual.value
        for switch, arm in arms:
            self.code.statements += arm.statements
            result = apply("select", switch, v.typed(arm.value), v.typed(result))
        return result

    def _branching(self, arms: Sequence[tuple[n.Expr, _Compiled]], usual: _Compiled) -> Value:
        type = getattr(usual.value, "type", None)
        result = self.code.let(TEMPORARY, n.Literal(0, type)) if type else None

        def block(arm: _Compiled) -> n.Block:
            return (
                *arm.statements,
                *([n.Assign(result.name, v.typed(arm.value))] if result else []),
            )

        body = block(usual)
        for switch, arm in arms:
            body = (n.If(switch, block(arm), body),)
        self.code.statements += body
        return result

    def _compiled(self, compute: Callable[[], Value]) -> _Compiled:
        with self.code.nested() as statements:
            return _Compiled(statements, compute())

    def _plain(self, node: ast.expr) -> Value:
        """Evaluates a node with no mutants of its own."""
        with self.uninstrumented():
            return self.value(node)

    def _filled(self, template: str, values: Sequence[Value]) -> Value:
        """Evaluates a template with these values in its holes."""
        tree = ast.parse(template.format(*(f"_{k}" for k in range(len(values)))), mode="eval")
        with self.scope():
            self.locals |= {f"_{k}": Local(each) for k, each in enumerate(values)}
            return self._plain(tree.body)

    def _switch(self, mutant: Mutant) -> n.Expr | None:
        return cast(Switches, self.unit.linker).switch(mutant)

    def _text(self, node: ast.expr | ast.stmt) -> str:
        assert self.source
        return self.source.segment(node)

    def _mutant(self, node: ast.expr | ast.stmt, change: str, template: str, *parts: str) -> Mutant:
        assert self.source
        line = self.code.at.line if self.code.at else node.lineno
        return Mutant(self.source, self.source.span(node), change, template, parts, line)

    def _rewritten(
        self,
        node: ast.expr,
        change: str,
        template: str,
        nodes: Sequence[ast.expr],
        values: Sequence[Value],
    ) -> _Option:
        mutant = self._mutant(node, change, template, *map(self._text, nodes))
        return mutant, partial(self._filled, template, values)

    def _neighbour(self, node: ast.expr, change: str, step: int) -> Mutant:
        if number := m.incremented(self._text(node), step):
            return self._mutant(node, change, number)
        return self._mutant(node, change, "{} + 1" if step > 0 else "{} - 1", self._text(node))

    def _operator(self, left: ast.expr, right: ast.expr, change: str, symbol: str) -> Mutant:
        """Returns the mutant that replaces the operator between two nodes, and nothing else."""
        assert self.source
        start, stop = self.source.span(left)[1], self.source.span(right)[0]
        found = re.compile(r"(?:[\s)]|#.*)*(not\s+in|in|[^\s(]+)").match(
            self.source.text, start, stop
        )
        assert found
        return replace(self._mutant(left, change, symbol), span=found.span(1), is_statement=True)

    def _swapped(
        self, node: ast.expr | ast.stmt, nodes: Sequence[ast.expr], change: str, symbol: str
    ) -> Mutant:
        """The same for an operator whose precedence may change."""
        assert self.source
        if isinstance(node, ast.stmt):
            return self._operator(nodes[0], nodes[1], change, f"{symbol}=")
        (start, end), text = self.source.span(node), self.source.text
        before, after = self._operator(nodes[0], nodes[1], change, symbol).span
        parts = text[start:before].strip(), text[after:end].strip()
        return self._mutant(node, change, f"{{}} {symbol} {{}}", *parts)


def _step_for(value: Value) -> int | None:
    if isinstance(value, n.Literal) and value.type in (*SCALARS, *FLOATS):
        return None if value.type is Type.BOOL else 1
    if type(value) is int:
        return -1 if value + 1 in (1 << 31, 1 << 32, 1 << 63, 1 << 64) else 1
    return None


def _constant_change(step: int) -> str:
    return "constant + 1" if step > 0 else "constant - 1"
