"""Exports a chaotic map for index.html, which repeats it on the visitor's GPU.

    python examples/browser/export.py
    python -m http.server --directory examples/browser

The map magnifies small differences, so a GPU that rounded in another way would get another hash.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

import vyre

POINTS, STEPS = 8192, 150
FOLDER = Path(__file__).with_name("tinkerbell")


@vyre.compile
def step(x: vyre.Array, y: vyre.Array) -> tuple[vyre.Array, vyre.Array]:
    """Returns the points after one step of the Tinkerbell map."""
    return x * x - y * y + 0.9 * x - 0.6013 * y, 2 * x * y + 2 * x + 0.5 * y


def main() -> None:
    """Writes the function, and the hash that the page must reach."""
    x = vyre.asarray((-46 / 64 - np.arange(POINTS) / 2**22).astype(np.float32))
    y = vyre.full(POINTS, -41 / 64, dtype="float32")
    step.export(FOLDER, x, y)
    for _ in range(STEPS):
        x, y = step(x, y)
    digest = hashlib.sha256(x.numpy().tobytes() + y.numpy().tobytes()).hexdigest()
    found = {"steps": STEPS, "backend": str(x.backend), "sha256": digest}
    (FOLDER / "python.json").write_text(json.dumps(found))
    print(f"{STEPS} steps on {x.backend}: {digest}")


if __name__ == "__main__":
    main()
