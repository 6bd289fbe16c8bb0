"""The planner: it groups a graph's calls into steps, fusing where that saves a trip to memory."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from vyre.backends.protocol import Limits, ResidentBackend
from vyre.errors import VyreError
from vyre.ir import Apply, Loop, Role
from vyre.ir.operators import is_loop
from vyre.ir.passes.chains import can_fuse_input
from vyre.ir.tree import all_nodes
from vyre.plan import explanation
from vyre.plan.graph import (
    Call,
    Leaf,
    Meta,
    Node,
    Result,
    Scalar,
    Settings,
    calls_behind,
    leaves,
)
from vyre.plan.laws import rewritten
from vyre.plan.programs import own_program
from vyre.plan.requirements import can_fail
from vyre.plan.shapes import infer_results
from vyre.plan.steps import Step, best_variant, is_native, make_step
from vyre.runtime import execution
from vyre.runtime.storage import Data, Storage, blaming_data, pending
from vyre.spec.definition import Definition

_MAX_CHAIN = 64
"""Ops a step. Longer chains gain nothing more, and drivers take long to compile them."""

_MAX_LOOPS = {"pointwise": 3, "local": 1, "reductive": 1}
"""Loops a chain, by the behaviour of its last op. A driver copies the chain for each element that
an invocation handles, and its time to compile grows much faster than the number of loops."""
_CACHED_SHAPES = 4


class Plan:
    """How a traced function runs on one backend."""

    def __init__(self, inputs: Sequence[Leaf], results: Sequence[Node], limits: Limits) -> None:
        self._inputs, used = inputs, leaves(results)
        self._results, self._rewrites = rewritten(results)
        self._dropped = [
            {*leaves([old])} - {*leaves([new])} if self._rewrites else set()
            for old, new in zip(results, self._results, strict=True)
        ]
        if any(leaf.data is None and leaf not in inputs for leaf in used):
            problem = "the function uses an array from the tracing of another call"
            raise VyreError(problem, "pass that array as an argument")
        self._captured: dict[Node, Data] = {
            leaf: leaf.data for leaf in used if leaf.data is not None
        }
        self._limits, self._groups = limits, _groups(self._results, limits)
        self._step = lru_cache(_CACHED_SHAPES * len(self._groups))(self._sized_step)
        self._operands = [_operands(group) for group in self._groups]

    def explain(self) -> str:
        """The steps, with what they fuse and why they may; the rewrites; and the peak memory."""
        return explanation.as_text(self._report())

    def to_json(self) -> str:
        """What `explain` says, as a JSON document. docs/tensors.md lists its keys."""
        return json.dumps(self._report(), indent=2)

    def _report(self) -> dict[str, Any]:
        graph = self._inputs, self._groups, self._results
        return explanation.report(*graph, self._rewrites, self._limits, self._peaks())

    def _peaks(self) -> list[int | None]:
        """The bytes in use during each step. Where the data decide a length, it is its capacity."""
        metas = {node: node.meta for node in (*self._inputs, *self._captured)}
        held, uses = {node: meta.nbytes for node, meta in metas.items()}, self._uses()
        peaks: list[int | None] = []
        for number, nodes in enumerate(self._operands):
            try:
                step = self._step(number, tuple(metas[node] for node in nodes))[0]
            except VyreError:
                return peaks + [None] * (len(self._operands) - number)
            own = step.footprint()
            peaks.append(sum(held.values()) + sum(own.values()))
            for k, name in enumerate(step.results):
                result, meta = Result(self._groups[number][-1], k), step.calls[-1].results[k]
                metas[result], held[result] = meta.holding(own[name]), own[name]
            uses.subtract(nodes)
            held = {n: size for n, size in held.items() if uses[n] or isinstance(n, Leaf)}
        return peaks

    def _uses(self) -> Counter[Node]:
        return Counter([*self._results, *(node for nodes in self._operands for node in nodes)])

    def _run(self, backend: ResidentBackend, inputs: Sequence[Data]) -> list[tuple[Meta, Data]]:
        """Queues every step. An intermediate result is freed after its last use."""
        data = dict(self._captured)
        data.update(zip(self._inputs, inputs, strict=True))
        metas = {node: node.meta for node in data}
        uses, given = self._uses(), dict(data)
        for number, nodes in enumerate(self._operands):
            shapes = tuple(m if (m := metas[n]).known else m.holding(data[n].nbytes) for n in nodes)
            with blaming_data(data[node] for node in nodes):
                step, fresh = self._step(number, shapes)
            made = execution.run(step, backend, {fresh[node]: data[node] for node in nodes})
            for k, storage in enumerate(made):
                result = Result(self._groups[number][-1], k)
                data[result], metas[result] = storage, step.calls[-1].results[k]
            for node in nodes:
                uses[node] -= 1
                if not uses[node]:
                    del data[node]
        return [
            (metas[node], _failing_with(data[node], [given[leaf] for leaf in dropped]))
            for node, dropped in zip(self._results, self._dropped, strict=True)
        ]

    def _sized_step(self, number: int, shapes: tuple[Meta, ...]) -> tuple[Step, dict[Node, Node]]:
        """A group's step for operands of these shapes, some of which only a run can show."""
        nodes: dict[Node, Node] = dict(zip(self._operands[number], map(Leaf, shapes), strict=True))
        calls = []
        for call in self._groups[number]:
            args = tuple(nodes.get(arg, arg) for arg in call.args)
            metas = tuple(arg.meta for arg in args)
            results = infer_results(call.op, call.settings, call.parameters, metas)
            calls.append(replace(call, args=args, results=results))
            nodes[Result(call)] = Result(calls[-1])
        return make_step(calls, self._limits), nodes


def _failing_with(result: Data, dropped: Sequence[Data]) -> Data:
    """An operand that a law has made needless may still hold an error, which must not be lost."""
    checks = [check for each in dropped if isinstance(each, Storage) for check in each.checks]
    if not checks or not isinstance(result, Storage):
        return result
    return Storage(result.backend, lambda: result.pieces, pending([*checks, *result.checks]))


def _operands(group: Sequence[Call]) -> list[Node]:
    """The arrays that a group's calls take from outside it."""
    made = {Result(call) for call in group}
    args = dict.fromkeys(arg for call in group for arg in call.args)
    return [arg for arg in args if arg not in made and not isinstance(arg, Scalar)]


def _groups(results: Sequence[Node], limits: Limits) -> list[list[Call]]:
    """Going backwards, a call joins the group of its users if they are all in one."""
    groups: dict[Call, list[Call]] = {}
    users: dict[Node, set[Call | None]] = {node: {None} for node in results}
    for call in reversed(calls_behind(results)):
        root, *others = users.get(Result(call), {None})
        if root is None or others or not _may_join(call, groups[root], limits):
            root = call
        groups.setdefault(root, []).insert(0, call)
        for arg in call.args:
            users.setdefault(arg, set()).add(root)
    return list(groups.values())[::-1]


def _may_join(call: Call, group: Sequence[Call], limits: Limits) -> bool:
    root = group[-1]
    if not call.op.elementwise or len(group) >= _MAX_CHAIN:
        return False
    if is_native(call) or is_native(root):
        return False
    written = 1 + any(map(can_fail, (call, *group)))
    if not root.op.elementwise:
        # Such an op may load an element twice or never, so it cannot check its operands for it.
        if root.op.behaviour not in ("local", "reductive") or len(root.args) > 1 or can_fail(call):
            return False
        program = own_program(root.op, root.settings, best_variant(root, limits))
        if not can_fuse_input(program, program.inputs[0].name):
            return False
        written = sum(not b.role.local and b.role is not Role.INPUT for b in program.buffers)
    linked = [(each.op, each.settings) for each in (call, *group) if each.op.elementwise]
    if sum(_loops(op, settings) for op, settings in linked) > _MAX_LOOPS[root.op.behaviour]:
        return False
    computed = root.results[0] if root.op.elementwise else root.args[0].meta
    arrays = _operands([call, *group])
    tables = sum(_tables(op, settings) for op, settings in {*linked})
    fits = len(arrays) + tables + written <= limits.buffers
    # A broadcast operand is laid out for its own call's shape, which a later reshape would lose.
    return fits and call.results[0].shape == computed.shape


@lru_cache(4096)
def _loops(op: Definition, settings: Settings) -> int:
    nodes = list(all_nodes(own_program(op, settings)))
    hidden = any(isinstance(each, Apply) and is_loop(each) for each in nodes)
    return sum(isinstance(each, Loop) for each in nodes) + hidden


def _tables(op: Definition, settings: Settings) -> int:
    """The constant buffers that an elementwise op binds."""
    if not (op.constants or op.dependencies):
        return 0
    return sum(buffer.role is Role.CONSTANT for buffer in own_program(op, settings).buffers)
