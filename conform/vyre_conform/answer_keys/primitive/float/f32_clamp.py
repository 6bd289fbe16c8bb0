"""By rank in totalOrder."""

import numpy as np

from vyre_conform.floats import canonical, ranks
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes, c: Lanes) -> object:
    raised = np.where(np.isnan(a) | ((ranks(b) > ranks(a)) & ~np.isnan(b)), b, a)
    lowers = np.isnan(raised) | ((ranks(c) < ranks(raised)) & ~np.isnan(c))
    return canonical(np.where(lowers, c, raised))
