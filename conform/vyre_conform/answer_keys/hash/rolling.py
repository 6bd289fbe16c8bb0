"""The definition, for every window at once."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(data: Lanes, window: int) -> object:
    hashes = np.zeros(max(len(data) - window + 1, 0), np.uint32)
    for k in range(min(window, len(data))):
        hashes = hashes * 257 + data[k : k + len(hashes)]
    return hashes
