"""A step is one program with its operands. It runs a window at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vyre.backends.protocol import DispatchConfig, Limits, ResidentBackend, View
from vyre.errors import Unsupported
from vyre.ir import Buffer, Literal, Param, Program, Role, measure
from vyre.ir.chains import Axis, Source
from vyre.ir.schedule import MAX_BUFFER_BYTES
from vyre.runtime import fusion
from vyre.runtime.graph import Call, Meta, Node, Result, Scalar
from vyre.runtime.storage import Check, Data, Storage, pending, window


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
    """The buffers that windows cut. Each has `count` elements."""
    count: int
    carry: Mapping[str, str] = field(default_factory=dict)
    count_parameter: str | None = None
    broadcasts: tuple[tuple[Axis, ...], ...] = ()

    def run(self, backend: ResidentBackend, data: Mapping[Node, Data | int]) -> list[Storage]:
        """Queues the step and gives its results."""
        program, limit = self.program, backend.limits.binding_bytes
        parameters, arrays = dict(self.parameters), {}
        for name, node in self.operands.items():
            if isinstance(value := data[node], int):
                parameters[name] = value
            else:
                arrays[name] = value
        results = {
            buffer.name: Storage(backend, meta.nbytes)
            for buffer, meta in zip(program.outputs, self.calls[-1].results, strict=False)
        }
        arrays |= results
        whole = {
            name: window(backend, array, 0, self._within(limit, name, array.nbytes))
            for name, array in arrays.items()
            if name not in self.split
        }
        checks = [
            c for array in arrays.values() if isinstance(array, Storage) for c in array.checks
        ]
        stride = limit // max((program.buffer[name].type.size for name in self.split), default=1)
        views: dict[str, View] = {}
        for start in range(0, max(self.count, 1), stride):
            length = min(stride, self.count - start)
            views = {
                name: views.get(origin) or View(backend.allocate(0), 0, 0)
                for name, origin in self.carry.items()
            } | whole
            for name in self.split:
                size = program.buffer[name].type.size
                views[name] = window(backend, arrays[name], start * size, length * size)
            config = DispatchConfig(parameters | self._position(start, length))
            self._launch(backend, views, config, last=start + length == self.count)
            if program.failures:
                checks.append(
                    Check(backend, views[program.outputs[-1].name], program.failures, start)
                )
        for storage in results.values():
            storage.checks = pending(checks)
        return list(results.values())

    def _launch(
        self, backend: ResidentBackend, views: dict[str, View], config: DispatchConfig, last: bool
    ) -> None:
        """Outputs that no window cuts reach the results from the last window only."""
        program = self.program
        inputs = [views[buffer.name] for buffer in program.inputs]

        def temporary(buffer: Buffer) -> bool:
            return buffer.name not in views or not (last or buffer.name in self.split)

        if temporaries := [buffer for buffer in program.outputs if temporary(buffer)]:
            lengths = measure(program, [view.nbytes for view in inputs], config.parameters)
            for buffer in temporaries:
                nbytes = lengths[buffer.name] * buffer.type.size
                views[buffer.name] = View(backend.allocate(nbytes), 0, nbytes)
        backend.launch(program, inputs, [views[each.name] for each in program.outputs], config)

    def _position(self, start: int, length: int) -> dict[str, int]:
        """The parameters that tell a chain which window it is in."""
        parameters = {self.count_parameter: length} if self.count_parameter else {}
        for axes in self.broadcasts:
            rest = start
            for axis in axes:
                rest, parameters[axis.start.name] = divmod(rest, self.parameters[axis.extent.name])
        return parameters

    def _within(self, limit: int, name: str, nbytes: int) -> int:
        if nbytes > limit:
            raise Unsupported(
                f"{name!r} of {self.calls[-1].op.id} takes {nbytes:,} bytes, and must fit in one "
                f"binding, which holds {limit:,} on this backend",
                "pass less data at a time",
            )
        return nbytes


def best_variant(call: Call, limits: Limits) -> str | None:
    """The first variant of an op whose features the backend has."""
    usable = (each.name for each in call.op.variants if limits.features.issuperset(each.requires))
    return next(usable, None)


def make_step(calls: Sequence[Call], limits: Limits) -> Step:
    """The step for one call, or for elementwise calls that only the last one's input depends on."""
    last = calls[-1]
    variant = best_variant(last, limits)
    if last.op.elementwise or len(calls) > 1:
        return _chain_step(tuple(calls), variant)
    program = fusion.own_program(last.op, last.settings, variant)
    operands = {buffer.name: arg for buffer, arg in zip(program.inputs, last.args, strict=False)}
    split, carry = _windows(last, program)
    count = max((operands[name].meta.size for name in split & operands.keys()), default=0)
    return Step(
        (last,), variant, program, operands, _parameters(last, program), split, count, carry
    )


def _parameters(call: Call, program: Program) -> dict[str, int]:
    """An op's own parameters come last in a program, whatever they are called there."""
    own = program.parameters[len(program.parameters) - len(call.parameters) :]
    return {param.name: value for param, (_, value) in zip(own, call.parameters, strict=True)}


def _windows(call: Call, program: Program) -> tuple[frozenset[str], dict[str, str]]:
    """The buffers of an op's own that are split, and the output that fills each carry."""
    op = call.op
    if op.window is None:
        return frozenset(), {}
    ports = [*zip(op.inputs, program.inputs, strict=False)]
    ports += zip(op.outputs, program.outputs, strict=False)
    split = frozenset(buffer.name for port, buffer in ports if port.name in op.window.split)
    # A carry is declared straight after the buffer that fills it, or after another carry of that.
    carry, origin = {}, ""
    for buffer in program.buffers:
        if buffer.role is Role.CARRY:
            carry[buffer.name] = origin
        elif buffer.role is Role.OUTPUT:
            origin = buffer.name
    return split, carry


def _chain_step(calls: tuple[Call, ...], variant: str | None) -> Step:
    last = calls[-1]
    chain = calls if last.op.elementwise else calls[:-1]
    meta = chain[-1].results[0]
    made = [Result(call) for call in chain]
    nodes = list(dict.fromkeys(arg for call in chain for arg in call.args if arg not in made))
    places = {node: place for place, node in enumerate([*nodes, *made])}
    links = tuple(fusion.Link(c.op, c.settings, tuple(places[a] for a in c.args)) for c in chain)
    closing = None if last.op.elementwise else fusion.Closing(last.op, last.settings, variant)
    fused = fusion.fuse(tuple(_form(node, meta) for node in nodes), links, closing)
    program = fused.program
    operands: dict[str, Node] = {}
    parameters, broadcasts = _parameters(last, program), []
    split = set() if closing else {program.outputs[0].name}
    for node, operand in zip(nodes, fused.operands, strict=True):
        if isinstance(operand, Param):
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
        frozenset(split),
        meta.size,
        _windows(last, program)[1],
        fused.count.name if isinstance(fused.count, Param) else None,
        tuple(broadcasts),
    )


def _form(node: Node, result: Meta) -> fusion.Form:
    type = node.meta.type
    if isinstance(node, Scalar):
        return fusion.Uniform(type) if node.value is None else Literal(node.value, type.loaded)
    if node.meta.size == result.size:
        return fusion.Whole(type)
    return fusion.Broadcast(type, len(_axes(node.meta, result)))


def _axes(operand: Meta, result: Meta) -> list[tuple[int, int]]:
    """Extents and strides, innermost first, with neighbouring axes merged where they can be."""
    axes: list[tuple[int, int]] = []
    own, step = (1,) * (len(result.shape) - len(operand.shape)) + operand.shape, 1
    for extent, stored in zip(result.shape[::-1], own[::-1], strict=True):
        stride = step if stored > 1 else 0
        step *= stored
        if axes and bool(axes[-1][1]) == bool(stride) and extent > 1:
            axes[-1] = (axes[-1][0] * extent, axes[-1][1])
        elif extent > 1:
            axes.append((extent, stride))
    if axes and not axes[-1][1]:
        axes.pop()
    if any(extent > MAX_BUFFER_BYTES for extent, _ in axes):
        problem = f"broadcasting {operand} to {result} spans over {MAX_BUFFER_BYTES:,} elements"
        raise Unsupported(problem, "pass less data at a time")
    return axes
