"""An op's layout: formulas that turn its operands' shapes into its results' and into parameters."""

import ast
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from vyre.errors import VyreError
from vyre.ir.types import Type
from vyre.spec import formulas
from vyre.spec.definition import Constant, Definition, Port
from vyre.spec.formula_functions import RANK, Shape

Arguments = tuple[tuple[str, Any], ...]
"""A call's values for the parameters that select no program."""

UNKNOWN = -1
"""The extent that the data decide, until they have."""
_AXES = "window_axes"
VIEW_FORMULAS = ("first", "view_strides")


def size_of(port: Port) -> str:
    """The formula that counts the elements of an output with a `shape`."""
    return f"{port.name}_size"


def rank_parameter(port: str) -> str:
    """The run-time parameter that counts a port's axes. No name of a spec starts like this."""
    return f"_{port}_axes"


def extent_parameter(port: str, axis: int) -> str:
    """The run-time parameter that holds one of a port's extents. A negative axis counts back."""
    return f"_{port}_extent_{axis}" if axis >= 0 else f"_{port}_extent_back{-axis}"


@lru_cache(1024)
def formulas_of(op: Definition) -> formulas.Formulas:
    """Returns the formulas of an op's helpers, then its own, then those of its outputs."""
    texts = {f"layouts.{name}": text for name, text in op.helper_layouts.items()}
    texts["layout"] = op.layout
    for k, port in enumerate(op.outputs):
        if port.shape:
            shape = f"{port.name}_shape"
            # The line break ends any comment in the formula before the bracket.
            texts[f"outputs.{k}.shape"] = (
                f"{shape} = ({port.shape}\n)\n{size_of(port)} = prod({shape})"
            )
    if op.window and op.window.axes:
        texts["window.axes"] = f"{_AXES} = ({op.window.axes}\n)"
    return formulas.Formulas(texts)


def constants_read(op: Definition) -> Mapping[str, Constant]:
    """The constants that its formulas read. Nothing may give the kernel other values of those."""
    return _constants_read(op) if op.shaped else {}


@lru_cache(1024)
def _constants_read(op: Definition) -> dict[str, Constant]:
    read = formulas_of(op).names_read()
    return {name: value for name, value in op.constants.items() if name in read}


def disagreement(op: Definition, constants: Mapping[str, object]) -> tuple[str, str, str] | None:
    """The name, the problem and the fix, if these would replace a constant that formulas read."""
    for name, value in constants_read(op).items():
        if constants.get(name, value) != value:
            problem = f"the layout of {op.id} reads {name}, so its kernel cannot get another value"
            fix = f"keep {name} as it is, or compute what depends on it in the kernel instead"
            return name, problem, fix
    return None


def parameters_of(op: Definition) -> dict[str, tuple[str, ...]]:
    """The run-time parameters that a kernel gets for each formula: one, or for padded(...) RANK."""
    return _parameters_of(op) if op.shaped and op.passes else {}


@lru_cache(1024)
def _parameters_of(op: Definition) -> dict[str, tuple[str, ...]]:
    return {
        name: tuple(f"{name}_{k}" for k in range(RANK)) if _is_padded(tree) else (name,)
        for name, tree in formulas_of(op).named.items()
    }


def _is_padded(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Call) and ast.unparse(tree.func) == "padded"


def _scope(op: Definition, arguments: Arguments, shapes: Iterable[Shape]) -> formulas.Scope:
    opened = (tuple(formulas.OPEN if e == UNKNOWN else e for e in shape) for shape in shapes)
    arrays = {
        port.name: formulas.array(each) for port, each in zip(op.inputs, opened, strict=False)
    }
    return _scope_of(op, arguments, arrays)


def _scope_of(op: Definition, arguments: Arguments, arrays: Mapping[str, object]) -> formulas.Scope:
    return formulas.Scope(formulas_of(op), given_to_formulas(op, arguments, arrays), op.id)


def given_to_formulas(
    op: Definition, arguments: Arguments, arrays: Mapping[str, object]
) -> dict[str, object]:
    """The names that the formulas of a call can read."""
    own = dict(op.domain._constants) if op.domain else {}
    domain = SimpleNamespace(**{name: own.get(name, 0) for name in formulas.OF_A_DOMAIN})
    return {"domain": domain, **constants_read(op), **arrays, **dict(arguments)}


def result_shapes(
    op: Definition, arguments: Arguments, shapes: Iterable[Shape]
) -> dict[str, Shape]:
    """Checks a call, and gives the shape of each output that has a formula for it."""
    scope, found = _scope(op, arguments, shapes), {}
    for port in (port for port in op.outputs if port.shape):
        if (shape := scope[f"{port.name}_shape"]) is formulas.OPEN:
            problem = f"{op.id} needs a length that the data decide, and vyre.compile has no data"
            raise VyreError(problem, "call it outside the compiled function")
        least = UNKNOWN if port.counted else 0
        if not isinstance(shape, tuple) or not all(
            each is formulas.OPEN or (isinstance(each, int) and each >= least) for each in shape
        ):
            problem = f"{port.name} of {op.id} would have the shape {shape!s:.80}"
            raise VyreError(problem, "make its spec give a tuple of extents")
        found[port.name] = tuple(UNKNOWN if each is formulas.OPEN else int(each) for each in shape)
    return found


def values(
    op: Definition, arguments: Arguments, shapes: Iterable[Shape], wanted: Collection[str]
) -> dict[str, int]:
    """A call's values for the `wanted` parameters of a program."""
    found = {name: value for name, value in arguments if name in wanted}
    if not (op.shaped and op.passes):
        return found
    scope = _scope(op, arguments, shapes)
    for port in (*op.inputs, *op.outputs):
        if rank_parameter(port.name) in wanted:
            shape = scope[f"{port.name}_shape"] if port.shape else scope[port.name].shape
            found |= {x: number for x, number in of_shape(port.name, shape).items() if x in wanted}
    for name, parts in parameters_of(op).items():
        if parts[0] in wanted:
            numbers = scope[name] if len(parts) > 1 else (scope[name],)
            if not all(isinstance(each, int) for each in numbers):
                problem = f"the kernel of {op.id} reads {name}, which is {scope[name]!s:.80}"
                raise VyreError(problem, "make that formula an integer, or padded(...) of some")
            found |= dict(zip(parts, map(_as_unsigned, numbers), strict=True))
    return found


def of_shape(port: str, shape: Shape) -> dict[str, int]:
    """The parameters that describe a port's shape.

    An axis that the port lacks has the extent 0, until the program's requirement refuses it.
    """
    axes = range(-len(shape), len(shape))
    extents = {extent_parameter(port, k): shape[k] if k in axes else 0 for k in range(-RANK, RANK)}
    return extents | {rank_parameter(port): len(shape)}


def _as_unsigned(number: int) -> int:
    """A negative stride wraps. A number that 32 bits cannot hold stays too large for them."""
    return Type.U32.wrap(number) if abs(number) <= Type.U32.max else abs(number)


def independent_axes(
    op: Definition, arguments: Arguments, shapes: Iterable[Shape]
) -> tuple[tuple[Any, ...], ...]:
    """What the window's `axes` says of a call: for each, its place in each input and the result."""
    if not (op.window and op.window.axes):
        return ()
    return tuple(_scope(op, arguments, shapes)[_AXES])


def swapped(
    op: Definition, port: str, arguments: Arguments, shapes: Iterable[Shape]
) -> Arguments | None:
    """The arguments that give the same elements if an input's last two axes are swapped, if any."""
    if not op.shaped or (name := f"swapped_{port}") not in formulas_of(op).named:
        return None
    changes = _scope(op, arguments, shapes)[name]
    return None if changes is None else tuple((dict(arguments) | dict(changes)).items())


def rereads(op: Definition, port: str, arguments: Arguments, shapes: Iterable[Shape]) -> int:
    """How many times a call reads each element of an input, if the layout says so, or else 1."""
    if not op.shaped or (name := f"rereads_{port}") not in formulas_of(op).named:
        return 1
    if not isinstance(count := _scope(op, arguments, shapes)[name], int):
        raise VyreError(f"{name} of {op.id} is {count!s:.80}", "make that formula an integer")
    return count


def view(
    op: Definition, arguments: Arguments, shape: Shape, strides: Shape
) -> tuple[int, Shape] | None:
    """Where the result of a view op starts in its operand, and its strides, if it has any."""
    scope = _scope_of(op, arguments, {op.inputs[0].name: formulas.array(shape, strides)})
    first, found = (scope[name] for name in VIEW_FORMULAS)
    if found is None:
        return None
    if not isinstance(found, tuple) or not all(isinstance(each, int) for each in (first, *found)):
        problem = f"{op.id} would be the view from {first!s:.40} with the strides {found!s:.80}"
        raise VyreError(problem, "make its spec give an integer, and a tuple of them")
    return first, found
