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
    printoptions,
    set_printoptions,
    uint8,
    uint16,
    uint32,
    uint64,
)

from vyre import Array as ndarray
from vyre import (
    broadcast_shapes,
    concat,
    cumulative_prod,
    cumulative_sum,
    meshgrid,
    nonzero,
    result_type,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
    vecdot,
)
from vyre.numpy import (
    creation,
    elementwise,
    files,
    index_syntax,
    linalg,
    products,
    reductions,
    searching,
    shapes,
    statistics,
    views,
)
from vyre.numpy.creation import *  # noqa: F403
from vyre.numpy.elementwise import *  # noqa: F403
from vyre.numpy.files import *  # noqa: F403
from vyre.numpy.index_syntax import *  # noqa: F403
from vyre.numpy.missing import missing
from vyre.numpy.products import *  # noqa: F403
from vyre.numpy.reductions import *  # noqa: F403
from vyre.numpy.searching import *  # noqa: F403
from vyre.numpy.shapes import *  # noqa: F403
from vyre.numpy.statistics import *  # noqa: F403
from vyre.numpy.views import *  # noqa: F403

__all__ = [
    "bool",
    "bool_",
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
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "integer",
    "intp",
    "issubdtype",
    "linalg",
    "meshgrid",
    "nan",
    "ndarray",
    "newaxis",
    "nonzero",
    "number",
    "pi",
    "printoptions",
    "result_type",
    "set_printoptions",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "vecdot",
]
__all__ += creation.__all__
__all__ += elementwise.__all__
__all__ += files.__all__
__all__ += index_syntax.__all__
__all__ += products.__all__
__all__ += reductions.__all__
__all__ += searching.__all__
__all__ += shapes.__all__
__all__ += statistics.__all__
__all__ += views.__all__

if not TYPE_CHECKING:

    def __getattr__(name):
        raise missing(name)
