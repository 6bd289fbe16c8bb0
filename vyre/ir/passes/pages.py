"""Splits a buffer into pages, so that a program can use more of it than one binding holds.

Each access becomes a search for its page. The program does the same work in the same order, so
its results do not change.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Names
from vyre.ir.operators import apply, u32
from vyre.ir.passes.accesses import Accessors
from vyre.ir.types import Type

_Access = Callable[[str, n.Expr], n.Block]
"""Makes the statements that access a page at an index."""


def paged(program: n.Program, name: str, count: int) -> tuple[n.Program, list[str]]:
    """Returns a program with `count` buffers in place of one, and its new parameters.

    The first page keeps the name. Each parameter is the position at which a page ends, and all
    but the last must be multiples of 16 bytes.
    """
    names, whole = Names(tree.declared_names(program)), program.buffer[name]
    pages = [name, *(names.fresh(f"{name}_page") for _ in range(1, count))]
    ends = [n.Param(names.fresh(f"{name}_end"), Type.U32) for _ in pages]
    starts: list[n.Expr] = [u32(0), *ends[:-1]]
    accessors = _Paged(names, whole, pages, starts, ends[-1])
    changed = tree.map_program(program, accessors.expression, accessors.block)
    split = [
        replace(whole, name=page, length=apply("sub", end, start) if whole.length else None)
        for page, start, end in zip(pages, starts, ends, strict=True)
    ]
    at = program.buffers.index(whole)
    result = replace(
        changed,
        buffers=(*changed.buffers[:at], *split, *changed.buffers[at + 1 :]),
        steps=tuple(_clearing_all(changed.steps, pages)),
        parameters=(*changed.parameters, *ends),
        functions=(*accessors.functions, *changed.functions),
    )
    return result, [end.name for end in ends]


def _clearing_all(steps: Sequence[n.Step], pages: Sequence[str]) -> Iterator[n.Step]:
    for step in steps:
        if isinstance(step, n.Repeat):
            yield replace(step, steps=tuple(_clearing_all(step.steps, pages)))
        elif isinstance(step, n.Clear) and step.buffer == pages[0]:
            yield from (replace(step, buffer=page) for page in pages)
        else:
            yield step


class _Paged(Accessors):
    """Reaches an item in its page."""

    def __init__(
        self,
        names: Names,
        whole: n.Buffer,
        pages: Sequence[str],
        starts: Sequence[n.Expr],
        end: n.Expr,
    ) -> None:
        super().__init__(names, whole)
        self._pages, self._starts, self._end = pages, starts, end
        self._result = names.fresh("found")

    def length(self) -> n.Expr:
        return self._end

    def load(self, view: Type) -> n.Block:
        def access(page: str, index: n.Expr) -> n.Block:
            return (n.Assign(self._result, n.Load(page, index, view)),)

        return self._returning(view.loaded, self._search(view, access))

    def store(self, view: Type, value: n.Var) -> n.Block:
        return self._search(view, lambda page, index: (n.Store(page, index, value, view),))

    def atomic(self, op: str, operands: tuple[n.Var, ...]) -> n.Block:
        old = n.Var(self.names.fresh("old"), Type.U32)

        def access(page: str, index: n.Expr) -> n.Block:
            atomic = n.Atomic(op, page, (index, *operands))
            return n.Let(old.name, atomic), n.Assign(self._result, old)

        return self._returning(Type.U32, self._search(Type.U32, access))

    def _returning(self, type: Type, search: n.Block) -> n.Block:
        return n.Let(self._result, n.Literal(0, type)), *search, n.Return(n.Var(self._result, type))

    def _search(self, view: Type, access: _Access) -> n.Block:
        """A binary search. An index that is out of bounds is so in the last page too."""
        size = self.buffer.type.size
        op, ratio = ("div", view.size // size) if view.size > size else ("mul", size // view.size)
        starts = [apply(op, start, u32(ratio)) for start in self._starts]

        def among(low: int, high: int) -> n.Block:
            if high - low == 1:
                return access(self._pages[low], apply("sub", self.index, starts[low]))
            middle = (low + high) // 2
            is_before = apply("lt", self.index, starts[middle])
            return (n.If(is_before, among(low, middle), among(middle, high)),)

        return among(0, len(self._pages))
