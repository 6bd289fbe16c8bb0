"""Bad input that a launch reports. It becomes an error when a result that depends on it is read."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import islice

import numpy as np

from vyre.backends.protocol import ResidentBackend, View
from vyre.errors import DataError
from vyre.ir import Failure, reports
from vyre.plan.launches import Failures, Origin
from vyre.plan.pieces import sliced
from vyre.runtime.transfers import download

_MAX_PENDING = 64


class Check:
    """The outputs in which one launch reports failures."""

    __slots__ = ("_backend", "_error", "_failures", "_views", "passed")

    def __init__(self, backend: ResidentBackend, failures: Failures, views: Sequence[View]) -> None:
        """`views` are the memory of `failures.regions`."""
        self._backend, self._failures, self._views = backend, failures, views
        self._error: DataError | None = None
        self.passed = False
        """Whether it is known already that nothing was reported."""

    def error(self) -> DataError | None:
        """Waits for the launch, and returns the failure at the least position."""
        if views := self._views:
            self._error = self._read(views)
            self._views, self.passed = (), self._error is None
        return self._error

    def _read(self, views: Sequence[View]) -> DataError | None:
        program, origin, rest = self._failures.program, self._failures.origin, iter(views)
        outputs = {name: [*islice(rest, len(x))] for name, x in self._failures.reports.items()}

        def integer(name: str, at: int) -> int:
            word = download(self._backend, sliced(outputs[name], 8 * at, 8 * at + 8))
            return int(word.view(np.int64)[0])

        words = download(self._backend, outputs[reports.FAILURES]).tobytes()
        if not (found := reports.first_failure(program, words)):
            return None
        failure, offset = found
        first, record = origin.record, None
        if failure.record:
            record = None if first is None else first + offset
            offset = integer(reports.FAILURE_OFFSETS, offset)
        else:
            offset = _in_the_whole(failure, offset, origin)
        within = "" if record is None else f" of {failure.record} {record}"
        problem = reports.describe(failure, offset) + within
        if failure.of and reports.FAILURE_VALUES in outputs:
            value = integer(reports.FAILURE_VALUES, program.failures.index(failure))
            type = program.buffer[failure.of].type
            problem = problem.replace(reports.VALUE, str(type.wrap(value)))
        return DataError(problem, failure.fix, offset, record)


def _in_the_whole(failure: Failure, offset: int, origin: Origin) -> int:
    """Returns a position in a launch's input as one in the operand of the whole call."""
    offset += origin.elements.get(failure.of or next(iter(origin.elements), ""), 0)
    for boxes in origin.boxes:
        if box := boxes.get(failure.of or next(iter(boxes), "")):
            place = np.add(np.unravel_index(offset, box.shape), box.corner)
            offset = int(np.ravel_multi_index(tuple(place), box.whole))
    return offset


def first_error(checks: Iterable[Check]) -> DataError | None:
    """Waits for checks in turn, and returns a copy of the first one's error."""
    errors = (check.error() for check in checks)
    return next((copy(error) for error in errors if error), None)


def require_passed(checks: Sequence[Check]) -> None:
    """Waits for checks in turn, and raises the first one's error.

    Nothing refers to what is raised, or its traceback would be a cycle that keeps Arrays alive.
    """
    if error := first_error(checks):
        raise copy(error)


def pending(checks: Iterable[Check]) -> tuple[Check, ...]:
    """Returns the checks that a result inherits. If they are many, it waits for them."""
    kept = tuple([check for check in dict.fromkeys(checks) if not check.passed])
    if len(kept) <= _MAX_PENDING:
        return kept
    return tuple(check for check in kept if check.error())[:1]
