"""Compiling the statements and the functions of a kernel."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from vyre.errors import Location, VyreError
from vyre.frontend import arrays, debugging
from vyre.frontend import values as v
from vyre.frontend.arguments import (
    at_run_time,
    formal_arguments,
    map_run_time,
    passed,
    rows_of,
    spliced,
)
from vyre.frontend.expressions import Expressions, Local
from vyre.frontend.unit import Linker, Unit
from vyre.frontend.values import AlreadyReported, Value
from vyre.ir import nodes as n
from vyre.ir.builder import TEMPORARY
from vyre.ir.passes.blockwise import in_a_loop
from vyre.ir.types import INTEGERS, Type
from vyre.ir.validator import MAX_CALL_DEPTH, always_returns
from vyre.spec import source
from vyre.spec.definition import Definition, Setting, Variant
from vyre.spec.source import KernelError

_ADVICE = {
    ast.While: "every loop has a bound: write `for i in range(limit)` and break",
    ast.Continue: "put the rest of the loop's body under an `if`",
    ast.FunctionDef: "move it to the top level",
}


class Frame(Expressions):
    """The compilation of one function for one set of arguments."""

    def __init__(self, unit: Unit, origin: str | None, defining: str | None = None) -> None:
        super().__init__(unit, origin, defining)
        self.assignments: Counter[str] = Counter()
        self.args: list[n.Var] = []
        self.result: Type | None = None
        self.byte_result = False
        """Whether the result is an element of Bytes, and so keeps only its low byte."""
        self.is_helper = False
        """A helper may return a compile-time value. The kernel of an op or a pass may not."""
        self.compile_time_result: Value = None
        self.branches = 0
        """How many run-time branches and loops surround the current statement."""
        self.breakable = False
        self.returned = False

    def top_level(self, name: str, tree: ast.expr, origin: str) -> Value:
        """Evaluates an expression that stands outside the functions."""
        frame = Frame(self.unit, origin, name)
        frame.code.at = frame.place(tree)
        value = frame.value(tree)
        if frame.code.statements:
            problem = "this needs statements, and it stands outside a function"
            raise KernelError("not-constant", problem, "move it into one", frame.code.at)
        return value

    def call_helper(self, helper: v.Helper, args: Sequence[Value]) -> Value:
        """Calls the instance of a helper for these types and compile-time arguments."""
        linker = self.unit.linker
        args = _annotated(helper, args)
        key = (helper, map_run_time(tuple(args), lambda expr: n.Var("", expr.type)))
        if key not in linker.instances:
            frame = frame_for(helper)
            frame.is_helper = True
            frame.code.at = self.code.at
            function = frame.compile(helper, args)
            if frame.compile_time_result is not None:
                # The IR has no tuples, so the body of a function that returns one goes in here.
                self.code.statements += spliced(function, args)
                return frame.compile_time_result
            linker.instances[key] = replace(function, name=linker.names.fresh(function.name))
            linker.functions.append(linker.instances[key])
        return self._invoke(linker.instances[key], passed(args))

    def call_op(self, op: Definition, args: Sequence[Value], settings: dict[str, Value]) -> Value:
        """Calls an elementwise op, whose type variables follow from the arguments.

        If any of those is a tuple, it is called for each item, and gives a tuple.
        """
        if not op.elementwise:
            raise KernelError("bad-call", f"{op.id} is not elementwise", "run it as a pass")
        if len(args) != len(op.inputs):
            problem = f"{op.id} got {len(args)} arguments"
            raise KernelError("bad-call", problem, f"pass {len(op.inputs)}")
        given: dict[str, Setting] = {
            name: value if isinstance(value, Type) else v.constant(value, name)
            for name, value in settings.items()
        }
        rows = rows_of(args)
        for port, arg in zip(op.inputs, rows[0], strict=True):
            if port.type in op.types and isinstance(arg, n.Expr):
                given.setdefault(port.type, arg.type)
        if op.checks_elements(given := settle(op, given)):
            problem = f"{op.key} checks its operands, which a call from a kernel cannot"
            raise KernelError("bad-call", problem, "run it as a pass")
        function = op_function(self.unit.linker, op, given)
        self.unit.use(op, [function.result])
        typed = [tuple(map(v.typed, row, (var.type for var in function.args))) for row in rows]
        results: Sequence[Value]
        unit = Unit(self.unit.linker, op, given)
        if variants := variants_in(unit):
            usable = (each for each in variants if {*each.requires} <= {*self.unit.features})
            variant = next(usable, None)
            estimate = op_function(self.unit.linker, op, given, variant) if variant else None
            results = in_a_loop(self.code, function, estimate, typed)
        else:
            results = [self.settled(self._invoke(function, row)) for row in typed]
        return tuple(results) if any(isinstance(arg, tuple) for arg in args) else results[0]

    def _invoke(self, function: n.Function, args: Sequence[n.Expr]) -> Value:
        call = n.Call(function.name, tuple(args), function.result)
        if function.result is Type.VOID:
            self.code.emit(n.Effect(call, at=self.code.at))
            return None
        # A call that prints or asserts must run once and here, however often its value is used.
        if self.unit.linker.has_effect(call) or (
            self.defining is None and self.unit.linker.debugs([call])
        ):
            return self.code.let(TEMPORARY, call)
        return call

    def compile(self, helper: v.Helper, args: Sequence[Value]) -> n.Function:
        """The IR function for a helper. Only the run-time arguments remain arguments."""
        tree, linker = helper.tree, self.unit.linker
        if tree in linker.callers or len(linker.callers) >= MAX_CALL_DEPTH:
            problem = f"{tree.name} is recursive, or is called over {MAX_CALL_DEPTH} calls deep"
            raise KernelError("call-depth", problem, "use a loop")
        if tree.returns and self.result is None:
            self.result = v.as_type(self.value(tree.returns)).loaded
        self.assignments.update(_assigned_names(tree))
        for arg, value in zip(formal_arguments(tree, len(args)), args, strict=True):
            self._bind_argument(arg.arg, value)
        faults = len(linker.faults)
        linker.callers.append(tree)
        try:
            self._statements(tree.body)
        finally:
            linker.callers.pop()
        body, at = tuple(self.code.statements), self.place(tree)
        if len(linker.faults) > faults or any(local.broken for local in self.locals.values()):
            raise AlreadyReported
        if self.result not in (None, Type.VOID) and not always_returns(body):
            problem = f"{tree.name} can end without a result"
            raise KernelError("missing-return", problem, "end every path with a return", at)
        return n.Function(tree.name, tuple(self.args), self.result or Type.VOID, body, at=at)

    def compile_pass(self, helper: v.Helper, args: Sequence[Value]) -> n.Block:
        """The body of a pass that runs a helper."""
        self.result = Type.VOID
        args = _annotated(helper, args)
        return spliced(self.compile(helper, args), args)

    def _bind_argument(self, name: str, value: Value) -> None:
        def formal(expr: n.Expr) -> n.Var:
            self.args.append(n.Var(self.code.names.fresh(name), expr.type))
            return self.args[-1]

        value = map_run_time(value, formal)
        if self.assignments[name] and isinstance(value, int | n.Expr):
            self.locals[name] = Local(self.code.let(name, v.typed(value)), assignable=True)
        else:
            self.locals[name] = Local(value)

    def _statements(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            if self.returned:
                return
            self.code.at = self.place(node) or self.code.at
            self.unit.linker.spend(self.code.at)
            done = False
            with self._recovering():
                self.statement(node)
                done = True
            if not done:
                self._abandon(node)

    def _recovering(self) -> AbstractContextManager[None]:
        return self.unit.linker.recovering(self.code.at) if self.origin else nullcontext()

    def _abandon(self, node: ast.stmt) -> None:
        """Marks what a faulty statement would have defined, so that its uses stay quiet."""
        for each in ast.walk(node):
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                self.locals.setdefault(each.id, Local(None, broken=True))
            elif isinstance(each, ast.Return):
                # No variable has this name. It keeps "missing-return" quiet.
                self.locals["return"] = Local(None, broken=True)

    def _branch(self, body: Sequence[ast.stmt]) -> n.Block:
        """A block that runs or not as the data decide."""
        self.branches += 1
        with self.scope(), self.code.nested() as statements:
            self._statements(body)
        self.branches -= 1
        self.returned = False
        return tuple(statements)

    def statement(self, node: ast.stmt) -> None:
        """Emits one statement."""
        at = self.code.at
        match node:
            case ast.Assign([target], value):
                self.assigning = getattr(target, "id", self.assigning)
                self._assign(target, self.value(value))
            case ast.AnnAssign(target, annotation, ast.expr() as value):
                type = v.as_type(self.value(annotation))
                self._assign(target, v.typed(self.value(value), type.loaded))
            case ast.AugAssign(ast.Subscript(buffer, index), op, value):
                memory, position = self._element(buffer, index)
                position = self.code.atom(TEMPORARY, position)
                old = self.code.atom(TEMPORARY, n.Load(memory.name, position, memory.view))
                self._store(memory, position, self.binary(op, old, self.value(value)))
            case ast.AugAssign(ast.Name() as target, op, value):
                self._assign(target, self.binary(op, *self.values([target, value])))
            case ast.If(test, then, otherwise):
                condition = v.truth(self.value(test))
                if isinstance(condition, bool):
                    self._statements(then if condition else otherwise)
                else:
                    arms = self._branch(then), self._branch(otherwise)
                    self.code.emit(n.If(condition, *arms, at=at))
            case ast.For(ast.Name(name), items, body, []):
                self._loop(name, self._range_or_unroll(items), body)
            case ast.Break() if self.breakable:
                self.code.emit(n.Break(at=at))
            case ast.Break():
                problem = "only a loop over range() can be left with break"
                raise KernelError("stray-break", problem, "loop over range(), or use `if`")
            case ast.Return(value):
                self._return(None if value is None else self.value(value))
            case ast.Assert():
                debugging.compile_assert(self, node)
            case ast.Expr(ast.Call(ast.Name("print")) as call) if isinstance(
                self.lookup("print"), v.Builtin
            ):
                debugging.compile_print(self, call)
            case ast.Expr(ast.Call() as call):
                self.value(call)
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                pass
            case _:
                fix = _ADVICE.get(node.__class__, "use assignments, calls, if, for and return")
                first_line = ast.unparse(node).partition("\n")[0]
                raise KernelError("syntax", f"kernels have no `{first_line:.40}`", fix)

    def _element(self, buffer: ast.expr, index: ast.expr) -> tuple[v.Memory, n.Expr]:
        return arrays.element(self.unit.linker, self.code, *self.values([buffer, index]))

    def _store(self, memory: v.Memory, index: n.Expr, value: Value) -> None:
        stored = v.typed(value, memory.view.loaded)
        self.code.emit(n.Store(memory.name, index, stored, memory.view, at=self.code.at))

    def _snapshot(self, value: Value, name: str) -> Value:
        """A value that later assignments cannot change."""
        return map_run_time(value, lambda expr: self.code.let(name, expr))

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._assign_name(name, value)
            case ast.Subscript(buffer, index):
                with self.code.nested() as statements:
                    memory, position = self._element(buffer, index)
                value = self.settled(value) if statements else value
                self.code.statements += statements
                self._store(memory, position, value)
            case ast.Tuple(targets) | ast.List(targets):
                if isinstance(value, v.Extents):
                    value = arrays.all_extents(self.unit.linker, value, len(targets))
                if not isinstance(value, tuple) or len(value) != len(targets):
                    problem = f"{v.describe(value)} is unpacked into {len(targets)} names"
                    raise v.mismatch(problem, "give it one name an item")
                names = [getattr(each, "id", TEMPORARY) for each in targets]
                items = [*map(self._snapshot, value, names)]
                for each, item in zip(targets, items, strict=True):
                    self._assign(each, item)
            case _:
                raise KernelError("syntax", "this cannot be assigned", "use a name or buffer[i]")

    def _assign_name(self, name: str, value: Value) -> None:
        local = self.locals.get(name)
        changes = self.assignments[name] > 1 and isinstance(value, int | n.Expr)
        if local and local.broken:
            raise AlreadyReported
        if local and local.assignable and isinstance(local.value, n.Var):
            changed = v.typed(value, local.value.type)
            self.code.emit(n.Assign(local.value.name, changed, at=self.code.at))
        elif local:
            problem = (
                f"{name!r} is a loop variable or holds {v.describe(local.value)}, and is fixed"
            )
            raise KernelError("fixed-variable", problem, "use another name")
        elif self.origin and name in self.unit.names:
            problem = f"{name!r} already names something in this spec"
            raise KernelError("shadowing", problem, "use another name")
        elif value is None:
            raise v.mismatch("the function returns nothing", "call it without assigning")
        elif changes or at_run_time(value):
            self.locals[name] = Local(self.code.let(name, v.typed(value)), assignable=True)
        else:
            self.locals[name] = Local(self._snapshot(value, name))

    def _range_or_unroll(self, items: ast.expr) -> ast.expr:
        """`unroll(n, up_to=m)` is `unroll(n)` for a constant of at most m, and else `range(n)`."""
        match items:
            case ast.Call(ast.Name("unroll"), [count], [ast.keyword("up_to", limit)]):
                trips, most = self.value(count), v.constant(self.value(limit), "unroll's bound")
                is_short = not at_run_time(trips) and v.constant(trips, "unroll's stop") <= most
                function = ast.Name("unroll" if is_short else "range")
                return ast.copy_location(ast.Call(function, [count], []), items)
        return items

    def _loop(self, name: str, items: ast.expr, body: Sequence[ast.stmt]) -> None:
        if name in self.locals and name != "_":
            raise KernelError("shadowing", f"{name!r} is in use", "give the loop another variable")
        at, breakable = self.code.at, self.breakable
        if isinstance(items, ast.Call) and ast.unparse(items.func) == "range":
            start, stop, step = self.bounds(items)
            bounds = v.typed(start, Type.U32), v.typed(stop, Type.U32)
            with self.scope():
                counter = n.Var(self.code.names.fresh("trip" if name == "_" else name), Type.U32)
                self.locals[name], self.breakable = Local(counter), True
                self.code.emit(n.Loop(counter.name, *bounds, step, self._branch(body), at=at))
        else:
            for item in [self._snapshot(each, name) for each in self.unrolled(items)]:
                with self.scope():
                    self.locals[name], self.breakable = Local(item), False
                    self._statements(body)
        self.breakable = breakable

    def _return(self, value: Value) -> None:
        scalar = value is None or at_run_time(value)
        if self.is_helper and not scalar and not self.branches and self.result is None:
            self.compile_time_result = self._snapshot(value, TEMPORARY)
        elif value is None and self.result in (None, Type.VOID):
            self.result = Type.VOID
            self.code.emit(n.Return(at=self.code.at))
        elif isinstance(value, tuple):
            fix = "return tuples only once, in the function's last line"
            raise v.mismatch("a tuple is returned from one of several exits", fix)
        else:
            result = self._as_result(value)
            self.result = result.type
            self.code.emit(n.Return(result, at=self.code.at))
        self.returned = True

    def _as_result(self, value: Value) -> n.Expr:
        boolean = isinstance(value, bool) or getattr(value, "type", None) is Type.BOOL
        if boolean and not self.is_helper and self.result in INTEGERS:
            return v.convert(value, self.result)
        try:
            result = v.typed(value, self.result)
        except KernelError as error:
            if self.is_helper:
                error.fix += ", or declare the result, as in `def f(x) -> I64`"
            raise
        return v.convert(result, Type.BYTES) if self.byte_result else result


def frame_for(helper: v.Helper) -> Frame:
    """A frame in which to compile a function."""
    return (helper.unit.linker.frame_type or Frame)(helper.unit, helper.origin)


def _assigned_names(tree: ast.FunctionDef) -> list[str]:
    """A name for each assignment to it. Loops have variables of their own."""
    nodes = list(ast.walk(tree))
    counters = {node.target for node in nodes if isinstance(node, ast.For | ast.comprehension)}
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in counters)
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _annotated(helper: v.Helper, args: Sequence[Value]) -> list[Value]:
    """The arguments, with the types that the helper's annotations ask for."""
    scope = Frame(helper.unit, helper.origin)
    if helper.origin is None:
        scope.locals["Float"] = Local(v.float_type(args))
    return [
        v.typed(value, v.as_type(scope.value(arg.annotation)).loaded) if arg.annotation else value
        for arg, value in zip(formal_arguments(helper.tree, len(args)), args, strict=True)
    ]


def evaluate(unit: Unit, text: str, origin: str) -> Value:
    """The value of one of a spec's expressions: a type, a length or a count."""
    origin = unit.prefix + origin
    return Frame(unit, origin).top_level(TEMPORARY, source.parse_expression(text, origin), origin)


def port_type(unit: Unit, text: str, origin: str) -> Type:
    """The type that a spec gives one of its buffers."""
    with v.placing(Location(unit.prefix + origin)):
        return v.as_type(evaluate(unit, text, origin))


def variants_in(unit: Unit) -> list[Variant]:
    """The variants of a unit's op. An estimate declines with a NaN, so only floats have one."""
    op = unit.definition
    if (
        op.variants
        and op.elementwise
        and not port_type(unit, op.outputs[0].type, "outputs.0.type").floating
    ):
        return []
    return [
        x
        for k, x in enumerate(op.variants)
        if not x.when or holds(unit, x.when, f"variants.{k}.when")
    ]


def holds(unit: Unit, condition: str, path: str) -> bool:
    """Whether a compile-time condition is true."""
    with v.placing(Location(unit.prefix + path)):
        return bool(v.constant(evaluate(unit, condition, path), "the condition"))


def settle(op: Definition, given: Mapping[str, Setting]) -> dict[str, Setting]:
    """The settings with which one op uses another."""
    try:
        return op.settle(given)
    except VyreError as error:
        raise v.mismatch(error.problem, error.fix) from None


def op_function(
    linker: Linker, op: Definition, settings: Mapping[str, Setting], variant: Variant | None = None
) -> n.Function:
    """The kernel of an elementwise op, or a variant's estimate of it, as a function."""
    key = (op, tuple(sorted(settings.items())), variant and variant.name)
    if key in linker.instances:
        return linker.instances[key]
    if op in linker.callers:
        raise KernelError("call-depth", f"{op.id} depends on itself", "break the cycle")
    unit = Unit(linker, op, settings, variant)
    unit.read_helpers()
    if op.kernel:
        unit.read(op.kernel, "kernel")
    else:
        template = source.SPELLINGS[op.intrinsic["wgsl"].strip(), len(op.inputs)]
        unit.read(template.format(*(port.name for port in op.inputs)), "intrinsic.wgsl")
    if unit.entry is None:
        problem, fix = "the kernel computes nothing", "end it with an expression or a function"
        raise KernelError("syntax", problem, fix, Location(unit.prefix + "kernel"))
    output = port_type(unit, op.outputs[0].type, "outputs.0.type")
    if variant:
        unit.read_estimate(variant)
    frame = frame_for(unit.entry)
    frame.result, frame.byte_result = output.loaded, output is Type.BYTES
    args = [n.Var(port.name, op.input_type(port, settings).loaded) for port in op.inputs]
    linker.callers.append(op)
    try:
        with v.placing(frame.place(unit.entry.tree)):
            function = frame.compile(unit.entry, _annotated(unit.entry, args))
    finally:
        linker.callers.pop()
    fast = sorted(op.intrinsic.items()) if op.kernel and output is not Type.BYTES else []
    linker.instances[key] = function = replace(
        function,
        name=linker.names.fresh(op.path.replace(".", "_")[-100:] + "_estimate" * bool(variant)),
        op=None if variant else op.key,
        intrinsics=tuple(n.Intrinsic(target, spelling.strip()) for target, spelling in fast),
    )
    linker.functions.append(function)
    return function
