"""Splits a pass at its barriers.

A *region* is a run of statements with no barrier. Every gang of a workgroup runs one region before
any starts the next, which is all that a barrier asks. The branches and loops that hold a barrier
are uniform, so they run once for the workgroup, around the regions.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Builder
from vyre.ir.passes.inlining import FALSE, TRUE, once


@dataclass(frozen=True)
class Region:
    """Statements that each gang runs in turn. No Break leaves them."""

    body: n.Block

    def variables(self) -> set[str]:
        """Returns the names that it declares, assigns or reads."""
        return {x.name for x in tree.walk(self.body) if isinstance(x, n.Var | n.Let | n.Assign)}


@dataclass(frozen=True)
class Branch:
    """An If of the whole workgroup."""

    condition: n.Var
    then: "Parts"
    otherwise: "Parts"


@dataclass(frozen=True)
class Cycle:
    """A Loop of the whole workgroup. It also ends once `running` is false."""

    name: str
    start: n.Var
    stop: n.Var
    step: int
    running: n.Var | None
    body: "Parts"


Parts = tuple[Region | Branch | Cycle, ...]


def split(code: Builder, body: n.Block, running: n.Var | None = None) -> Parts:
    """Returns the parts of a block with no calls. A Break in it clears `running`."""
    parts: list[Region | Branch | Cycle] = []
    pending: list[n.Stmt] = []

    def end_region(*values: n.Expr) -> list[n.Var]:
        """Also computes the values that steer the next part.

        It does so even after a Break, and so apart from the statements that a Break may skip.
        """
        names = [n.Var(code.names.fresh("steering"), each.type) for each in values]
        lets = tuple(n.Let(name.name, each) for name, each in zip(names, values, strict=True))
        first = _while_running(code, tuple(pending), running)
        parts.extend(
            Region(each) for each in ([first, lets] if running else [first + lets]) if each
        )
        pending.clear()
        return names

    for stmt in body:
        if not any(isinstance(node, n.Barrier) for node in tree.walk([stmt])):
            pending.append(stmt)
        elif isinstance(stmt, n.If):
            (condition,) = end_region(stmt.condition)
            arms = (split(code, arm, running) for arm in (stmt.then, stmt.otherwise))
            parts.append(Branch(condition, *arms))
        elif isinstance(stmt, n.Loop):
            start, stop, own = end_region(stmt.start, stmt.stop, running or TRUE)
            flag = own if running or breaks(stmt.body) else None
            inner = split(code, stmt.body, flag)
            parts.append(Cycle(stmt.name, start, stop, stmt.step, flag, inner))
        else:
            end_region()
    end_region()
    return tuple(parts)


def breaks(body: n.Block) -> bool:
    """Returns whether a block may leave the loop that it is in."""
    arms = (arm for stmt in body if isinstance(stmt, n.If) for arm in (stmt.then, stmt.otherwise))
    return any(isinstance(stmt, n.Break) for stmt in body) or any(map(breaks, arms))


def _while_running(code: Builder, body: n.Block, running: n.Var | None) -> n.Block:
    if not (running and body):
        return body

    def noting(block: n.Block) -> Iterator[n.Stmt]:
        for stmt in block:
            if isinstance(stmt, n.Break):
                yield n.Assign(running.name, FALSE)
            elif isinstance(stmt, n.If):
                stmt = replace(
                    stmt, then=(*noting(stmt.then),), otherwise=(*noting(stmt.otherwise),)
                )
            yield stmt

    return (n.If(running, (once(code, (*noting(body),)),) if breaks(body) else body),)


def regions(parts: Parts) -> Iterator[Region]:
    """Yields every region, in the order of the text."""
    for part in parts:
        match part:
            case Region():
                yield part
            case Branch(_, then, otherwise):
                yield from regions((*then, *otherwise))
            case Cycle():
                yield from regions(part.body)


def lasting(parts: Parts) -> set[str]:
    """Returns the variables that outlast a region, of which each gang needs a copy in memory."""
    users = Counter(name for region in regions(parts) for name in region.variables())
    return {name for name, count in users.items() if count > 1} | {*_steering(parts)}


def _steering(parts: Parts) -> Iterator[str]:
    for part in parts:
        match part:
            case Branch(condition, then, otherwise):
                yield from (condition.name, *_steering((*then, *otherwise)))
            case Cycle():
                yield from (each.name for each in (part.start, part.stop, part.running) if each)
                yield from _steering(part.body)
