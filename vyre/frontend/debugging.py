"""Compiling `print` and `assert`. Each becomes one Debug statement, with all that it computes."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from vyre.frontend import values as v
from vyre.frontend.complex_numbers import parts_of
from vyre.frontend.expressions import Expressions
from vyre.frontend.values import Value
from vyre.ir import nodes as n
from vyre.ir import notes, tree
from vyre.ir.operators import apply, u32
from vyre.ir.types import VECTORS, Type
from vyre.spec.source import KernelError


def compile_print(frame: Expressions, call: ast.Call) -> None:
    """Emits `print(...)`."""
    if call.keywords:
        raise KernelError("bad-call", "print takes no keywords", "pass strings and values")
    with _debug(frame):
        line = _Line(frame)
        for k, node in enumerate(call.args):
            line.write(" " * bool(k))
            line.add(node)
        line.emit("print")


def compile_assert(frame: Expressions, node: ast.Assert) -> None:
    """Emits `assert condition[, message]`. The message is computed only where it is needed."""
    with _debug(frame):
        condition = v.truth(frame.value(node.test))
        if condition is True:
            return
        with frame.code.nested() as failing:
            line = _Line(frame)
            line.write(f"`assert {ast.unparse(node.test):.200}` fails" + ": " * bool(node.msg))
            if node.msg:
                line.add(node.msg)
            line.emit("fail")
        frame.code.emit(n.If(v.typed(condition), (), tuple(failing), at=frame.code.at))


@contextmanager
def _debug(frame: Expressions) -> Iterator[None]:
    linker = frame.unit.linker
    with frame.code.nested() as body:
        yield
    buffers, functions = ({x.name: x for x in linker.buffers}, linker.function)
    if tree.acts_outside(body, functions, buffers):
        problem = "only the interpreter runs this, and it writes memory or meets other invocations"
        raise KernelError("nested-effect", problem, "compute the value in a statement of its own")
    if body:
        linker.has_debugging = True
        frame.code.emit(n.Debug(tuple(body), at=frame.code.at))


class _Line:
    """The text of a note, and the run-time values that go into it."""

    def __init__(self, frame: Expressions) -> None:
        self._frame, self._text, self._args = frame, "", list[n.Expr]()

    def write(self, text: str) -> None:
        if not text.isprintable():
            problem = f"{text!r:.40} has a line break or a control character"
            raise KernelError("syntax", problem, "keep the text to one plain line")
        self._text += notes.escaped(text)

    def add(self, node: ast.expr) -> None:
        match node:
            case ast.Constant(str(text)):
                self.write(text)
            case ast.JoinedStr(parts):
                for part in parts:
                    self.add(part)
            case ast.FormattedValue(inner, _, None):
                self.add(inner)
            case ast.FormattedValue(inner, _, ast.JoinedStr([ast.Constant(str(format_spec))])):
                self._show(self._frame.value(inner), format_spec)
            case ast.FormattedValue():
                raise KernelError("syntax", "a format is plain text", "write one such as {x:08x}")
            case _:
                self._show(self._frame.value(node), "")

    def _show(self, value: Value, format_spec: str) -> None:
        if isinstance(value, n.Expr) and value.type in VECTORS:
            whole = v.typed(self._frame.settled(value))
            words = tuple(apply("lane", whole, u32(k)) for k in range(whole.type.size // 4))
            value = parts_of(whole) if whole.type.complex else words
        match value:
            case tuple():
                self.write("(")
                for k, item in enumerate(value):
                    self.write(", " * bool(k))
                    self._show(item, format_spec)
                self.write(",)" if len(value) == 1 else ")")
            case Type():
                self.write(str(value))
            case v.Choice(_, chosen):
                self.write(chosen)
            case int():
                self.write(format(value, _checked(Type.I64, format_spec)))
            case _ if isinstance(value, n.Expr):
                self._text += f"{{:{_checked(value.type, format_spec)}}}"
                self._args.append(v.typed(self._frame.settled(value)))
            case _:
                fix = "show numbers, such as [w[k] for k in unroll(4)] for an array's elements"
                raise v.mismatch(f"{v.describe(value)} cannot be shown", fix)

    def emit(self, kind: str) -> None:
        code = self._frame.code
        code.emit(n.Note(kind, self._text, tuple(self._args), at=code.at))


def _checked(type: Type, format_spec: str) -> str:
    if not notes.can_format(type, format_spec):
        problem = f"{format_spec!r:.40} is no format for this value"
        raise v.mismatch(problem, "write one such as 08x for an integer, or .3f for a float")
    return format_spec
