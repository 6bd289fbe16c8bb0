"""Which modules of a Python tree can come to run a subprocess, by way of what they import.

Usage: python tainted_imports.py [FOLDER]. By default it reads the standard library.
"""

import sys
import sysconfig
from pathlib import Path

import numpy as np

from vyre import ops
from vyre.engines import Dataflow, Matcher

SINKS, TRUSTED = ["subprocess", "ctypes"], ["os", "platform"]


def tainted(root: Path) -> list[tuple[str, str, int]]:
    """Each module that reaches a sink other than through a trusted one, and in how many steps."""
    files = sorted([*root.glob("*.py"), *root.glob("*/*.py")])
    texts = [file.read_bytes() for file in files]
    data, offsets = b"".join(texts), np.cumsum([0, *map(len, texts)])
    rows = Matcher(regexes=[r"^(import|from) +[A-Za-z_]\w*"]).find(data, offsets=offsets)
    owners = [file.relative_to(root).parts[0].removesuffix(".py") for file in files]
    importers = [owners[k] for k in np.searchsorted(offsets, rows[:, 1], "right") - 1]
    imported = [data[start:end].split()[1].decode() for _, start, end in rows]
    names = sorted({*owners, *imported, *SINKS, *TRUSTED})
    src, dst, sources, sinks, trusted = (
        [names.index(name) for name in each]
        for each in (importers, imported, owners, SINKS, TRUSTED)
    )
    paths = Dataflow(*ops.graph.csr(src, dst, len(names))).run(sources, sinks, trusted)
    return [(names[source], names[sink], depth) for source, sink, depth in paths.tolist() if depth]


if __name__ == "__main__":
    for module, sink, depth in tainted(Path(*sys.argv[1:2] or [sysconfig.get_path("stdlib")])):
        print(f"{module} reaches {sink} in {depth}")
