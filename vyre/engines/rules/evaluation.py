"""Evaluates conditions: matches are reduced to counts and offsets, which a generated kernel
tests.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.calls.op_spec import OpSpec
from vyre.engines.regex.text import Positions, Text
from vyre.engines.rules.conditions import Condition, Read
from vyre.engines.rules.peeking import OUTSIDE, peek
from vyre.spec.catalog import Catalog
from vyre.spec.definition import KernelPass, Port
from vyre_ops._catalog import CATALOG

MAX_CELLS = 1 << 22
"""The most (file, pattern) or (file, rule) pairs that are evaluated at once."""
_KERNEL_TEXT = 2000
"""The characters of conditions in one kernel. A driver's compile time grows faster than
linearly.
"""
_OFFSET_BITS = 40
_WIDEST = 4
_FACTS = ("counts", "firsts", "places", "sizes", "entropies", "integers")
_READERS = """
def count(k):
    return counts[global_id * {width} + k]

def first(k):
    return firsts[global_id * {width} + k]

def at(k, offset):
    key = I64(global_id * {width} + k) << {bits} | offset
    place = bisect(places, 0, len(places), key)
    return offset >> {bits} == 0 and place > 0 and places[place - 1] == key

def integer(j):
    return integers[global_id * {reads} + j]

def filesize():
    return sizes[global_id]

def entropy():
    return entropies[global_id]

def judge():
    if global_id < len(sizes):
"""


class Evaluator:
    """The conditions of some rules, compiled to kernels with one statement for each condition."""

    def __init__(self, conditions: Sequence[tuple[Condition, range]], slots: int) -> None:
        """Each condition comes with the range of its rule's patterns among all the `slots`."""
        used = sorted(own[k] for condition, own in conditions for k in condition.patterns)
        self.width, self.rules = len(used), len(conditions)
        self.columns = np.full(slots, -1)
        self.columns[used] = np.arange(len(used))
        self.entropy = any(condition.entropy for condition, _ in conditions)
        wanted = [
            (self.columns[own[k]], at) for c, own in conditions for k, at in c.offsets.items()
        ]
        self.anywhere = [column for column, offsets in wanted if offsets is None]
        self.fixed = [
            column << _OFFSET_BITS | at for column, offsets in wanted for at in offsets or ()
        ]
        numbers, texts = dict[Read, int](), []
        for condition, own in conditions:
            columns, reads = self.columns[own].tolist(), list[int]()
            for read in condition.reads:
                placed = read._replace(offset=read.offset.format(*columns, reads=reads))
                reads.append(numbers.setdefault(placed, len(numbers)))
            texts.append(condition.text.format(*columns, reads=reads))
        self.reads = [*numbers]
        self.kernels = self._kernels(texts, "Bool")
        self.stages: list[tuple[list[int], list[OpSpec]]] = []
        """The reads of each depth, and the kernels that give their offsets."""
        for depth in sorted({read.depth for read in numbers}):
            stage = {k: read.offset for read, k in numbers.items() if read.depth == depth}
            self.stages.append(([*stage], self._kernels([*stage.values()], "I64")))

    def _kernels(self, texts: Sequence[str], type: str) -> list[OpSpec]:
        groups: list[list[str]] = []
        for text in texts:
            if not groups or sum(map(len, groups[-1])) > _KERNEL_TEXT:
                groups.append([])
            groups[-1].append(text)
        return [self._kernel(group, type) for group in groups]

    def _kernel(self, texts: Sequence[str], type: str) -> OpSpec:
        lines = [
            f"        results[global_id * {len(texts)} + {k}] = {text}\n"
            for k, text in enumerate(texts)
        ]
        readers = _READERS.format(width=self.width, reads=len(self.reads), bits=_OFFSET_BITS)
        return Catalog(CATALOG).add(
            OpSpec(
                id="engine.eval",
                python_name="eval",
                archetype="collection",
                category="A",
                inputs=tuple(Port(name, "I64") for name in _FACTS),
                outputs=(Port("results", type, f"len(sizes) * {len(texts)}"),),
                kernel=readers + "".join(lines),
                passes=(KernelPass("judge", "ceil_div(len(sizes), group_size)"),),
                workgroup_size=64,
            )
        )


class Tally:
    """The match counts and offsets of a batch of files, for the patterns that conditions use."""

    def __init__(self, evaluator: Evaluator, files: int) -> None:
        self._evaluator, self._files = evaluator, files
        self._counts, self._firsts = np.zeros((2, files * evaluator.width), np.int64)
        self._places = [np.zeros(0, np.int64)]

    def add(self, files: Positions, slots: Positions, offsets: Positions) -> None:
        """Adds matches. They must be distinct, and sorted by their offsets within each file."""
        evaluator, columns = self._evaluator, self._evaluator.columns[slots]
        if not (asked := columns >= 0).any():
            return
        columns, offsets = columns[asked], offsets[asked]
        cells = files[asked] * evaluator.width + columns
        # Of equal indexes the last wins, so the first match goes last.
        firsts = ops.collection.scatter(offsets[::-1], cells[::-1], len(self._firsts))
        self._firsts = np.where(self._counts > 0, self._firsts, firsts)
        self._counts += ops.collection.bincount(cells, len(self._counts))
        probed = np.isin(columns, evaluator.anywhere) | np.isin(
            columns << _OFFSET_BITS | offsets, evaluator.fixed
        )
        self._places.append(cells[probed] << _OFFSET_BITS | offsets[probed])

    def verdicts(self, text: Text) -> NDArray[np.bool]:
        """Returns whether each condition holds, with a row for each record of the text."""
        evaluator, sizes = self._evaluator, np.diff(text.offsets)
        entropies = text.entropies() if evaluator.entropy else np.zeros(self._files, np.int64)
        places = np.sort(np.concatenate(self._places))
        integers = np.zeros((self._files, len(evaluator.reads)), np.int64)

        def results(kernels: Sequence[OpSpec]) -> NDArray[Any]:
            facts = self._counts, self._firsts, places, sizes, entropies, integers.flatten()
            return np.hstack([kernel(*facts).reshape(self._files, -1) for kernel in kernels])

        for numbers, kernels in evaluator.stages:
            reads = [evaluator.reads[k] for k in numbers]
            integers[:, numbers] = _integers(text, reads, results(kernels))
        return results(evaluator.kernels)


def _integers(text: Text, reads: Sequence[Read], offsets: Positions) -> Positions:
    """Returns the integer at each offset, or OUTSIDE. A row is a record, and a column a read."""
    lows, highs = (each.repeat(len(reads)) for each in (text.offsets[:-1], text.offsets[1:]))
    starts = lows + np.clip(offsets.ravel(), -1, highs - lows)
    near = peek(text, starts, _WIDEST, lows, highs).reshape(*offsets.shape, _WIDEST)
    weights = np.zeros((len(reads), _WIDEST), np.int64)
    for row, (_, size, big_endian, _) in zip(weights, reads, strict=True):
        row[:size] = (256 ** np.arange(size))[:: -1 if big_endian else 1]
    outside = ((near == OUTSIDE) & (weights > 0)).any(axis=2)
    return np.where(outside, OUTSIDE, (near * weights).sum(axis=2))
