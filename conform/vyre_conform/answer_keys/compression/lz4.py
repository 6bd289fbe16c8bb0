"""A plain decoder of the block format."""

from vyre_conform.cases import lz4_blocks
from vyre_conform.reference import Lanes, Refused


def reference(block: Lanes, size: Lanes) -> object:
    made = lz4_blocks.decompress(block.tobytes())
    return made if isinstance(made, Refused) or len(made) == size[0] else Refused(len(block))


def valid(block: Lanes, size: Lanes) -> object:
    return lz4_blocks.random_block(block)
