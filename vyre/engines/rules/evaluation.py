"""Evaluates conditions: matches are reduced to counts and offsets, which a generated kernel
tests.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.calls.op_spec import OpSpec
from vyre.engines.regex.text import Positions
from vyre.engines.rules.conditions import Condition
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
_READERS = """
def count(k):
    return counts[global_id * {width} + k]

def first(k):
    return firsts[global_id * {width} + k]

def at(k, offset):
    key = I64(global_id * {width} + k) << {bits} | offset
    place = bisect(places, 0, len(places), key)
    return offset >> {bits} == 0 and place > 0 and places[place - 1] == key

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
        groups: list[list[str]] = []
        for condition, own in conditions:
            if not groups or sum(map(len, groups[-1])) > _KERNEL_TEXT:
                groups.append([])
            groups[-1].append(condition.text.format(*self.columns[own].tolist()))
        self.kernels = [self._kernel(texts) for texts in groups]

    def _kernel(self, texts: Sequence[str]) -> OpSpec:
        lines = [
            f"        fired[global_id * {len(texts)} + {k}] = {text}\n"
            for k, text in enumerate(texts)
        ]
        return Catalog(CATALOG).add(
            OpSpec(
                id="engine.eval",
                python_name="eval",
                archetype="collection",
                category="A",
                inputs=tuple(
                    Port(name, "I64")
                    for name in ("counts", "firsts", "places", "sizes", "entropies")
                ),
                outputs=(Port("fired", "Bool", f"len(sizes) * {len(texts)}"),),
                kernel=_READERS.format(width=self.width, bits=_OFFSET_BITS) + "".join(lines),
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

    def verdicts(self, sizes: Positions, entropies: NDArray[np.integer]) -> NDArray[np.bool]:
        """Returns whether each condition holds, with a row for each file."""
        facts = (
            self._counts,
            self._firsts,
            np.sort(np.concatenate(self._places)),
            sizes,
            entropies,
        )
        return np.hstack(
            [kernel(*facts).reshape(self._files, -1) for kernel in self._evaluator.kernels]
        )
