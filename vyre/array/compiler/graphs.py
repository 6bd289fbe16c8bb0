"""Separates a traced graph from the arrays in it, so that equal graphs can share their plans."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from vyre.array.array import Array
from vyre.array.compiler.literals import LiteralTest
from vyre.array.standard_ops import tensor_op
from vyre.backends.protocol import Limits, ResidentBackend
from vyre.plan.graph import Call, Leaf, Node, Result, Scalar, calls_behind, leaves
from vyre.plan.planner import Plan
from vyre.runtime import execution
from vyre.runtime.storage import Data


@dataclass(frozen=True)
class Graph:
    """A graph that holds no data. Graphs that make the same calls are equal."""

    structure: Hashable
    inputs: Sequence[Leaf] = field(compare=False)
    results: Sequence[Node] = field(compare=False)
    _plans: dict[Limits, Plan] = field(default_factory=dict, compare=False)
    _pipelines: dict[int, execution.Pipelines] = field(default_factory=dict, compare=False)

    def plan(self, limits: Limits) -> Plan:
        """Returns the plan for a backend with these limits."""
        if (plan := self._plans.get(limits)) is None:
            plan = Plan(self.inputs, self.results, limits, tensor_op("add").resolve)
            self._plans[limits] = plan
        return plan

    def run(self, backend: ResidentBackend, data: Sequence[Data]) -> list[Array]:
        """Queues the plan for a backend, and returns the results. The graph keeps its pipelines."""
        pipelines = self._pipelines.setdefault(id(backend), {})
        return execution.run(self.plan(backend.limits), backend, data, Array, pipelines)


def separated(
    arguments: Sequence[Leaf],
    results: Sequence[Node],
    origin: Callable[[Node], Node],
    is_literal: LiteralTest,
) -> tuple[Graph, list[Data]]:
    """Returns the graph, and the data of the inputs that it has after the arguments.

    `origin` may replace a leaf with the calls that computed it. `is_literal` says which
    constants are compiled into programs.
    """
    inputs, captured = list(arguments), list[Data]()
    copies: dict[Hashable, Leaf] = {}
    calls: dict[Call, Call] = {}
    numbers: dict[Leaf | Call, int] = {leaf: k for k, leaf in enumerate(arguments)}

    def copied(node: Node) -> Node:
        if isinstance(node := origin(node), Result):
            return Result(calls[node.call], node.index)
        if isinstance(node, Scalar):
            return replace(node, is_literal=is_literal(node))
        if node.data is None:
            return node
        if (key := (id(node.data), node.meta)) not in copies:
            copies[key] = leaf = Leaf(node.meta)
            numbers[leaf] = len(numbers)
            inputs.append(leaf)
            captured.append(node.data)
        return copies[key]

    def name(node: Node) -> Hashable:
        if isinstance(node, Result):
            return numbers[node.call], node.index
        if isinstance(node, Scalar):
            return node.meta, node.value, node.is_literal
        return numbers.get(node, node)

    steps: list[Hashable] = []
    for original in calls_behind([*results, *map(origin, leaves(results))]):
        calls[original] = call = replace(original, args=tuple(map(copied, original.args)))
        numbers[call] = len(numbers)
        steps.append((call.op, call.settings, call.parameters, *map(name, call.args)))
    results = [copied(node) for node in results]
    structure = tuple(leaf.meta for leaf in inputs), tuple(steps), tuple(map(name, results))
    return Graph(structure, inputs, results), captured
