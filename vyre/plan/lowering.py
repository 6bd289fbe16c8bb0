"""Turns a step into launches: none for a view, one if its buffers fit, and otherwise several."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import lru_cache

from vyre.ir import Type
from vyre.plan import batches, cuts, fitting, views, windows
from vyre.plan.builder import Builder
from vyre.plan.fitting import Fit, Request
from vyre.plan.graph import Call, Leaf, Meta, Node, Settings, operands_of
from vyre.plan.launches import Buffer, Origin, Value
from vyre.plan.pieces import total_bytes
from vyre.plan.shapes import infer_results, settled
from vyre.plan.steps import Step, sized_step
from vyre.plan.subcalls import concatenated
from vyre.spec import layouts
from vyre.spec.definition import Definition, OpPass, Setting
from vyre.spec.formula_functions import RANK, broadcast, merged_axes
from vyre.spec.layouts import Arguments

_MOST_REREADS = 2
"""Each read through a view divides its index, so a view that is read more often is copied first."""


class Lowering:
    """Adds steps to a plan. `scalars` has the position of each Scalar among the call's operands."""

    def __init__(self, builder: Builder, scalars: Mapping[Node, int]) -> None:
        self._builder, self._scalars, self._limits = builder, scalars, builder.limits

    def step(self, calls: tuple[Call, ...], operands: Sequence[Value]) -> list[Value]:
        """Returns the results of a group of calls, given the arrays that it takes."""
        if not calls[-1].is_view:
            return self._unswapped(calls, operands) or self._launched(calls, operands)
        (call,), (value,) = calls, operands
        results = infer_results(call.op, call.settings, call.parameters, (value.meta,))
        call = replace(call, results=results)
        view = views.result_of(call, value) or views.result_of(call, self.contiguous(value))
        return [view] if view else self._launched(calls, operands)

    def _unswapped(self, calls: tuple[Call, ...], operands: Sequence[Value]) -> list[Value] | None:
        """Gives an op its transposed operands as they lie in memory, if its layout says how."""
        call, *others = calls
        if others or call.op.elementwise or not any(map(views.is_transposed, operands)):
            return None
        values = dict(zip(operands_of(calls), operands, strict=True))
        given, parameters = [values[arg] for arg in call.args], call.parameters
        results = infer_results(call.op, call.settings, parameters, tuple(x.meta for x in given))
        for k in (k for k, each in enumerate(given) if views.is_transposed(each)):
            shapes = [each.meta.shape for each in given]
            if changed := layouts.swapped(call.op, call.op.inputs[k].name, parameters, shapes):
                given[k], parameters = views.transposed(given[k]), changed
        if parameters is call.parameters:
            return None
        same = _call(call.op, call.settings, parameters, tuple(each.meta for each in given))
        made = zip(self._launched((same,), given), results, strict=True)
        return [replace(value, meta=meta) for value, meta in made]

    def invoke(
        self,
        op: Definition,
        operands: Sequence[Value],
        settings: Mapping[str, Setting] | None = None,
        parameters: Arguments = (),
        record: int | None = None,
    ) -> list[Value]:
        """Returns the results of an op's own program, whose types follow from the operands."""
        pairs = zip(op.inputs, operands, strict=False)
        given = {port.type: each.meta.type for port, each in pairs if port.type in op.types}
        types = {x: type if type in op.types[x] else Type.BYTES for x, type in given.items()}
        complete = settled(op, tuple({**types, **(settings or {})}.items()))
        call = _call(op, complete, parameters, tuple(each.meta for each in operands))
        return self._launched((call,), operands, record)

    def contiguous(self, value: Value) -> Value:
        """Returns the value with its elements in order, which for a view takes a copy."""
        if value.strides is None:
            return value
        shape, strides = value.meta.shape, value.strides
        if not (self._is_compact(value, 1) or views.is_in_order(value)):
            axis = max(range(len(shape)), key=lambda k: abs(strides[k]))
            halves = [self.contiguous(each) for each in views.halves(value, axis)]
            return concatenated(halves, axis, value.meta, self._builder.resolve, self.invoke)
        _, steps = merged_axes(shape, strides)
        fits = max(value.meta.nbytes, total_bytes(value.pieces)) <= self._limits.binding_bytes
        if not (fits and 1 in steps[1:] and len(steps) <= RANK):
            return self._copied(value)
        # This op transposes through workgroup memory, so that both sides move whole rows.
        op = self._builder.resolve("tensor.as_strided@1")
        first, span = views.reach(shape, strides)
        memory = Value(Meta(value.meta.type, (span,)), value.pieces, None, value.checks)
        parameters = ("shape", shape), ("stride", strides), ("offset", first)
        return replace(self.invoke(op, [memory], None, parameters)[0], meta=value.meta)

    def detached(self, value: Value, taken: Set[Buffer]) -> Value:
        """Returns the value in order, and in none of the buffers that are `taken`."""
        value = self.contiguous(value)
        if taken.isdisjoint(each.buffer for each in value.pieces):
            return value
        return self._copied(self._builder.measured(value))

    def _copied(self, value: Value) -> Value:
        plain, shape = replace(value, meta=value.meta._replace(domain=None)), value.meta.shape
        op = self._builder.resolve("tensor.reshape@1")
        return replace(self.invoke(op, [plain], None, (("shape", shape),))[0], meta=value.meta)

    def _launched(
        self, calls: tuple[Call, ...], operands: Sequence[Value], record: int | None = None
    ) -> list[Value]:
        if len(calls) == 1 and not calls[0].op.elementwise:
            operands = self._copied_if_reread(calls[0], operands)
        step = sized_step(calls, tuple(each.meta for each in operands), self._limits)
        arrays = {name: self._input(step, name, operands[k]) for name, k in step.inputs.items()}
        parameters = dict(step.parameters)
        if step.count_parameter:
            parameters[step.count_parameter] = math.prod(step.shape or ())
        scalars = tuple((name, self._scalars[node]) for name, node in step.scalars.items())
        origin = Origin(record=(record or 0) if step.batched else record)
        request = Request(step, arrays, parameters, scalars, origin)
        strided = [name for name, value in arrays.items() if value.strides]
        launched = fitting.launch(self._builder, fitting.fit(request, self._limits), strided)
        if isinstance(launched, Fit):
            return self._past_a_binding(launched, calls, record)
        return [launched.value(name, meta) for name, meta in step.results.items()]

    def _copied_if_reread(self, call: Call, operands: Sequence[Value]) -> Sequence[Value]:
        """Returns the operands. A broadcast or huge view stays one, as its copy may not fit."""
        if not any(each.strides for each in operands):
            return operands
        values = dict(zip(operands_of([call]), operands, strict=True))
        shapes = [values[arg].meta.shape for arg in call.args]
        for port, arg in zip(call.op.inputs, call.args, strict=False):
            value = values[arg]
            most = min(total_bytes(value.pieces), self._limits.binding_bytes)
            is_small = value.strides and value.meta.nbytes <= most
            count = layouts.rereads(call.op, port.name, call.parameters, shapes) if is_small else 1
            values[arg] = self.contiguous(value) if count > _MOST_REREADS else value
        return [*values.values()]

    def _input(self, step: Step, name: str, value: Value) -> Value:
        """Returns an operand in a form that the step's program can read."""
        if step.shape is not None and broadcast(value.meta.shape, step.shape) == step.shape:
            value = views.stretched(value, step.shape)
        if step.op.elementwise and views.crosses_rows(value):
            return self.contiguous(value)
        # Only a chain can shorten its windows until each lies within a part of the memory.
        is_near = step.op.elementwise and views.is_in_order(value)
        is_near = is_near or self._is_compact(value, len(step.inputs))
        return value if is_near and fitting.reads_views(step, name) else self.contiguous(value)

    def _is_compact(self, value: Value, inputs: int) -> bool:
        """Returns whether a pass with that many inputs can bind all that a view spans."""
        pages = max(self._limits.buffers // (inputs + 1) - 1, 1)
        return total_bytes(value.pieces) <= pages * self._limits.binding_bytes

    def _past_a_binding(
        self, whole: Fit, calls: tuple[Call, ...], record: int | None
    ) -> list[Value]:
        """Splits a step in the cheapest way that its spec allows.

        Any op can take pages, but only as many as a pass has bindings.
        """
        request, step, builder = whole.request, whole.request.step, self._builder
        if step.op.staged and len(calls) == 1:
            return self._in_stages(request)
        if step.batched and step.window.records and record is None:
            arrays = {name: self.contiguous(value) for name, value in request.arrays.items()}
            return batches.in_batches(builder, replace(request, arrays=arrays), self.invoke)
        cut = cuts.best_cut(request)
        # A kernel that finds its window's place in a shape counts all the elements in 32 bits.
        is_huge = any(value.meta.size > Type.U32.max for value in request.arrays.values())
        if step.split and not step.batched and not (cut and (cut.is_outermost or is_huge)):
            least = windows.narrowest(request, builder)
            if least.is_within(() if cut else None):
                return windows.in_windows(builder, request, least.paged, self.invoke)
        if not (step.split and cut):
            launched = fitting.launch(builder, whole, None)
            if not isinstance(launched, Fit):
                return [launched.value(name, meta) for name, meta in step.results.items()]
            if not cut:
                raise fitting.too_large(launched)

        def run(arrays: Mapping[str, Value]) -> list[Value]:
            if len(calls) > 1:
                return self._launched(
                    calls, [arrays[x] for x in sorted(arrays, key=step.inputs.__getitem__)]
                )
            # One array may be two of the operands, which are then cut in different ways.
            last, parts = calls[0], [*arrays.values()]
            metas = tuple(each.meta for each in parts)
            return self._launched((_call(last.op, last.settings, last.parameters, metas),), parts)

        return cuts.in_halves(request, cut, run, self.invoke)

    def _in_stages(self, request: Request) -> list[Value]:
        """Runs the passes of an op that only calls other ops, each as a call of its own."""
        op, known = request.step.op, dict(request.arrays)
        for stage in op.passes:
            assert isinstance(stage, OpPass)
            operands = [self._builder.measured(known[name]) for name in stage.inputs]
            flat = [views.flattened(self.contiguous(each)) for each in operands]
            known |= zip(stage.outputs, self.invoke(op.resolve(stage.op), flat), strict=True)
        return [
            replace(known[name], meta=meta if known[name].counted else _filled(meta, known[name]))
            for name, meta in request.step.results.items()
        ]


def _filled(meta: Meta, value: Value) -> Meta:
    return meta.holding(total_bytes(value.pieces))


@lru_cache(1024)
def _call(
    op: Definition, settings: Settings, parameters: Arguments, metas: tuple[Meta, ...]
) -> Call:
    results = infer_results(op, settings, parameters, metas)
    return Call(op, settings, parameters, tuple(map(Leaf, metas)), results)
