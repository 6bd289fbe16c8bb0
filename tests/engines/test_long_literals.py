"""A long literal, or a regex that starts with one, takes work that is linear in the data."""

import random
import re

import numpy as np
import pytest

from vyre.engines import Matcher
from vyre.engines.regex import long_literals
from vyre.engines.regex.nfa_runs import Runs
from vyre.engines.regex.text import Text


@pytest.fixture
def bytes_inspected(monkeypatch):
    """The size of each read of the data by the host."""
    sizes, read, bytes_at = [], Text.read, Text.bytes_at
    monkeypatch.setattr(Text, "read", lambda text, a, b: sizes.append(b - a) or read(text, a, b))
    monkeypatch.setattr(
        Text, "bytes_at", lambda text, at: sizes.append(at.size) or bytes_at(text, at)
    )
    return sizes


@pytest.mark.parametrize("records", [1, 4])
@pytest.mark.parametrize("ignore_case", [False, True])
@pytest.mark.parametrize("unit", [b"\0", b"ab"])
def test_a_repetitive_literal_on_repetitive_data(
    lavapipe, bytes_inspected, unit, ignore_case, records
):
    literal, record = unit * 3000 + b"MZ", unit * 10_000 + (b"mz" if ignore_case else b"MZ")
    offsets = np.arange(records + 1) * len(record)
    rows = Matcher([literal], (), ignore_case).find(record * records, offsets=offsets)
    assert rows.tolist() == [[0, end - len(literal), end] for end in offsets[1:].tolist()]
    assert sum(bytes_inspected) < 10 * offsets[-1]


@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize(
    ("regex", "unit"),
    [
        (r"\x00" * 600 + "MZ", b"\0"),
        (r"\x00{600}M.", b"\0"),
        (rb"(?:\xff\x00){600}MZ", b"\xff\0"),
        (r"\x90{600}MZ", b"\x90"),
        (r"(?i)a{600}mz", b"A"),
    ],
    ids=["escapes", "counted", "two bytes", "high byte in text", "any case"],
)
def test_a_regex_that_starts_with_padding_is_not_tried_all_over_padding(
    lavapipe, monkeypatch, regex, unit, overlapping
):
    tries, farthest = [], Runs.farthest
    monkeypatch.setattr(
        Runs, "farthest", lambda *a, **k: tries.append(len(a[3])) or farthest(*a, **k)
    )
    data = unit * 599 + b"MZ" + unit * 20_000 + b"MZ"
    rows = Matcher(regexes=[regex]).find(data, overlapping)
    assert rows.tolist() == [[0, len(data) - 600 * len(unit) - 2, len(data)]]
    assert sum(tries) < 5000


def test_overlapping_occurrences_take_few_searches():
    class Counting(bytes):
        searches = 0

        def find(self, *arguments):
            self.searches += 1
            return super().find(*arguments)

    data = Counting(bytes(50_000))
    assert (long_literals._occurrences(bytes(7000), data).sum(), data.searches) == (43_001, 3)


def test_crowded_candidates_give_every_occurrence(lavapipe):
    rng = random.Random(0)
    for _ in range(20):
        unit = bytes(rng.choices(b"ab", k=rng.randint(1, 4)))
        data = b"".join(unit * rng.choice([300, 300, 301, 900]) + b"b" for _ in range(12))
        literals = [data[at : at + rng.randint(257, 2000)] for at in rng.sample(range(1500), 3)]
        expected = sorted(
            (match.start(), match.start() + len(literal), k)
            for k, literal in enumerate(literals)
            for match in re.finditer(b"(?=%b)" % literal, data)
        )
        rows = Matcher(literals).find(data, overlapping=True)
        assert rows.tolist() == [[k, start, end] for start, end, k in expected]
