"""Python's base64, behind a strict check of the text."""

import base64

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes, Refused

SPACES = b" \t\n\v\f\r"
DIGITS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"


def reference(data: Lanes) -> object:
    digits, pads, last = bytearray(), 0, 0
    for at, byte in enumerate(data.tobytes()):
        if byte in DIGITS and not pads:
            digits.append(byte)
        elif byte == ord("=") and 2 <= len(digits) % 4 < 4 - pads:
            pads += 1
        elif byte not in SPACES:
            return Refused(at)
        last = last if byte in SPACES else at
    if len(digits) % 4 == 1 or (pads and len(digits) % 4 + pads < 4):
        return Refused(last)
    return base64.urlsafe_b64decode(digits + b"==")


def valid(data: Lanes) -> list[Lanes]:
    rng = seeded(data)
    encode = base64.urlsafe_b64encode if rng.integers(2) else base64.b64encode
    text = encode(data[: len(data) * 2 // 3].tobytes()).rstrip(b"=" * int(rng.integers(2)))
    places = rng.integers(0, len(text) + 1, len(data) // 9)
    return [np.insert(np.frombuffer(text, np.uint8), places, rng.choice([*SPACES], len(places)))]
