"""The validator's rules for statements and expressions: names, scopes and types."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from vyre.errors import Fault, Location, suggest
from vyre.ir import nodes as n
from vyre.ir import notes, operators
from vyre.ir.byte_products import TILE_OPERANDS, TILE_PRODUCTS
from vyre.ir.tree import acts_outside, has_effect, operands, walk
from vyre.ir.types import INTEGERS, SCALARS, VALUES, WORDS, Type
from vyre.resources import manual

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")


class _Variable(NamedTuple):
    type: Type
    fixed: bool


class Checker:
    """Collects the faults of one program."""

    def __init__(self, program: n.Program) -> None:
        self.program = program
        self.faults: list[Fault] = []
        self.at: Location | None = None
        self.parameters = {param.name: param.type for param in program.parameters}
        self._debugging = False

    def fault(self, id: str, problem: str, fix: str) -> None:
        """Records a fault at the node that is being checked."""
        self.faults.append(Fault(id, problem, fix, self.at))

    def name(self, name: str) -> None:
        """Names reach shader text, so they are identifiers and nothing else."""
        if not _IDENTIFIER.fullmatch(name):
            self.fault("bad-name", f"{name!r} is no identifier", "use ASCII letters, digits and _")

    def expect(self, what: str, actual: Type, *allowed: Type) -> None:
        """Records a mismatch unless `actual` is allowed."""
        if actual not in allowed:
            self.fault("type-mismatch", f"{what} is {actual}", "make it " + " or ".join(allowed))

    def buffer(self, name: str, *, written: bool = False) -> n.Buffer | None:
        """The buffer of that name, if it exists."""
        buffer = self.program.buffer.get(name)
        if buffer is None:
            fix = suggest(name, self.program.buffer, "declare it")
            self.fault("unknown-buffer", f"there is no buffer {name!r}", fix)
        elif written and not buffer.role.writable:
            self.fault("read-only", f"{name!r} is read-only", "use an output or a scratch buffer")
        return buffer

    def body(self, body: n.Block, args: tuple[n.Var, ...], result: Type) -> None:
        """Checks the body of a function or of a pass."""
        scope: dict[str, _Variable] = {}
        for arg in args:
            self._declare(scope, arg.name, arg.type, fixed=True)
        self._block(body, scope, result, in_loop=False)

    def _declare(self, scope: dict[str, _Variable], name: str, type: Type, *, fixed: bool) -> None:
        self.name(name)
        self.expect(f"variable {name!r}", type, *VALUES)
        if name in scope:
            self.fault("shadowing", f"{name!r} is declared again", "give it another name")
        scope[name] = _Variable(type, fixed)

    def _block(
        self, body: n.Block, outer: Mapping[str, _Variable], result: Type, in_loop: bool
    ) -> None:
        scope = dict(outer)
        for stmt in body:
            self.at = stmt.at
            for expr in operands(stmt):
                self.expression(expr, scope, whole=isinstance(stmt, n.Let | n.Effect))
            match stmt:
                case n.Let():
                    self._declare(scope, stmt.name, stmt.value.type, fixed=False)
                case n.Assign():
                    self._assign(stmt, scope)
                case n.Store():
                    self._access(stmt, self.buffer(stmt.buffer, written=True))
                    self.expect("the stored value", stmt.value.type, stmt.view.loaded)
                case n.If():
                    self.expect("the condition", stmt.condition.type, Type.BOOL)
                    self._block(stmt.then, scope, result, in_loop)
                    self._block(stmt.otherwise, scope, result, in_loop)
                case n.Loop():
                    self.expect("the loop's start", stmt.start.type, Type.U32)
                    self.expect("the loop's stop", stmt.stop.type, Type.U32)
                    if not 0 < stmt.step <= Type.U32.max:
                        self.fault("bad-step", f"the step is {stmt.step}", "make it a U32 above 0")
                    inner = dict(scope)
                    self._declare(inner, stmt.name, Type.U32, fixed=True)
                    self._block(stmt.body, inner, result, in_loop=True)
                case n.Break() if not in_loop:
                    self.fault("stray-break", "break is outside a loop", "remove it, or return")
                case n.Return():
                    self.expect("the result", stmt.value.type if stmt.value else Type.VOID, result)
                case n.Debug():
                    self._debug(stmt, scope, result)
                case n.Note() if not (self._debugging and notes.is_sound(stmt)):
                    problem = "a note is outside a Debug, or its text or values do not suit it"
                    self.fault("bad-debug", problem, f"see its rules in {manual('ir')}")

    def _debug(self, stmt: n.Debug, scope: Mapping[str, _Variable], result: Type) -> None:
        returns = any(isinstance(node, n.Return) for node in walk(stmt.body))
        if returns or acts_outside(stmt.body, self.program.function, self.program.buffer):
            problem = "a Debug returns or has an effect, so skipping it would change the result"
            self.fault("bad-debug", problem, "move that statement out of it")
        outer, self._debugging = self._debugging, True
        self._block(stmt.body, scope, result, in_loop=False)
        self._debugging = outer

    def _assign(self, stmt: n.Assign, scope: Mapping[str, _Variable]) -> None:
        self.expression(n.Var(stmt.name, stmt.value.type), scope)
        if stmt.name in scope and scope[stmt.name].fixed:
            problem = f"{stmt.name!r} is a loop variable or an argument"
            self.fault("fixed-variable", problem, "copy it to another variable and change that")

    def _access(self, node: n.Load | n.Store, buffer: n.Buffer | None) -> None:
        self.expect("the index", node.index.type, Type.U32)
        if buffer:
            self.expect(f"the view of {buffer.name!r}", node.view, buffer.type, *WORDS.values())

    def expression(
        self, expr: n.Expr, scope: Mapping[str, _Variable], *, whole: bool = False
    ) -> None:
        """Checks an expression; `whole` says that it is all of a Let's or an Effect's value."""
        for arg in operands(expr):
            self.expression(arg, scope)
        match expr:
            case n.Literal():
                self.expect("the literal", expr.type, *VALUES)
                if not expr.type.min <= expr.value <= expr.type.max:
                    self.fault("bad-literal", f"a literal does not fit {expr.type}", "wrap it")
            case n.Var() if expr.name in scope:
                self.expect(f"this use of {expr.name!r}", expr.type, scope[expr.name].type)
            case n.Param() if expr.name in self.parameters:
                self.expect(f"this use of {expr.name!r}", expr.type, self.parameters[expr.name])
            case n.Id() if expr.name in n.IDS:
                pass
            case n.Var() | n.Param() | n.Id():
                self.fault("unknown-variable", f"{expr.name!r} is not defined", "declare it first")
            case n.Length():
                self.buffer(expr.buffer)
            case n.Load():
                self._access(expr, self.buffer(expr.buffer))
            case n.Apply():
                self._apply(expr)
            case n.Call():
                self._call(expr)
            case n.Atomic():
                self._atomic(expr)
            case n.Collective():
                self._collective(expr)
        acts = isinstance(expr, n.Call | n.Atomic | n.Collective)
        if acts and not whole and has_effect(expr, self.program.function):
            problem = "an expression with an effect is an operand, so its turn is unclear"
            self.fault("nested-effect", problem, "give it a variable of its own")

    def _unknown(self, kind: str, name: str, known: list[str]) -> None:
        self.fault("unknown-op", f"there is no {kind} {name!r}", suggest(name, known, "define it"))

    def _mismatch(self, name: str, expr: n.Apply | n.Call | n.Atomic | n.Collective) -> None:
        types = ", ".join(arg.type for arg in expr.args)
        problem = f"{name} does not take ({types}) and give {expr.type}"
        self.fault("type-mismatch", problem, "cast the operands to the types that it takes")

    def _apply(self, expr: n.Apply) -> None:
        if expr.op not in operators.OPERATORS and expr.op not in operators.STRUCTURAL:
            self._unknown("operator", expr.op, [*operators.OPERATORS, *operators.STRUCTURAL])
        elif operators.accepts(expr.op, expr.args, expr.type):
            return
        elif expr.op in operators.CONVERSIONS and len(expr.args) == 1:
            problem = f"there is no {expr.op} from {expr.args[0].type} to {expr.type}"
            self.fault("bad-cast", problem, "cast by way of F32, or bitcast types of one size")
        else:
            self._mismatch(expr.op, expr)

    def _call(self, expr: n.Call) -> None:
        function = self.program.function.get(expr.function)
        if function is None:
            self._unknown("function", expr.function, list(self.program.function))
            return
        given, wanted = [arg.type for arg in expr.args], [arg.type for arg in function.args]
        if given != wanted or expr.type is not function.result:
            self._mismatch(expr.function, expr)

    def _atomic(self, expr: n.Atomic) -> None:
        buffer = self.buffer(expr.buffer, written=True)
        if expr.op not in operators.ATOMICS:
            self._unknown("atomic", expr.op, list(operators.ATOMICS))
        elif [arg.type for arg in expr.args] != [Type.U32] * (1 + operators.ATOMICS[expr.op]):
            self._mismatch(f"atomic {expr.op}", expr)
        elif buffer and (buffer.role is n.Role.PRIVATE or buffer.type is Type.BOOL):
            problem = f"{buffer.name!r} is private or holds Bool, so it has no atomics"
            self.fault("type-mismatch", problem, "use a buffer of words that invocations share")

    def _collective(self, expr: n.Collective) -> None:
        if expr.op not in operators.COLLECTIVES:
            self._unknown("collective", expr.op, list(operators.COLLECTIVES))
            return
        match expr.op, expr.args:
            case "rank" | "peers", (key, n.Literal(bits, Type.U32)):
                fits = key.type is expr.type is Type.U32 and 1 <= bits <= 32
            case "broadcast", (value, lane):
                fits = value.type is expr.type and expr.type in SCALARS and lane.type is Type.U32
            case op, args if op in TILE_PRODUCTS:
                types = tuple(arg.type for arg in args)
                fits = types == TILE_OPERANDS and expr.type is TILE_OPERANDS[-1]
            case op, (value,) if op == "scan" or op in operators.FOLDS:
                fits = value.type is expr.type and expr.type in INTEGERS
            case _:
                fits = False
        if not fits:
            self._mismatch(f"collective {expr.op}", expr)
