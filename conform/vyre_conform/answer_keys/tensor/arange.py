"""NumPy's arange, scaled and shifted."""

import numpy as np

from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(start: Lanes, step: Lanes, count: int) -> object:
    return canonical(start.ravel() + np.arange(count, dtype=start.dtype) * step.ravel())


def calls(size: int, _: Generator) -> Calls:
    yield [(), ()], {"count": size}
