"""The compressed blocks of zstd (RFC 8878) in plain Python, for the references of the ops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

RAW, RLE, COMPRESSED, REPEATED = range(4)

_LITERAL_BITS = [0] * 16 + [1, 1, 1, 1, 2, 2, 3, 3, 4, *range(6, 17)]
_MATCH_BITS = [0] * 32 + [1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, *range(7, 17)]
_LITERAL_BASES = list(accumulate((1 << bits for bits in _LITERAL_BITS), initial=0))
_MATCH_BASES = list(accumulate((1 << bits for bits in _MATCH_BITS), initial=3))
_PREDEFINED = (
    [4, 3] + [2] * 11 + [1] * 3 + [2] * 9 + [3, 2] + [1] * 5 + [-1] * 4,
    [1] * 6 + [2] * 3 + [1] * 15 + [-1] * 5,
    [1, 4, 3] + [2] * 6 + [1] * 37 + [-1] * 7,
)
_SYMBOLS, _MAX_LOGS = (36, 32, 53), (9, 8, 9)

Table = list[tuple[int, int, int]]
"""For each state of an FSE table: its symbol, the bits to read, and what to add to them."""


class Damaged(Exception):
    """A block breaks the format."""


def require(condition: object) -> None:
    """Raises Damaged unless the condition holds."""
    if not condition:
        raise Damaged


def number(data: bytes) -> int:
    """Returns a little-endian integer."""
    return int.from_bytes(data, "little")


@dataclass(frozen=True)
class Sections:
    """The parts of a compressed block, as its headers give them."""

    style: int
    literal_count: int
    streams: int
    literals: bytes
    sequence_count: int
    modes: tuple[int, ...]
    sequences: bytes


def sections(body: bytes) -> Sections:
    """Splits a compressed block."""
    require(body)
    style, form = body[0] & 3, body[0] >> 2 & 3
    if style <= RLE:
        at, streams = (1, 2, 1, 3)[form], 1
        literal_count = number(body[:at]) >> (3 if at == 1 else 4)
        stored = 1 if style == RLE else literal_count
    else:
        at, width, streams = ((3, 10, 1), (3, 10, 4), (4, 14, 4), (5, 18, 4))[form]
        stored, literal_count = divmod(number(body[:at]) >> 4, 1 << width)
    literals, rest = body[at : at + stored], body[at + stored :]
    require(rest)
    width = 1 + (rest[0] >= 128) + (rest[0] == 255)
    require(len(rest) >= width)
    tail = number(rest[1:width])
    count, rest = (rest[0], (rest[0] - 128) * 256 + tail, 0x7F00 + tail)[width - 1], rest[width:]
    require(rest and rest[0] & 3 == 0 if count else not rest)
    modes = tuple(rest[0] >> shift & 3 for shift in (6, 4, 2)) if count else ()
    return Sections(style, literal_count, streams, literals, count, modes, rest[1:])


class _Backwards:
    """A bitstream, which has zeros past its end. `left` is then negative."""

    def __init__(self, data: bytes) -> None:
        require(data and data[-1])
        self._bits, self._at = f"{number(data):b}", 1

    @property
    def left(self) -> int:
        return len(self._bits) - self._at

    def peek(self, count: int) -> int:
        return int("0" + self._bits[self._at : self._at + count].ljust(count, "0"), 2)

    def read(self, count: int) -> int:
        value = self.peek(count)
        self._at += count
        return value


def _distribution(data: bytes, symbols: int, max_log: int) -> tuple[list[int], bytes]:
    """Returns the counts that start the data, and the rest of it."""
    bits, used = number(data[:128]), 4
    log = (bits & 15) + 5
    require(log <= max_log)
    counts: list[int] = []
    while left := (1 << log) - sum(map(abs, counts)):
        require(len(counts) < symbols)
        width = (left + 1).bit_length()
        spare, value = (1 << width) - left - 2, bits >> used & (1 << width) - 1
        if value % (1 << width - 1) < spare:
            value, width = value % (1 << width - 1), width - 1
        elif value >> width - 1:
            value -= spare
        counts.append(value - 1)
        used, run = used + width, 3 if value == 1 else 0
        while run == 3:
            run, used = bits >> used & 3, used + 2
            counts += [0] * run
    require(used <= 8 * len(data))
    return counts, data[(used + 7) // 8 :]


def _table(counts: Sequence[int]) -> Table:
    size = sum(map(abs, counts))
    rare = [symbol for symbol, count in enumerate(counts) if count < 0]
    order = (k * (size // 2 + size // 8 + 3) % size for k in range(size))
    states = (state for state in order if state < size - len(rare))
    owners = {next(states): symbol for symbol, count in enumerate(counts) for _ in range(count)}
    owners |= {size - 1 - k: symbol for k, symbol in enumerate(rare)}
    ranks, table = [abs(count) for count in counts], []
    for _, symbol in sorted(owners.items()):
        bits = size.bit_length() - ranks[symbol].bit_length()
        table.append((symbol, bits, (ranks[symbol] << bits) - size))
        ranks[symbol] += 1
    return table


def _first_state(table: Table, stream: _Backwards) -> tuple[int, int, int]:
    return table[stream.read(len(table).bit_length() - 1)]


def _coded_weights(data: bytes) -> list[int]:
    counts, rest = _distribution(data, 12, 6)
    table, stream, weights = _table(counts), _Backwards(rest), []
    state, other = _first_state(table, stream), _first_state(table, stream)
    require(stream.left >= 0)
    while stream.left >= 0:
        weights.append(state[0])
        require(len(weights) < 255)
        state, other = other, table[state[2] + stream.read(state[1])]
    return [*weights, state[0]]


def _tree(data: bytes) -> tuple[list[tuple[int, int]], bytes]:
    """Returns the symbol and the code's length for each value of the next bits, and the rest."""
    require(data)
    size = data[0] if data[0] < 128 else (data[0] - 126) // 2
    stored = data[1 : 1 + size]
    if data[0] < 128:
        weights = _coded_weights(stored)
    else:
        weights = [int(digit, 16) for digit in stored.hex()[: data[0] - 127]]
    total = sum(1 << weight >> 1 for weight in weights)
    log = total.bit_length()
    weights.append((rest := (1 << log) - total).bit_length())
    require(0 < log <= 11 and rest.bit_count() == 1 and 1 in weights)
    ranked = sorted((weight, symbol) for symbol, weight in enumerate(weights))
    tree = [(symbol, log + 1 - w) for w, symbol in ranked for _ in range(1 << w >> 1)]
    return tree, data[1 + size :]


class Decoder:
    """Decodes a frame's compressed blocks in order, and holds what each leaves to the next."""

    def __init__(self) -> None:
        self._tree: list[tuple[int, int]] = []
        self._tables: list[Table] = [[], [], []]
        self._repeats = [1, 4, 8]

    def literals(self, parts: Sections) -> bytes:
        """Returns a block's literals."""
        data, count = parts.literals, parts.literal_count
        if parts.style <= RLE:
            return data * count if parts.style == RLE else data
        if parts.style == COMPRESSED:
            self._tree, data = _tree(data)
        if parts.streams == 1:
            return self._symbols(data, count)
        require(count >= 6)
        cuts = [*accumulate((number(data[k : k + 2]) for k in (0, 2, 4)), initial=6), len(data)]
        share = (count + 3) // 4
        return b"".join(
            self._symbols(data[cuts[k] : cuts[k + 1]], min(share, count - k * share))
            for k in range(4)
        )

    def _symbols(self, data: bytes, count: int) -> bytes:
        stream, made = _Backwards(data), bytearray()
        for _ in range(count):
            symbol, length = self._tree[stream.peek(len(self._tree).bit_length() - 1)]
            stream.read(length)
            made.append(symbol)
        require(stream.left == 0)
        return bytes(made)

    def sequences(self, parts: Sections) -> Iterator[tuple[int, int, int]]:
        """Yields each sequence's number of literals, match length and distance."""
        if not parts.sequence_count:
            return
        stream = _Backwards(self._read_tables(parts))
        states = [_first_state(table, stream) for table in self._tables]
        for k in range(parts.sequence_count):
            for which in (0, 2, 1) if k else ():
                _, bits, base = states[which]
                states[which] = self._tables[which][base + stream.read(bits)]
            run_code, offset_code, match_code = (state[0] for state in states)
            offset = (1 << offset_code) + stream.read(offset_code)
            copied = _MATCH_BASES[match_code] + stream.read(_MATCH_BITS[match_code])
            run = _LITERAL_BASES[run_code] + stream.read(_LITERAL_BITS[run_code])
            rank, repeats = offset - (run > 0), self._repeats
            if offset > 3 or rank == 3:
                self._repeats = [offset - 3 if offset > 3 else repeats[0] - 1, *repeats[:2]]
            else:
                repeats.insert(0, repeats.pop(rank))
            yield run, copied, self._repeats[0]
        require(stream.left == 0)

    def _read_tables(self, parts: Sections) -> bytes:
        data = parts.sequences
        for k, mode in enumerate(parts.modes):
            if mode == RLE:
                require(data and data[0] < _SYMBOLS[k])
                self._tables[k], data = [(data[0], 0, 0)], data[1:]
            elif mode == COMPRESSED:
                counts, data = _distribution(data, _SYMBOLS[k], _MAX_LOGS[k])
                self._tables[k] = _table(counts)
            elif mode != REPEATED:
                self._tables[k] = _table(_PREDEFINED[k])
        return data
