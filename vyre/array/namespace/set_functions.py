"""The different values of an array, in ascending order. Each NaN differs from every other."""

from typing import NamedTuple

import numpy as np

from vyre.array.array import Array
from vyre.array.namespace.arguments import array, arrays, collection, tensor
from vyre.array.namespace.creation_functions import full, positions
from vyre.array.namespace.elementwise_functions import equal, not_equal
from vyre.array.namespace.manipulation_functions import concat
from vyre.array.namespace.sorting_functions import argsort, sort
from vyre.array.namespace.statistical_functions import any
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.ir.types import INTEGERS, REALS


class UniqueAll(NamedTuple):
    """Each different value, its first position, the number of each element's value, and counts."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    """Each different value, and how often it occurs."""

    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    """Each different value, and for each element the position of its value among those."""

    values: Array
    inverse_indices: Array


def _edges(ordered: Array, *, last: bool) -> Array:
    """Marks the first element of each run, or the last."""
    changes, end = ordered[1:] != ordered[:-1], np.ones(min(ordered.size, 1), bool)
    return tensor("concat", changes, end) if last else tensor("concat", end, changes)


def _firsts(ordered: Array) -> Array:
    return _edges(ordered, last=False)


def _counts(ordered: Array, firsts: Array) -> Array:
    places = positions(ordered.size, ordered)
    return places[_edges(ordered, last=True)] - places[firsts] + 1


def _inverse(order: Array, firsts: Array, shape: tuple[int, ...]) -> Array:
    return tensor("scatter", order, order, collection("scan", firsts) - 1).reshape(shape)


@explained
def unique_all(x: Operand, /) -> UniqueAll:
    """Returns the different values of x, their first positions, the inverse indices and counts."""
    order = argsort(flat := (given := array(x)).reshape(-1))
    firsts = _firsts(ordered := tensor("index_select", flat, order))
    inverse = _inverse(order, firsts, given.shape)
    return UniqueAll(ordered[firsts], order[firsts], inverse, _counts(ordered, firsts))


@explained
def unique_counts(x: Operand, /) -> UniqueCounts:
    """Returns the different values of x, and how often each occurs."""
    firsts = _firsts(ordered := sort(array(x).reshape(-1)))
    return UniqueCounts(ordered[firsts], _counts(ordered, firsts))


@explained
def unique_inverse(x: Operand, /) -> UniqueInverse:
    """Returns the different values of x, and the indices into those that give x again."""
    order = argsort(flat := (given := array(x)).reshape(-1))
    firsts = _firsts(ordered := tensor("index_select", flat, order))
    return UniqueInverse(ordered[firsts], _inverse(order, firsts, given.shape))


@explained
def unique_values(x: Operand, /) -> Array:
    """Returns the different values of x."""
    if (given := array(x))._declared.type in (*INTEGERS, *REALS) and not given._declared.domain:
        return collection("distinct", given)
    ordered = sort(given.reshape(-1))
    return ordered[_firsts(ordered)]


@explained
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Returns whether each element of x1 equals one of x2, or with `invert`, none."""
    given, among = arrays((x1, x2))
    if not among.ndim:
        return (not_equal if invert else equal)(x1, x2)
    if not given.ndim:
        found = any(equal(x1, among))
        return ~found if invert else found
    if not among.size:
        return full(given.shape, invert, device=given.device)
    if given._declared.type.complex or among._declared.type.complex:
        numbers = unique_inverse(concat([given, among], axis=None)).inverse_indices
        given, among = numbers[: given.size].reshape(given.shape), numbers[given.size :]
    ordered = sort(among.reshape(-1))
    places = tensor("minimum", tensor("searchsorted", ordered, given), among.size - 1)
    nearest = tensor("index_select", ordered, places.reshape(-1)).reshape(given.shape)
    return nearest != given if invert else nearest == given
