"""A plain decoder of the raw format. libsnappy says only that a block is bad, not where."""

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes, Refused

MAX_RATIO = 22
"""A block that states more than this many bytes for each of its own is refused at once."""


def reference(block: Lanes, size: Lanes) -> object:
    data, made, at = block.tobytes(), bytearray(), 0

    def take(count: int) -> bytes:
        nonlocal at
        if (at := at + count) > len(data):
            raise EOFError
        return data[at - count : at]

    try:
        digits = take(1)
        while digits[-1] > 127 and len(digits) < 5:
            digits += take(1)
        stated = sum((digit & 127) << 7 * k for k, digit in enumerate(digits))
        if digits[-1] > 127 or stated != size[0] or stated > MAX_RATIO * len(data):
            return Refused(0)
        while (start := at) < len(data):
            upper, kind = divmod(take(1)[0], 4)
            if kind == 0:
                length = upper if upper < 60 else int.from_bytes(take(upper - 59), "little")
                made += take(length + 1)
            else:
                offset, length = int.from_bytes(take(1 << kind - 1), "little"), upper + 1
                if kind == 1:
                    offset, length = offset + 256 * (upper // 8), upper % 8 + 4
                if not 0 < offset <= len(made):
                    return Refused(start)
                # A copy that reaches into its own output repeats.
                made += (made[-offset:][:length] * length)[:length]
            if len(made) > stated:
                return Refused(start)
    except EOFError:
        return Refused(len(data))
    return bytes(made) if len(made) == stated else Refused(len(data))


def valid(block: Lanes, size: Lanes) -> object:
    """Makes runs of the noise and copies in every form, also in those that no encoder writes."""
    rng, body, made = seeded(block), bytearray(), 0
    left = block[: len(block) // 2].tobytes()
    while left:
        run, left = (
            left[: (length := int(rng.choice([1, 1, 2, 5, 17, 60, 61, 270])))],
            left[length:],
        )
        extra = max(int(rng.choice([0, 0, 0, 1, 2, 3, 4])), (len(run) > 60) + (len(run) > 256))
        field = (len(run) - 1).to_bytes(extra, "little") if extra else b""
        body += bytes([59 + extra << 2 if extra else len(run) - 1 << 2]) + field + run
        made += len(run)
        for kind in rng.integers(1, 4, rng.integers(3)).tolist():
            offset = int(min(made, (2047, 0xFFFF, made)[kind - 1]) ** rng.random())
            length = int(rng.integers(4, 12) if kind == 1 else rng.choice([1, 2, 7, 16, 17, 64]))
            upper = offset // 256 * 8 + length - 4 if kind == 1 else length - 1
            body += bytes([4 * upper + kind]) + offset.to_bytes(4, "little")[: 1 << kind - 1]
            made += length
    shifts = range(0, max(made.bit_length(), 1), 7)
    return bytes(made >> k & 127 | 128 * (made >> k > 127) for k in shifts) + body, made
