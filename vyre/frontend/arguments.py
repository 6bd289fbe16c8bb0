"""The arguments of a kernel's calls: which of them the IR sees, and which are compiled in."""

import ast
from collections.abc import Callable, Sequence

from vyre.frontend import values as v
from vyre.frontend.values import Value
from vyre.ir import nodes as n
from vyre.spec.source import KernelError


def rows_of(args: Sequence[Value]) -> list[tuple[Value, ...]]:
    """The operands of each call that some tuples, and single values beside them, stand for."""
    count, *others = {len(arg) for arg in args if isinstance(arg, tuple)} or {1}
    if others or not count:
        raise v.mismatch("the tuples are empty, or differ in length", "give each the same items")
    return [tuple(arg[k] if isinstance(arg, tuple) else arg for arg in args) for k in range(count)]


def at_run_time(value: Value) -> bool:
    """Whether a value is known only when the kernel runs."""
    return isinstance(value, n.Expr) and not isinstance(value, n.Literal)


def _leaves(value: Value) -> list[Value]:
    if isinstance(value, tuple):
        return [leaf for item in value for leaf in _leaves(item)]
    return [value]


def passed(args: Sequence[Value]) -> list[n.Expr]:
    """The arguments that remain in the IR, with tuples flattened."""
    return [v.typed(leaf) for leaf in _leaves(tuple(args)) if at_run_time(leaf)]


def spliced(function: n.Function, args: Sequence[Value]) -> n.Block:
    """A function's body, after the declarations that bind its arguments."""
    pairs = zip(function.args, passed(args), strict=True)
    return (*(n.Let(arg.name, value, at=function.at) for arg, value in pairs), *function.body)


def map_run_time(value: Value, change: Callable[[n.Expr], n.Expr]) -> Value:
    """A value with `change` applied to each part that is known only at run time."""
    if isinstance(value, tuple):
        return tuple(map_run_time(item, change) for item in value)
    if isinstance(value, bool):
        # As keys of a cache, True and 1 would be one.
        return v.typed(value)
    return change(v.typed(value)) if at_run_time(value) else value


def formal_arguments(tree: ast.FunctionDef, count: int) -> list[ast.arg]:
    """A function's formal arguments, which must be plain and `count` in number."""
    args = tree.args
    extras = args.posonlyargs, args.kwonlyargs, args.defaults, args.vararg, args.kwarg
    if any(extras) or tree.decorator_list:
        problem = f"{tree.name} has a decorator, a default or a special argument"
        raise KernelError("syntax", problem, "give it plain arguments only")
    if len({arg.arg for arg in args.args}) < len(args.args):
        raise KernelError("repeated-name", f"{tree.name} repeats an argument", "rename one")
    if len(args.args) != count:
        problem = f"{tree.name} takes {len(args.args)} arguments and gets {count}"
        raise KernelError("bad-call", problem, "make the two agree")
    return args.args
