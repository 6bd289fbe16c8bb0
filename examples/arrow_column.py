"""Decodes and hashes a pyarrow binary column on the device, with no Python loop over its rows."""

import base64
import zlib

import numpy as np
import pyarrow as pa

import vyre
from vyre import ops


def checksums(column: pa.Array | pa.ChunkedArray) -> pa.UInt32Array:
    """The CRC-32 of what each row decodes to; null where the row is null or is no base64."""
    # Arrow has several layouts for bytes and text. This one has 64-bit offsets into one buffer.
    column = column.cast(pa.large_binary())
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    _, offsets, data = column.buffers()
    # A slice shares its parent's buffers, so its offsets start anywhere.
    bounds = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    text = vyre.asarray(np.frombuffer(data, np.uint8))
    decoded, starts, valid = ops.decode.base64(text, errors="mask", offsets=bounds)
    crcs = ops.hash.crc32(decoded, offsets=starts)  # The decoded bytes never leave the device.
    return pa.array(crcs.numpy(), mask=~valid.numpy() | np.asarray(column.is_null()))


if __name__ == "__main__":
    rows = [b"skipped", base64.b64encode(b"123456789"), b"not base64!", None, b""]
    found = checksums(pa.array(rows, pa.binary()).slice(1)).to_pylist()
    print(found)
    assert found == [zlib.crc32(b"123456789"), None, None, 0]
