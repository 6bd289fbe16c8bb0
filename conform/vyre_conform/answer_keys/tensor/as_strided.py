"""NumPy's as_strided, in elements."""

import math

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes


def reference(x: Lanes, shape: Shape, stride: Shape, offset: int) -> object:
    steps = [each * x.itemsize for each in stride]
    return np.lib.stride_tricks.as_strided(x.ravel()[offset:], shape, steps).copy()


def calls(size: int, rng: Generator) -> Calls:
    for shape in (shapes.shape_of(size, rng), *[shapes.MANY_AXES] * (size == 1)):
        most = max(math.prod(shape), 50) // np.maximum(shape, 1)
        stride = rng.integers(-most, most + 1)
        reaches = np.maximum(np.subtract(shape, 1), 0) * stride
        offset = int(-reaches[reaches < 0].sum())
        view = {"shape": shape, "stride": tuple(stride.tolist()), "offset": offset}
        yield [(int(abs(reaches).sum()) + 1,)], view
    if size == 1:
        for shape in ((25, 6, 17), (16, 3, 16)):
            transposed = (1, shape[0], shape[0] * shape[1])
            yield [(math.prod(shape) + 3,)], {"shape": shape, "stride": transposed, "offset": 3}
