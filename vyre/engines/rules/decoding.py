"""Decodes the escapes, hex and base64 in a text where they stand, for the rules of gitleaks.

A decoded value keeps its surroundings, so a rule can match a name and an encoded value together.
"""

import binascii
import re
import string
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from vyre.engines.regex.text import Text

MAX_DEPTH = 5
"""How many times over a value may be encoded."""
BLOCK = 8 << 20
OVERLAP = 1 << 20
"""A longer record than `BLOCK` is decoded in blocks, each with this much on both sides."""

_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits
_IN_BASE64 = (_DIGITS + "+/-_").encode()
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_PRINTABLE = "(?:0[9ADad]|[2-7][0-9A-Fa-f])"
"""A character of ASCII text, in hex."""
_ESCAPES = rf"(?:(?:%|\\\\?[Uu]00){_PRINTABLE})+|U\+00{_PRINTABLE}(?:\sU\+00{_PRINTABLE})*"
_ESCAPE = re.compile(rb"(?:%|\\\\?[Uu]00|U\+00)(" + _PRINTABLE.encode() + b")")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class Layer:
    """A block of a record, after one more round of decoding than its `parent` has had."""

    data: bytes
    record: int
    origin: int
    """Where the block starts in the source."""
    own: range
    """The offsets in the source that belong to this block and to no other."""
    parent: "Layer | None"
    here: "array[int]"
    """The start and the stop of each value that this round decoded, in `data`."""
    there: "array[int]"
    """The same in the parent's data, or in the block."""

    def touches(self, start: int, end: int) -> bool:
        """Returns whether a range of the data has some of what this round decoded."""
        passed = bisect_right(self.here, start)
        return passed % 2 == 1 or bisect_left(self.here, end) > passed

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        """Returns the source of a range of the data, widened to whole encoded values."""
        first, last = bisect_right(self.here, start), bisect_left(self.here, end)
        start = self.there[first - 1] if first % 2 else start + self._shift(first)
        end = self.there[last] if last % 2 else end + self._shift(last)
        if self.parent:
            return self.parent.in_source(start, end)
        return self.origin + start, self.origin + end

    def _shift(self, passed: int) -> int:
        return self.there[passed - 1] - self.here[passed - 1] if passed else 0


def decoded_layers(text: Text) -> Iterator[list[Layer]]:
    """Yields the layers of the records that have anything encoded, about a block at a time."""
    held, size = list[Layer](), 0
    for record, (first, last) in enumerate(pairwise(text.offsets.tolist())):
        for start in range(first, last, BLOCK):
            origin, own = max(start - OVERLAP, first), range(start, start + BLOCK)
            data, layer = text.read(origin, min(own.stop + OVERLAP, last)).tobytes(), None
            for _ in range(MAX_DEPTH):
                data, here, there = _decoded_once(data)
                if not here:
                    break
                held.append(layer := Layer(data, record, origin, own, layer, here, there))
                size += len(data)
            if size >= BLOCK:
                yield held
                held, size = [], 0
    if held:
        yield held


def _decoded_once(data: bytes) -> tuple[bytes, "array[int]", "array[int]"]:
    result, done, here, there = bytearray(), 0, array("q"), array("q")
    for found in _candidates().finditer(data):
        start, stop = found.span()
        if value := _value(data, start, stop):
            result += data[done:start]
            here.extend([len(result), len(result) + len(value)])
            there.extend([start, done := stop])
            result += value
    return bytes(result) + data[done:] if here else data, here, there


def _value(data: bytes, start: int, stop: int) -> bytes | None:
    """Returns the text that a candidate encodes, if it is text."""
    run = data[start:stop]
    if _ESCAPE.match(run):
        return binascii.a2b_hex(b"".join(_ESCAPE.findall(run)))
    if run[:1].isdigit():
        value = binascii.a2b_hex(run)
    elif (start and data[start - 1] in _IN_BASE64) or _ESCAPE.match(data, stop):
        # This is part of a longer word. If an escape cut it, the next round sees it whole.
        return None
    else:
        digits = run.rstrip(b"=").translate(_URL_SAFE)
        value = binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")
    is_text = not _CONTROL.search(value) and value.decode(errors="ignore").encode() == value
    return value if is_text else None


@cache
def _candidates() -> Any:
    """Returns a regex for escapes, and for the hex or base64 of what starts as ASCII text."""
    import re2

    # Four digits of base64 hold three bytes. These are the digits that clear their top bits.
    first, second, third = (
        "".join(digit for value, digit in enumerate(_DIGITS) if not value & top_bit)
        for top_bit in (32, 8, 2)
    )
    digit = r"[\w/+-]"
    base64 = rf"(?:[{first}][{second}][{third}]{digit}){{3}}{digit}{{4,}}={{0,2}}"
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    source = rf"{_ESCAPES}|{_PRINTABLE}{{16}}(?:[0-9A-Fa-f]{{2}})*|{base64}"
    return re2.compile(source.encode(), options)
