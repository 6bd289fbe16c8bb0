"""The benchmark's tensor rows. Their matrices are 4096 square when other operands have 1 GiB."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import vyre
from vyre.matmul_certificate import TILE
from vyre_tools.bench.row import EVERYONE, Entry, Prepared, Row, same
from vyre_tools.bench.workloads import Work, uniform

_PRIME = 2**31 - 19
_P, _K = 5, 8
_LOW = 0.1**0.5
"""The fraction of each operand's tiles with a low valuation. A tenth of the pairs then
contribute.
"""
_PROBES = 16
_BRIEF = 10
"""The call multiplier for ops of about 50 microseconds, which a sample's final wait would swamp."""


def nbytes_for_side(side: int) -> int:
    """Returns the size of the other rows' operands at which the matrices have this side."""
    return 64 * side * side


def _squares(nbytes: int, dtype: Any, count: int) -> list[Any]:
    side = math.isqrt(nbytes // nbytes_for_side(1))
    drawn = uniform(*[dtype] * count)((side * side + 1) * np.dtype(dtype).itemsize + 8).operands
    return [each[: side * side].reshape(side, side) for each in drawn]


def _probed(matrix: Any, modulus: int | None = None, probes: Any = None) -> Any:
    """Multiplies a matrix by a few random columns, to check a product by Freivalds' method."""
    if probes is None:
        probes = np.random.default_rng(0).integers(0, 1 << 16, (len(matrix), _PROBES))
    if modulus is None:
        return matrix @ probes.astype(matrix.dtype)
    high, low = (matrix.astype(np.int64) @ half % modulus for half in np.divmod(probes, 1 << 16))
    return ((high << 16) + low) % modulus


def _product(a: Any, b: Any, modulus: int | None = None) -> Work:
    return Work([a, b], _probed(a, modulus, _probed(b, modulus)))


def _plain(dtype: Any, nbytes: int) -> Work:
    return _product(*_squares(nbytes, dtype, 2))


def _floats(nbytes: int) -> Work:
    a, b = _squares(nbytes, np.float32, 2)
    return Work([a, b], a @ b)


def _residues(modulus: int, nbytes: int) -> Work:
    a, b = _squares(nbytes, np.uint32, 2)
    return _product(a % modulus, b % modulus, modulus)


def _mostly_divisible(nbytes: int) -> Work:
    """Returns operands whose tiles have a least valuation of 1 or k - 1. Only pairs of 1 count."""
    rng, operands = np.random.default_rng(1), []
    for matrix in _squares(nbytes, np.uint32, 2):
        tiles = -(-len(matrix) // TILE)
        factors = np.where(rng.random((tiles, tiles)) < _LOW, _P, _P ** (_K - 1))
        spread = factors.repeat(TILE, 0).repeat(TILE, 1)[: len(matrix), : len(matrix)]
        operands.append((matrix * spread % _P**_K).astype(np.uint32))
    return _product(operands[0], operands[1], _P**_K)


def _in_domain(name: str, work: Callable[[int], Work], modulus: int, **parameters: int) -> Row:
    def prepare(_: Any, *operands: Any) -> Callable[[], Any]:
        domain = vyre.domain("padic" if "k" in parameters else "finite_field", **parameters)
        a, b = (vyre.asarray(each, domain=domain) for each in operands)
        return lambda: a @ b

    return Row(
        name, work, {"vyre": Prepared(prepare)}, comparable=partial(_probed, modulus=modulus)
    )


def _lines(name: str, entries: dict[str, Entry], on_cpu: Callable[..., Any], *extras: float) -> Row:
    """Returns a row on one float matrix. `on_cpu` is NumPy's entry, and in float64 the
    reference.
    """

    def work(nbytes: int) -> Work:
        x = _squares(nbytes, np.float32, 1)[0] * 8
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
    """Returns the rows for matrix products, and then those for memory-bound ops."""
    matmul = partial(
        Row, entries=same(operator.matmul, "vyre", "CuPy"), crossover_only=same(np.matmul, "NumPy")
    )
    return [
        matmul("matmul-u32", partial(_plain, np.uint32), comparable=_probed),
        matmul("matmul-i32", partial(_plain, np.int32), comparable=_probed, headline=False),
        matmul("matmul-i64", partial(_plain, np.int64), comparable=_probed),
        matmul(
            "matmul-f32",
            _floats,
            entries=same(operator.matmul, "vyre", "CuPy", "PyTorch"),
            inexact=EVERYONE,
        ),
        _in_domain("matmul-mod-p", partial(_residues, _PRIME), _PRIME, p=_PRIME),
        _in_domain("matmul-padic", partial(_residues, _P**_K), _P**_K, p=_P, k=_K),
        _in_domain("matmul-padic-skip", _mostly_divisible, _P**_K, p=_P, k=_K),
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
