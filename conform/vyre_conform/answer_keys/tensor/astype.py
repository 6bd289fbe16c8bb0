"""NumPy's astype. It leaves open which integer a float that is out of range becomes."""

from fractions import Fraction

import numpy as np
from numpy.typing import DTypeLike

from vyre.ir import Type
from vyre_conform.complexes import joined
from vyre_conform.floats import canonical, nearest
from vyre_conform.reference import Lanes


def reference(x: Lanes, dtype: DTypeLike) -> object:
    if x.dtype == dtype:
        return x
    if np.dtype(dtype).kind == "c" and x.dtype.kind != "c":
        return joined(np.asarray(reference(x, np.zeros(0, dtype).real.dtype)), 0)
    if x.dtype.kind in "iu" and np.dtype(dtype).name == "bfloat16":
        # Some releases of ml_dtypes round twice, by way of float32.
        units = [1 << max(each.bit_length() - 8, 0) for each in x.tolist()]
        x = np.array(
            [float(round(Fraction(a, u)) * u) for a, u in zip(x.tolist(), units, strict=True)]
        )
    elif x.dtype == np.float64 and np.dtype(dtype).name == "bfloat16":
        x = np.array([nearest(Fraction(a), Type.BF16) if 0 < abs(a) < np.inf else a for a in x])
    if x.dtype.kind in "biu" or np.dtype(dtype).kind not in "iu":
        return canonical(x.astype(dtype))
    limits = np.iinfo(np.dtype(dtype).name)
    whole = map(int, np.nan_to_num(x.astype(np.float64)).tolist())
    return np.array([min(max(each, limits.min), limits.max) for each in whole], dtype)
