"""OpenSSL's SHA-256, through hashlib."""

import hashlib

from vyre_conform.reference import Lanes


def reference(data: Lanes) -> object:
    return hashlib.sha256(data.tobytes()).digest()
