import numpy as np


def reference(x):
    return np.cumsum(np.add.reduceat(x, np.arange(0, len(x), 2), dtype=x.dtype), dtype=x.dtype)
