"""Raw and RLE blocks as RFC 8878 defines them."""

from vyre_conform.reference import Lanes, Refused


def reference(block: Lanes, size: Lanes) -> object:
    header, content = int.from_bytes(block[:3].tobytes(), "little"), block[3:].tobytes()
    kind, length = header >> 1 & 3, header >> 3
    if len(block) < 3 or kind > 1 or length != size[0] or len(content) != (1 if kind else length):
        return Refused(0)
    return content * length if kind else content


def valid(block: Lanes, size: Lanes) -> object:
    repeated, last = len(block) % 3 == 1, len(block) % 2
    header = (len(block) << 3 | repeated << 1 | last).to_bytes(3, "little")
    return header + block[: 1 if repeated else None].tobytes(), len(block)
