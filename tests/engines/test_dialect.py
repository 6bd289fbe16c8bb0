"""Syntax that ripgrep and Python read differently works as in ripgrep, or is refused by name."""

import string

import pytest

import vyre
from vyre.engines import Matcher

ASCII = "".join(map(chr, range(128)))
POSIX = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "ascii": ASCII,
    "blank": " \t",
    "cntrl": ASCII[:32] + "\x7f",
    "digit": string.digits,
    "graph": ASCII[33:127],
    "lower": string.ascii_lowercase,
    "print": ASCII[32:127],
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "word": string.ascii_letters + string.digits + "_",
    "xdigit": string.hexdigits,
}


def found(regex, text):
    data = text.encode()
    return [data[start:end].decode() for _, start, end in Matcher((), [regex]).find(data).tolist()]


@pytest.mark.parametrize("name", POSIX)
def test_posix_classes_are_ascii(reference, name):
    assert {*found(f"[[:{name}:]]", ASCII + "é")} == {*POSIX[name]}
    assert {*found(f"[[:^{name}:]]", "é" + ASCII[32:])} == {"é", *ASCII[32:]} - {*POSIX[name]}


@pytest.mark.parametrize(
    ("regex", "text", "expected"),
    [
        ("[[:digit:]-_]+", "1-_A", ["1-_"]),
        ("(?i)[[:^lower:]]+", "kK1", ["1"]),
        (r"\p{Lu}\pL\P{L}", "Éж1 éж1", ["Éж1"]),
        (r"(?i)[\P{Lu}]+", "éÉ密1", ["密1"]),
        (r"\x{41}\u{e9}[\x{430}-\x{44f}]", "Aéж", ["Aéж"]),
        (r"[\xa0-\u0500]+", "aéж密", ["éж"]),
        (r"a\z", "a\na", ["a"]),
        (r"(?<é>a)(?P<b>b)", "ab", ["ab"]),
        (r"(?s-u)a...", "aé\n", ["aé\n"]),
        (r"[[\]]+|[^[]x", "[] ax", ["[]", "ax"]),
        (r"[a\-\-&]+\\<", r"a-&\<", [r"a-&\<"]),
    ],
)
def test_ripgreps_syntax_works(reference, regex, text, expected):
    assert found(regex, text) == expected


@pytest.mark.parametrize(
    ("regex", "words"),
    [
        (r"\<key", r"only the start or only the end of a word: \\<"),
        (r"key\>", r"only the start or only the end of a word: \\>"),
        (r"\b{start}key", r"of a word: \\b{start}"),
        (r"key\b{end-half}", r"of a word: \\b{end-half}"),
        ("[a-z&&[^x]]", "set operation in a class: &&"),
        ("[a-z--x]", "set operation in a class: --"),
        ("[a-z~~x]", "set operation in a class: ~~"),
        ("[a[0-9]]", "a class inside a class"),
        ("[[a][b]]", "a class inside a class"),
        ("[]-a]", "a bracket and a hyphen"),
        ("[:word:]", "POSIX class outside a class"),
        ("[[:words:]]", "unknown POSIX class"),
        (r"[a-\pL]", "ends in a named class"),
        (r"\p{Greek}", "unsupported Unicode property"),
        (r"\x{d800}", "escape that is not a character"),
        (r"a\h", r"bad escape \\h"),
        ("a{2, 3}", "space in the count"),
        ("(?x)[a-z 0-9]", "space in a class"),
        ("(?x)a\N{NO-BREAK SPACE}b", "non-ASCII space"),
        ("a(?-u:.)", "Unicode off for a part"),
        (r"(?-u)\pL", "a regex on bytes"),
        (r"(?a:\b)a\b", "both ASCII and Unicode"),
        ("caf\udce9\\>", "only the end of a word"),
        (b"[[:word:]]", "POSIX class"),
    ],
)
def test_the_rest_is_refused_by_name(regex, words):
    with pytest.raises(vyre.VyreError, match=f"pattern 0.*{words}.*Fix: "):
        Matcher(regexes=[regex])


def test_a_regex_that_is_bytes_keeps_pythons_syntax(reference):
    assert found(rb"\<[a&&]\>", "<&>") == ["<&>"]
