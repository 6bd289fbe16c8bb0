"""The planner: it groups a graph's calls into steps, fusing where that saves a trip to memory."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from vyre.backends.protocol import Limits, ResidentBackend
from vyre.errors import VyreError
from vyre.ir import Apply, Loop, Role
from vyre.ir.chains import can_fuse_input
from vyre.ir.tree import all_nodes
from vyre.lang.definition import Definition
from vyre.runtime.fusion import own_program
from vyre.runtime.graph import Call, Leaf, Node, Result, Scalar, Settings
from vyre.runtime.steps import Step, best_variant, make_step
from vyre.runtime.storage import Data

MAX_CHAIN = 64
"""Ops a step. Longer chains gain nothing more, and drivers take long to compile them."""

MAX_LOOPS = {"pointwise": 3, "reductive": 1}
"""Loops a chain, by the behaviour of its last op. A driver copies the chain for each element that
an invocation handles, and its time to compile grows much faster than the number of loops."""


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
        self._steps = [make_step(group, limits) for group in _groups(calls, results, limits)]

    def explain(self) -> str:
        """The steps in order: what each computes, from what, and in how many passes."""
        names: dict[Node, str] = {leaf: f"arg{k}" for k, leaf in enumerate(self._inputs)}
        lines = [f"{names[leaf]}: {leaf.meta}" for leaf in self._inputs]
        for number, step in enumerate(self._steps, 1):
            lines.append(f"step {number}: {_summary(step)}")
            for call in step.calls:
                args = [names.get(arg) or _constant(arg) for arg in call.args]
                settings = [each for each in call.settings if each[0] not in call.op.types]
                args += [f"{name}={value}" for name, value in (*settings, *call.parameters)]
                made = [Result(call, index) for index in range(len(call.results))]
                names |= {
                    node: f"t{k}" for k, node in enumerate(made, len(names) - len(self._inputs))
                }
                targets = ", ".join(f"{names[node]}: {node.meta}" for node in made)
                lines.append(f"    {targets} = {call.op.path}({', '.join(args)})")
        returned = ", ".join(names.get(node) or _constant(node) for node in self._results)
        return "\n".join([*lines, f"return {returned}"])

    def _run(self, backend: ResidentBackend, inputs: Sequence[Data]) -> list[Data]:
        """Queues every step. An intermediate result is freed after its last use."""
        data = dict(self._captured)
        data.update(zip(self._inputs, inputs, strict=True))
        uses = Counter(
            [*self._results, *(n for step in self._steps for n in step.operands.values())]
        )
        for step in self._steps:
            made = step.run(backend, data)
            data |= {Result(step.calls[-1], k): storage for k, storage in enumerate(made)}
            for node in step.operands.values():
                uses[node] -= 1
                if not uses[node]:
                    del data[node]
        return [data[node] for node in self._results]


def _constant(node: Node) -> str:
    return str(node.value) if isinstance(node, Scalar) else f"constant {node.meta}"


def _summary(step: Step) -> str:
    count, op = len(step.calls), step.calls[-1].op
    if op.elementwise:
        return f"{count} ops fused into one pass" if count > 1 else "one pass"
    fused = f"{count - 1} fused into the loads of " if count > 1 else ""
    return f"{fused}{op.id}" + (f", variant {step.variant}" if step.variant else "")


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
    made = {Result(each) for each in (call, *group)}
    arrays = {a for each in (call, *group) for a in each.args if not isinstance(a, Scalar)} - made
    tables = sum(map(_tables, {(c.op, c.settings): c for c in (call, *group)}.values()))
    return call.results[0].shape == computed.shape and len(arrays) + tables + own <= limits.buffers


@lru_cache(4096)
def _loops(op: Definition, settings: Settings) -> int:
    """Dividing 64-bit integers is a loop on many devices."""
    nodes = list(all_nodes(own_program(op, settings)))
    divisions = (each for each in nodes if isinstance(each, Apply) and each.op in ("div", "mod"))
    return sum(isinstance(each, Loop) for each in nodes) + any(d.type.size == 8 for d in divisions)


def _tables(call: Call) -> int:
    """The constant buffers that an elementwise op binds."""
    if not call.op.elementwise or not (call.op.constants or call.op.dependencies):
        return 0
    return sum(
        buffer.role is Role.CONSTANT for buffer in own_program(call.op, call.settings).buffers
    )
