"""Runs a few ops on real files, and compares the results with zlib's and NumPy's.

Usage: python examples/demo.py [FILE...]. By default it reads the largest modules of Python itself.
"""

import sys
import sysconfig
import zlib
from pathlib import Path

import numpy as np

import vyre
from vyre import ops


@vyre.compile
def differing_bits(x: vyre.Array, y: vyre.Array) -> vyre.Array:
    """Two elementwise ops and a sum, which read each array once."""
    return ops.collection.reduce(ops.primitive.bitwise.popcount(x ^ y), dtype=np.int64)


def main(paths: list[Path]) -> bool:
    """Prints each comparison, and says whether all agree."""
    contents = [path.read_bytes() for path in paths]
    rows = [
        (f"crc32 of {path.name}", ops.hash.crc32(data), zlib.crc32(data))
        for path, data in zip(paths, contents, strict=True)
    ]
    text = np.frombuffer(b"".join(contents), np.uint8)
    newlines = vyre.asarray(text) == ord("\n")
    rows.append(("lines", ops.collection.reduce(newlines, op="count").item(), np.sum(text == 10)))
    line_numbers = ops.collection.scan(newlines).numpy()
    rows.append(
        ("bytes whose line is right", np.sum(line_numbers == np.cumsum(text == 10)), len(text))
    )
    x, y = text[: len(text) // 8 * 8].view(np.uint32).reshape(2, -1)
    rows.append(
        ("bits that differ between the halves", differing_bits(x, y), np.bitwise_count(x ^ y).sum())
    )

    print(f"{len(text):,} bytes, on {newlines.backend}\n")
    print(f"{'':40}{'vyre':>12}{'zlib, NumPy':>14}")
    for name, ours, theirs in rows:
        print(f"{name:40}{ours:>12}{theirs:>14}  {'same' if ours == theirs else 'DIFFERENT'}")
    print(f"\n{differing_bits.plan(x, y).explain()}")
    return all(ours == theirs for _, ours, theirs in rows)


if __name__ == "__main__":
    modules = sorted(
        Path(sysconfig.get_path("stdlib")).glob("*.py"), key=lambda p: p.stat().st_size
    )
    sys.exit(not main([Path(name) for name in sys.argv[1:]] or modules[-3:]))
