"""Fits a pass to gangs: runs of neighbouring invocations that are the lanes of one vector.

What is left for the emitter are the folds, scans and broadcasts within one gang, and accesses to
private arrays whose items all have one size.
"""

from dataclasses import replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import TEMPORARY, Builder
from vyre.ir.operators import FOLDS, apply, u32
from vyre.ir.types import VECTORS, WORDS, Type

MAX_LANES = 16
"""Words in a vector of AVX-512. LLVM splits it for other CPUs, so all run the same program."""

GANG_ID = n.Id("gang_id")
"""The gang's number within its workgroup."""


def lanes_for(group_size: int) -> int:
    """Returns the size of a gang: the greatest power of two that fits, and divides the group."""
    return min(group_size & -group_size, MAX_LANES)


class Ganged:
    """A pass with no calls, rewritten. `buffers` has the program's, and the arrays that it adds."""

    def __init__(self, code: Builder, program: n.Program, kernel: n.Pass) -> None:
        self._code, self._size, self._lanes = code, kernel.group_size, lanes_for(kernel.group_size)
        self.buffers = dict(program.buffer)
        self._in_words = {
            node.buffer
            for node in tree.walk(kernel.body)
            if isinstance(node, n.Load | n.Store)
            and (buffer := program.buffer[node.buffer]).role is n.Role.PRIVATE
            and node.view.size != buffer.type.size
        }
        for name in self._in_words:
            words = u32(self.buffers[name].fixed_bytes // 4)
            self.buffers[name] = replace(self.buffers[name], type=Type.U32, length=words)
        self.body = self._block(kernel.body)

    def _block(self, body: n.Block) -> n.Block:
        with self._code.nested() as statements:
            for old in body:
                match stmt := tree.map_statement(old, self._expression, self._block):
                    case n.Store() if stmt.buffer in self._in_words:
                        self._store_words(stmt)
                    case n.Barrier():
                        self._barrier()
                    case _:
                        self._code.emit(stmt)
        return tuple(statements)

    def _barrier(self) -> None:
        """The lanes of one gang are in lockstep already."""
        if self._size > self._lanes:
            self._code.emit(n.Barrier())

    def _expression(self, expr: n.Expr) -> n.Expr:
        match expr := tree.map_operands(expr, self._expression):
            case n.Load(buffer, index, view) if buffer in self._in_words:
                words = [n.Load(buffer, at, Type.U32) for at in self._word_indexes(index, view)]
                return apply("bitcast", apply("pack", *words) if words[1:] else words[0], to=view)
            case n.Collective("rank" | "peers"):
                return self._matches(expr)
            case n.Collective("broadcast", (value, lane), width) if width > self._lanes:
                return self._shared(value, apply("mod", lane, u32(width)), width)
            case n.Collective() if expr.width > self._lanes:
                return self._across_gangs(expr)
        return expr

    def _word_indexes(self, index: n.Expr, view: Type) -> list[n.Expr]:
        count = view.size // 4
        item = apply("min", index, u32(Type.U32.max // count))
        first = self._code.atom("first", apply("mul", item, u32(count)))
        return [apply("add", first, u32(k)) for k in range(count)]

    def _store_words(self, store: n.Store) -> None:
        held = WORDS[store.view.size]
        value = self._code.let(TEMPORARY, apply("bitcast", store.value, to=held))
        for k, index in enumerate(self._word_indexes(store.index, store.view)):
            word = apply("lane", value, u32(k)) if held in VECTORS else value
            self._code.emit(n.Store(store.buffer, index, word, Type.U32))

    def _published(self, value: n.Expr, index: n.Expr) -> str:
        """Has the workgroup store a value in an array that all can then read, and names that."""
        name = f"exchange of {value.type}"
        self.buffers[name] = n.Buffer(name, value.type, n.Role.WORKGROUP, u32(self._size), False)
        value = self._code.atom(TEMPORARY, value)
        self._barrier()
        self._code.emit(n.Store(name, index, value, value.type))
        self._barrier()
        return name

    def _team_start(self, width: int) -> n.Expr:
        """Returns the local_id of the team's first lane, as one value for the gang if it can."""
        own = apply("mul", GANG_ID, u32(self._lanes)) if width >= self._lanes else n.Id("local_id")
        return apply("and", own, u32(Type.U32.wrap(-width)))

    def _shared(self, value: n.Expr, lane: n.Expr, width: int) -> n.Expr:
        lane = self._code.atom("lane", lane)
        name = self._published(value, n.Id("local_id"))
        return n.Load(name, apply("add", self._team_start(width), lane), value.type)

    def _across_gangs(self, expr: n.Collective) -> n.Expr:
        """Each gang folds its own lanes, and then the totals of the gangs that count for it."""
        code, type, gangs = self._code, expr.type, expr.width // self._lanes
        value, fold = code.atom(TEMPORARY, expr.args[0]), "sum" if expr.op == "scan" else expr.op
        own = code.let("part", n.Collective(fold, (value,), self._lanes, type))
        name = self._published(own, GANG_ID)
        first = code.let("first", apply("and", GANG_ID, u32(Type.U32.wrap(-gangs))))
        stop: n.Expr
        start: n.Expr
        if expr.op == "scan":
            total, start, stop = code.let("total", n.Literal(0, type)), first, GANG_ID
        else:
            total = code.let("total", n.Load(name, first, type))
            start, stop = apply("add", first, u32(1)), apply("add", first, u32(gangs))
        gang = n.Var(code.names.fresh("gang"), Type.U32)
        combined = apply(FOLDS[fold], total, n.Load(name, gang, type))
        code.emit(n.Loop(gang.name, start, stop, 1, (n.Assign(total.name, combined),)))
        if expr.op != "scan":
            return total
        return apply(
            "add", total, code.let("before", replace(expr, args=(value,), width=self._lanes))
        )

    def _matches(self, expr: n.Collective) -> n.Expr:
        """Compares each lane's key with that of every lane of its team."""
        code, (key, bits), width = self._code, expr.args, expr.width
        assert isinstance(bits, n.Literal)
        key = code.let("key", apply("and", key, u32((1 << bits.value) - 1)))
        name = self._published(key, n.Id("local_id"))
        start, found = code.let("start", self._team_start(width)), code.let("found", u32(0))
        lane = n.Var(code.names.fresh("lane"), Type.U32)
        place = apply("add", start, lane)
        same = apply("eq", key, n.Load(name, place, Type.U32))
        if expr.op == "rank":
            earlier = apply("and", same, apply("lt", place, n.Id("local_id")))
            term = apply("cast", earlier, to=Type.U32)
        else:
            term = apply("shl", apply("cast", same, to=Type.U32), lane)
        counted = n.Assign(found.name, apply("add", found, term))
        code.emit(n.Loop(lane.name, u32(0), u32(width), 1, (counted,)))
        return found
