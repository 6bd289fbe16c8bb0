"""Finds what may differ between the lanes of a gang. All else is computed once, as a scalar."""

from collections.abc import Mapping, Sequence

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.operators import FOLDS


class Divergence:
    """The analysis of some blocks with no calls, in which each Let has a name of its own."""

    def __init__(
        self, bodies: Sequence[n.Block], buffers: Mapping[str, n.Buffer], lanes: int
    ) -> None:
        self._buffers, self._lanes = buffers, lanes
        self.varying: set[str] = set()
        """The variables that need a value for each lane."""
        self.ragged: set[str] = set()
        """The counters of the loops that some lanes may leave before others."""
        self._declared_under: dict[str, object] = {}
        known = -1
        # Both sets only grow, so the walks reach a fixed point.
        while lanes > 1 and (found := len(self.varying) + len(self.ragged)) != known:
            known = found
            for body in bodies:
                self._block(body, None, None)

    def _block(self, body: n.Block, under: object, loop: tuple[str, object] | None) -> None:
        """`under` names the innermost statement that turns lanes off; `loop` has its own too."""
        for stmt in body:
            match stmt:
                case n.Let(name, value):
                    self._declared_under[name] = under
                    if self._varies(value):
                        self.varying.add(name)
                case n.Assign(name, value):
                    if self._declared_under[name] != under or self._varies(value):
                        self.varying.add(name)
                case n.If(condition, then, otherwise):
                    varies = self._varies(condition)
                    for side, arm in enumerate((then, otherwise)):
                        self._block(arm, (id(stmt), side) if varies else under, loop)
                case n.Loop(name, start, stop):
                    if self._varies(start):
                        self.varying.add(name)
                    if self._varies(start) or self._varies(stop):
                        self.ragged.add(name)
                    inside = name if name in self.ragged else under
                    self._block(stmt.body, inside, (name, inside))
                case n.Break() if loop and loop[1] != under:
                    self.ragged.add(loop[0])

    def _varies(self, expr: n.Expr) -> bool:
        match expr:
            case n.Var(name):
                return name in self.varying
            case n.Id(name):
                return name in ("local_id", "global_id")
            case n.Load(buffer) if self._buffers[buffer].role is n.Role.PRIVATE:
                return True
            case n.Atomic():
                return True
            case n.Collective(op, args, width):
                is_shared = op in FOLDS or (op == "broadcast" and not self._varies(args[1]))
                return width < self._lanes or not is_shared
        return any(map(self._varies, tree.operands(expr)))
