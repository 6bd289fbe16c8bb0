"""Groups a graph's calls into steps, fusing them where that saves a trip to memory."""

from collections.abc import Sequence
from functools import lru_cache

from vyre.backends.protocol import Limits
from vyre.frontend.settings import is_long
from vyre.ir import Apply, Loop, Role
from vyre.ir.operators import is_loop
from vyre.ir.passes.debugging import without_debugging
from vyre.ir.tree import all_nodes, passes
from vyre.ir.validator import MAX_PRIVATE_BYTES, private_bytes
from vyre.plan.graph import Call, Node, Result, Settings, calls_behind, operands_of
from vyre.plan.programs import sealed_program
from vyre.plan.requirements import can_fail
from vyre.plan.steps import form_of, is_native
from vyre.spec.definition import Definition

_MAX_CHAIN = 64
"""The most ops in a step. Longer chains gain nothing, and drivers take long to compile them."""

_MAX_LOOPS = {"pointwise": 3, "local": 1, "reductive": 1}
"""The most loops in a chain, by the behaviour of its last op. A driver copies the chain for each
element that an invocation handles, and its time to compile grows much faster than the loops."""


def groups(results: Sequence[Node], limits: Limits) -> list[tuple[Call, ...]]:
    """Returns the calls of each step, in order.

    Going backwards from the results, a call joins the group of its users if they are all in one.
    """
    found: dict[Call, list[Call]] = {}
    users: dict[Node, set[Call | None]] = {node: {None} for node in results}
    for call in reversed(calls_behind(results)):
        root, *others = users.get(Result(call), {None})
        if root is None or others or not _may_join(call, found[root], limits):
            root = call
        found.setdefault(root, []).insert(0, call)
        for arg in call.args:
            users.setdefault(arg, set()).add(root)
    return [tuple(group) for group in reversed(found.values())]


def _may_join(call: Call, group: Sequence[Call], limits: Limits) -> bool:
    root = group[-1]
    if not call.op.elementwise or call.is_view or root.is_view or len(group) >= _MAX_CHAIN:
        return False
    if is_native(call) or is_native(root):
        return False
    if can_fail(call) and not call.results[0].known:
        # The chain may turn out to broadcast it, perhaps to no elements, which would hide an error.
        return False
    written = 1 + any(map(can_fail, (call, *group)))
    if not root.op.elementwise:
        # Such an op may load an element twice or never, so it cannot check its operands for it.
        if root.op.behaviour not in ("local", "reductive") or len(root.args) > 1 or can_fail(call):
            return False
        program = sealed_program(root.op, root.settings, *form_of(root, limits))
        if (name := program.inputs[0].name) in program.counted or not program.widest_loads[name]:
            return False
        written = sum(not b.role.local and b.role is not Role.INPUT for b in program.buffers)
    chain = [each for each in (call, *group) if each.op.elementwise]
    linked = [(each.op, each.settings) for each in chain]
    if sum(_loops(op, settings) for op, settings in linked) > _MAX_LOOPS[root.op.behaviour]:
        return False
    # Local arrays are written, and the code that stands for a load may write nothing.
    arrays = sum(_private_bytes(x.op, x.settings, form_of(x, limits).variant) for x in chain)
    if arrays > (MAX_PRIVATE_BYTES if root.op.elementwise else 0):
        return False
    computed = root.results[0] if root.op.elementwise else root.args[0].meta
    tables = len({table for op, settings in linked for table in _tables(op, settings)})
    fits = len(operands_of([call, *group])) + tables + written <= limits.buffers
    # Every operand is broadcast to the chain's one shape, so a smaller call would be repeated.
    return fits and call.results[0].shape == computed.shape


@lru_cache(4096)
def _loops(op: Definition, settings: Settings) -> int:
    if is_long(op, dict(settings)):
        return 1  # Such a kernel is copied once for a whole block.
    nodes = list(all_nodes(without_debugging(sealed_program(op, settings))))
    hidden = any(isinstance(each, Apply) and is_loop(each) for each in nodes)
    return sum(isinstance(each, Loop) for each in nodes) + hidden


@lru_cache(4096)
def _private_bytes(op: Definition, settings: Settings, variant: str | None) -> int:
    """Returns the memory that the local arrays of an elementwise op take."""
    program = sealed_program(op, settings, variant)
    return private_bytes(program, passes(program)[0])


def _tables(op: Definition, settings: Settings) -> list[bytes]:
    """Returns the constant buffers that an elementwise op binds."""
    if not (op.constants or op.dependencies):
        return []
    return [
        each.data for each in sealed_program(op, settings).buffers if each.role is Role.CONSTANT
    ]
