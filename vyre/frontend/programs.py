"""From an op's definition to its program: buffers, passes and the ops that it runs."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from vyre.errors import Location, VyreError
from vyre.frontend import values as v
from vyre.frontend.chains import Link, chain_of, stage_of
from vyre.frontend.settings import best_variant, output_types, refusal, variants_for
from vyre.frontend.statements import (
    Frame,
    evaluate,
    frame_for,
    holds,
    op_function,
    port_type,
    settle,
)
from vyre.frontend.unit import Linker, Unit
from vyre.frontend.values import Memory, Value
from vyre.ir import nodes as n
from vyre.ir import reports
from vyre.ir.operators import apply, u32
from vyre.ir.passes.chains import Chain, Source, map_pass
from vyre.ir.types import Type
from vyre.spec import definition as d
from vyre.spec import layouts, source
from vyre.spec.source import KernelError


def build(
    op: d.Definition,
    settings: Mapping[str, d.Setting],
    variant: d.Variant | None = None,
    group_size: int | None = None,
) -> n.Program:
    """The valid program of an op, for settings that `Definition.settle` has completed."""
    linker = Linker(op.key, op)
    steps: tuple[n.Step, ...] = ()
    with linker.recovering(Location("kernel")):
        steps = link(linker, op, settings, variant, group_size)
    return linker.finish(steps)


def check(
    op: d.Definition, settings: Mapping[str, d.Setting], variant: d.Variant | None = None
) -> None:
    """Raises the faults of an elementwise kernel, at a fraction of the cost of `build`."""
    linker = Linker(op.key)
    with linker.recovering(Location("kernel")):
        op_function(linker, op, settings, variant)
    linker.finish(())


def link(
    linker: Linker,
    op: d.Definition,
    settings: Mapping[str, d.Setting],
    variant: d.Variant | None = None,
    group_size: int | None = None,
) -> tuple[n.Step, ...]:
    """Adds an op's inputs, parameters and outputs to a program, and gives its steps."""
    if variant and variant not in variants_for(op, settings):
        problem = f"{op.id} has the variant {variant.name} only when {variant.when}"
        raise VyreError(problem, "leave the variant out")
    if found := layouts.disagreement(op, {**(variant.constants if variant else {}), **settings}):
        raise VyreError(*found[1:])
    ports: dict[str, Value] = {}
    for port in op.inputs_for(settings):
        type = op.input_type(port, settings)
        memory = linker.buffer(port.name, type, n.Role.INPUT, reserved=True)
        ports[port.name] = replace(memory, shape=_extents(op, port.name))
    for each in op.parameters:
        if each.kind == "value":
            ports[each.name] = linker.parameter(each.name, Type(str(each.type)), reserved=True)
    return _Op(linker, op, settings, variant, group_size).steps(ports, outermost=True)


def _extents(op: d.Definition, port: str) -> v.Extents | None:
    """A port's shape in a call. What a window holds of a port is a flat part, and has none."""
    is_split = op.window is not None and port in op.window.split
    return v.Extents(op.id, port) if op.shaped and not is_split else None


class _Op:
    """One use of an op in a program: as the program itself, or as a pass of another op."""

    def __init__(
        self,
        linker: Linker,
        op: d.Definition,
        settings: Mapping[str, d.Setting],
        variant: d.Variant | None = None,
        group_size: int | None = None,
    ) -> None:
        self.linker, self.op, self.settings, self.variant = linker, op, settings, variant
        self.group_size = group_size or (variant and variant.workgroup_size) or op.workgroup_size
        self.unit = Unit(linker, op, settings, variant, self.group_size)
        self.variant_path = f"variants.{op.variants.index(variant)}." if variant else ""

    def at(self, path: str) -> Location:
        return Location(self.unit.prefix + path)

    def steps(self, ports: dict[str, Value], *, outermost: bool) -> tuple[n.Step, ...]:
        """`ports` has the inputs and parameters, and for a pass of another op the outputs too."""
        op, unit, linker = self.op, self.unit, self.linker
        unit.names |= ports
        if op.elementwise:
            return (self._elementwise(ports),)
        owner = self.variant if self.variant and self.variant.passes else op
        unit.windowed = outermost
        for name, failure in op.errors.items():
            counted_in = getattr(ports.get(failure.of or ""), "name", None)
            unit.names[name] = v.FailureCode(replace(failure, of=counted_in))
        # Buffers take their names now, so that no text can define them, and get their values later.
        declared = {port.name for port in (*op.inputs, *op.outputs, *owner.buffers)}
        declared.update(op.window.carry if op.window else ())
        unit.names |= dict.fromkeys(declared - ports.keys())
        unit.read_helpers()
        unit.read(op.kernel, "kernel")
        if self.variant:
            unit.read(self.variant.kernel, self.variant_path + "kernel")
        path = self.variant_path if owner is self.variant else ""
        stale = self._buffers(owner.buffers, path, outermost)
        self._requirements()
        if linker.faults:
            raise v.AlreadyReported
        passes = self._passes(owner.passes, path + "passes")
        if not outermost and any(failure.record for failure in self._reported().values()):
            problem = f"{op.id} reports errors by record, which a pass of another op cannot"
            raise KernelError("bad-call", problem, "use its helpers instead")
        return (*stale, *passes, *self._value_passes())

    def _reported(self) -> dict[str, n.Failure]:
        """The op's errors that its kernel reports under these settings, by name."""
        codes = {name: self.unit.names[name] for name in self.op.errors}
        return {
            name: code.failure
            for name, code in codes.items()
            if isinstance(code, v.FailureCode) and code.failure in self.linker.failures
        }

    def _value_passes(self) -> Iterator[n.Pass]:
        """One for each error that the kernel reports, and whose message names the bad element."""
        for name, failure in self._reported().items():
            if reports.VALUE in failure.problem:
                yield self.linker.value_pass(failure, self._memory(str(self.op.errors[name].of)))

    def _elementwise(self, ports: Mapping[str, Value]) -> n.Pass:
        inputs = [v.as_memory(ports[port.name]) for port in self.op.inputs]
        sources = tuple(Source(memory.name, memory.type) for memory in inputs)
        count = n.Length(inputs[0].name)
        variant = self.variant.name if self.variant else None
        link = Link(self.op, tuple(self.settings.items()), tuple(range(len(inputs))), variant)
        if self.op.checks_elements(self.settings):
            chain = chain_of(self.linker, [link], sources, count)
        else:
            chain = Chain((stage_of(self.linker, link),), sources, count)
        (port,), (type,) = self.op.outputs, output_types(self.op, self.settings)
        output = ports.get(port.name) or self.linker.buffer(
            port.name, type, n.Role.OUTPUT, chain.count, clear=False, reserved=True
        )
        name = v.as_memory(output).name
        if port.name in ports:
            for each in (*self.op.inputs[1:], port):
                self._require(each.name, v.as_memory(ports[each.name]), chain.count)
        return map_pass(self.linker.names, chain, name, type, self.group_size)

    def _buffers(self, scratch: Sequence[d.Port], path: str, outermost: bool) -> list[n.Clear]:
        """Declares the buffers. A pass of another op may run twice, so it clears its own."""
        op, window = self.op, self.op.window or d.Window()
        ports = {f"outputs.{k}": port for k, port in enumerate(op.outputs)}
        ports |= {f"{path}buffers.{port.name}": port for port in scratch}
        visible = {port.name for port in op.outputs_for(self.settings)}
        visible |= {*window.carry.values(), *window.runs}
        stale = []
        for place, port in ports.items():
            with self.linker.recovering(self.at(place)):
                if not isinstance(given := self.unit.names[port.name], Memory):
                    role = n.Role.OUTPUT if port.name in visible and outermost else n.Role.SCRATCH
                    self.unit.names[port.name] = self._declare(port, place, role, outermost)
                elif not port.estimate:
                    self._require(port.name, given, self._length(port, place))
                memory = self._memory(port.name)
                self.unit.names[port.name] = replace(memory, shape=self._shape(port, memory))
                if port.clear and not outermost:
                    stale.append(n.Clear(memory.name))
                for name in (name for name, origin in window.carry.items() if origin == port.name):
                    role, length = (n.Role.CARRY, None) if outermost else (n.Role.SCRATCH, u32(0))
                    self.unit.names[name] = self.linker.buffer(
                        name, memory.type, role, length, reserved=outermost
                    )
        if outermost and any(failure.record for failure in op.errors.values()):
            self.linker.buffer(
                reports.FAILURE_OFFSETS, Type.I64, n.Role.OUTPUT, self._records(), reserved=True
            )
        return stale

    def _declare(self, port: d.Port, place: str, role: n.Role, outermost: bool) -> Memory:
        linker = self.linker
        type, length = port_type(self.unit, port.type, f"{place}.type"), self._length(port, place)
        name = port.name if outermost else linker.names.fresh(port.name)
        if port.estimate:
            room = linker.parameter(reports.room_of(name), Type.U32)
            if room.name != reports.room_of(name):
                problem = f"{reports.room_of(name)!r} names the room of {name}"
                raise KernelError("repeated-name", problem, "rename what else has that name")
            length = apply("select", apply("gt", room, u32(0)), room, length)
        if port.counted:
            linker.counted.append(name)
        at = self.at(place)
        return linker.buffer(name, type, role, length, clear=port.clear, at=at, reserved=True)

    def _shape(self, port: d.Port, memory: Memory) -> tuple[int | n.Expr, ...] | v.Extents | None:
        if port.columns:
            return apply("div", n.Length(memory.name), u32(port.columns)), port.columns
        if port.like or (port.shape and not port.counted):
            return _extents(self.op, port.like or port.name)
        return None

    def _length(self, port: d.Port, place: str) -> n.Expr:
        if port.like:
            return n.Length(self._memory(port.like).name)
        if port.cuts:
            return apply("add", self._records(), u32(1))
        for key in ("length", "capacity", "estimate"):
            if text := getattr(port, key):
                return self._size(text, f"{place}.{key}")
        if port.shape:
            return v.typed(self.unit.layout(layouts.size_of(port)))
        if port.per_record and port.columns:
            return apply("mul", self._records(), u32(port.columns))
        return self._records() if port.per_record or port.masks else u32(1)

    def _records(self) -> n.Expr:
        if not (self.op.offsets and self.settings[d.BATCHED]):
            return u32(1)
        offsets = n.Length(self._memory(self.op.offsets.name).name)
        return apply("sub", apply("max", offsets, u32(1)), u32(1))

    def _requirements(self) -> None:
        op, found = self.op, self.linker.requirements
        for k, each in enumerate(op.requirements):
            with self.linker.recovering(self.at(place := f"requirements.{k}")):
                condition = self._size(each.condition, f"{place}.condition", Type.BOOL)
                found.append(n.Requirement(condition, each.failure))
        for port in (port for port in op.inputs if port.per_record):
            length = n.Length(self._memory(port.name).name)
            suits = apply("or", *(apply("eq", length, each) for each in (u32(1), self._records())))
            problem = f"{port.name} of {op.id} does not have a value for each record"
            found.append(n.Requirement(suits, n.Failure(problem, "pass that many, or one for all")))

    def _require(self, port: str, given: Memory, length: n.Expr) -> None:
        """An op that runs as a pass gets buffers of the lengths that it would have on its own."""
        problem = f"{given.name} does not have the length that {self.op.id} needs for {port}"
        failure = n.Failure(problem, "correct its length in the spec, or the inputs of the call")
        equal = apply("eq", n.Length(given.name), length)
        self.linker.requirements.append(n.Requirement(equal, failure))

    def _memory(self, name: str) -> Memory:
        return v.as_memory(Frame(self.unit, "kernel").lookup(name))

    def _size(self, text: str, path: str, type: Type = Type.U32) -> n.Expr:
        with v.placing(self.at(path)):
            return v.typed(evaluate(self.unit, text, path), type)

    def _passes(self, passes: Sequence[d.AnyPass], path: str) -> tuple[n.Step, ...]:
        steps: list[n.Step] = []
        for k, each in enumerate(passes):
            place = f"{path}.{k}"
            with self.linker.recovering(at := self.at(place)):
                if each.when and not holds(self.unit, each.when, f"{place}.when"):
                    continue
                match each:
                    case d.KernelPass():
                        steps.append(self._kernel_pass(each, place))
                    case d.OpPass():
                        steps += self._op_pass(each, place)
                    case d.ClearPass():
                        steps.append(n.Clear(self._memory(each.clear).name, at=at))
                    case d.RepeatPass():
                        steps.append(self._repeat(each, place))
        return tuple(steps)

    def _kernel_pass(self, each: d.KernelPass, place: str) -> n.Pass:
        groups: n.Expr = u32(0)
        with self.linker.recovering(None):
            groups = self._size(each.groups, f"{place}.groups")
        origin = f"{self.unit.prefix}{place}.kernel"
        call, caller = source.parse_expression(each.kernel, origin), Frame(self.unit, origin)
        if isinstance(call, ast.Call) and not call.keywords:
            helper, *args = caller.values([call.func, *call.args])
        else:
            helper, args = caller.value(call), []
        if not isinstance(helper, v.Helper):
            problem = f"{v.describe(helper)} is not a function of the kernel"
            raise KernelError("bad-call", problem, "name one", Location(origin))
        body = frame_for(helper).compile_pass(helper, args)
        name = self.linker.names.fresh(helper.tree.name)
        statements = (*caller.code.statements, *body)
        size = self.group_size
        if each.scalar and holds(self.unit, each.scalar, f"{place}.scalar"):
            size, groups = 1, apply("mul", groups, u32(size))
        return n.Pass(name, size, groups, statements, at=self.at(place))

    def _repeat(self, each: d.RepeatPass, place: str) -> n.Repeat:
        times = self._size(each.repeat, f"{place}.repeat")
        flag = self._memory(each.again).name if each.again else None
        if each.counter in self.unit.names:
            raise KernelError("repeated-name", f"{each.counter!r} is in use", "set another counter")
        counter = n.Param(self.linker.names.fresh(each.counter), Type.U32)
        # Functions and assignments that were compiled for one counter must not serve another.
        names, instances = dict(self.unit.names), dict(self.linker.instances)
        self.unit.names[each.counter] = counter
        steps = self._passes(each.passes, f"{place}.passes")
        self.unit.names, self.linker.instances = names, instances
        return n.Repeat(counter.name, times, steps, flag, at=self.at(place))

    def _op_pass(self, each: d.OpPass, place: str) -> tuple[n.Step, ...]:
        declared = {self.op.resolve(key).key for key in self.op.dependencies}
        try:
            op = self.op.resolve(each.op)
        except VyreError as error:
            raise KernelError("unknown-op", error.problem, error.fix) from None
        if op.key not in declared:
            problem = f"the op {each.op} is not declared"
            raise KernelError("undeclared-dependency", problem, "add it to `dependencies`")
        if op is self.op or op in self.linker.callers:
            raise KernelError("call-depth", f"{op.id} depends on itself", "break the cycle")
        if op.shaped:
            problem = f"{op.id} needs the shapes of its operands, and a pass has only buffers"
            raise KernelError("bad-call", problem, "use its helpers instead")
        ports, settings = self._connect(op, each, place)
        self.linker.callers.append(self.op)
        variant = best_variant(op, settings, self.variant.requires if self.variant else ())
        try:
            return _Op(self.linker, op, settings, variant).steps(ports, outermost=False)
        finally:
            self.linker.callers.pop()

    def _connect(
        self, op: d.Definition, each: d.OpPass, place: str
    ) -> tuple[dict[str, Value], dict[str, d.Setting]]:
        """What stands for each of another op's names, and the settings that follow from that."""
        chosen = {d.BATCHED: len(each.inputs) == len(op.inputs)} if op.offsets else {}
        inputs, outputs = op.inputs_for(chosen), op.outputs_for({**each.parameters, **chosen})
        miscounted = len(each.inputs) != len(inputs) or len(each.outputs) != len(outputs)
        if miscounted or {*each.inputs} & {*each.outputs}:
            problem = f"{op.id} takes {len(inputs)} inputs and gives {len(outputs)} other buffers"
            raise KernelError("bad-call", problem, "list those in `inputs` and `outputs`")
        theirs = (*inputs, *outputs)
        memories = [self._memory(name) for name in (*each.inputs, *each.outputs)]
        ports: dict[str, Value] = {p.name: m for p, m in zip(theirs, memories, strict=True)}
        given: dict[str, d.Setting] = {
            port.type: memory.type
            for port, memory in zip(op.inputs, memories, strict=False)
            if port.type in op.types
        }
        given |= {**each.parameters, **chosen}
        for param in op.parameters:
            value, path = given.get(param.name), f"{place}.parameters.{param.name}"
            if value is None and param.default is None:
                raise KernelError("bad-call", f"{op.id} needs {param.name}", "add it to parameters")
            if param.kind == "value":
                text = str(given.pop(param.name, param.default))
                ports[param.name] = self._size(text, path, Type(str(param.type)))
            elif param.kind == "type" and value is not None:
                given[param.name] = port_type(self.unit, str(value), path)
        settings = settle(op, given)
        if failure := refusal(op, settings):
            raise v.mismatch(failure.problem, failure.fix)
        results = output_types(op, settings)
        self.unit.use(op, results)
        types = [*(op.input_type(port, settings) for port in inputs), *results]
        for port, memory, type in zip(theirs, memories, types, strict=True):
            if memory.type is not type:
                problem = f"{port.name} of {op.id} is {type}, and it is given {memory.type}"
                raise v.mismatch(problem, f"give it a buffer of {type}")
        return ports, settings
