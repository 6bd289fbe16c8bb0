"""Traces a function for `Compiled.export`, into a graph that takes and returns only flat arrays."""

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vyre.array.array import Array
from vyre.array.compiler import trees
from vyre.array.compiler.arguments import Arguments
from vyre.array.compiler.exits import Route, node_of
from vyre.array.compiler.graphs import Graph, separated
from vyre.array.compiler.literals import written_in
from vyre.array.compiler.tracing import EAGER_FIX, Eager, Output, traced
from vyre.array.standard_ops import tensor_op
from vyre.backends.protocol import Limits
from vyre.errors import Unsupported, VyreError
from vyre.export import description, folder, planning
from vyre.export.signatures import Named, Signature
from vyre.ir import Type
from vyre.plan.graph import Node, Result, Scalar, calls_behind, leaves
from vyre.plan.launches import LaunchPlan
from vyre.runtime.storage import Data, Storage
from vyre.spec.layouts import UNKNOWN

_CONVERSIONS = ("tensor.astype", "tensor.convert")


class _Traced(NamedTuple):
    """The graph's inputs are the arguments and then the constants. Its results are those that the
    function returns, and then any that may hold an error.
    """

    graph: Graph
    constants: list[Data]
    result_names: list[str]


def export(
    function: Callable[..., Any],
    path: Path,
    args: tuple[Any, ...],
    named: dict[str, Any],
    limits: Limits,
) -> None:
    """Writes the folder of a function, for arguments like these."""
    arguments = Arguments(args, named, shared=False)
    names, fixed = _argument_names(function, arguments)
    for name, slot in zip(names, arguments.slots.values(), strict=True):
        if domain := slot.meta.domain:
            fix = "pass plain integers, and put them in the domain inside the function"
            raise _refusal(
                f"takes {name} in {domain}, and a typed array may hold other values", fix
            )
    example = _trace(function, arguments)
    if not _is_same(example, _trace(function, arguments)):
        fix = "pass what changes, such as a random key, a counter or the time, as an array"
        raise _refusal("computes something else each time that it is called", fix)
    for free in _free_lengths(example.graph, len(names), limits):
        # The function may need those lengths itself, or pass them to an op that does.
        with suppress(VyreError):
            unmeasured = _with_unknown_lengths(Arguments(args, named, shared=False), free)
            plan = _planned(found := _trace(function, unmeasured), limits)
            break
    else:
        plan = _planned(found := example, limits)
    inputs = [Named(name, leaf.meta) for name, leaf in zip(names, found.graph.inputs, strict=False)]
    outputs = [Named(x, y.meta) for x, y in zip(found.result_names, plan.results, strict=False)]
    signature = Signature(getattr(function, "__name__", "the function"), inputs, outputs, fixed)
    files = description.files_of(plan, signature, [*_contents(found)], limits)
    folder.write(path, signature, files)


def _planned(found: _Traced, limits: Limits) -> LaunchPlan:
    graph = found.graph
    return planning.launch_plan(graph.inputs, graph.results, limits, tensor_op("add").resolve)


def _refusal(reason: str, fix: str) -> Unsupported:
    return Unsupported(f"the function cannot be exported: it {reason}", fix)


def _trace(function: Callable[..., Any], arguments: Arguments) -> _Traced:
    trace, _, values = traced(function, arguments, written_in)
    if isinstance(trace, Eager):
        raise _refusal(trace.reason, EAGER_FIX)
    if trace.written or trace.stored:
        reason = "writes to an Array that it gets or captures, or stores one that it computes"
        raise _refusal(reason, "return the new values instead")
    graph, count = trace.graph, len(arguments.slots)
    # A call takes its last views once the plan has run. Here they join the graph.
    given = [Array(leaf.meta, leaf) for leaf in graph.inputs[:count]]
    made = [Array(node.meta, node) for node in graph.results]
    names, nodes = [], list[Node]()
    for name, index in _paths("result", trace.returned, trace.leaves):
        if not isinstance(leaf := trace.leaves[index], Output | Route):
            fix = "return only arrays that ops compute, alone or in tuples, lists and dicts"
            raise _refusal(f"gives {name} as a value of the type {type(leaf).__name__}", fix)
        array = made[leaf.number] if isinstance(leaf, Output) else leaf.follow(given, made, values)
        names.append(name)
        nodes.append(node_of(array))
    if not nodes:
        raise _refusal("returns no array", "return its results")
    nodes += (graph.results[position] for position in trace.checks)
    whole, more = separated(graph.inputs, nodes, lambda node: node, _is_literal)
    return _Traced(whole, [*trace.data(values), *more], names)


def _is_literal(scalar: Scalar) -> bool:
    return scalar.is_literal


def _contents(found: _Traced) -> Iterator[memoryview]:
    """Yields the bytes of each constant, with its elements in order."""
    captured = found.graph.inputs[len(found.graph.inputs) - len(found.constants) :]
    for leaf, data in zip(captured, found.constants, strict=True):
        flat = Array(leaf.meta, data)._contents().read() if isinstance(data, Storage) else data
        yield flat.data


def _is_same(first: _Traced, second: _Traced) -> bool:
    if first.graph != second.graph:
        return False
    if all(a is b for a, b in zip(first.constants, second.constants, strict=True)):
        return True
    return all(map(np.array_equal, _contents(first), _contents(second)))


def _free_lengths(graph: Graph, count: int, limits: Limits) -> Iterator[Collection[int]]:
    """Yields the sets of arguments whose length might be left to each call, the largest first.

    Those are the flat arrays of bytes that an op on bytes takes, with their offsets and sizes.
    Only a known length can be cut, so one stays fixed if it leads to an array past one binding.
    """
    of_bytes, of_records, large = set[Node](), set[Node](), list[Node]()
    for call in calls_behind(graph.results):
        if any(each.known and each.nbytes > limits.binding_bytes for each in call.results):
            large += call.args
        for port, arg in zip(call.op.inputs_for(dict(call.settings)), call.args, strict=True):
            if port.type == Type.BYTES:
                of_bytes.add(arg)
            elif port.per_record or port.cuts:
                of_records.add(_unconverted(arg))
    fixed = {*leaves(large)}
    flat = {
        k: leaf
        for k, leaf in enumerate(graph.inputs[:count])
        if len(leaf.meta.shape) == 1
        and leaf.meta.nbytes <= limits.binding_bytes
        and leaf not in fixed
    }
    kinds = of_bytes | of_records, of_bytes
    yield from filter(None, dict.fromkeys((*(k for k in flat if flat[k] in x),) for x in kinds))


def _unconverted(node: Node) -> Node:
    if isinstance(node, Result) and node.call.op.id in _CONVERSIONS:
        return node.call.args[0]
    return node


def _with_unknown_lengths(arguments: Arguments, positions: Collection[int]) -> Arguments:
    for position, (index, slot) in enumerate(arguments.slots.items()):
        if position in positions:
            arguments.slots[index] = slot._replace(meta=slot.meta._replace(shape=(UNKNOWN,)))
    return arguments


def _argument_names(
    function: Callable[..., Any], arguments: Arguments
) -> tuple[list[str], list[str]]:
    """Returns the names of the arguments that are data, and of those that are Python's numbers."""
    assert isinstance(arguments.tree, trees.Branch)
    values = arguments.tree.children
    count = len(values) - len(arguments.names)
    own = [f"argument{k}" for k in range(count)]
    with suppress(ValueError, TypeError):
        parameters = inspect.signature(function).parameters.values()
        positional = [x.name for x in parameters if x.kind < inspect.Parameter.VAR_POSITIONAL]
        own[: len(positional)] = positional[:count]
    found: dict[int, str] = {}
    for root, tree in zip((*own, *arguments.names), values, strict=True):
        for name, index in _paths(root, tree, arguments.leaves):
            found.setdefault(index, name)
    numbers = (
        x for k, x in found.items() if type(arguments.leaves[k]) in (int, float, complex, bool)
    )
    return [found[index] for index in arguments.slots], [*numbers]


def _paths(name: str, tree: trees.Tree, leaves: Sequence[object]) -> Iterator[tuple[str, int]]:
    """Yields the index of each leaf but the keys of dicts, with the expression that reaches it."""
    if isinstance(tree, int):
        yield name, tree
        return
    count = len(tree.attributes)
    steps = [f".{each}" for each in tree.attributes]
    children, items = [*tree.children[:count]], tree.children[count:]
    if issubclass(tree.cls, dict):
        steps += (f"[{trees.build(key, leaves, {})!r}]" for key in items[::2])
        items = items[1::2]
    elif fields := getattr(tree.cls, "_fields", None):
        steps += (f".{each}" for each in fields)
    else:
        steps += (f"[{k}]" for k in range(len(items)))
    for step, child in zip(steps, [*children, *items], strict=True):
        yield from _paths(name + step, child, leaves)
