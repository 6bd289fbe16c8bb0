"""The kinds of everyday work, each of which draws its own shapes, axes and strides."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import vyre
from vyre_tools.bench.sweep.tasks import Draws, Entry, Task, calling, made

_View = Callable[[Any], Any]
_Shape = tuple[int, ...]
_MIXED = ("float32", "int32", "float32", "int64")
_FLOATS = ("float32",)
_LIBRARIES = ("vyre", "PyTorch", "CuPy", "NumPy")
_MOST_TERMS = 5000
"""A stack of products has at most this many terms for each element of the largest operand."""


def _alike(function: Callable[..., Any], *views: _View) -> dict[str, Entry]:
    return dict.fromkeys(_LIBRARIES, calling(function, *views))


def _as_it_is(x: Any) -> Any:
    return x


def _laid_out(draws: Draws, rows: int, columns: int) -> tuple[str, _Shape, _View]:
    """Returns how a matrix lies in memory, the shape of that memory, and the view of it."""
    match draws.one_of("", "", "", "", " transposed", " sliced"):
        case " transposed":
            return " transposed", (columns, rows), lambda x: x.T
        case " sliced" if columns > 8:
            return " sliced", (rows, columns), lambda x: x[:, 1:]
    return "", (rows, columns), _as_it_is


def _product(kind: str, draws: Draws, dtype: str, stack: _Shape, *sides: int) -> Task:
    rows, depth, columns = sides
    a, b = draws.one_of(*[("a", "b")] * 3, *[("a", "b.T")] * 2, ("a.T", "b"))
    shapes = (rows, depth)[:: 1 if a == "a" else -1], (depth, columns)[:: 1 if b == "b" else -1]
    views = [(lambda x: x.mT) if ".T" in each else _as_it_is for each in (a, b)]
    entries = _alike(lambda _, x, y: x @ y, *views)
    if "int" in dtype:
        del entries["PyTorch"]  # It has no product of integers on a GPU.
    label = " x ".join(map(str, (*stack, *sides))) + f", {a} @ {b}"
    operands = made(*(draws.data(dtype, *stack, *each) for each in shapes))
    tolerance = 1e-2 if dtype == "float16" else 1e-3
    return Task(kind, label, dtype, operands, entries, tolerance, math.prod((*stack, *sides)))


def _thin_product(draws: Draws, dtype: str) -> Task:
    sides = draws.between(1, 16), draws.side(), draws.side()
    return _product("thin product", draws, dtype, (), *sides[:: draws.one_of(1, 1, -1)])


def _any_product(draws: Draws, dtype: str) -> Task:
    rows, depth, columns = (draws.side() for _ in range(3))
    largest = max(
        rows * depth, depth * columns, rows * columns, rows * depth * columns // _MOST_TERMS
    )
    count = draws.size // largest
    stack = draws.one_of((), (), (count,) if count > 1 else ())
    return _product("product", draws, dtype, stack, rows, depth, columns)


def _long_product(draws: Draws, dtype: str) -> Task:
    rows, columns = draws.between(1, 64), draws.between(1, 64)
    return _product("long product", draws, dtype, (), rows, draws.size // (rows + columns), columns)


def _sum(draws: Draws, dtype: str) -> Task:
    rows, columns = draws.matrix(2, draws.size // 2)
    (how, shape, view), axis = _laid_out(draws, rows, columns), draws.one_of(0, 0, 1, 1, None)
    name = draws.one_of("sum", "mean") if "float" in dtype else "sum"
    entries = _alike(lambda _, x: getattr(x, name)(axis), view)
    label = f"{name} of {rows} x {columns}{how}, axis {axis}"
    return Task("sum", label, dtype, made(draws.data(dtype, *shape)), entries, 1e-3)


def _softmax(xp: Any, x: Any) -> Any:
    return (powers := xp.exp(x - x.max(-1, keepdims=True))) / powers.sum(-1, keepdims=True)


def _layer_norm(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred / xp.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * weight + bias


def _normalisation(draws: Draws, dtype: str) -> Task:
    shape, tensor = draws.matrix(8, 1 << 16), vyre.ops.tensor
    operands = [draws.data(dtype, *shape)]
    calls: list[Callable[..., Any]]
    if (name := draws.one_of("softmax", "layer_norm")) == "softmax":
        calls = [lambda _, x: tensor.softmax(x), lambda _, x: x.softmax(-1), _softmax]
    else:
        operands += (draws.data(dtype, shape[1]) for _ in range(2))
        calls = [
            lambda _, *given: tensor.layer_norm(*given),
            lambda torch, x, *rest: torch.layer_norm(x, shape[1:], *rest),
            _layer_norm,
        ]
    entries = dict(zip(("vyre", "PyTorch", "NumPy"), map(calling, calls), strict=True))
    return Task(
        "normalisation", f"{name} of {shape[0]} x {shape[1]}", dtype, made(*operands), entries
    )


def _function(draws: Draws, dtype: str) -> Task:
    name, data = draws.one_of("gelu", "log", "exp"), draws.data(dtype, draws.size)
    if name == "gelu":
        ours, theirs = vyre.ops.tensor.gelu, lambda torch, x: torch.nn.functional.gelu(x)
        entries = {"vyre": calling(lambda _, x: ours(x)), "PyTorch": calling(theirs)}
    else:
        entries = _alike(lambda xp, x: getattr(xp, name)(x))
    operands = made((lambda: abs(data()) + 1e-3) if name == "log" else data)
    return Task("function", f"{name} of {draws.size}", dtype, operands, entries)


def _two_dozen_ops(x: Any, y: Any) -> Any:
    for _ in range(3):
        x, y = (x * 0.25 + y) * 0.5 - 0.125, (y * x - x) * 0.125 + 0.5
    return y


_compiled_chain = vyre.compile(_two_dozen_ops)


def _chain(draws: Draws, dtype: str) -> Task:
    entries = _alike(lambda _, x, y: _two_dozen_ops(x, y))
    entries["vyre"] = calling(lambda _, x, y: _compiled_chain(x, y))
    operands = made(*(draws.data(dtype, draws.size) for _ in range(2)))
    return Task("chain", f"24 ops on {draws.size}", dtype, operands, entries)


def _rows(draws: Draws, dtype: str) -> Task:
    count, width = draws.matrix(1, 4096)
    height = draws.between(16, draws.largest // width // 2)
    operands = made(draws.data(dtype, height, width), draws.data("int64", count, below=height))
    label = f"{count} rows of {height} x {width}"
    return Task("rows by index", label, dtype, operands, _alike(lambda _, table, at: table[at]))


def _sort(draws: Draws, dtype: str) -> Task:
    entries = _alike(lambda xp, x: xp.sort(x))
    entries["PyTorch"] = calling(lambda torch, x: torch.sort(x).values)
    return Task("sort", str(draws.size), dtype, made(draws.data(dtype, draws.size)), entries)


def _argsort(draws: Draws, dtype: str) -> Task:
    entries = _alike(lambda xp, x: xp.argsort(x, stable=True))
    entries["CuPy"] = calling(lambda cupy, x: cupy.argsort(x))
    return Task("argsort", str(draws.size), dtype, made(draws.data(dtype, draws.size)), entries)


def _waited_for(x: Any) -> Any:
    """The peers wait for a length that the data decide, so vyre must too."""
    return x if x.shape else None


def _unique(draws: Draws, dtype: str) -> Task:
    values = draws.between(16, draws.size)
    entries = _alike(lambda xp, x: xp.unique(x))
    entries["vyre"] = calling(lambda xp, x: _waited_for(xp.unique_values(x)))
    keys = draws.data("int64", draws.size, below=values)
    operands = made(lambda: keys().astype(dtype))
    return Task("unique", f"{draws.size} of {values} values", dtype, operands, entries)


def _one_op(draws: Draws, dtype: str) -> Task:
    rows, columns = draws.matrix(2, draws.size // 2)
    function = draws.one_of(operator.add, operator.sub, operator.mul, operator.lt)
    how, shape, view = _laid_out(draws, rows, columns)
    columns -= how == " sliced"
    other = draws.one_of((rows, columns), (rows, columns), (columns,), (rows, 1), ())
    if other:
        entries = _alike(lambda _, x, y: function(x, y), view)
    else:
        entries = _alike(lambda _, x: function(x, 3), view)
    operands = made(*(draws.data(dtype, *each) for each in (shape, other) if each))
    label = f"{function.__name__} of {rows} x {columns}{how} and {other or 'a number'}"
    return Task("one op", label, dtype, operands, entries)


_Kind = Callable[[Draws, str], Task]
_KINDS: dict[_Kind, tuple[tuple[str, ...], int]] = {
    _thin_product: (_MIXED, 3),
    _any_product: (_MIXED, 3),
    _long_product: (_MIXED, 3),
    _sum: (_MIXED, 3),
    _normalisation: (_FLOATS, 3),
    _function: (_FLOATS, 3),
    _chain: (_FLOATS, 3),
    _rows: (_MIXED, 3),
    _sort: (_MIXED, 1),
    _argsort: (_MIXED, 1),
    _unique: (_MIXED, 1),
    _one_op: (_MIXED, 3),
}
"""The dtypes that each kind takes in turn, and its weight. The three sorts count as one kind."""
_APART: dict[_Kind, tuple[tuple[str, ...], int]] = {
    _any_product: (("float16", "float64"), 2),
    _sum: (("float64",), 1),
    _function: (("float64",), 1),
    _one_op: (("float64",), 1),
}


def sweep(seed: int, rows: int, largest: int, *, apart: bool = False) -> Iterator[Task]:
    """Yields about `rows` tasks, or with `apart` a sixth as many of F16 and F64.

    The sizes of each kind are log-uniform over the three decades up to `largest`, with one in each
    equal part of that range. The dtypes take those parts in turn, so each spans the range too.
    """
    rng, weights = np.random.default_rng([seed, apart]), sum(each for _, each in _KINDS.values())
    for kind, (dtypes, weight) in (_APART if apart else _KINDS).items():
        count = -(-rows * weight // weights)
        for part in rng.permutation(count):
            draws = Draws(rng, (part + rng.random()) / count, largest)
            yield kind(draws, dtypes[part % len(dtypes)])


def pairs(seed: int, largest: int) -> Iterator[Task]:
    """Yields a task of each kind twice, with the same draws: at a tenth of `largest`, then all."""
    for number, (kind, (dtypes, _)) in enumerate(_KINDS.items()):
        for size in (largest // 10, largest):
            yield kind(Draws(np.random.default_rng([seed, 2, number]), 1, size), dtypes[0])
