"""The benchmark's tensor rows. Their matrices are 4096 square when other operands have 1 GiB."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from vyre_tools.bench.row import EVERYONE, Entry, Row, same
from vyre_tools.bench.workloads import Work, uniform

_BRIEF = 10
"""The call multiplier for ops of about 50 microseconds, which a sample's final wait would swamp."""


def nbytes_for_side(side: int) -> int:
    """Returns the size of the other rows' operands at which the matrices have this side."""
    return 64 * side * side


def squares(nbytes: int, dtype: Any, count: int) -> list[Any]:
    """Returns random matrices, for a run whose other operands have `nbytes`."""
    side = math.isqrt(nbytes // nbytes_for_side(1))
    drawn = uniform(*[dtype] * count)((side * side + 1) * np.dtype(dtype).itemsize + 8).operands
    return [each[: side * side].reshape(side, side) for each in drawn]


def _floats(nbytes: int) -> Work:
    a, b = squares(nbytes, np.float32, 2)
    return Work([a, b], a @ b)


def _lines(name: str, entries: dict[str, Entry], on_cpu: Callable[..., Any], *extras: float) -> Row:
    """Returns a row on one float matrix. `on_cpu` is NumPy's entry, and in float64 the
    reference.
    """

    def work(nbytes: int) -> Work:
        x = squares(nbytes, np.float32, 1)[0] * 8
        rest = [np.full(len(x), each, np.float32) for each in extras]
        return Work([x, *rest], on_cpu(x.astype(np.float64), *rest), x.nbytes)

    inexact = () if name == "transpose" else (*entries, "NumPy")
    return Row(
        name, work, entries, inexact=inexact, calls=_BRIEF, crossover_only=same(on_cpu, "NumPy")
    )


def _transposed(x: Any) -> Any:
    """A transpose alone is a view in every library. To flatten it, each must copy it."""
    return x.T.reshape(-1)


def _softmax(x: Any) -> Any:
    return (powers := np.exp(x - x.max(1, keepdims=True))) / powers.sum(1, keepdims=True)


def _layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    centred = x - x.mean(1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(1, keepdims=True) + 1e-5) * weight + bias


def rows() -> list[Row]:
    """Returns the row for a product of floats, and then those for memory-bound ops."""
    return [
        Row(
            "matmul-f32",
            _floats,
            same(operator.matmul, "vyre", "CuPy", "PyTorch"),
            inexact=EVERYONE,
            crossover_only=same(np.matmul, "NumPy"),
        ),
        _lines("transpose", same(_transposed, "vyre", "PyTorch"), _transposed),
        _lines(
            "softmax",
            {"vyre": lambda ops, x: ops.tensor.softmax(x), "PyTorch": lambda _, x: x.softmax(-1)},
            _softmax,
        ),
        _lines(
            "layer-norm",
            {
                "vyre": lambda ops, *operands: ops.tensor.layer_norm(*operands),
                "PyTorch": lambda torch, x, *rest: torch.layer_norm(x, x.shape[1:], *rest),
            },
            _layer_norm,
            0.5,
            3,
        ),
    ]
