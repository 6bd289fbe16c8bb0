"""A substitution by regular expression."""

import re

from vyre_conform.cases.witnesses import soup
from vyre_conform.reference import Lanes

ESCAPE = re.compile(
    rb"""\\\\
    | \\x (?P<byte> [0-9a-fA-F]{2})
    | \\u (?P<high> [dD][89abAB][0-9a-fA-F]{2}) \\u (?P<low> [dD][c-fC-F][0-9a-fA-F]{2})
    | \\ (?P<point> u[0-9a-fA-F]{4} | U[0-9a-fA-F]{8})""",
    re.VERBOSE,
)
FRAGMENTS = rb"""\ \\ \x \x41 \xfF \u \u007f \u0080 \u07ff \u0800 \uffff \ud7ff \ud800 \uDBFF
\udc00 \udfff \ue000 \ud83d\ude00 \U \U0000 \U00010000 \U0010FFFF \U00110000 \U0000d800
0 4 d8 x u g""".split()


def _replacement(found: re.Match[bytes]) -> bytes:
    if found["byte"]:
        return bytes.fromhex(found["byte"].decode())
    if found["high"]:
        return bytes.fromhex((found["high"] + found["low"]).decode()).decode("utf-16-be").encode()
    if found["point"]:
        return (
            bytes.fromhex(found["point"][1:].zfill(8).decode())
            .decode("utf-32-be", "replace")
            .encode()
        )
    return found[0]


def reference(data: Lanes) -> object:
    return ESCAPE.sub(_replacement, data.tobytes())


def valid(data: Lanes) -> list[Lanes]:
    return [soup(data, [*FRAGMENTS, b"\\" * 150])]
