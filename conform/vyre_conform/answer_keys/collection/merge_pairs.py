"""A stable argsort of both."""

import numpy as np

from vyre_conform.reference import Lanes, Refused


def reference(a: Lanes, b: Lanes, a_values: Lanes, b_values: Lanes) -> object:
    keys, values = np.concatenate([a, b]), np.concatenate([a_values, b_values])
    ranks = [np.unique(each, return_inverse=True)[1] for each in (a, b)]
    for at in range(1, max(len(a), len(b))):
        if any(at < len(each) and each[at - 1] > each[at] for each in ranks):
            return Refused(at)
    order = np.argsort(keys, kind="stable")
    return keys[order], values[order]


def valid(a: Lanes, b: Lanes, a_values: Lanes, b_values: Lanes) -> list[Lanes]:
    shorter = len(a) * 2 // 3
    return [np.sort(a[:shorter]), np.sort(b), a_values[:shorter], b_values]
