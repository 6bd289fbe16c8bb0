"""A damaged regex, hex pattern or condition works, or is refused with a VyreError."""

import json
import re
import warnings

import pytest
from hypothesis import given

import vyre
from tests.support.damage import damaged
from tests.support.matching import finditer_text
from tests.support.sweeps import examples
from vyre.engines import Matcher, RuleSet

DATA = b"MZ key=AB12 a.b ab aab (x) KEY_99"
REGEXES = [r"key=[A-F0-9]{2,4}\b", r"(?i)(?:a|ab)+?\.?b", r"^\w\w |\((?P<x>[^)]*)\)|_\d+$"]
SIGNS = [*r"( ) [ ] { } * + ? | \ ^ $ . - , 0 99 (?= (?s) \1 \x \Z \B [^ {3,1} é".split(), "\0"]
CONDITIONS = [
    "at(a, 0) and (count(b) >= 2 or not b) and filesize < 1_000",
    "n_of(1, a, b) or entropy() > 3.5 and first(a) // 2 % 3 != -1 or all_of()",
]
WORDS = "0 1e400 9999999999999999999999 1j 'a' True None * = , . [ ] ( ) ** is in if c # é".split()


@examples(600)
@given(damaged(REGEXES, SIGNS))
def test_a_damaged_regex_finds_what_re_finds_or_is_refused(regex):
    try:
        matcher = Matcher(regexes=[regex])
    except vyre.VyreError:
        return
    with vyre.use("reference"), warnings.catch_warnings(action="ignore"):
        expected = [[0, *found.span()] for found in re.finditer(regex.encode(), DATA, re.MULTILINE)]
        assert matcher.find(DATA).tolist() == expected


def fired(folder, condition="a", hex="4D 5A"):
    (path := folder.mktemp("rules") / "rules.toml").write_text(
        f'[[rule]]\nid = "r"\ncondition = {json.dumps(condition)}\n'
        f'patterns = {{ a.hex = {json.dumps(hex)}, b.text = "ab" }}'
    )
    try:
        with vyre.use("reference"):
            return [verdict.id for verdict in RuleSet.load(path).scan(DATA)]
    except vyre.VyreError as error:
        return str(error).replace(str(path), "FILE")


@examples(400)
@given(damaged(CONDITIONS, WORDS))
def test_a_damaged_condition_is_judged_or_refused_at_its_line(tmp_path_factory, condition):
    outcome = fired(tmp_path_factory, condition)
    assert outcome in ([], ["r"]) or outcome.startswith("FILE:3:")


@examples(200)
@given(damaged(["4D 5A ?? 6? [2-4] (00 | 3D)"], "[ ] - ( ) | ? G 0 999999 [-] ٣".split()))
def test_damaged_hex_is_found_or_refused(tmp_path_factory, hex):
    outcome = fired(tmp_path_factory, hex=hex)
    assert outcome in ([], ["r"]) or outcome.startswith("FILE:")


@pytest.mark.parametrize(
    "regex",
    [
        *("caf[é]", "[0\N{EN DASH}9]", "é+", "é{2}", r"\é?x", "é(?#twice){2}", "#é+"),
        *("(?x) é +", "(?ix) é # again\n +", "#(?-i:a)é+(?x: b)", "a(?x:é +)", "(?x)(?-x:#é+)"),
        *("#(?x: café ? s)", "#(?x: é {2})", "(?x)(?-x:#)é +", "(?x:(a)é +)", "(?x)(?-x:a)é {,}"),
    ],
)
def test_a_character_is_not_taken_apart(reference, regex):
    for on_bytes in (regex.encode(), "(?-u)" + regex):
        with pytest.raises(vyre.VyreError, match="character of several bytes"):
            Matcher(regexes=[on_bytes])
    text = "#aéé b café 0\N{EN DASH} éx #éé #cafs #aéb"
    expected = finditer_text([regex], text.encode())
    assert expected
    assert Matcher(regexes=[regex]).find(text.encode()).tolist() == expected


@pytest.mark.parametrize("regex", ["é +", "(?x) é \\ + # [é]?", "é(?#é?) ", "(?x) (?:é) + [ ]"])
def test_a_space_or_a_comment_takes_no_character_apart(reference, regex):
    found = Matcher(regexes=[regex, regex.encode()]).find("é ".encode())
    assert found.tolist() == [[0, 0, 3], [1, 0, 3]]


@pytest.mark.parametrize(
    "regex", ["(?x: a)é +", r"é +\(?x", "(?x)é{ 2}", "é{1,2,3}", "(?x:a#)\n)é +"]
)
def test_only_a_verbose_group_loses_its_spaces(reference, regex):
    text = "aé  (x é{2} é{1,2,3}"
    spans = [[len(text[:at].encode()) for at in each.span()] for each in re.finditer(regex, text)]
    assert spans
    assert Matcher(regexes=[regex.encode()]).find(text.encode())[:, 1:].tolist() == spans


def test_a_whole_character_may_be_repeated_and_bytes_may_be_in_a_class(reference):
    matcher = Matcher(regexes=["(?:é|è)+", r"\[é]", b"[\x80-\xbf]!"])
    assert matcher.find("éè[é]ü!".encode()).tolist() == [
        [0, 0, 4],
        [1, 4, 8],
        [0, 5, 7],
        [2, 9, 11],
    ]
