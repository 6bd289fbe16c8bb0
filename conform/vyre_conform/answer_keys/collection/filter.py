"""NumPy's boolean indexing."""

from vyre_conform.reference import Lanes


def reference(x: Lanes, mask: Lanes) -> object:
    return x[mask]
