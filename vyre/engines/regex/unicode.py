"""Sets of characters beyond ASCII, and case folding, from Python's Unicode database."""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

CodePoints = frozenset[int]
"""A set of non-ASCII characters, held as the start and the exclusive stop of each of its ranges."""

FIRST, STOP = 0x80, sys.maxunicode + 1
NONE: CodePoints = frozenset()
ALL: CodePoints = frozenset({FIRST, STOP})

_ASSIGNED = (range(FIRST, 0x34000), range(0xE0000, 0xE0200))
"""The code points outside these ranges are unassigned, or are for private use."""
_CASED_STOP = 0x20000
_JOINERS_AND_CIRCLED_LETTERS = (
    (0x200C, 0x200E),
    (0x24B6, 0x24EA),
    (0x1F130, 0x1F14A),
    (0x1F150, 0x1F16A),
    (0x1F170, 0x1F18A),
)


def from_ranges(ranges: Iterable[tuple[int, int]]) -> CodePoints:
    """Returns the non-ASCII characters of some ranges, each a start and an exclusive stop."""
    edges: list[int] = []
    for start, stop in sorted(ranges):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], stop)
        elif stop > FIRST:
            edges += [max(start, FIRST), stop]
    return frozenset(edges)


def ranges_of(points: CodePoints) -> Iterator[tuple[int, int]]:
    """Yields the start and the exclusive stop of each range, in order."""
    edges = sorted(points)
    return zip(edges[::2], edges[1::2], strict=True)


@lru_cache(256)
def union(*sets: CodePoints) -> CodePoints:
    """Returns the characters that are in any of the sets."""
    return from_ranges(each for points in sets for each in ranges_of(points))


@lru_cache(256)
def complement(points: CodePoints) -> CodePoints:
    """Returns the non-ASCII characters that are not in a set."""
    return points ^ ALL


def contains(points: CodePoints, wanted: NDArray[np.int64]) -> NDArray[np.bool]:
    """Returns which of some code points are in a set."""
    return np.asarray(np.searchsorted(sorted(points), wanted, "right") % 2 == 1)


def _characters(points: range) -> str:
    words = np.arange(points.start, points.stop, dtype="<u4")
    return words.tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _ranges_by_category() -> dict[str, list[tuple[int, int]]]:
    ranges = defaultdict(list)
    for points in _ASSIGNED:
        at = points.start
        for name, run in groupby(map(unicodedata.category, _characters(points))):
            ranges[name].append((at, at := at + len([*run])))
    return ranges


@cache
def category(*names: str) -> CodePoints:
    """Returns the characters of some general categories, such as Lu, or of groups, such as L."""
    known = _ranges_by_category()
    return from_ranges(each for name in known if name.startswith(names) for each in known[name])


@cache
def word_characters() -> CodePoints:
    """Returns what Unicode's standard for regexes, UTS #18, counts as part of a word."""
    return union(category("L", "M", "Nd", "Nl", "Pc"), from_ranges(_JOINERS_AND_CIRCLED_LETTERS))


@cache
def digits() -> CodePoints:
    """Returns the decimal digits of all scripts."""
    return category("Nd")


@cache
def spaces() -> CodePoints:
    """Returns the characters with the property White_Space."""
    return union(category("Z"), from_ranges([(0x85, 0x86)]))


@cache
def case_variants() -> dict[str, tuple[str, ...]]:
    """Maps each cased character to all that equal it under simple case folding, itself included.

    The first variant is the canonical one. No other has a shorter UTF-8.
    """
    groups = defaultdict[str, set[str]](set)
    characters = _characters(range(_CASED_STOP))
    for block in (characters[at : at + 128] for at in range(0, _CASED_STOP, 128)):
        for each in block if block.casefold() != block else ():
            # Full folding turns some characters into several, and simple folding never does.
            folded = next(form for form in (each.casefold(), each.lower(), each) if len(form) == 1)
            if folded != each:
                groups[folded] |= {folded, each}
    variants: dict[str, tuple[str, ...]] = {}
    for folded, group in groups.items():
        ordered = sorted((len(each.encode()), each != folded, each) for each in group)
        variants |= dict.fromkeys(group, tuple(each for *_, each in ordered))
    return variants


@lru_cache(1024)
def with_case_variants(ascii_bits: int, points: CodePoints) -> tuple[int, CodePoints]:
    """Adds the other cases to a set that is given as a bit for each byte, and its other members."""
    cased = _cased_points()
    members = [each for each in range(FIRST) if ascii_bits >> each & 1]
    members += cased[contains(points, cased)].tolist() if points else []
    added = {ord(other) for each in members for other in case_variants().get(chr(each), ())}
    ascii_bits |= sum(1 << each for each in added if each < FIRST)
    return ascii_bits, union(points, from_ranges((each, each + 1) for each in added))


@cache
def _cased_points() -> NDArray[np.int64]:
    return np.array([*map(ord, case_variants())])


@lru_cache(256)
def partition(
    sets: tuple[CodePoints, ...],
) -> tuple[NDArray[np.int64], NDArray[np.int64], list[int]]:
    """Sorts all code points into classes whose members no set tells apart.

    Returns the start of each range, the class of each range, and a mask of classes for each set.
    """
    starts = np.array(sorted({FIRST}.union(*sets) - {STOP}))
    classes = np.zeros(len(starts), np.int64)
    for points in sets:
        classes = np.unique(2 * classes + contains(points, starts), return_inverse=True)[1]
    samples = starts[np.unique(classes, return_index=True)[1]]
    masks = [
        int.from_bytes(np.packbits(contains(points, samples), bitorder="little").data, "little")
        for points in sets
    ]
    return starts, classes, masks


@lru_cache(1024)
def encodings(points: CodePoints) -> tuple[tuple[int, ...], ...]:
    """For each length of UTF-8 that a set has, returns a mask of the bytes at each place."""
    forms = []
    for length, low, high in ((2, FIRST, 0x800), (3, 0x800, 0x10000), (4, 0x10000, STOP)):
        masks = [0] * length
        for start, stop in ranges_of(points):
            first, last = max(start, low), min(stop, high) - 1
            for place in range(length) if first <= last else ():
                shift = 6 * (length - 1 - place)
                count = min((last >> shift) - (first >> shift) + 1, 64)
                bits = (1 << count) - 1 << (first >> shift) % 64
                marker = 0x80 if place else 0xFF00 >> length & 0xFF
                masks[place] |= (bits | bits >> 64) % (1 << 64) << marker
        forms += [tuple(masks)] * any(masks)
    return tuple(forms)
