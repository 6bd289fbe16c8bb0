"""Packs several buffers into one for a pass that would bind more than a device allows.

The smallest of its buffers are copied into a scratch buffer, the pack, just before the pass, and
those that it writes are copied back afterwards. So the program keeps its inputs, outputs and
parameters, and its other passes do not change. Buffers that the pass only reads never share a pack
with those that it writes, because a load from a written buffer may not steer a barrier.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import reduce
from itertools import chain

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.blocks import pack, unpack
from vyre.ir.builder import Builder, Names
from vyre.ir.needs import Needs
from vyre.ir.operators import apply, ceil_div, u32
from vyre.ir.passes.accesses import Accessors
from vyre.ir.types import VECTORS, WORDS, Type

Packs = tuple[tuple[str, ...], ...]
"""For each pack of one pass, the names of its members."""
PacksOfPasses = tuple[tuple[str, Packs], ...]

_BLOCK = 16
"""Each member starts at a multiple of this many bytes, and is padded with zeros to the next."""
_SMALL = 1 << 16
"""Buffers under this size count as equal, so that short calls all get one program."""
_COPIERS = 64
_NOWHERE = u32(Type.U32.max)


def choose_packs(
    bound: Mapping[str, bool], sizes: Mapping[str, int], most: int, binding_bytes: int
) -> Packs | None:
    """Returns the packs with which a pass binds at most `most` buffers, or None if none do that.

    `bound` says whether the pass writes each of its buffers, and `sizes` has their bytes.
    """
    groups: list[tuple[str, ...]] = [(name,) for name in bound]

    def copying(group: tuple[str, ...]) -> int:
        """Ranks what joining a group would add to the copies, by powers of 16."""
        return 0 if len(group) > 1 else 1 + -(-(sizes[group[0]] // _SMALL).bit_length() // 4)

    def fit(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
        nbytes = sum(sizes[name] + -sizes[name] % _BLOCK for name in a + b)
        return bound[a[0]] == bound[b[0]] and nbytes <= binding_bytes

    if sum(sizes[name] for name in bound) > most * binding_bytes:
        return None
    while len(groups) > most:
        pairs = [(a, b) for k, a in enumerate(groups) for b in groups[:k] if fit(a, b)]
        if not pairs:
            return None
        a, b = min(pairs, key=lambda pair: sorted(map(copying, pair), reverse=True))
        groups = [*(each for each in groups if each not in (a, b)), a + b]
    return tuple(tuple(sorted(each)) for each in groups if len(each) > 1)


def packs_for(
    needs: Mapping[str, Needs], sizes: Mapping[str, int], most: int, binding_bytes: int
) -> PacksOfPasses:
    """Returns the packs of each pass that binds too many buffers, if any packs can help it."""
    over = {name: each.bound for name, each in needs.items() if len(each.bound) > most}
    chosen = {name: choose_packs(bound, sizes, most, binding_bytes) for name, bound in over.items()}
    return tuple((name, packs) for name, packs in chosen.items() if packs)


def packed(program: n.Program, packs: PacksOfPasses, most: int) -> n.Program:
    """Returns a program in which each named pass has those packs.

    A pass that copies binds at most `most` buffers.
    """
    names = Names(tree.declared_names(program))
    for name, each in packs:
        program = _with_packs(program, name, each, most, names)
    used = _called(program, [stmt for kernel in tree.passes(program) for stmt in kernel.body])
    return replace(program, functions=tuple(used))


def _called(program: n.Program, body: Iterable[n.Stmt]) -> list[n.Function]:
    names = {x.function for x in tree.reach(body, program.function) if isinstance(x, n.Call)}
    return [each for each in program.functions if each.name in names]


def _with_packs(program: n.Program, name: str, packs: Packs, most: int, names: Names) -> n.Program:
    (kernel,) = (each for each in tree.passes(program) if each.name == name)
    written = tree.buffers_written(program, kernel)
    body, functions = _with_own_functions(program, kernel, {*chain(*packs)}, names)
    buffers, before, after = list(program.buffers), list[n.Pass](), list[n.Pass]()
    for chosen in packs:
        is_written = chosen[0] in written
        target = names.fresh("written_pack" if is_written else "read_pack")
        members: list[_Member] = []
        for each in chosen:
            members.append(member := _Member(names, program.buffer[each], target, members[:]))
            body = member.block(body)
            functions = [replace(x, body=member.block(x.body)) for x in functions]
            functions[:0] = member.functions
        length = apply("mul", members[-1].end, u32(_BLOCK))
        buffers.append(n.Buffer(target, Type.BYTES, n.Role.SCRATCH, length, clear=False))
        for some in (members[at : at + most - 1] for at in range(0, len(members), most - 1)):
            before.append(_copying(names.fresh("fill_pack"), some, inwards=True))
            if is_written:
                after.append(_copying(names.fresh("empty_pack"), some, inwards=False))
    steps = _spliced(program.steps, name, (*before, replace(kernel, body=body), *after))
    all_functions = (*program.functions, *functions)
    return replace(program, buffers=tuple(buffers), steps=tuple(steps), functions=all_functions)


def _with_own_functions(
    program: n.Program, kernel: n.Pass, buffers: Set[str], names: Names
) -> tuple[n.Block, list[n.Function]]:
    """Returns a pass's body, with copies of the functions through which it reaches the buffers."""

    def reaches(function: n.Function) -> bool:
        nodes = tree.reach(function.body, program.function)
        return any(isinstance(x, tree.ACCESSES) and x.buffer in buffers for x in nodes)

    copied = [*filter(reaches, _called(program, kernel.body))]
    renamed = {each.name: names.fresh(each.name) for each in copied}

    def change(expr: n.Expr) -> n.Expr:
        expr = tree.map_operands(expr, change)
        if isinstance(expr, n.Call) and expr.function in renamed:
            return replace(expr, function=renamed[expr.function])
        return expr

    copies = [replace(x, name=renamed[x.name], body=tree.map_block(x.body, change)) for x in copied]
    return tree.map_block(kernel.body, change), copies


def _spliced(steps: Iterable[n.Step], name: str, instead: Sequence[n.Step]) -> Iterator[n.Step]:
    for step in steps:
        if isinstance(step, n.Repeat):
            yield replace(step, steps=tuple(_spliced(step.steps, name, instead)))
        elif isinstance(step, n.Pass) and step.name == name:
            yield from instead
        else:
            yield step


def _copying(name: str, members: Sequence["_Member"], *, inwards: bool) -> n.Pass:
    """Returns the pass in which each invocation copies one block of each member."""
    block, body = n.Id("global_id"), list[n.Stmt]()
    for member in members:
        places = (member.buffer.name, block), (member.pack, apply("add", member.start, block))
        source, target = places if inwards else places[::-1]
        copy = n.Store(*target, n.Load(*source, Type.VEC4), Type.VEC4)
        body.append(n.If(apply("lt", block, member.items(_BLOCK)), (copy,)))
    longest = reduce(lambda a, b: apply("max", a, b), (each.items(_BLOCK) for each in members))
    return n.Pass(name, _COPIERS, ceil_div(longest, u32(_COPIERS)), tuple(body))


def _words(view: Type) -> Type:
    """Returns the type in which the bits of an item go into a pack."""
    return WORDS[max(view.size, 4)]


class _Member(Accessors):
    """Reaches a buffer in its pack. An index that is out of bounds is so in the pack too."""

    def __init__(
        self, names: Names, buffer: n.Buffer, pack: str, earlier: Sequence["_Member"]
    ) -> None:
        super().__init__(names, buffer)
        self.pack = pack
        self.start: n.Expr = earlier[-1].end if earlier else u32(0)
        """Its first block in the pack."""
        self.end: n.Expr = apply("add", self.start, self.items(_BLOCK))

    def items(self, size: int) -> n.Expr:
        """Returns how many items of that size it has, the last of them perhaps in part."""
        if size <= (own := self.buffer.type.size):
            return apply("mul", self.length(), u32(own // size))
        return apply("div", apply("add", self.length(), u32(size // own - 1)), u32(size // own))

    def load(self, view: Type) -> n.Block:
        code = Builder(self.names)
        if view.size == 1:
            item: n.Expr = n.Load(self.pack, self._place(1), Type.BYTES)
        elif view.size == 2:
            low, high = (n.Load(self.pack, at, Type.BYTES) for at in self._halves(code))
            item = apply("or", low, apply("shl", high, u32(8)))
        else:
            item = n.Load(self.pack, self._place(view.size), _words(view))
        value = unpack(code.let("item", item), _words(view), view)[0]
        return *code.statements, n.Return(value)

    def store(self, view: Type, value: n.Var) -> n.Block:
        code, item = Builder(self.names), pack([value], _words(view), view)
        if view.size == 1:
            code.emit(n.Store(self.pack, self._place(1), item, Type.BYTES))
        elif view.size == 2:
            for k, at in enumerate(self._halves(code)):
                code.emit(n.Store(self.pack, at, apply("shr", item, u32(8 * k)), Type.BYTES))
        else:
            item = self._within_length(code, value) if view.size > self.buffer.type.size else item
            code.emit(n.Store(self.pack, self._place(view.size), item, _words(view)))
        return tuple(code.statements)

    def atomic(self, op: str, operands: tuple[n.Var, ...]) -> n.Block:
        code, size = Builder(self.names), self.buffer.type.size
        whole_words = apply("div", self.length(), u32(4 // size)) if size < 4 else None
        old = code.let("old", n.Atomic(op, self.pack, (self._place(4, whole_words), *operands)))
        return *code.statements, n.Return(old)

    def _place(self, size: int, count: n.Expr | None = None) -> n.Expr:
        """Returns the index in the pack of the item of that size."""
        inside = apply("lt", self.index, count or self.items(size))
        first = apply("mul", self.start, u32(_BLOCK // size))
        return apply("select", inside, apply("add", first, self.index), _NOWHERE)

    def _halves(self, code: Builder) -> list[n.Expr]:
        """Returns the indexes of an item's two bytes. Those of _NOWHERE wrap to just below it."""
        low = code.let("low", apply("mul", self._place(2), u32(2)))
        return [low, apply("add", low, u32(1))]

    def _within_length(self, code: Builder, item: n.Var) -> n.Expr:
        """Returns an item of words without what lies past the end, so the padding stays zero."""
        size, nbytes = item.type.size, apply("mul", self.length(), u32(self.buffer.type.size))
        left = code.let("left", apply("sub", nbytes, apply("mul", self.index, u32(size))))
        words = []
        for k in range(size // 4):
            kept = code.let("kept", apply("sub", apply("max", left, u32(4 * k)), u32(4 * k)))
            part = apply("not", apply("shl", _NOWHERE, apply("mul", kept, u32(8))))
            mask = apply("select", apply("lt", kept, u32(4)), part, _NOWHERE)
            word = apply("lane", item, u32(k)) if item.type in VECTORS else item
            words.append(apply("and", word, mask))
        return apply("pack", *words) if item.type in VECTORS else words[0]
