"""The errors that vyre raises. Every message says what is wrong and ends in "Fix: ..."."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

MAX_FAULTS = 100
"""Checking a file stops after this many faults."""


class VyreError(Exception):
    """The base of every error that vyre raises. `problem` and `fix` are its message's two parts."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}. Fix: {self.fix}."


class Unsupported(VyreError):
    """A backend cannot run a valid program."""


class TooLarge(Unsupported):
    """A call needs a buffer that is larger than one binding."""


class NotCompiled(Unsupported):
    """A driver refused a shader that vyre generated. This is a bug in the driver or in vyre."""


class OutOfMemory(VyreError):
    """The device or the host has refused an allocation."""


class BadValue(VyreError, ValueError):
    """An argument is of the right kind, but its value or its shape is wrong."""


class BadCall(VyreError, TypeError):
    """A function is called with arguments that it does not take."""


class LacksOption(BadCall):
    """A function lacks an argument, or a value of one, that NumPy's has."""


class LacksName(VyreError, AttributeError):
    """An object lacks an attribute, such as one that NumPy's has."""


class CannotExchange(VyreError, BufferError):
    """An array cannot be given to another library, or taken from one, in the way asked for."""


class MustCopy(CannotExchange, BadValue):
    """`copy=False` cannot be met. The Array API standard names both BufferError and ValueError."""


class DataError(VyreError, ValueError):
    """An op rejected its input; `offset` is the position of the first bad element.

    In a batch, `record` is the number of the first bad record, and `offset` counts from its start.
    """

    def __init__(self, problem: str, fix: str, offset: int, record: int | None = None) -> None:
        super().__init__(problem, fix)
        self.args = (problem, fix, offset, record)
        self.offset, self.record = offset, record


class UnsupportedData(DataError, Unsupported):
    """The data may be valid, but use a feature of their format that vyre does not support."""


@dataclass(frozen=True, order=True)
class Location:
    """A place in a file, or in the text of one key of a spec. Lines and columns start at 1."""

    origin: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.origin}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Fault:
    """One thing wrong with a spec or a program, under a stable id."""

    id: str
    problem: str
    fix: str
    at: Location | None = None

    def __str__(self) -> str:
        place = f"{self.at}: " if self.at else ""
        return f"{place}{self.problem} [{self.id}]. Fix: {self.fix}."


class Rejected(VyreError):
    """A spec or a program is invalid; `faults` holds everything that is wrong with it."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = tuple(dict.fromkeys(faults))
        super().__init__(self.faults[0].problem, self.faults[0].fix)
        self.args = (self.faults,)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


def out_of_memory(cause: str) -> OutOfMemory:
    """Returns the error for an allocation that failed."""
    return OutOfMemory(f"out of memory: {cause}", "drop the Arrays that are no longer needed")


def install(extra: str) -> str:
    """Returns the fix for an optional dependency that is not installed."""
    from importlib.metadata import distributions

    # vyre may have come from a wheel or a URL, so the command names what the extra stands for.
    listed = next((each.requires or [] for each in distributions(name="vyre")), [])
    marker = re.compile(rf"(.+?) *; *extra == ['\"]{extra}['\"]")
    packages = " ".join(f'"{found[1]}"' for each in listed if (found := marker.fullmatch(each)))
    return f"install vyre's extra `{extra}`" + f", as with `pip install {packages}`" * bool(
        packages
    )


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """Returns the fix for a misspelt name: the closest known one, else `otherwise`, else all."""
    by_folded = {name.casefold(): name for name in sorted(known)}
    # Short names need a closer match: F64 is not a misspelling of U64.
    likeness = 0.7 if len(word) <= 3 else 0.6
    if close := get_close_matches(word.strip().casefold(), by_folded, 1, likeness):
        return f"did you mean {by_folded[close[0]]!r}? If so, write that"
    return otherwise or "use one of " + ", ".join(by_folded.values())
