"""Appending statements to a block under names that never collide."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from vyre.errors import Location
from vyre.ir import nodes as n

ATOMS = (n.Literal, n.Var, n.Param, n.Length, n.Id)
"""The expressions that cost nothing to repeat."""

TEMPORARY = "t"
"""The name of variables that no author named, which the optimiser is free to dissolve."""


class Names:
    """Hands out identifiers, each as close to the wanted one as is still free."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        """Returns `wanted` if that is free, and otherwise `wanted` with a number."""
        name, stem = wanted, stem_of(wanted)
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name


def stem_of(name: str) -> str:
    """A name without the number that made it unique."""
    return re.sub(r"(?<=.)_\d+$", "", name)


class Builder:
    """The block under construction."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.statements: list[n.Stmt] = []
        self.at: Location | None = None

    def emit(self, stmt: n.Stmt) -> None:
        """Appends a statement."""
        self.statements.append(stmt)

    def let(self, name: str, value: n.Expr) -> n.Var:
        """Declares a variable with a fresh name."""
        var = n.Var(self.names.fresh(name), value.type)
        self.emit(n.Let(var.name, value, at=self.at))
        return var

    def atom(self, name: str, value: n.Expr) -> n.Expr:
        """Returns `value`, or a variable that holds it if repeating it would cost anything."""
        return value if isinstance(value, ATOMS) else self.let(name, value)

    @contextmanager
    def nested(self) -> Iterator[list[n.Stmt]]:
        """Collects what is emitted meanwhile in a list of its own."""
        outer, self.statements = self.statements, []
        try:
            yield self.statements
        finally:
            self.statements = outer
