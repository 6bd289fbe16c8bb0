"""The benchmark's patterns and texts for matching, and Hyperscan running on every core."""

import os
import random
import re
import string
from array import array
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from vyre_tools.bench.workloads import Work, source_text

LITERALS, REGEXES = 10_000, 100
_SAMPLED_BYTES = 16 << 20
_BYTES_A_SECRET = 64 << 10
_OVERLAP = 1024
"""The overlap between the threads' parts of the text, which is longer than any match."""
_SHAPES = {
    r"\b{name}_[0-9A-Za-z]{{36}}\b": "{name}_{digits:.36}",
    r"\b{NAME}[0-9A-Z]{{16}}\b": "{NAME}{digits:.16}",
    r"\b{name}-(live|test)-[\w-]{{20,40}}": "{name}-live-{digits:.24}",
    r"\b{name}\.[0-9a-f]{{8}}\.[0-9A-Za-z_-]{{24}}": "{name}.{digits:.8}.{digits:.24}",
    r"""(?i){name}_?(key|token)\s*[:=]\s*["'][0-9a-f]{{32}}["']""": "{NAME}_KEY = '{digits:.32}'",
}
"""Templates of regexes for a vendor's credentials, each with a template of a match."""


def _near_misses(pieces: Iterator[bytes], text: bytes) -> list[bytes]:
    """Returns literals of which one in twenty occurs in the text, and only rarely.

    The others have their last byte changed, so that a search follows them far but never matches.
    """
    found: dict[bytes, bool] = {}
    while len(found) < LITERALS:
        piece = next(pieces)
        if len(found) % 20:
            found[piece[:-1] + b"\x7f"] = True
        elif text.count(piece) <= 2:
            found[piece] = True
    return [*found]


@cache
def _shuffled_identifiers() -> list[bytes]:
    words = sorted({*re.findall(rb"\b[A-Za-z_]\w{7,31}\b", source_text(_SAMPLED_BYTES).tobytes())})
    return random.Random(0).sample(words, len(words))


@cache
def names() -> list[bytes]:
    """Returns literals made from the text's identifiers of 8 to 32 bytes."""
    return _near_misses(iter(_shuffled_identifiers()), source_text(_SAMPLED_BYTES).tobytes())


def identifiers() -> list[bytes]:
    """Returns such identifiers as they are, so that all of them match, and many often."""
    return _shuffled_identifiers()[:LITERALS]


@cache
def phrases() -> list[bytes]:
    """Returns literals of 12 to 24 bytes from anywhere in a line, whose DFA overflows the cache."""
    rng, text = random.Random(0), source_text(_SAMPLED_BYTES).tobytes()
    starts = (rng.randrange(len(text)) for _ in count())
    pieces = (text[start : start + rng.randint(12, 24)] for start in starts)
    varied = (each for each in pieces if len({*each}) >= 10 and not re.search(b"\n|  ", each))
    return _near_misses(varied, text)


@cache
def _credentials() -> dict[bytes, bytes]:
    rng, made = np.random.default_rng(0), {}
    for regex, sample in [*_SHAPES.items()] * (REGEXES // len(_SHAPES)):
        name = "".join(rng.choice([*string.ascii_lowercase], rng.integers(3, 8)))
        words = {"name": name, "NAME": name.upper(), "digits": str(rng.random())[2:] * 4}
        made[regex.format(**words).encode()] = f" {sample.format(**words)} ".encode()
    return made


def regexes() -> list[bytes]:
    """Returns regexes for the credentials of invented vendors, in five shapes."""
    return [*_credentials()]


def plain_source(nbytes: int) -> Work:
    """Returns source text as a workload."""
    return Work([source_text(nbytes)])


def leaky_source(nbytes: int) -> Work:
    """Returns source text with credentials written over it at regular intervals."""
    text, secrets = source_text(nbytes), [*_credentials().values()]
    for k, at in enumerate(range(0, nbytes, _BYTES_A_SECRET)):
        secret = secrets[k % len(secrets)]
        text[at : at + len(secret)] = [*secret]
    return Work([text])


def by_end(rows: Any) -> Any:
    """Returns each match's pattern and end, sorted. Hyperscan is faster when it omits starts."""
    return rows[np.lexsort((rows[:, 0], rows[:, -1]))][:, [0, -1]]


@cache
def _database(hyperscan: Any, patterns: tuple[bytes, ...], literal: bool) -> Any:
    database = hyperscan.Database()
    database.compile([*patterns], ids=[*range(len(patterns))], literal=literal)
    return database


def hyperscan_search(
    hyperscan: Any, patterns: Sequence[bytes], text: Any, *, literal: bool
) -> Callable[[], Any]:
    """Returns a function that scans the text, with one part of it on each core.

    A callback into Python would cost far more than Hyperscan takes to find a match. So the matches
    are collected once beforehand, and the function times a scan that reports them to no one.
    """
    database, cores = _database(hyperscan, tuple(patterns), literal), os.cpu_count() or 1
    size, threads = -(-len(text) // cores), ThreadPoolExecutor(cores)
    shares = [
        (start, text[max(start - _OVERLAP, 0) : start + size + 1].tobytes())
        for start in range(0, len(text), size)
    ]
    scratches = [hyperscan.Scratch(database) for _ in shares]

    def collect(share: tuple[int, bytes], scratch: Any) -> Any:
        (start, data), found = share, array("q")
        database.scan(data, lambda k, _, end, *__: found.extend((k, end)), scratch=scratch)
        rows = np.array(found, np.int64).reshape(-1, 2) + np.array([0, max(start - _OVERLAP, 0)])
        return rows[(start < rows[:, 1]) & (rows[:, 1] <= start + size)]

    rows = np.concatenate([*map(collect, shares, scratches)])

    def scan() -> Any:
        [*threads.map(lambda share, own: database.scan(share[1], scratch=own), shares, scratches)]
        return rows

    return scan
