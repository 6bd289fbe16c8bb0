"""bytes.fromhex, behind a strict check of the text."""

import re

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes, Refused


def reference(data: Lanes) -> object:
    text = data.tobytes()
    if bad := re.search(rb"[^0-9A-Fa-f\s]", text):
        return Refused(bad.start())
    digits = b"".join(text.split())
    return Refused(len(text.rstrip()) - 1) if len(digits) % 2 else bytes.fromhex(digits.decode())


def valid(data: Lanes) -> list[Lanes]:
    rng = seeded(data)
    digits = rng.choice([*b"0123456789abcdefABCDEF"], len(data) * 4 // 9 * 2)
    places = rng.integers(0, len(digits) + 1, len(data) // 9)
    return [np.insert(digits, places, rng.choice([*b" \t\n\v\f\r"], len(places)))]
