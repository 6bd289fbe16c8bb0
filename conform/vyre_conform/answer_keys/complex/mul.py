"""The textbook formula in NumPy's floats. Its own multiply is fused on some processors."""

from vyre_conform.complexes import joined
from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(joined(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real))
