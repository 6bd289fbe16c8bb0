"""A step is one program with its operands: one call, or a chain of calls that are fused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from vyre.backends.protocol import Limits
from vyre.frontend.chains import Link
from vyre.ir import Apply, Literal, Param, Program, reports
from vyre.ir.floats import APPROXIMATE
from vyre.ir.passes.chains import Source
from vyre.ir.sealed import Sealed
from vyre.ir.tree import all_nodes
from vyre.plan import programs
from vyre.plan.forms import Form, best_form
from vyre.plan.graph import Call, Leaf, Meta, Node, Result, Scalar, operands_of
from vyre.plan.shapes import infer_results
from vyre.spec import layouts
from vyre.spec.definition import BATCHED, Definition, Window


@dataclass(frozen=True)
class Step:
    """Runs `calls`, of which the last gives the results."""

    calls: tuple[Call, ...]
    program: Sealed
    inputs: Mapping[str, int]
    """Which of the operands goes into each input buffer."""
    parameters: Mapping[str, int]
    split: frozenset[str]
    """The inputs that windows cut, and the outputs that they append to."""
    scalars: Mapping[str, Node] = field(default_factory=dict)
    """The parameters that each call fills with a Scalar."""
    shape: tuple[int, ...] | None = None
    """That of a chain, to which its operands are broadcast."""
    count_parameter: str | None = None
    """The parameter that gives the length of a chain with no array among its operands."""

    @property
    def op(self) -> Definition:
        """The op that gives the results."""
        return self.calls[-1].op

    @property
    def window(self) -> Window:
        """What the op's spec says of large operands."""
        return self.op.window or Window()

    @cached_property
    def results(self) -> dict[str, Meta]:
        """The outputs of the program that the call returns."""
        pairs = zip(self.program.outputs, self.calls[-1].results, strict=False)
        return {buffer.name: meta for buffer, meta in pairs}

    @cached_property
    def batched(self) -> bool:
        """Whether the call has offsets."""
        return (BATCHED, True) in self.calls[-1].settings

    @cached_property
    def estimated(self) -> list[str]:
        """The buffers that may turn out too short."""
        return reports.estimated(self.program)


def form_of(call: Call, limits: Limits) -> Form:
    """Returns the variant and the workgroup size in which a backend runs a call."""
    return best_form(call.op, call.settings, limits)


def is_native(call: Call) -> bool:
    """Returns whether a call uses the hardware's own floats.

    A driver may contract those with their neighbours, or rewrite them around a constant. Such a
    call is never fused, so that vyre.compile changes none of its bits.
    """
    if call.op.ulp is None:
        return False
    nodes = all_nodes(programs.sealed_program(call.op, call.settings))
    return any(isinstance(node, Apply) and node.op in APPROXIMATE for node in nodes)


@lru_cache(4096)
def sized_step(calls: tuple[Call, ...], metas: tuple[Meta, ...], limits: Limits) -> Step:
    """Returns the step for one call, or for elementwise calls that feed only the last one.

    `metas` describe the `operands_of` the calls, whose shapes may have been unknown or larger.
    """
    nodes: dict[Node, Node] = dict(zip(operands_of(calls), map(Leaf, metas), strict=True))
    operands, sized = tuple(nodes.values()), []
    for call in calls:
        args = tuple(nodes.get(arg, arg) for arg in call.args)
        results = infer_results(
            call.op, call.settings, call.parameters, tuple(x.meta for x in args)
        )
        sized.append(replace(call, args=args, results=results))
        nodes[Result(call)] = Result(sized[-1])
    return _step(tuple(sized), operands, limits)


def _step(calls: tuple[Call, ...], arrays: Sequence[Node], limits: Limits) -> Step:
    last = calls[-1]
    if last.op.elementwise or len(calls) > 1:
        return _chain_step(calls, arrays, limits)
    program = programs.sealed_program(last.op, last.settings, *form_of(last, limits))
    inputs = {b.name: arrays.index(arg) for b, arg in zip(program.inputs, last.args, strict=False)}
    window = last.op.window or Window()
    return Step(calls, program, inputs, _parameters(last, program), frozenset(window.split))


def _parameters(call: Call, program: Program) -> dict[str, int]:
    """Returns the call's own parameters. The others are zero until a launch sets them."""
    zeros = {p.name: 0 for p in program.parameters}
    if call.op.elementwise:
        return zeros
    if not all(arg.meta.known for arg in call.args):
        # Only an export plans such a call, and it has formulas for what the layout would give.
        return zeros | {name: value for name, value in call.parameters if name in zeros}
    shapes = (arg.meta.shape for arg in call.args)
    return zeros | layouts.values(call.op, call.parameters, shapes, zeros)


def _chain_step(calls: tuple[Call, ...], arrays: Sequence[Node], limits: Limits) -> Step:
    last, (variant, group_size) = calls[-1], form_of(calls[-1], limits)
    chain = calls if last.op.elementwise else calls[:-1]
    made = [Result(call) for call in chain]
    nodes = list(dict.fromkeys(arg for call in chain for arg in call.args if arg not in made))
    places = {node: place for place, node in enumerate([*nodes, *made])}
    links = tuple(
        Link(c.op, c.settings, tuple(places[a] for a in c.args), form_of(c, limits).variant)
        for c in chain
    )
    closing = None if last.op.elementwise else programs.Closing(last.op, last.settings, variant)
    takes_literals = not is_native(last)
    forms = tuple(_operand(node, takes_literals) for node in nodes)
    fused = programs.fuse(forms, links, closing, group_size)
    program, inputs, scalars = fused.program, dict[str, int](), dict[str, Node]()
    parameters = _parameters(last, program)
    for node, operand in zip(nodes, fused.operands, strict=True):
        if isinstance(operand, Source):
            inputs[operand.buffer] = arrays.index(node)
        elif isinstance(operand, Param) and isinstance(node, Scalar) and node.value is not None:
            parameters[operand.name] = node.value
        elif isinstance(operand, Param):
            scalars[operand.name] = node
    cut = (last.op.window or Window()).split if closing else [program.outputs[0].name]
    return Step(
        calls,
        program,
        inputs,
        parameters,
        split=frozenset([*inputs, *program.buffer.keys() & cut] if cut else ()),
        scalars=scalars,
        shape=chain[-1].results[0].shape,
        count_parameter=fused.count.name if isinstance(fused.count, Param) else None,
    )


def _operand(node: Node, takes_literals: bool) -> programs.Operand:
    type = node.meta.type
    if not isinstance(node, Scalar):
        return programs.Whole(type)
    if takes_literals and node.is_literal and node.value is not None:
        return Literal(node.value, type.loaded)
    return programs.Uniform(type)
