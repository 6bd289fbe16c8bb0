"""Loads, stores and atomics. Each is guarded, by the functions of templates/llvm/memory.ll.j2."""

from collections.abc import Sequence
from typing import NamedTuple

from vyre.codegen.llvm.code import Code, Value, like, vector
from vyre.ir import nodes as n
from vyre.ir.types import Type


class Array(NamedTuple):
    """Where a buffer is. The items of a private one are interleaved with the other lanes'."""

    address: str
    nbytes: str
    buffer: n.Buffer


class Helper(NamedTuple):
    """Names a family of the template's functions."""

    lanes: int
    size: int
    """Bytes an item."""
    straddles: bool
    """Whether the buffer may end inside an item."""

    @property
    def name(self) -> str:
        """What its functions' names end in."""
        return f"{self.lanes}x{self.size}{'s' * self.straddles}"

    def type(self, varies: bool) -> str:
        """Returns the LLVM type of an item in memory, or of one for each lane."""
        count = (self.lanes if varies else 1) * max(self.size // 8, 1)
        return vector(count, f"i{8 * min(self.size, 8)}")


class AtomicHelper(NamedTuple):
    """Names the template's functions for one atomic."""

    lanes: int
    op: str
    threads: bool
    """Whether other threads see the memory. A workgroup stays on one."""

    @property
    def name(self) -> str:
        """What its functions' names end in."""
        return f"{self.op}.{self.lanes}{'t' * self.threads}"


class Memory:
    """Emits a function's accesses. `used` collects the helpers that they call."""

    def __init__(self, code: Code, used: dict[Helper | AtomicHelper, None]) -> None:
        self._code, self._used = code, used

    def load(self, array: Array, index: Value, view: Type) -> Value:
        """Returns an item for each lane, or one for all."""
        code, index, helper = self._code, self._place(array, index), self._helper(array, view)
        item = helper.type(index.varies)
        function, where = self._located("load", helper, array, index)
        text, held = (
            code.let(f"call {item} {function}({where})"),
            code.type(view.loaded, index.varies),
        )
        if view is Type.BOOL:
            text = code.let(f"icmp ne {item} {text}, zeroinitializer")
        else:
            text = code.let(f"{'zext' if view.size < 4 else 'bitcast'} {item} {text} to {held}")
        return like(text, view.loaded, index.varies)

    def store(self, array: Array, index: Value, value: Value, view: Type, mask: str | None) -> None:
        """Writes the items of the lanes in `mask`, which has some. None stands for all."""
        code, varies = self._code, index.varies or value.varies
        if mask and array.buffer.role is n.Role.PRIVATE:
            # A whole vector is written, so that LLVM can keep the array in registers.
            old, new = self.load(array, index, view).text, code.held(value, True)
            text = code.select(like(mask, Type.BOOL, True), view, True, new, old)
            value, mask = like(text, view, True), None
        index, helper = self._place(array, index), self._helper(array, view)
        if varies := varies or index.varies:
            index = index if index.stride == 1 else like(code.held(index, True), Type.U32, True)
        item, held = helper.type(varies), code.type(view.loaded, varies)
        instruction = "zext" if view is Type.BOOL else "trunc" if view.size < 4 else "bitcast"
        text = code.let(f"{instruction} {held} {code.held(value, varies)} to {item}")
        function, where = self._located("store", helper, array, index)
        lanes = f", {self._mask(mask)}" if varies else ""
        code.do(f"call void {function}({where}, {item} {text}{lanes})")

    def atomic(self, array: Array, op: str, args: Sequence[Value], mask: str | None) -> Value:
        """Applies an atomic for each lane in turn, and returns the words as they were."""
        code, varies = self._code, self._code.lanes > 1
        helper = AtomicHelper(code.lanes, op, not array.buffer.role.local)
        self._used[helper] = None
        words, texts = code.type(Type.U32, varies), [code.held(each, varies) for each in args]
        texts += ["zeroinitializer"] * (3 - len(args))
        given = [f"ptr {array.address}", f"i32 {array.nbytes}", *(f"{words} {x}" for x in texts)]
        function = f"@atomics.{helper.name}" if varies else f"@atomic.{helper.name}"
        given += [self._mask(mask)] * varies
        return like(code.let(f"call {words} {function}({', '.join(given)})"), Type.U32, varies)

    def _mask(self, mask: str | None) -> str:
        return f"<{self._code.lanes} x i1> {mask or 'splat (i1 true)'}"

    def _helper(self, array: Array, view: Type) -> Helper:
        fixed = array.buffer.fixed_bytes
        helper = Helper(
            self._code.lanes, view.size, (fixed or array.buffer.type.size) % view.size > 0
        )
        self._used[helper] = None
        return helper

    def _located(self, verb: str, helper: Helper, array: Array, index: Value) -> tuple[str, str]:
        """Returns the function for an index of this kind, and its first arguments."""
        kind = {0: "one", 1: "row"}.get(index.stride, "any") if index.stride is not None else "any"
        varies = kind == "any"
        given = f"{self._code.type(Type.U32, varies)} {self._code.held(index, varies)}"
        return f"@{verb}_{kind}.{helper.name}", f"ptr {array.address}, i32 {array.nbytes}, {given}"

    def _place(self, array: Array, index: Value) -> Value:
        """Returns where each lane's item of a private array is among all the gang's."""
        code, buffer = self._code, array.buffer
        if buffer.role is not n.Role.PRIVATE or code.lanes == 1:
            return index
        words, varies = code.type(Type.U32, index.varies), index.varies
        length = code.constant(buffer.fixed_bytes // buffer.type.size, "i32", varies)
        row = code.intrinsic("umin", words, (words, code.held(index, varies)), (words, length))
        first = code.let(f"mul {words} {row}, {code.constant(code.lanes, 'i32', varies)}")
        if not varies:
            return Value(first, Type.U32, 1)
        lanes = code.held(Value("0", Type.U32, 1), True)
        return like(code.let(f"add {words} {first}, {lanes}"), Type.U32, True)
