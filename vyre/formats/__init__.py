"""Readers of compressed files. The host parses the frames, and ops decompress the blocks."""

from vyre.formats._frames import OverMaxSize
from vyre.formats._gzip import gzip
from vyre.formats._lz4 import lz4
from vyre.formats._zstd import zstd

__all__ = ["OverMaxSize", "gzip", "lz4", "zstd"]
