"""The benchmark's rows of exact algebra. At 1 GiB a matrix is 4096 square, and a line as large.

python-flint and galois would take many minutes there, so they race only vyre's backend `cpu`.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

import vyre
from vyre.matmul_certificate import TILE
from vyre_tools.bench import modular
from vyre_tools.bench.row import Entry, Prepared, Row, same
from vyre_tools.bench.tensors import nbytes_for_side, squares
from vyre_tools.bench.workloads import Work, uniform

_PRIME, _BABY_BEAR, _GOLDILOCKS = 2**31 - 19, 2013265921, 2**64 - 2**32 + 1
_LEAST_GENERATORS = {_BABY_BEAR: 31, _GOLDILOCKS: 7}
_P, _K = 5, 8
_LOW = 0.1**0.5
"""The fraction of each operand's tiles with a low valuation. A tenth of the pairs then count."""
_POLYNOMIAL, _DATA_SHARDS, _PARITY_SHARDS = 0x11D, 10, 4
_BRIEF = 5

_Function = Callable[..., Any]


def _wrapped(matrix: Any) -> Any:
    return matrix @ modular.probes(len(matrix)).astype(matrix.dtype)


def _plain(dtype: Any, nbytes: int) -> Work:
    a, b = squares(nbytes, dtype, 2)
    wide = np.promote_types(dtype, np.int32) if a.itemsize < 4 else dtype
    return Work([a, b], a.astype(wide) @ _wrapped(b.astype(wide)))


def _cublas(torch: Any, a: Any, b: Any) -> Callable[[], Any]:
    """cuBLAS is fastest where the columns of `b` are contiguous, so it gets them that way."""
    return partial(torch._int_mm, a, b.T.contiguous().T)


def _residues(modulus: int, count: int, nbytes: int) -> list[Any]:
    return [x % modulus for x in squares(nbytes, np.uint64 if modulus >> 32 else np.uint32, count)]


def _product(modulus: int, a: Any, b: Any) -> Work:
    return Work([a, b], modular.product(a, modular.probed(b, modulus), modulus))


def _mostly_divisible(nbytes: int) -> Work:
    """Returns operands whose tiles have a least valuation of 1 or k - 1. Only pairs of 1 count."""
    rng, operands = np.random.default_rng(1), []
    for matrix in squares(nbytes, np.uint32, 2):
        tiles = -(-len(matrix) // TILE)
        factors = np.where(rng.random((tiles, tiles)) < _LOW, _P, _P ** (_K - 1))
        spread = factors.repeat(TILE, 0).repeat(TILE, 1)[: len(matrix), : len(matrix)]
        operands.append((matrix * spread % _P**_K).astype(np.uint32))
    return _product(_P**_K, *operands)


def _in_domain(function: _Function, name: str, **parameters: int) -> dict[str, Entry]:
    def prepare(_: Any, *operands: Any) -> Callable[[], Any]:
        domain = vyre.domain(name, **parameters)
        return partial(function, *(vyre.asarray(each, domain=domain) for each in operands))

    return {"vyre": Prepared(prepare)}


def _by_galois(function: _Function, order: int, **options: int) -> dict[str, Entry]:
    """Past 32 bits it computes with Python's own integers, which would take hours."""
    if order >> 32:
        return {}

    def prepare(galois: Any, *operands: Any) -> Callable[[], Any]:
        field = galois.GF(order, **options)
        return partial(function, *(field(x.astype(field.dtypes[0])) for x in operands))

    dtype = np.min_scalar_type(order - 1)
    return {"galois": Prepared(prepare, lambda result: result.view(np.ndarray).astype(dtype))}


def _by_flint(function: _Function, modulus: int) -> dict[str, Entry]:
    def prepare(flint: Any, *operands: Any) -> Callable[[], Any]:
        make = flint.nmod_mat if operands[0].ndim > 1 else flint.nmod_poly
        return partial(function, *(make(each.tolist(), modulus) for each in operands))

    def interpret(result: Any) -> Any:
        items = result.tolist() if hasattr(result, "tolist") else result.coeffs()
        return np.frompyfunc(int, 1, 1)(np.array(items, object)).astype(np.uint64)

    return {"python-flint": Prepared(prepare, interpret)}


def _field_product(name: str, p: int) -> Row:
    on_host = _by_flint(operator.mul, p) | _by_galois(operator.matmul, p)
    return Row(
        name,
        lambda nbytes: _product(p, *_residues(p, 2, nbytes)),
        _in_domain(operator.matmul, "finite_field", p=p),
        comparable=partial(modular.probed, modulus=p),
        crossover_only=on_host,
    )


def _padic_product(name: str, work: Callable[[int], Work]) -> Row:
    entries = _in_domain(operator.matmul, "padic", p=_P, k=_K)
    return Row(name, work, entries, comparable=partial(modular.probed, modulus=_P**_K))


def _solution(p: int) -> Row:
    def work(nbytes: int) -> Work:
        (a,) = _residues(p, 1, nbytes)
        return Work([a, modular.probed(a, p).astype(a.dtype)], modular.probes(len(a)))

    entries = _in_domain(vyre.ops.tensor.solve, "finite_field", p=p)
    return Row("solve", work, entries, crossover_only=_by_flint(lambda a, b: a.solve(b), p))


def _lines(p: int, count: int, nbytes: int) -> list[Any]:
    """Returns lines that together have the greatest power of two of elements that fits."""
    length = (1 << (nbytes // nbytes_for_side(1)).bit_length() - 1) // count
    return [each.ravel()[:length] for each in _residues(p, count, 2 * nbytes)]


def _transform(name: str, p: int) -> Row:
    def places(length: int) -> Any:
        return modular.probes(1)[0] * np.uint64(257) % np.uint64(length)

    def work(nbytes: int) -> Work:
        (x,) = _lines(p, 1, nbytes)
        root = pow(_LEAST_GENERATORS[p], (p - 1) // len(x), p)
        return Work([x], modular.evaluated(x, [pow(root, int(k), p) for k in places(len(x))], p))

    return Row(
        name,
        work,
        _in_domain(vyre.ops.tensor.ntt, "finite_field", p=p),
        comparable=lambda result: result[places(len(result))],
        calls=_BRIEF,
        crossover_only=_by_galois(np.fft.fft, p),
    )


def _polynomial_product(p: int) -> Row:
    values = partial(modular.evaluated, points=modular.probes(1)[0].tolist(), modulus=p)

    def work(nbytes: int) -> Work:
        a, b = _lines(p, 2, nbytes)
        return Work([a, b], np.asarray(values(a).astype(object) * values(b) % p, np.uint64))

    entries = _in_domain(vyre.ops.tensor.convolve, "finite_field", p=p)
    on_host = _by_flint(operator.mul, p)
    return Row("convolve", work, entries, comparable=values, crossover_only=on_host)


def _times(factor: int, shard: Any) -> Any:
    """Multiplies a shard by an element of GF(2^8), through a table of its multiples."""
    table = [0]
    for _ in range(8):
        table += [each ^ factor for each in table]
        factor = factor << 1 ^ (_POLYNOMIAL if factor >> 7 else 0)
    return np.frombuffer(shard.tobytes().translate(bytes(table)), np.uint8)


def _shards(nbytes: int) -> Work:
    (data,) = uniform(np.uint8)(nbytes // 2).operands
    shards = data[: len(data) // _DATA_SHARDS * _DATA_SHARDS].reshape(_DATA_SHARDS, -1)
    factors = np.random.default_rng(0).integers(1, 256, (_PARITY_SHARDS, _DATA_SHARDS), np.uint8)
    parity = [reduce(operator.xor, map(_times, row, shards)) for row in factors.tolist()]
    return Work([factors, shards], np.array(parity), shards.nbytes)


def rows() -> list[Row]:
    """Returns the rows for exact matrix products, and then those for the other algebra."""
    matmul = partial(
        Row,
        entries=same(operator.matmul, "vyre", "CuPy"),
        comparable=_wrapped,
        crossover_only=same(np.matmul, "NumPy"),
    )
    widening: dict[str, Entry] = {
        "vyre": lambda ops, a, b: ops.tensor.matmul(a, b, dtype=np.int32),
        "PyTorch": Prepared(_cublas),
    }
    return [
        Row("matmul-i8", partial(_plain, np.int8), widening, comparable=_wrapped, calls=_BRIEF),
        matmul("matmul-u32", partial(_plain, np.uint32)),
        matmul("matmul-i32", partial(_plain, np.int32), headline=False),
        matmul("matmul-i64", partial(_plain, np.int64)),
        _field_product("matmul-mod-p", _PRIME),
        _field_product("matmul-goldilocks", _GOLDILOCKS),
        _padic_product("matmul-padic", lambda size: _product(_P**_K, *_residues(_P**_K, 2, size))),
        _padic_product("matmul-padic-skip", _mostly_divisible),
        _solution(_PRIME),
        _transform("ntt", _BABY_BEAR),
        _transform("ntt-goldilocks", _GOLDILOCKS),
        _polynomial_product(_BABY_BEAR),
        Row(
            "erasure-coding",
            _shards,
            _in_domain(operator.matmul, "binary_field", polynomial=_POLYNOMIAL),
            crossover_only=_by_galois(operator.matmul, 2**8, irreducible_poly=_POLYNOMIAL),
        ),
    ]
