"""The length of what a plain decoder makes, after any history."""

from vyre_conform.cases import lz4_blocks
from vyre_conform.reference import Lanes, Refused


def reference(block: Lanes) -> object:
    made = lz4_blocks.decompress(block.tobytes(), bytes(0xFFFF))
    return made if isinstance(made, Refused) else len(made)


def valid(block: Lanes) -> object:
    return lz4_blocks.random_block(block)[:1]
