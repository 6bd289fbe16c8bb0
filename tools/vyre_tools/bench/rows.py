"""What is raced. A row says how each library does one piece of work."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import vyre

Entry = Callable[..., Any]
"""Takes the library's module, then the operands."""


@dataclass(frozen=True)
class Row:
    """The last of `entries` runs on the CPU, and gives the result that the others must match."""

    name: str
    operands: tuple[Any, ...]
    """The dtype of each."""
    entries: Mapping[str, Entry]
    headline: bool = True
    transfer: str | None = None
    """"upload" or "download", if the row times only that."""


def _chain(x: Any, y: Any) -> Any:
    """Eight ops."""
    return ((((x ^ y) + x) * y - x & y | x) ^ y) + x


def _same(function: Callable[..., Any], *peers: str) -> dict[str, Entry]:
    return dict.fromkeys(peers, lambda _, *operands: function(*operands))


def _headline() -> list[Row]:
    u32, chain = np.uint32, vyre.compile(_chain)
    everyone = ("vyre", "CuPy", "PyTorch", "NumPy")
    return [
        Row("xor", (u32, u32), _same(lambda x, y: x ^ y, *everyone)),
        Row("chain", (u32, u32), _same(chain, "vyre") | _same(_chain, *everyone[1:])),
        Row(
            "sum",
            (u32,),
            {
                "vyre": lambda ops, x: ops.collection.reduce(x),
                "CuPy": lambda cupy, x: cupy.sum(x, dtype=u32),
                "PyTorch": lambda torch, x: torch.sum(x, dtype=torch.int32),
                "NumPy": lambda numpy, x: numpy.sum(x, dtype=u32),
            },
        ),
        Row(
            "scan",
            (u32,),
            {
                "vyre": lambda ops, x: ops.collection.scan(x),
                "CuPy": lambda cupy, x: cupy.cumsum(x, dtype=u32),
                "PyTorch": lambda torch, x: torch.cumsum(x, 0, dtype=torch.int32),
                "NumPy": lambda numpy, x: numpy.cumsum(x, dtype=u32),
            },
        ),
        Row(
            "crc32",
            (np.uint8,),
            {"vyre": lambda ops, x: ops.hash.crc32(x), "zlib": lambda zlib, x: u32(zlib.crc32(x))},
        ),
        Row("upload", (u32,), _same(lambda x: x, *everyone), transfer="upload"),
        Row("download", (u32,), _same(lambda x: x, *everyone), transfer="download"),
    ]


_ELEMENTWISE: dict[str, Entry] = {
    "add": lambda xp, a, b: a + b,
    "sub": lambda xp, a, b: a - b,
    "mul": lambda xp, a, b: a * b,
    "div": lambda xp, a, b: a // b,
    "mod": lambda xp, a, b: a % b,
    "min": lambda xp, a, b: xp.minimum(a, b),
    "max": lambda xp, a, b: xp.maximum(a, b),
    "gcd": lambda xp, a, b: xp.gcd(a, b),
    "lcm": lambda xp, a, b: xp.lcm(a, b),
    "negate": lambda xp, a: -a,
    "neg": lambda xp, a: -a,
    "and": lambda xp, a, b: a & b,
    "or": lambda xp, a, b: a | b,
    "xor": lambda xp, a, b: a ^ b,
    "not": lambda xp, a: ~a,
    "eq": lambda xp, a, b: a == b,
    "ne": lambda xp, a, b: a != b,
    "lt": lambda xp, a, b: a < b,
    "le": lambda xp, a, b: a <= b,
    "gt": lambda xp, a, b: a > b,
    "ge": lambda xp, a, b: a >= b,
}
"""The elementwise ops that are one call in NumPy and CuPy, by the last part of their id."""


def _elementwise(spec: vyre.OpSpec) -> Row:
    """An op that no peer has is held to the interpreter and races alone."""
    named = {each.name: each.choices[-1] for each in spec.parameters if each.default is None}
    entries: dict[str, Entry] = {"vyre": lambda _, *operands: spec(*operands, **named)}
    peer = _ELEMENTWISE.get(spec.id.rpartition(".")[2])
    if peer and ".logical." not in spec.id:
        entries |= dict.fromkeys(("CuPy", "NumPy"), peer)
    return Row(spec.path, (np.uint32,) * len(spec.inputs), entries, headline=False)


def all_rows() -> list[Row]:
    """The headline rows, which run by default, then one for each elementwise op."""
    return _headline() + [_elementwise(spec) for spec in vyre.ops.specs() if spec.elementwise]
