"""A compiler of kernels that sees each branch and its place, for probes and for mutants."""

import ast
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from typing import TypeVar

from vyre.frontend import values as v
from vyre.frontend.statements import Frame
from vyre.frontend.unit import Linker
from vyre.frontend.values import Value
from vyre.ir import nodes as n
from vyre_conform.search.forms import Form
from vyre_conform.search.sources import Source, sources_of

N = TypeVar("N", bound=ast.AST)


class Known(ast.Constant):
    """Stands in a tree for an operand that has been evaluated already."""

    result: Value


def known(value: Value, node: ast.expr | ast.stmt) -> Known:
    """Returns the stand-in for a node that has this value."""
    made = ast.copy_location(Known(0), node)
    made.result = value
    return made


def changed(node: N, **fields: object) -> N:
    """Returns a copy of a node with other children."""
    made = copy(node)
    vars(made).update(fields)
    return made


def is_for_debugging(node: ast.stmt) -> bool:
    """Returns whether a statement is a `print` or an `assert`, on which no result depends."""
    match node:
        case ast.Assert() | ast.Expr(ast.Call(ast.Name("print"))):
            return True
    return False


class FormLinker(Linker):
    """Links one form of an op."""

    def __init__(self, form: Form) -> None:
        super().__init__(form.subject.op.key, form.subject.op)
        self.sources = sources_of(form.subject.op, form.subject.library)


class InstrumentingFrame(Frame):
    """Hands the condition of every run-time branch in the op's own texts to `branch`."""

    _is_instrumenting = True

    @property
    def source(self) -> Source | None:
        """The text that is being compiled, if it is one of the op's own."""
        assert isinstance(self.unit.linker, FormLinker)
        is_on = self._is_instrumenting and not self.defining
        return self.unit.linker.sources.get(self.origin or "") if is_on else None

    @contextmanager
    def uninstrumented(self) -> Iterator[None]:
        """Compiles as usual meanwhile."""
        outer, self._is_instrumenting = self._is_instrumenting, False
        try:
            yield
        finally:
            self._is_instrumenting = outer

    @abstractmethod
    def branch(self, source: Source, test: ast.expr, condition: n.Expr) -> n.Expr:
        """Returns the condition to branch on."""

    def value(self, node: ast.expr) -> Value:
        """What an expression stands for."""
        if isinstance(node, Known):
            return node.result
        return super().value(self.tested(node) if isinstance(node, ast.IfExp) else node)

    def statement(self, node: ast.stmt) -> None:
        """Emits one statement."""
        with self.uninstrumented() if is_for_debugging(node) else nullcontext():
            super().statement(self.tested(node) if isinstance(node, ast.If) else node)

    def operands(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """Returns the values of some nodes, in a form that may be used many times."""
        return [self.settled(self.value(each)) for each in nodes]

    def tested(self, node: N) -> N:
        """Returns a branch whose condition has been evaluated, and handed to `branch`."""
        assert isinstance(node, ast.If | ast.IfExp)
        if not (source := self.source) or isinstance(node.test, Known):
            return node
        condition = v.truth(self.settled(self.value(node.test)))
        if not isinstance(condition, bool):
            condition = self.branch(source, node.test, v.typed(self.settled(condition)))
        return changed(node, test=known(condition, node.test))
