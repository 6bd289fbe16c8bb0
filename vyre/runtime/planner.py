"""The planner: it groups a graph's calls into steps, fusing where that saves a trip to memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from vyre.backends.protocol import Limits, ResidentBackend
from vyre.errors import VyreError
from vyre.ir import Apply, Loop, Role
from vyre.ir.chains import can_fuse_input
from vyre.ir.operators import is_loop
from vyre.ir.tree import all_nodes
from vyre.lang.definition import BATCHED, Definition
from vyre.runtime import execution
from vyre.runtime.binding import infer_results
from vyre.runtime.fusion import own_program
from vyre.runtime.graph import Call, Leaf, Meta, Node, Result, Scalar, Settings
from vyre.runtime.steps import Step, best_variant, is_native, make_step
from vyre.runtime.storage import Data, blaming_data

MAX_CHAIN = 64
"""Ops a step. Longer chains gain nothing more, and drivers take long to compile them."""

MAX_LOOPS = {"pointwise": 3, "reductive": 1}
"""Loops a chain, by the behaviour of its last op. A driver copies the chain for each element that
an invocation handles, and its time to compile grows much faster than the number of loops."""
_CACHED_SHAPES = 4


class Plan:
    """How a traced function runs on one backend."""

    def __init__(self, inputs: Sequence[Leaf], results: Sequence[Node], limits: Limits) -> None:
        self._inputs, self._results = inputs, results
        calls, used = _calls(results), leaves(results)
        if any(leaf.data is None and leaf not in inputs for leaf in used):
            problem = "the function uses an array from the tracing of another call"
            raise VyreError(problem, "pass that array as an argument")
        self._captured: dict[Node, Data] = {
            leaf: leaf.data for leaf in used if leaf.data is not None
        }
        self._limits, self._groups = limits, _groups(calls, results, limits)
        self._step = lru_cache(_CACHED_SHAPES * len(self._groups))(self._sized_step)
        self._operands = [_operands(group) for group in self._groups]

    def explain(self) -> str:
        """The steps in order: what each computes, from what, and in how many passes."""
        names: dict[Node, str] = {leaf: f"arg{k}" for k, leaf in enumerate(self._inputs)}
        lines = [f"{names[leaf]}: {leaf.meta}" for leaf in self._inputs]
        for number, group in enumerate(self._groups, 1):
            lines.append(f"step {number}: {_summary(group, self._limits)}")
            for call in group:
                args = [names.get(arg) or _constant(arg) for arg in call.args]
                settings = [
                    each for each in call.settings if each[0] not in (*call.op.types, BATCHED)
                ]
                args += [f"{name}={value}" for name, value in (*settings, *call.parameters)]
                made = [Result(call, index) for index in range(len(call.results))]
                names |= {
                    node: f"t{k}" for k, node in enumerate(made, len(names) - len(self._inputs))
                }
                targets = ", ".join(f"{names[node]}: {node.meta}" for node in made)
                lines.append(f"    {targets} = {call.op.path}({', '.join(args)})")
        returned = ", ".join(names.get(node) or _constant(node) for node in self._results)
        return "\n".join([*lines, f"return {returned}"])

    def _run(self, backend: ResidentBackend, inputs: Sequence[Data]) -> list[tuple[Meta, Data]]:
        """Queues every step. An intermediate result is freed after its last use."""
        data = dict(self._captured)
        data.update(zip(self._inputs, inputs, strict=True))
        metas = {node: node.meta for node in data}
        uses = Counter([*self._results, *(node for nodes in self._operands for node in nodes)])
        for number, nodes in enumerate(self._operands):
            shapes = tuple(m if (m := metas[n]).known else m.holding(data[n].nbytes) for n in nodes)
            with blaming_data(data[node] for node in nodes):
                step, leaves = self._step(number, shapes)
            made = execution.run(step, backend, {leaves[node]: data[node] for node in nodes})
            for k, storage in enumerate(made):
                result = Result(self._groups[number][-1], k)
                data[result], metas[result] = storage, step.calls[-1].results[k]
            for node in nodes:
                uses[node] -= 1
                if not uses[node]:
                    del data[node]
        return [(metas[node], data[node]) for node in self._results]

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


def _operands(group: Sequence[Call]) -> list[Node]:
    """The arrays that a group's calls take from outside it."""
    made = {Result(call) for call in group}
    args = dict.fromkeys(arg for call in group for arg in call.args)
    return [arg for arg in args if arg not in made and not isinstance(arg, Scalar)]


def _constant(node: Node) -> str:
    if isinstance(node, Scalar) and node.value is not None:
        return str(node.meta.type.lanes(node.value)[0] if node.meta.type.floating else node.value)
    return f"constant {node.meta}"


def _summary(group: Sequence[Call], limits: Limits) -> str:
    count, op, variant = len(group), group[-1].op, best_variant(group[-1], limits)
    if op.elementwise:
        return f"{count} ops fused into one pass" if count > 1 else "one pass"
    fused = f"{count - 1} fused into the loads of " if count > 1 else ""
    return f"{fused}{op.id}" + (f", variant {variant}" if variant else "")


def leaves(results: Sequence[Node]) -> list[Leaf]:
    """The arrays that the results depend on and that no call makes."""
    nodes = (*results, *(arg for call in _calls(results) for arg in call.args))
    return [node for node in nodes if isinstance(node, Leaf)]


def _calls(results: Sequence[Node]) -> list[Call]:
    """The calls that the results depend on, in the order in which they were made."""
    found: set[Call] = set()
    pending = list(results)
    while pending:
        node = pending.pop()
        if isinstance(node, Result) and node.call not in found:
            found.add(node.call)
            pending += node.call.args
    return sorted(found, key=lambda call: call.number)


def _groups(calls: Sequence[Call], results: Sequence[Node], limits: Limits) -> list[list[Call]]:
    """Going backwards, a call joins the group of its users if they are all in one."""
    groups: dict[Call, list[Call]] = {}
    users: dict[Node, set[Call | None]] = {node: {None} for node in results}
    for call in reversed(calls):
        root, *others = users.get(Result(call), {None})
        if root is None or others or not _may_join(call, groups[root], limits):
            root = call
        groups.setdefault(root, []).insert(0, call)
        for arg in call.args:
            users.setdefault(arg, set()).add(root)
    return list(groups.values())[::-1]


def _may_join(call: Call, group: Sequence[Call], limits: Limits) -> bool:
    root = group[-1]
    if not call.op.elementwise or len(group) >= MAX_CHAIN:
        return False
    if is_native(call) or is_native(root):
        return False
    own = 1
    if not root.op.elementwise:
        if root.op.behaviour != "reductive" or len(root.args) > 1 or root.op.window is None:
            return False
        program = own_program(root.op, root.settings, best_variant(root, limits))
        if not can_fuse_input(program, program.inputs[0].name):
            return False
        own = sum(not b.role.local and b.role is not Role.INPUT for b in program.buffers)
    loops = sum(_loops(each.op, each.settings) for each in (call, *group) if each.op.elementwise)
    if loops > MAX_LOOPS[root.op.behaviour]:
        return False
    computed = root.results[0] if root.op.elementwise else root.args[0].meta
    arrays = _operands([call, *group])
    tables = sum(map(_tables, {(c.op, c.settings): c for c in (call, *group)}.values()))
    return call.results[0].shape == computed.shape and len(arrays) + tables + own <= limits.buffers


@lru_cache(4096)
def _loops(op: Definition, settings: Settings) -> int:
    nodes = list(all_nodes(own_program(op, settings)))
    hidden = any(isinstance(each, Apply) and is_loop(each) for each in nodes)
    return sum(isinstance(each, Loop) for each in nodes) + hidden


def _tables(call: Call) -> int:
    """The constant buffers that an elementwise op binds."""
    if not call.op.elementwise or not (call.op.constants or call.op.dependencies):
        return 0
    return sum(
        buffer.role is Role.CONSTANT for buffer in own_program(call.op, call.settings).buffers
    )
