"""A step is one program with its operands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from vyre.backends.protocol import Limits
from vyre.errors import Unsupported
from vyre.frontend import programs as frontend
from vyre.frontend.chains import Link
from vyre.ir import Apply, Literal, Param, Program, reports
from vyre.ir.floats import APPROXIMATE
from vyre.ir.passes.chains import Axis, Source
from vyre.ir.schedule import MAX_BUFFER_BYTES, size
from vyre.ir.tree import all_nodes
from vyre.plan import programs
from vyre.plan.graph import Call, Leaf, Meta, Node, Result, Scalar, Settings
from vyre.plan.shapes import infer_results
from vyre.spec import layouts
from vyre.spec.definition import BATCHED, Definition, Window
from vyre.spec.layouts import Arguments


@dataclass(frozen=True)
class Step:
    """Runs `calls`, of which the last gives the results."""

    calls: tuple[Call, ...]
    variant: str | None
    program: Program
    operands: Mapping[str, Node]
    """What goes into each input buffer, and into each parameter that a Scalar fills."""
    parameters: Mapping[str, int]
    split: frozenset[str]
    """The inputs that windows cut, and the outputs that they append to."""
    carry: Mapping[str, str] = field(default_factory=dict)
    count: int = 0
    """The elements of a chain."""
    count_parameter: str | None = None
    broadcasts: tuple[tuple[Axis, ...], ...] = ()

    @property
    def op(self) -> Definition:
        """The op that gives the results."""
        return self.calls[-1].op

    @cached_property
    def results(self) -> list[str]:
        """The outputs of the program that the call returns."""
        return [buffer.name for buffer in self.program.outputs[: len(self.calls[-1].results)]]

    @cached_property
    def scalars_unset(self) -> dict[str, int]:
        """A zero for each parameter that an operand fills."""
        return dict.fromkeys(self.operands.keys() & self.parameters, 0)

    @cached_property
    def batched(self) -> bool:
        """Whether the call has offsets."""
        return (BATCHED, True) in self.calls[-1].settings

    @cached_property
    def estimated(self) -> list[str]:
        """The buffers that may turn out too short."""
        return [name for name in self.program.counted if reports.room_of(name) in self.parameters]

    def given(self, data: Mapping[Node, Any]) -> tuple[dict[str, int], dict[str, Any]]:
        """Its parameters and its input buffers, for these operands."""
        parameters, arrays = dict(self.parameters), {}
        for name, node in self.operands.items():
            if isinstance(value := data[node], int):
                parameters[name] = value
            else:
                arrays[name] = value
        return parameters, arrays

    def footprint(self) -> dict[str, int]:
        """The bytes of each buffer that it allocates, were it run in one piece."""
        operands = {name: node.meta.size for name, node in self.operands.items()}
        lengths = self._lengths({**self.parameters, **operands, **self.position(0, self.count)}, {})
        return {
            buffer.name: lengths[buffer.name] * buffer.type.size
            for buffer in self.program.buffers
            if buffer.length and not buffer.role.local
        }

    def rooms_within(
        self, limit: int, input_bytes: Sequence[int], parameters: Mapping[str, int]
    ) -> dict[str, int]:
        """The parameters that cut each estimate down to `limit` bytes. An estimate is no need."""
        inputs = zip(self.program.inputs, input_bytes, strict=False)
        given = {buffer.name: nbytes // buffer.type.size for buffer, nbytes in inputs}
        caps = {name: limit // self.program.buffer[name].type.size for name in self.estimated}
        lengths = self._lengths({**parameters, **given}, caps)
        return {reports.room_of(name): cap for name, cap in caps.items() if lengths[name] == cap}

    def _lengths(self, given: Mapping[str, int], caps: Mapping[str, int]) -> dict[str, int]:
        """Each buffer's, as `ir.measure` gives them, but with no call refused."""
        values = dict.fromkeys(self.program.buffer, 0) | dict(given)
        for buffer in self.program.buffers:
            if buffer.length:
                length = size(buffer.length, values)
                values[buffer.name] = min(length, caps.get(buffer.name, length))
        return values

    def position(self, start: int, stop: int) -> dict[str, int]:
        """The parameters that tell a chain which of its elements to compute."""
        # No binding holds as many as a U32 counts, so more are refused in the same way.
        count = min(stop - start, (1 << 32) - 1)
        parameters = {self.count_parameter: count} if self.count_parameter else {}
        for axes in self.broadcasts:
            rest = start
            for axis in axes:
                rest, parameters[axis.start.name] = divmod(rest, self.parameters[axis.extent.name])
        return parameters


def best_variant(call: Call, limits: Limits) -> str | None:
    """The first variant of an op whose features the backend has."""
    variant = frontend.best_variant(call.op, dict(call.settings), limits.features)
    return variant.name if variant else None


def is_native(call: Call) -> bool:
    """Whether it uses the hardware's own floats.

    A driver may contract those with their neighbours, or rewrite them around a constant. Such a
    call always runs the same program, so that vyre.compile changes none of its bits.
    """
    if call.op.ulp is None:
        return False
    nodes = all_nodes(programs.own_program(call.op, call.settings))
    return any(isinstance(node, Apply) and node.op in APPROXIMATE for node in nodes)


@lru_cache(4096)
def single_step(
    op: Definition,
    settings: Settings,
    parameters: Arguments,
    metas: tuple[Meta, ...],
    scalars: tuple[bool, ...],
    limits: Limits,
) -> Step:
    """A graph of one call. Its scalars are parameters, so a new value needs no new pipeline."""
    args = tuple(Scalar(m) if scalar else Leaf(m) for m, scalar in zip(metas, scalars, strict=True))
    results = infer_results(op, settings, parameters, metas)
    return make_step([Call(op, settings, parameters, args, results)], limits)


def make_step(calls: Sequence[Call], limits: Limits) -> Step:
    """The step for one call, or for elementwise calls that only the last one's input depends on."""
    last = calls[-1]
    variant = best_variant(last, limits)
    if last.op.elementwise or len(calls) > 1:
        return _chain_step(tuple(calls), variant)
    program = programs.own_program(last.op, last.settings, variant)
    operands = {buffer.name: arg for buffer, arg in zip(program.inputs, last.args, strict=False)}
    window = last.op.window or Window()
    split = frozenset(window.split)
    return Step(
        (last,), variant, program, operands, _parameters(last, program), split, window.carry
    )


def _parameters(call: Call, program: Program) -> dict[str, int]:
    """The call's own. The others are zero until the runtime has more to say."""
    zeros = {p.name: 0 for p in program.parameters}
    if call.op.elementwise:
        return zeros
    shapes = (arg.meta.shape for arg in call.args)
    return zeros | layouts.values(call.op, call.parameters, shapes, zeros)


def _chain_step(calls: tuple[Call, ...], variant: str | None) -> Step:
    last = calls[-1]
    chain = calls if last.op.elementwise else calls[:-1]
    meta = chain[-1].results[0]
    made = [Result(call) for call in chain]
    nodes = list(dict.fromkeys(arg for call in chain for arg in call.args if arg not in made))
    places = {node: place for place, node in enumerate([*nodes, *made])}
    links = tuple(Link(c.op, c.settings, tuple(places[a] for a in c.args)) for c in chain)
    closing = None if last.op.elementwise else programs.Closing(last.op, last.settings, variant)
    forms = [_form(node, meta) for node in nodes]
    if is_native(last):
        forms = [programs.Uniform(f.type) if isinstance(f, Literal) else f for f in forms]
    fused = programs.fuse(tuple(forms), links, closing)
    program = fused.program
    operands: dict[str, Node] = {}
    parameters, broadcasts = _parameters(last, program), []
    split = set() if closing else {program.outputs[0].name}
    for node, operand in zip(nodes, fused.operands, strict=True):
        if isinstance(operand, Param) and isinstance(node, Scalar) and node.value is not None:
            parameters[operand.name] = node.value
        elif isinstance(operand, Param):
            operands[operand.name] = node
        elif isinstance(operand, Source):
            operands[operand.buffer] = node
            if operand.axes is None:
                split.add(operand.buffer)
                continue
            broadcasts.append(operand.axes)
            for axis, (extent, stride) in zip(operand.axes, _axes(node.meta, meta), strict=True):
                parameters |= {axis.extent.name: extent, axis.stride.name: stride}
    return Step(
        calls,
        variant,
        program,
        operands,
        parameters,
        split=frozenset(split if last.op.window or not closing else ()),
        carry=(last.op.window or Window()).carry,
        count=meta.size,
        count_parameter=fused.count.name if isinstance(fused.count, Param) else None,
        broadcasts=tuple(broadcasts),
    )


def _form(node: Node, result: Meta) -> programs.Form:
    type = node.meta.type
    if isinstance(node, Scalar):
        return programs.Uniform(type) if node.value is None else Literal(node.value, type.loaded)
    if node.meta.size == result.size:
        return programs.Whole(type)
    return programs.Broadcast(type, len(_axes(node.meta, result)))


def _axes(operand: Meta, result: Meta) -> list[tuple[int, int]]:
    """Extents and strides, innermost first, with neighbouring axes merged where they can be."""
    axes: list[tuple[int, int]] = []
    own, step = (1,) * (len(result.shape) - len(operand.shape)) + operand.shape, 1
    for extent, stored in zip(result.shape[::-1], own[::-1], strict=True):
        stride = step if stored > 1 else 0
        step *= stored
        if extent <= 1:
            continue
        if axes and (axes[-1][1] == 0) == (stride == 0):
            inner_extent, inner_stride = axes.pop()
            axes.append((inner_extent * extent, inner_stride))
        else:
            axes.append((extent, stride))
    if axes and not axes[-1][1]:
        axes.pop()
    if any(extent > MAX_BUFFER_BYTES for extent, _ in axes):
        problem = f"broadcasting {operand} to {result} spans over {MAX_BUFFER_BYTES:,} elements"
        raise Unsupported(problem, "pass less data at a time")
    return axes
