"""Regexes whose DFAs would be huge have the matches of Python's `re`, in linear work."""

import random
import re

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.matching import every_end, finditer, finditer_text
from vyre.engines import Matcher
from vyre.engines.regex.nfa_runs import Runs

CASES = {
    rb"password.{0,40}secret.{0,40}key": [b"password", b"secret", b"key", b"s", b" ", b"x" * 17],
    rb"(?s:\x4d.{0,64}?\x50.{0,64}?\x00)": [b"M", b"P", b"P", b"\0", b"\xff" * 30, b"\n"],
    rb"(a|b)*a(a|b){30}": [b"a", b"b"] * 40 + [b" "],
    rb"\w{0,50}?(?:key|ask)[ \w]{0,20}=\w{3,9}\b": [b"key", b"ask", b"=", b" ", b"y" * 7],
    rb"(?:[ab]{1,4}c?){3,6}d": [b"a", b"b", b"c", b"ab", b"d"],
}


def soup(pieces, count):
    return b"".join(random.Random(count).choices(pieces, k=count))


@pytest.fixture
def on_cpu():
    with vyre.use(open_backend("cpu")):
        yield


@pytest.mark.parametrize("regex", CASES)
def test_the_matches_of_backtracking(lavapipe, regex):
    data = soup(CASES[regex], 1500)
    expected = finditer([regex], data)
    assert len(expected) > 5
    assert Matcher(regexes=[regex]).find(data).tolist() == expected


@pytest.mark.parametrize("regex", CASES)
def test_the_leftmost_start_of_each_end(on_cpu, regex):
    data = soup(CASES[regex], 300)[:300]
    expected = every_end([regex], data)
    assert expected
    assert Matcher(regexes=[regex]).find(data, overlapping=True).tolist() == expected


def test_long_runs_of_unlike_shapes_stay_within_the_drivers_loop_trips(lavapipe):
    choices = b"|".join(b"%c." % letter for letter in b"cdefghijklmnopqrstuvwxyzab")
    regexes = [rb"BEGIN:[ab]*a[ab]{%d}" % count for count in (1, 9, 40, 99)]
    regexes += [rb"BEGIN:(?:%b)+" % choices, rb"BEGIN:\w+", rb"BEGIN:(?:a|b|ab|ba)+"]
    data = b"BEGIN:" + soup([b"a", b"b"], 9000)
    assert Matcher(regexes=regexes).find(data).tolist() == finditer(regexes, data)


@pytest.mark.parametrize("letters", ["abcde", "абвгд"])
def test_a_choice_of_thousands_of_words_keeps_their_priority(on_cpu, letters):
    rng = random.Random(0)
    words = ["".join(rng.choices(letters, k=rng.randint(3, 7))) for _ in range(3000)]
    words[::500] = [f"[{letters[:2]}]{word}" for word in words[::500]]
    regexes, data = ["|".join(words)], "".join(rng.choices(letters, k=3000)).encode()
    assert Matcher(regexes=regexes).find(data).tolist() == finditer_text(regexes, data)


def test_gaps_count_characters(on_cpu):
    regexes = ["é.{0,12}ключ.{5,12}!", r"\w{0,9}?ключ\W{0,9}!|😀!"]
    data = soup([each.encode() for each in ("é", "ключ", "!", "😀", "яя", " ")], 2000)
    assert Matcher(regexes=regexes).find(data).tolist() == finditer_text(regexes, data)


def test_a_long_match_whose_threads_keep_changing_takes_linear_work(on_cpu, monkeypatch):
    regex, advance, steps = rb"BEGIN:(a|b)*a(a|b){30}", Runs._advance, []

    def counted(self, home, runs, wanted, *others, **options):
        steps.append(int(np.sum(wanted)))
        return advance(self, home, runs, wanted, *others, **options)

    monkeypatch.setattr(Runs, "_advance", counted)
    data = b"BEGIN:" + soup([b"a", b"b"], 200_000)
    assert Matcher(regexes=[regex]).find(data).tolist() == finditer([regex], data)
    # There are 49 strides, and the launches are fewer because the strides run side by side.
    assert sum(steps) < 8 * len(data)
    assert len(steps) < 15


def test_a_hit_whose_rest_cannot_match_has_none_of_its_starts_tried(on_cpu, monkeypatch):
    tries, farthest = [], Runs.farthest
    monkeypatch.setattr(
        Runs, "farthest", lambda *a, **k: tries.append(len(a[3])) or farthest(*a, **k)
    )
    data = (b"w" * 40 + b"token; ") * 100
    assert Matcher(regexes=[rb"\w{0,50}?token\w{0,9}=."]).find(data).tolist() == []
    assert sum(tries) == 100


@pytest.mark.parametrize("starts", [[rb"\b"], [b""] * 18 + [rb"\d", rb"(?:www\.)?"]])
def test_thousands_of_options_may_start_with_more_than_a_letter(on_cpu, starts):
    rng = random.Random(0)
    words = [bytes(rng.choices(b"abcdefghw", k=rng.randint(4, 6))) for _ in range(2500)]
    regex = b"|".join(starts[k % len(starts)] + word for k, word in enumerate(words)) + b"|zq"
    data = soup([*words[:200], b" ", b"7", b"www.", b"zq"] + [b" ", b"7", b"www."] * 40, 600)
    assert Matcher(regexes=[regex]).find(data)[:, 1:].tolist() == [
        [*each.span()] for each in re.finditer(regex, data)
    ]
