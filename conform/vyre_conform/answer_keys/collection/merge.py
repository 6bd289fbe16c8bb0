"""A stable sort of both."""

import numpy as np

from vyre_conform.reference import Lanes, Refused


def reference(a: Lanes, b: Lanes) -> object:
    ranks = [np.unique(each, return_inverse=True)[1] for each in (a, b)]
    falls = [at + 1 for each in ranks for at in np.flatnonzero(each[:-1] > each[1:])[:1].tolist()]
    return Refused(min(falls)) if falls else np.sort(np.concatenate([a, b]), kind="stable")


def valid(a: Lanes, b: Lanes) -> list[Lanes]:
    return [np.sort(a), np.sort(b[: len(b) * 2 // 3])]
