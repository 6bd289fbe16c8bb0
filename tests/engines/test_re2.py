"""A regex in RE2's dialect has the matches and the groups that google-re2 gives it."""

import random
import re

import numpy as np
import pytest
import re2

import vyre
from tests.conftest import open_backend
from vyre.engines.regex.matcher import Automata
from vyre.engines.regex.pattern_groups import Pattern
from vyre.engines.regex.re2 import translated
from vyre.engines.regex.rows import joined, non_overlapping
from vyre.engines.regex.text import Text

REGEXES = [
    r"\bk\w+\b", r"\d+\s", r"\S\s+\S", r"^.", r"(?m)^.", r".$", r"(?m).$", r"\A.|.\z", r"\Ba",
    r"a(?i)b|k", r"(a(?i)b)k", r"(?i)a(?-i:b)s", r"(?i)[^k\n]{2}", r"(?i)[\W]", r"(?i)\w",
    r"(?s)a.{0,3}b", r"(?U)a.+b", r"(?U)a.+?b", r"\x60\101\x{e9}?", r"\xe9", r"[\s-]k", r"[]a-]+",
    r"(?i)é",
    r"[[:upper:][:^print:]]", r"\pL\P{Ll}", r"\p{^Lu}\pN", r"\Qa.\E+", r"a{,2}", r"[a&&b~~]",
    r"(?P<first>a|ab)(?P<2nd>k|bk)?", r"[\t-\r]", r"[^\s\S]|b", r"[[a]", r"\<\_",
    r"""(?i)[\w.-]{0,50}?(?:key|ask)[ \t\w.-]{0,20}[\s'"]{0,3}(?:=|:{1,3}=?)(\w{2,9})(?:\s|$)""",
]  # fmt: skip
PIECES = [*"aabbkAABKsS_1-]&[<`.=: \n\n\v\féÉ٣\u212a\u017f\ufeff"]
PIECES += ["\r\n", "key", "aB", "key=", "a{,2}", "`A", "<_"]
ATOMS = ["a", "b", "k", "é", ".", "[^a]", r"\w", r"\W", r"\s", "[a-k]", r"\n"]
MARKS = ["^", "$", r"\b", r"\z", "(?i)", "(?-i)", "(?m)", "(?s)", "(?U)"]
COUNTS = ["*", "+", "?", "{2}", "{0,9}", "{1,30}", "{2,}"]


def records(rng, count):
    return ["".join(rng.choices(PIECES, k=rng.randrange(40))).encode() for _ in range(count)]


def random_regex(rng, depth=2):
    """A regex that matches no empty string, and repeats nothing that does."""
    if not depth:
        return rng.choice(ATOMS)
    items = [random_regex(rng, rng.randrange(depth))]
    for _ in range(rng.randrange(4)):
        options = "|".join(random_regex(rng, depth - 1) for _ in range(rng.randint(1, 2)))
        repeated = f"({options}){rng.choice(COUNTS)}{rng.choice(['', '?'])}"
        items.insert(rng.randint(0, len(items)), rng.choice([repeated, rng.choice(MARKS)]))
    return "".join(items)


def found(regexes, texts):
    patterns = [Pattern(each.encode(), True, False, "a rule", re2=True) for each in regexes]
    with vyre.use(open_backend("cpu")):
        text = Text.of(b"".join(texts), np.cumsum([0, *map(len, texts)]))
        rows = joined(Automata(patterns).search(text))
    return rows[non_overlapping(rows, np.zeros(len(patterns), np.int64))].tolist()


def expected(regexes, texts):
    starts = np.cumsum([0, *map(len, texts)]).tolist()
    rows = [
        [k, at + match.start(), at + match.end()]
        for k, regex in enumerate(re2.compile(each.encode()) for each in regexes)
        for at, text in zip(starts, texts, strict=False)
        for match in regex.finditer(text)
    ]
    return sorted(rows, key=lambda row: (row[1], row[2], row[0]))


def test_each_part_of_the_dialect():
    texts = records(random.Random(0), 300)
    rows = expected(REGEXES, texts)
    assert {row[0] for row in rows} == {*range(len(REGEXES))}
    assert found(REGEXES, texts) == rows


def test_random_regexes():
    rng = random.Random(1)
    regexes, texts = [random_regex(rng) for _ in range(100)], records(rng, 40)
    assert found(regexes, texts) == expected(regexes, texts)


@pytest.mark.parametrize("regex", REGEXES)
def test_the_translation_has_the_same_groups(regex):
    ours, theirs = re.compile(translated(regex)), re2.compile(regex)
    for text in map(bytes.decode, records(random.Random(2), 60)):
        spans = [
            [[match.span(k) for k in range(theirs.groups + 1)] for match in each.finditer(text)]
            for each in (ours, theirs)
        ]
        assert spans[0] == spans[1]


def test_an_invalid_byte_is_one_character_and_a_valid_character_is_never_split():
    texts = [b"a\xff\xc3b", b"\0a\xc3\xa9b", b"\xe9"]
    assert found(["a..b", r"\xe9"], texts) == [[0, 0, 4], [1, 6, 8]]


@pytest.mark.parametrize(
    "regex",
    [
        *("a(?=b)", "(?<!a)b", r"(a)\1", "a++", "a{2}{3}", "a{1001}", "(?x)a", r"a\Z", r"\e", "[a"),
        *("[b-a]", "a)", "(a", "*a", "a\\", r"\x{110000}", "[[:vowel:]]", r"\p{Vowel}", r"[\b]"),
    ],
)
def test_what_re2_refuses_is_refused(regex):
    with pytest.raises(re2.error):
        re2.compile(regex)
    with pytest.raises(vyre.VyreError, match=r"a rule.*(not a valid regex|unsupported)"):
        found([regex], [b"a"])
