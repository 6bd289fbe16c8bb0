"""A plain decoder of the block format, which keeps what the earlier blocks made."""

from vyre_conform.cases import lz4_blocks
from vyre_conform.reference import Lanes, Refused


def reference(block: Lanes, size: Lanes, earlier: bytes = b"") -> object:
    made = lz4_blocks.decompress(block.tobytes(), earlier[-0xFFFF:])
    return made if isinstance(made, Refused) or len(made) == size[0] else Refused(len(block))


def valid(block: Lanes, size: Lanes) -> object:
    return lz4_blocks.random_block(block)
