"""Emits one pass, as a function that runs a range of its workgroups one after the other."""

import struct
from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

from vyre.codegen.llvm import regions
from vyre.codegen.llvm.code import Code, Value
from vyre.codegen.llvm.divergence import Divergence
from vyre.codegen.llvm.gangs import GANG_ID, Ganged, lanes_for
from vyre.codegen.llvm.memory import Array, AtomicHelper, Helper, Memory
from vyre.codegen.llvm.statements import Gang, Slot, cost_of
from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.builder import Builder, Names
from vyre.ir.passes.inlining import inlined
from vyre.ir.types import Type

_STACK_BYTES = 16 << 10
"""Up to this size, a gang's private arrays are on the stack, where they can become registers."""
_CACHE_LINE = 64
_FIELD = struct.calcsize("Q")


class Entry(NamedTuple):
    """What the host needs to run a pass.

    Its arguments are 64-bit fields: the address of each of `buffers`, then each of `uniforms`.
    """

    buffers: tuple[str, ...]
    uniforms: tuple[str, ...]
    """The names of parameters, and of buffers whose lengths it reads."""
    frame_bytes: int
    """The memory that each thread needs, for workgroup arrays and what outlasts a region."""


class Kernel:
    """The text of a legal pass. The two dicts collect what it needs of its module."""

    def __init__(
        self,
        program: n.Program,
        kernel: n.Pass,
        extensions: Set[str],
        declarations: dict[str, None],
        helpers: dict[Helper | AtomicHelper, None],
    ) -> None:
        builder, self._size = Builder(Names(program.buffer)), kernel.group_size
        flat = replace(kernel, body=inlined(builder, kernel.body, program.function))
        ganged = Ganged(builder, program, flat)
        parts = regions.split(builder, ganged.body)
        bodies = [region.body for region in regions.regions(parts)]
        body = tuple(stmt for each in bodies for stmt in each)
        self._code = code = Code(lanes_for(self._size), extensions, declarations)
        self._gangs, self._frame_bytes = self._size // code.lanes, 0
        self._divergence = Divergence(bodies, ganged.buffers, code.lanes)
        self._gang = Gang(code, Memory(code, helpers), self._divergence, body)
        nodes = [*tree.walk(body)]
        used = dict.fromkeys(node.buffer for node in nodes if isinstance(node, tree.ACCESSES))
        buffers = [ganged.buffers[name] for name in used]
        bound = [each for each in buffers if not each.role.local]
        read = (node for node in nodes if isinstance(node, n.Param | n.Length))
        uniforms = [*dict.fromkeys([*(n.Length(each.name) for each in bound), *read])]
        self._read_arguments(bound, uniforms)
        lasting = regions.lasting(parts)
        declared = (x for x in nodes if isinstance(x, n.Let) and x.name in lasting)
        self._lasting = {x.name: self._reserve_variable(x) for x in declared}
        self._lay_out([each for each in buffers if each.role.local], len(bodies) > 1)
        self._workgroups(parts, cost_of(body) * self._gangs)
        names = (x.name if isinstance(x, n.Param) else x.buffer for x in uniforms)
        self.entry = Entry(tuple(x.name for x in bound), tuple(names), self._frame_bytes)
        self.lines = [*code.prologue, *code.lines]

    def _read_arguments(self, bound: list[n.Buffer], uniforms: list[n.Param | n.Length]) -> None:
        code, gang = self._code, self._gang
        for k, each in enumerate(uniforms, len(bound)):
            address = code.let(f"getelementptr i8, ptr %arguments, i64 {_FIELD * k}")
            held = code.type(each.type, False)
            if each.type is Type.BOOL:
                text = code.let(f"icmp ne i32 {code.let(f'load i32, ptr {address}')}, 0")
            else:
                text = code.let(f"load {held}, ptr {address}, align 8")
            gang.values[each] = Value(text, each.type)
        for k, buffer in enumerate(bound):
            length = gang.values[n.Length(buffer.name)].text
            nbytes = code.let(f"mul nuw i32 {length}, {buffer.type.size}")
            gang.arrays[buffer.name] = Array(f"%buffer{k}", nbytes, buffer)

    def _reserve(self, nbytes: int) -> str:
        """Returns the address of a new part of the thread's frame."""
        address = self._code.let(f"getelementptr i8, ptr %frame, i64 {self._frame_bytes}")
        self._frame_bytes += nbytes + -nbytes % _CACHE_LINE
        return address

    def _reserve_variable(self, let: n.Let) -> tuple[Slot, int]:
        """Returns the first gang's copy of a variable, and the distance to the next one's."""
        type = let.value.type
        pitch = max(type.size, 4) * (
            self._code.lanes if let.name in self._divergence.varying else 1
        )
        return Slot(self._reserve(pitch * self._gangs), type, None), pitch

    def _lay_out(self, local: list[n.Buffer], has_barriers: bool) -> None:
        """With no barrier, each gang ends before the next starts, so they share private arrays."""
        code, self._cleared, self._private = self._code, [], []
        private = [each for each in local if each.role is n.Role.PRIVATE]
        on_stack = code.lanes * sum(each.fixed_bytes for each in private) <= _STACK_BYTES
        for buffer in local:
            nbytes = buffer.fixed_bytes * (code.lanes if buffer in private else 1)
            copies = self._gangs if buffer in private and has_barriers else 1
            if buffer in private and on_stack and not has_barriers:
                code.prologue.append(
                    f"  {(address := code.fresh())} = alloca [{nbytes} x i8], align 64"
                )
                buffer = replace(buffer, clear=True)
            else:
                address = self._reserve(nbytes * copies)
            self._gang.arrays[buffer.name] = array = Array(address, str(nbytes), buffer)
            if buffer.role is n.Role.PRIVATE:
                self._private.append((array, nbytes * has_barriers))
            if buffer.clear and (has_barriers or buffer.role is n.Role.WORKGROUP):
                self._cleared.append((address, nbytes * copies))

    def _clear(self, address: str, nbytes: int | str) -> None:
        self._code.do(f"call void @llvm.memset.p0.i64(ptr {address}, i8 0, i64 {nbytes}, i1 false)")

    def _workgroups(self, parts: regions.Parts, cost: int) -> None:
        code, gang = self._code, self._gang
        code.do(f"store i64 %fuel, ptr {gang.fuel}")
        gang.values[n.Id("group_count")] = Value("%groups", Type.U32)

        def workgroup(*_: object) -> None:
            gang.values[n.Id("group_id")] = gang.values[n.Var("the workgroup", Type.U32)]
            for each in self._cleared:
                self._clear(*each)
            self._parts(parts)

        first, last = Value("%first", Type.U32), Value("%last", Type.U32)
        gang.loop("the workgroup", first, last, 1, workgroup, cost + 1)
        code.enter("finish")
        code.do(f"ret i64 {code.let(f'load i64, ptr {gang.fuel}')}")

    def _parts(self, parts: regions.Parts) -> None:
        for part in parts:
            match part:
                case regions.Region():
                    self._region(part)
                case regions.Branch():
                    self._branch(part)
                case regions.Cycle():
                    self._cycle(part)

    def _branch(self, branch: regions.Branch) -> None:
        condition, emit = self._steering(branch.condition).text, self._parts
        self._gang.branch(condition, lambda: emit(branch.then), lambda: emit(branch.otherwise))

    def _cycle(self, cycle: regions.Cycle) -> None:
        def trip(_: str | None, end: str) -> None:
            if cycle.running:
                self._code.only_if(self._steering(cycle.running).text, end)
            self._parts(cycle.body)

        cost = sum(cost_of(each.body) for each in regions.regions(cycle.body)) * self._gangs
        start, stop = self._steering(cycle.start), self._steering(cycle.stop)
        self._gang.loop(cycle.name, start, stop, cycle.step, trip, cost + 1)

    def _steering(self, variable: n.Var) -> Value:
        """Returns a variable as the first invocation has it. The validator has all agree."""
        self._gang.slots[variable.name] = self._lasting[variable.name][0]
        value = self._gang.value(variable)
        if not value.varies:
            return value
        held = self._code.type(value.type, True)
        return Value(self._code.let(f"extractelement {held} {value.text}, i32 0"), value.type)

    def _region(self, region: regions.Region) -> None:
        code, gang, stride = self._code, self._gang, int(self._code.lanes > 1)
        named = region.variables()

        def own(address: str, pitch: int) -> str:
            return code.let(
                f"getelementptr [{pitch} x i8], ptr {address}, i32 {gang.values[GANG_ID].text}"
            )

        def one_gang(*_: object) -> None:
            gang.values[GANG_ID] = number = gang.values[n.Var("the gang", Type.U32)]
            local = code.let(f"mul i32 {number.text}, {code.lanes}")
            base = code.let(f"mul i32 {gang.values[n.Id('group_id')].text}, {self._size}")
            gang.values[n.Id("local_id")] = Value(local, Type.U32, stride)
            gang.values[n.Id("global_id")] = Value(
                code.let(f"add i32 {base}, {local}"), Type.U32, stride
            )
            for name, (slot, pitch) in self._lasting.items():
                if name in named:
                    gang.slots[name] = slot._replace(address=own(slot.address, pitch))
            for array, pitch in self._private:
                gang.arrays[array.buffer.name] = array._replace(address=own(array.address, pitch))
                if array.buffer.clear and not pitch:
                    self._clear(array.address, array.nbytes)
            gang.block(region.body)

        gang.loop(
            "the gang", Value("0", Type.U32), Value(str(self._gangs), Type.U32), 1, one_gang, 0
        )
