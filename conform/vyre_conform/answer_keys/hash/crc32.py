"""zlib's crc32."""

import zlib

from vyre_conform.reference import Lanes


def reference(data: Lanes) -> object:
    return zlib.crc32(data.tobytes())
