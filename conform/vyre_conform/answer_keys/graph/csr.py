"""NumPy's bincount and stable argsort."""

import numpy as np

from vyre_conform.reference import Lanes, Refused


def reference(src: Lanes, dst: Lanes, nodes: int) -> object:
    if (bad := (src >= nodes) | (dst >= nodes)).any():
        return Refused(int(bad.argmax()))
    return np.cumsum([0, *np.bincount(src, minlength=nodes)]), dst[np.argsort(src, kind="stable")]


def valid(src: Lanes, dst: Lanes, nodes: int) -> list[Lanes]:
    return [src % nodes, dst % nodes]
