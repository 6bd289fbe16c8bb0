"""Plan: a graph that has been simplified and fused, and the launch plans that it gives."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from vyre.backends.protocol import Limits
from vyre.errors import VyreError
from vyre.ir import Program, Type
from vyre.plan import explanation, fusion
from vyre.plan.builder import Builder, Device, NeedsData, NoData, Resolver
from vyre.plan.graph import Call, Leaf, Meta, Node, Result, Scalar, Settings, leaves, operands_of
from vyre.plan.launches import Launch, LaunchPlan, Placement, Value
from vyre.plan.laws import rewritten
from vyre.plan.lowering import Lowering
from vyre.plan.shapes import infer_results, settled
from vyre.spec.definition import Definition
from vyre.spec.layouts import Arguments

Placements = tuple[Placement | None, ...]
"""One for each operand. None stands for a scalar, or for one aligned and contiguous piece."""

_CACHED_PLACEMENTS = 64


class Plan:
    """How a function, or a single call, runs on backends with the same limits."""

    _lowering = Lowering

    def __init__(
        self,
        inputs: Sequence[Leaf | Scalar],
        results: Sequence[Node],
        limits: Limits,
        resolve: Resolver,
        *,
        is_view: bool = False,
    ) -> None:
        """Unless it `is_view`, each result is contiguous and has memory of its own."""
        self._inputs, self._limits, self._resolve = inputs, limits, resolve
        if any(leaf not in inputs for leaf in leaves(results)):
            problem = "the function uses an array from the tracing of another call"
            raise VyreError(problem, "pass that array as an argument")
        self._results, self._rewrites = rewritten(results)
        self._dropped = [
            [*map(inputs.index, {*leaves([old])} - {*leaves([new])})] if self._rewrites else []
            for old, new in zip(results, self._results, strict=True)
        ]
        self._groups, self._is_view = fusion.groups(self._results, limits), is_view
        self._cached: dict[Placements, LaunchPlan] = {}
        self._repeats: dict[object, Any] = {}
        """What the runtime has prepared for running those again."""

    def explain(self) -> str:
        """Returns the steps and what they fuse, the rewrites, and the peak memory, as text."""
        return explanation.as_text(self._report())

    def to_json(self) -> str:
        """Returns what `explain` says, and the launches, as JSON. See docs/tensors.md."""
        return json.dumps(self._report(), indent=2)

    def _report(self) -> dict[str, Any]:
        """Plans for contiguous operands on the device, as far as that is possible without data."""
        builder, ends, kept = Builder(self._limits, self._resolve, NoData()), [], []
        try:
            for values in self._planned(builder, (None,) * len(self._inputs), has_data=False):
                ends.append(len(builder.commands))
                kept = [*values.values()]
        except NeedsData:
            pass
        launches = builder.finish(kept)
        graph = [x for x in self._inputs if isinstance(x, Leaf)], self._groups, self._results
        return explanation.report(*graph, self._rewrites, self._limits, launches, ends[1:])

    def _launches(self, placements: Placements, device: Device) -> LaunchPlan:
        """Returns the launch plan for operands that are placed so, and keeps it if it can.

        If the data decide how the plan goes on, `device` runs it up to there, and this is the rest.
        """
        builder = Builder(self._limits, self._resolve, device)
        *_, values = self._planned(builder, placements, has_data=True)
        results, lowering = [], self._lowering(builder, {})
        taken = {x for each in builder.operands for x in each if not x.on_host}
        for node, dropped in zip(self._results, self._dropped, strict=True):
            value = values[node] if self._is_view else lowering.detached(values[node], taken)
            taken.update(each.buffer for each in value.pieces if not each.buffer.on_host)
            # An operand that a law has made needless may still hold an error.
            results.append(replace(value, checks=(*dropped, *value.checks)))
        launches = self._finished(builder, results)
        if builder.is_reusable:
            if len(self._cached) >= _CACHED_PLACEMENTS:
                self._cached.clear()
            self._cached[placements] = launches
        return launches

    def _finished(self, builder: Builder, results: Sequence[Value]) -> LaunchPlan:
        return builder.finish(results)

    def _planned(
        self, builder: Builder, placements: Placements, *, has_data: bool
    ) -> Iterator[dict[Node, Value]]:
        """Yields the arrays that are still needed: first of all, and then after each step."""
        values: dict[Node, Value] = {}
        for each, placement in zip(self._inputs, placements, strict=True):
            plain = Placement(((0, each.meta.nbytes),) if isinstance(each, Leaf) else ())
            values[each] = builder.operand(each.meta, placement or plain)
        scalars: dict[Node, int] = {
            x: k for k, x in enumerate(self._inputs) if isinstance(x, Scalar)
        }
        lowering, operands = self._lowering(builder, scalars), [*map(operands_of, self._groups)]
        uses = Counter([*self._results, *(node for nodes in operands for node in nodes)])
        yield values
        for group, nodes in zip(self._groups, operands, strict=True):
            values |= {node: builder.measured(values[node]) for node in nodes}
            try:
                made = lowering.step(group, [values[node] for node in nodes])
            except VyreError as error:
                # Shapes that do not fit may come from bad data, whose own error says more.
                checks = [check for node in nodes for check in values[node].checks]
                raise (has_data and builder.error(checks)) or error from None
            values |= {Result(group[-1], k): value for k, value in enumerate(made)}
            uses.subtract(nodes)
            for node in (node for node in nodes if not uses[node]):
                del values[node]
            yield values


class _Update(Plan):
    """Runs `tensor.assign` without its first pass, which copies x, and with x as its result."""

    def _finished(self, builder: Builder, results: Sequence[Value]) -> LaunchPlan:
        launch = builder.commands.pop()
        assert isinstance(launch, Launch)
        program = _without_first_pass(launch.program)
        builder.commands.append(launch._replace(program=program, outputs=(), in_place=True))
        return builder.finish(())


@lru_cache(1024)
def _without_first_pass(program: Program) -> Program:
    return replace(program, steps=program.steps[1:])


@lru_cache(4096)
def plan_of_update(
    assign: Definition, parameters: Arguments, count: int, values: Meta, limits: Limits
) -> Plan:
    """Returns the plan that writes values among `count` elements, which are one binding."""
    metas = Meta(values.type, (count,)), values._replace(domain=None)
    type = Type.BYTES if values.type is Type.U8 else values.type
    settings, args = settled(assign, (("T", type),)), tuple(map(Leaf, metas))
    results = infer_results(assign, settings, parameters, metas)
    call = Call(assign, settings, parameters, args, results)
    return _Update(args, [Result(call)], limits, assign.resolve)


@lru_cache(4096)
def plan_of_call(
    op: Definition,
    settings: Settings,
    parameters: Arguments,
    metas: tuple[Meta, ...],
    scalars: tuple[bool, ...],
    limits: Limits,
) -> Plan:
    """Returns the plan for a graph of one call. The operands that `scalars` marks are numbers."""
    args = tuple(Scalar(m) if scalar else Leaf(m) for m, scalar in zip(metas, scalars, strict=True))
    call = Call(op, settings, parameters, args, infer_results(op, settings, parameters, metas))
    results = [Result(call, k) for k in range(len(call.results))]
    return Plan(args, results, limits, op.resolve, is_view=call.is_view)


@lru_cache(1024)
def plan_of_copy(meta: Meta, limits: Limits, resolve: Resolver) -> Plan:
    """Returns the plan that makes one array contiguous."""
    leaf = Leaf(meta)
    return Plan([leaf], [leaf], limits, resolve)
