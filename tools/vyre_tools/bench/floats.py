"""The benchmark's rows for flat arrays of F32."""

from collections.abc import Callable
from typing import Any

import numpy as np

import vyre
from vyre_tools.bench.row import EVERYONE, RIVALS, Entry, Row, same
from vyre_tools.bench.workloads import Work, summands, uniform

_one, _pair = uniform(np.float32), uniform(np.float32, np.float32)


def _chain(x: Any, y: Any) -> Any:
    """Applies 24 elementwise ops."""
    for _ in range(4):
        x = ((x * y + 0.25) * 0.5 - y) * 0.75 + y
    return x


def _activations(nbytes: int) -> Work:
    return Work([_one(nbytes).operands[0] * 6 - 3])


def _for_gelu(nbytes: int) -> Work:
    from scipy.special import ndtr

    (x,) = _activations(nbytes).operands
    return Work([x], x * ndtr(x))


def _prefixes(nbytes: int) -> Work:
    (x,) = summands(nbytes).operands
    return Work([x], x.cumsum(dtype=np.float64).astype(np.float32))


def _function(name: str, work: Callable[[int], Work], inexact: tuple[str, ...] = EVERYONE) -> Row:
    entries: dict[str, Entry] = {"vyre": lambda ops, x: getattr(ops.tensor, name)(x)}
    entries |= dict.fromkeys(RIVALS, lambda xp, x: getattr(xp, name)(x))
    return Row(f"float-{name}", work, entries, inexact=inexact)


def rows() -> list[Row]:
    """Returns the rows for arithmetic, for functions and for sums."""
    return [
        Row("float-add", _pair, same(lambda x, y: x + y, *EVERYONE)),
        Row("float-mul", _pair, same(lambda x, y: x * y, *EVERYONE)),
        Row("float-div", _pair, same(lambda x, y: x / y, *EVERYONE)),
        _function("sqrt", _one, inexact=()),
        Row("float-chain", _pair, same(vyre.compile(_chain), "vyre") | same(_chain, *RIVALS)),
        _function("exp", _activations),
        _function("log", _one),
        _function("tanh", _activations),
        Row(
            "float-gelu",
            _for_gelu,
            {
                "vyre": lambda ops, x: ops.tensor.gelu(x),
                "PyTorch": lambda torch, x: torch.nn.functional.gelu(x),
            },
            needs="scipy",
            inexact=EVERYONE,
        ),
        Row(
            "float-sum",
            summands,
            {"vyre": lambda ops, x: ops.collection.reduce(x)}
            | dict.fromkeys(RIVALS, lambda xp, x: xp.sum(x)),
            inexact=RIVALS,
        ),
        Row(
            "float-scan",
            _prefixes,
            {"vyre": lambda ops, x: ops.collection.scan(x)}
            | same(lambda x: x.cumsum(0), "CuPy", "PyTorch"),
            inexact=RIVALS,
        ),
    ]
