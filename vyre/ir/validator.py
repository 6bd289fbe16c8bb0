"""The validator. A program that passes means one thing, and every backend can lower it."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from weakref import WeakSet

from vyre.errors import Fault, Rejected, VyreError
from vyre.ir import nodes as n
from vyre.ir import reports
from vyre.ir.bodies import Checker
from vyre.ir.byte_products import TEAM, TILE_PRODUCTS
from vyre.ir.operators import u32
from vyre.ir.schedule import SIZE_OPERATORS
from vyre.ir.tree import ACCESSES, Node, all_steps, children, passes, reach, walk
from vyre.ir.types import FLOATS, SCALARS, VALUES, Type
from vyre.ir.uniformity import divergent_meetings

MAX_NODES = 100_000
MAX_INLINED_NODES = 500_000
"""Of a pass, once a driver has put each function in the place of its calls."""
MAX_NESTING = 64
MAX_CALL_DEPTH = 32
MAX_GROUP_SIZE = 1024
MAX_PRIVATE_BYTES = 8_192
MAX_WORKGROUP_BYTES = 32_768
_MAX_LOCAL_BYTES = {n.Role.WORKGROUP: MAX_WORKGROUP_BYTES, n.Role.PRIVATE: MAX_PRIVATE_BYTES}

_SPELLING = re.compile(r" ?([-+*/%&|^~!<>]|<<|>>|[<>=!]=|[A-Za-z_][A-Za-z0-9_]{0,63}) ?")
"""What an intrinsic may be: one operator or one bare name."""

_DERAILING = ("call-depth", "too-large", "unknown-op", "unknown-buffer", "type-mismatch")
"""The faults after which the analysis of uniformity could not follow calls or look buffers up."""

_valid: WeakSet[n.Program] = WeakSet()
_TITLE = re.compile(r"[A-Za-z0-9_.@+ ]{1,200}")


def layer(op: str) -> int:
    """1 for primitives, 3 for engines, 2 for the compounds between them."""
    return {"primitive": 1, "engine": 3}.get(op.partition(".")[0], 2)


def validate(program: n.Program) -> list[Fault]:
    """Everything that is wrong with a program: nothing, if it is valid."""
    if not isinstance(program, n.Program):
        raise VyreError(f"{program!r:.80} is no Program", "pass what an op's .program() gives")
    if faults := _check_extent(program):
        return faults
    check = Checker(program)
    _check_names(check)
    _check_buffers(check)
    _check_steps(check, program.steps)
    for function in program.functions:
        _check_function(check, function)
    _check_calls(check)
    if not any(fault.id in _DERAILING for fault in check.faults):
        _check_uniformity(check)
    return list(dict.fromkeys(check.faults))


def require_valid(program: n.Program) -> n.Program:
    """The program itself, or an error that lists its faults."""
    if getattr(program, "is_known_valid", False):
        return program
    # A look-up hashes the whole tree, so one that has never been hashed is measured first.
    hashed = "_hash" in getattr(program, "__dict__", ())
    safe = isinstance(program, n.Program) and (hashed or not _check_extent(program))
    if not (safe and program in _valid) and (faults := validate(program)):
        raise Rejected(faults)
    _valid.add(program)
    return program


def workgroup_bytes(program: n.Program, kernel: n.Pass) -> int:
    """The workgroup memory that a pass takes, with what its collectives exchange through."""
    return _local_bytes(program, kernel)[n.Role.WORKGROUP]


def private_bytes(program: n.Program, kernel: n.Pass) -> int:
    """The memory that the arrays of one invocation of a pass take."""
    return _local_bytes(program, kernel)[n.Role.PRIVATE]


def _local_bytes(program: n.Program, kernel: n.Pass) -> dict[n.Role, int]:
    names, exchanged = set(), set()
    for node in reach(kernel.body, program.function):
        if isinstance(node, ACCESSES):
            names.add(node.buffer)
        elif isinstance(node, n.Collective):
            exchanged.add(max(4, node.type.size))
    used = {n.Role.WORKGROUP: kernel.group_size * sum(exchanged), n.Role.PRIVATE: 0}
    for buffer in program.buffers:
        if buffer.role.local and buffer.name in names:
            used[buffer.role] += -(-buffer.fixed_bytes // 16) * 16
    return used


def _check_extent(program: n.Program) -> list[Fault]:
    """Runs first and without recursion, so that no later rule meets a tree that is too large."""
    level: list[Node | n.Step] = [*program.steps]
    level += [stmt for function in program.functions for stmt in function.body]
    level += [buffer.length for buffer in program.buffers if buffer.length]
    level += [requirement.condition for requirement in program.requirements]
    count = len(level) + len(program.buffers) + len(program.functions)
    for _ in range(MAX_NESTING):
        below: list[Node | n.Step] = []
        for node in level:
            below += _below(node)
            if count + len(below) > MAX_NODES:
                problem = f"the program has over {MAX_NODES:,} nodes"
                return [Fault("too-large", problem, "unroll less, or split it into several ops")]
        count, level = count + len(below), below
    if not level:
        return []
    problem = f"the program nests deeper than {MAX_NESTING}"
    return [Fault("too-deep", problem, "move inner parts to variables or helper functions")]


def _below(node: Node | n.Step) -> Iterable[Node | n.Step]:
    match node:
        case n.Pass():
            return (node.groups, *node.body)
        case n.Repeat():
            return (node.times, *node.steps)
        case n.Clear():
            return ()
    return children(node)


def _check_names(check: Checker) -> None:
    program = check.program
    if not _TITLE.fullmatch(program.name):
        check.fault("bad-name", f"{program.name!r} is no program name", "use an op's id")
    counters = [step.counter for step in all_steps(program.steps) if isinstance(step, n.Repeat)]
    bound = [b.name for b in program.buffers] + [p.name for p in program.parameters] + counters
    functions = [function.name for function in program.functions]
    for names in (bound, functions, [kernel.name for kernel in passes(program)]):
        for name, count in Counter(names).items():
            check.name(name)
            if count > 1:
                check.fault("repeated-name", f"{name!r} is defined {count} times", "rename one")
    for param in program.parameters:
        check.expect(f"parameter {param.name!r}", param.type, *SCALARS, *FLOATS)
    check.parameters |= dict.fromkeys(counters, Type.U32)


def _check_buffers(check: Checker) -> None:
    program = check.program
    known = {b.name for b in program.inputs} | {p.name for p in program.parameters}
    for buffer in program.buffers:
        check.at = buffer.at
        name = repr(buffer.name)
        least = 4 if buffer.role is n.Role.PRIVATE else 1
        allowed = (type for type in (*VALUES, Type.BYTES) if type.size >= least)
        check.expect(f"buffer {name}", buffer.type, *allowed)
        if buffer.role.writable != (buffer.length is not None):
            fix = "give a length to writable buffers and to no others"
            check.fault("bad-buffer", f"the length of {name} does not suit its role", fix)
        elif buffer.data and (
            buffer.role is not n.Role.CONSTANT or len(buffer.data) % (buffer.type.size or 1)
        ):
            fix = "give data to constants only, in whole elements"
            check.fault("bad-buffer", f"the data of {name} does not suit it", fix)
        elif buffer.role.local and not (
            isinstance(buffer.length, n.Literal) and buffer.length.value > 0
        ):
            check.fault("zero-size", f"{name} has no fixed length above 0", "give it one")
        elif buffer.length:
            _check_size(check, buffer.length, known)
        known.add(buffer.name)
    for requirement in program.requirements:
        _check_size(check, requirement.condition, known, Type.BOOL)
    _check_reports(check)


def _check_reports(check: Checker) -> None:
    program = check.program
    if any(failure.record for failure in program.failures):
        _check_report(check, reports.FAILURE_OFFSETS, Type.I64)
    if program.failures:
        _check_report(check, reports.FAILURES, Type.U32, u32(len(program.failures)))
    if program.counted:
        _check_report(check, reports.LENGTHS, Type.U32, u32(len(program.counted)))
    for name in (*program.counted, *filter(None, (each.of for each in program.failures))):
        check.buffer(name)


def _check_report(check: Checker, name: str, type: Type, length: n.Expr | None = None) -> None:
    found = check.program.buffer.get(name)
    if (
        found is None
        or (found.role, found.type, found.clear) != (n.Role.OUTPUT, type, True)
        or length not in (None, found.length)
    ):
        fix = f"add a cleared output of {type} with that name, of the length that it needs"
        check.fault("bad-buffer", f"the program has no {name!r} to report in", fix)


def _check_size(check: Checker, size: n.Expr, known: set[str], type: Type = Type.U32) -> None:
    before = len(check.faults)
    check.expression(size, {})
    check.expect("a size", size.type, type)
    if len(check.faults) == before and not all(_on_host(node, known) for node in walk([size])):
        fix = "apply + - * // %, min, max and if to constants, parameters and earlier lengths"
        check.fault("bad-size", "a size is not known before the kernels run", fix)


def _on_host(node: Node, known: set[str]) -> bool:
    match node:
        case n.Literal(_, type) | n.Param(_, type) | n.Apply(_, _, type) if type.floating:
            return False
        case n.Length(name) | n.Param(name):
            return name in known
        case n.Apply():
            return node.op in SIZE_OPERATORS and (node.op != "not" or node.type is Type.BOOL)
    return isinstance(node, n.Literal)


def _check_steps(
    check: Checker, steps: Iterable[n.Step], counters: frozenset[str] = frozenset()
) -> None:
    program = check.program
    known = {*program.buffer, *(param.name for param in program.parameters), *counters}
    for step in steps:
        check.at = step.at
        if isinstance(step, n.Pass):
            _check_size(check, step.groups, known)
            _check_pass(check, step, known)
            continue
        cleared = step.buffer if isinstance(step, n.Clear) else step.flag
        buffer = None if cleared is None else check.buffer(cleared, written=True)
        if buffer and buffer.role.local:
            check.fault("bad-buffer", f"{cleared!r} lasts for one pass", "use a scratch buffer")
        if isinstance(step, n.Repeat):
            if buffer and (buffer.length != u32(1) or buffer.type.size > 4):
                problem = f"the flag {buffer.name!r} is not one word"
                check.fault("bad-buffer", problem, "make it a U32 of length 1")
            _check_size(check, step.times, known)
            _check_steps(check, step.steps, counters | {step.counter})


def _check_pass(check: Checker, kernel: n.Pass, known: set[str]) -> None:
    program, size = check.program, kernel.group_size
    if not 0 < size <= MAX_GROUP_SIZE:
        id = "zero-size" if size <= 0 else "group-too-large"
        check.fault(id, f"{kernel.name} has workgroups of {size}", f"use 1 to {MAX_GROUP_SIZE}")
    for role, used in _local_bytes(program, kernel).items():
        if used > _MAX_LOCAL_BYTES[role]:
            problem = f"{kernel.name} takes {used:,} bytes of {role} memory"
            check.fault(f"{role}-memory", problem, f"keep it to {_MAX_LOCAL_BYTES[role]:,}")
    for node in reach(kernel.body, program.function):
        match node:
            case n.Param(name) if name in check.parameters and name not in known:
                check.fault("unknown-variable", f"{name!r} is used outside its repeat", "move it")
            case n.Collective(op, _, width) if (
                width.bit_count() != 1
                or width < 0
                or size % width
                or (op == "peers" and width > 32)
                or (op in TILE_PRODUCTS and width != TEAM)
            ):
                fix = (
                    "use a power of two that divides the workgroup size: "
                    f"for peers at most 32, and for a product {TEAM}"
                )
                check.fault("bad-width", f"{op} has teams of {width} in groups of {size}", fix)
    check.body(kernel.body, (), Type.VOID)


def _check_function(check: Checker, function: n.Function) -> None:
    check.at = function.at
    program, op = check.program, function.op
    if op is not None and op != program.name and op not in program.dependencies:
        check.fault("undeclared-dependency", f"{op!r} is called", "add it to dependencies")
    check.expect(f"the result of {function.name}", function.result, *VALUES, Type.VOID)
    for intrinsic in function.intrinsics:
        if not _SPELLING.fullmatch(intrinsic.spelling):
            problem = f"{intrinsic.spelling!r} is no intrinsic"
            check.fault("bad-name", problem, "give one operator or one bare function name")
    if function.result is not Type.VOID and not always_returns(function.body):
        problem = f"{function.name} can end without a result"
        check.fault("missing-return", problem, "end every path with a return")
    check.body(function.body, function.args, function.result)


def always_returns(body: Iterable[n.Stmt]) -> bool:
    """Whether every path through a block meets a return."""
    return any(
        isinstance(stmt, n.Return)
        or (isinstance(stmt, n.If) and always_returns(stmt.then) and always_returns(stmt.otherwise))
        for stmt in body
    )


def _check_calls(check: Checker) -> None:
    check.at = None
    program = check.program
    for op in program.dependencies:
        if layer(op) > layer(program.name):
            problem = f"{program.name} is in layer {layer(program.name)} and depends on {op!r}"
            check.fault("upward-dependency", problem, "depend on its own layer or a lower one")
    callees = {
        function.name: {node.function for node in walk(function.body) if type(node) is n.Call}
        for function in program.functions
    }
    level = set(callees)
    for _ in range(MAX_CALL_DEPTH):
        level = {callee for name in level for callee in callees.get(name, ())}
    if level:
        problem = f"{min(level)} is recursive, or is called over {MAX_CALL_DEPTH} calls deep"
        check.fault("call-depth", problem, "use a loop")
    elif any(size > MAX_INLINED_NODES for size in _inlined_sizes(program)):
        problem = f"with its calls inlined, a pass has over {MAX_INLINED_NODES:,} nodes"
        check.fault("too-large", problem, "call its functions in a loop")


def _inlined_sizes(program: n.Program) -> list[int]:
    @cache
    def of_function(name: str) -> int:
        return of_body(program.function[name].body) if name in program.function else 0

    def of_body(body: n.Block) -> int:
        return sum(1 + (of_function(x.function) if type(x) is n.Call else 0) for x in walk(body))

    return [of_body(kernel.body) for kernel in passes(program)]


def _check_uniformity(check: Checker) -> None:
    for kernel in passes(check.program):
        for stmt in divergent_meetings(check.program, kernel):
            check.at = stmt.at
            check.fault(
                "divergent-barrier",
                "only part of a workgroup may reach this barrier or collective",
                "move it out of branches, loops and exits that depend on the invocation",
            )
