"""The rows that the backend cpu runs by default, each at a size of its own."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vyre_tools.bench.row import Row, same
from vyre_tools.bench.tensors import nbytes_for_side
from vyre_tools.bench.workloads import Work, uniform

SIZES = (16, 256)
"""MiB per operand, which are 2^22 and 2^26 words."""

_STREAMING = (
    *("add", "xor", "compare", "cast", "float-exp", "scan", "filter", "chain", "float-sum"),
    *("sort", "crc32", "lz4", "snappy", "deflate", "zstd", "sha256", "literals"),
)
_MIB_A_SAMPLE = 128
_SIDE = 1024
_FEW = 100


def table(known: Sequence[Row], sizes: Sequence[int]) -> list[Row]:
    """Returns the rows that stream at each of these sizes in MiB, and then the others."""
    named, rows = {row.name: row for row in known}, list[Row]()

    def at(name: str, label: str, nbytes: int, calls: int = 1) -> Row:
        row = named[name]
        return replace(row, name=f"{name}, {label}", work=lambda _: row.work(nbytes), calls=calls)

    for mib in sizes:
        label, calls = f"{mib} MiB", max(_MIB_A_SAMPLE // mib, 1)
        rows += (at(name, label, mib << 20, calls) for name in _STREAMING)
        rows.append(at("softmax", label, nbytes_for_side(math.isqrt(mib << 18)), calls))
    rows += (at(f"matmul-{x}", f"{_SIDE} a side", nbytes_for_side(_SIDE)) for x in ("f32", "i32"))
    x, y = uniform(np.uint32, np.uint32)(4 * _FEW).operands
    xor = same(lambda x, y: x ^ y, "vyre", "NumPy")
    return [*rows, Row(f"call, {_FEW} elements", lambda _: Work([x, y]), xor, calls=1000)]
