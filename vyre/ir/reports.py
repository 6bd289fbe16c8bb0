"""What a program tells the host beside its results, in outputs of fixed names."""

from collections.abc import Mapping, Sequence

import numpy as np

from vyre.ir.nodes import Failure, Program
from vyre.ir.types import Type

FAILURES = "failures"
"""A U32 for each failure: zero, or the complement of the least position at which it occurred."""
FAILURE_OFFSETS = "failure_offsets"
"""If failures are of records, an I64 for each record: where in it the failure is."""
FAILURE_VALUES = "failure_values"
"""If a failure's problem has VALUE in it, an I64 for each failure: the element at its position."""
VALUE = "{value}"
LENGTHS = "reported_lengths"
"""A U32 for each counted buffer: how many elements are real, or for an input, left unread."""
OF_FAILURES = (FAILURES, FAILURE_OFFSETS, FAILURE_VALUES)
NAMES = (*OF_FAILURES, LENGTHS)


def room_of(buffer: str) -> str:
    """The parameter with which a second run gives a counted buffer the length that it reported."""
    return f"{buffer}_room"


def estimated(program: Program) -> list[str]:
    """Returns the buffers whose length is an estimate, which a second run can give more room."""
    names = {each.name for each in program.parameters}
    return [name for name in program.counted if room_of(name) in names]


def first_failure(program: Program, words: bytes) -> tuple[Failure, int] | None:
    """The failure at the least position. Those of records count only if there is no other."""
    marks = np.frombuffer(words, np.uint32).tolist()
    found = [(f, Type.U32.max - m) for f, m in zip(program.failures, marks, strict=False) if m]
    return min(found, key=lambda each: (bool(each[0].record), each[1]), default=None)


def template(failure: Failure) -> str:
    """A failure's problem, with {} for the position: where it has that, or else at its end."""
    return failure.problem if "{}" in failure.problem else failure.problem + ", at offset {}"


def describe(failure: Failure, position: int) -> str:
    """A failure's problem, with its position."""
    return template(failure).replace("{}", str(position))


def lengths(program: Program, words: bytes) -> dict[str, int]:
    """What was reported for each counted buffer."""
    return dict(zip(program.counted, np.frombuffer(words, np.uint32).tolist(), strict=True))


def rooms_wanted(
    program: Program, reported: Mapping[str, int], given: Mapping[str, int]
) -> dict[str, int]:
    """The parameters for another run, if buffers of the `given` lengths were too short.

    They are rounded up, so that a buffer of bytes has whole words.
    """
    return {
        room_of(name): min(length + -length % 4, Type.U32.max)
        for name, length in reported.items()
        if program.buffer[name].role.writable and length > given[name]
    }


def meaningful(program: Program, outputs: Sequence[bytes]) -> dict[str, bytes]:
    """The part of a dispatch's outputs that every backend must agree on, by name.

    That is only the reports if one is of a failure or of too little room, and otherwise all but
    what lies past a reported length.
    """
    named = {each.name: bytes(data) for each, data in zip(program.outputs, outputs, strict=True)}
    if first_failure(program, named.get(FAILURES, b"")):
        return {name: named[name] for name in OF_FAILURES if name in named}
    for name, length in lengths(program, named.get(LENGTHS, b"")).items():
        if name in named:
            if (nbytes := length * program.buffer[name].type.size) > len(named[name]):
                return {LENGTHS: named[LENGTHS]}
            named[name] = named[name][:nbytes]
    return named
