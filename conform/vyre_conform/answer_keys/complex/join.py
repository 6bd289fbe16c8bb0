"""The parts, side by side."""

from vyre_conform.complexes import joined
from vyre_conform.reference import Lanes


def reference(real: Lanes, imag: Lanes) -> object:
    return joined(real, imag)
