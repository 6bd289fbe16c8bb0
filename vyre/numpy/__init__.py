"""NumPy's names and arguments for vyre's functions: `import vyre.numpy as np`.

Each function runs on the device and gives the same bits on every one. What vyre lacks is an error,
and is never computed by NumPy in its place.
"""

from typing import TYPE_CHECKING

from numpy import (
    bool,
    bool_,
    complex64,
    complex128,
    complexfloating,
    dtype,
    e,
    finfo,
    float16,
    float32,
    float64,
    floating,
    iinfo,
    inf,
    int8,
    int16,
    int32,
    int64,
    integer,
    intp,
    issubdtype,
    nan,
    newaxis,
    number,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from vyre import Array as ndarray
from vyre import (
    broadcast_arrays,
    broadcast_shapes,
    concat,
    cumulative_prod,
    cumulative_sum,
    imag,
    matrix_transpose,
    meshgrid,
    nonzero,
    permute_dims,
    real,
    result_type,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
    unstack,
    vecdot,
)
from vyre.numpy import (
    creation,
    elementwise,
    linalg,
    products,
    reductions,
    searching,
    shapes,
    statistics,
)
from vyre.numpy.creation import *  # noqa: F403
from vyre.numpy.elementwise import *  # noqa: F403
from vyre.numpy.missing import missing
from vyre.numpy.products import *  # noqa: F403
from vyre.numpy.reductions import *  # noqa: F403
from vyre.numpy.searching import *  # noqa: F403
from vyre.numpy.shapes import *  # noqa: F403
from vyre.numpy.statistics import *  # noqa: F403

__all__ = [
    "bool",
    "bool_",
    "broadcast_arrays",
    "broadcast_shapes",
    "complex64",
    "complex128",
    "complexfloating",
    "concat",
    "cumulative_prod",
    "cumulative_sum",
    "dtype",
    "e",
    "finfo",
    "float16",
    "float32",
    "float64",
    "floating",
    "iinfo",
    "imag",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "integer",
    "intp",
    "issubdtype",
    "linalg",
    "matrix_transpose",
    "meshgrid",
    "nan",
    "ndarray",
    "newaxis",
    "nonzero",
    "number",
    "permute_dims",
    "pi",
    "real",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unstack",
    "vecdot",
]
__all__ += creation.__all__
__all__ += elementwise.__all__
__all__ += products.__all__
__all__ += reductions.__all__
__all__ += searching.__all__
__all__ += shapes.__all__
__all__ += statistics.__all__

if not TYPE_CHECKING:

    def __getattr__(name):
        raise missing(name)
