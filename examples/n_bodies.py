"""A chaotic cluster of stars that ends in the same state on every backend.

`step` is plain Array API code. Run under NumPy or PyTorch, its sums round in an order that depends
on the library and the device, and chaos turns that last bit into another sky.

    python examples/n_bodies.py [vyre | numpy | torch] [STEPS]
"""

import hashlib
import sys
from importlib import import_module
from typing import Any

import numpy as np

import vyre

BODIES, STEPS, INTERVAL, SOFTENING = 64, 10_000, 2**-8, 2**-10


def step(xp: Any, places: Any, velocities: Any) -> None:
    """Moves bodies of equal mass on by one leapfrog step, in place."""
    places += velocities * (INTERVAL / 2)
    gaps = places[None, :, :] - places[:, None, :]
    squares = xp.sum(gaps * gaps, axis=2, keepdims=True) + SOFTENING
    velocities += xp.sum(gaps / (squares * xp.sqrt(squares)), axis=1) * (INTERVAL / BODIES)
    places += velocities * (INTERVAL / 2)


def main(library: str = "vyre", steps: int | str = STEPS) -> None:
    """Prints where the first body ends, and a hash of all the places."""
    xp, rng = import_module(library), vyre.random.Generator(1)
    start = [rng.normal(0, spread, (BODIES, 3), "float32").numpy() for spread in (0.5, 0.25)]
    device = "cuda" if library == "torch" else None
    places, velocities = (xp.asarray(each, device=device) for each in start)
    advance = vyre.compile(step) if xp is vyre else step
    for _ in range(int(steps)):
        advance(xp, places, velocities)
    end = np.array(places.tolist(), np.float32)
    print(f"{library}: body 0 at {end[0]}, hash {hashlib.sha256(end.tobytes()).hexdigest()[:16]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
