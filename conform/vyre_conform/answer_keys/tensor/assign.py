"""An assignment to NumPy's as_strided, in elements."""

import math

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes


def reference(x: Lanes, values: Lanes, stride: Shape, offset: int) -> object:
    result, steps = x.flatten(), [each * x.itemsize for each in stride]
    np.lib.stride_tricks.as_strided(result[offset:], values.shape, steps)[...] = values
    return result.reshape(x.shape)


def calls(size: int, rng: Generator) -> Calls:
    """Yields a slice of an array with its axes in any order, and some of them reversed."""
    for shape in (shapes.shape_of(size, rng), *[shapes.MANY_AXES] * (size == 1)):
        stride, offset, span = [0] * len(shape), int(rng.integers(3)), 1
        for axis in rng.permutation(len(shape)):
            step, reach = span + int(rng.integers(2)), max(shape[axis] - 1, 0)
            stride[axis] = step * int(rng.choice([1, -1]))
            offset, span = offset + step * reach * (stride[axis] < 0), span + step * reach
        whole = (span + 2,) if math.prod(shape) % 2 else (2, span // 2 + 2)
        yield [whole, shape], {"stride": tuple(stride), "offset": offset}
