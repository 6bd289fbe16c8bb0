"""Contents to compress."""

from pathlib import Path

import numpy as np

from tests.support.arrays import random_array


def mixed(size):
    """Source text, noise and runs, so that blocks of every kind are made."""
    source = Path(np.__file__).read_bytes() + Path(np.ma.core.__file__).read_bytes()
    parts = (source[: size // 2], random_array(np.uint8, size // 4).tobytes(), b"ab" * (size // 16))
    return (b"".join(parts) * (size // len(source) + 2))[:size]
