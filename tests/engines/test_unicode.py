"""A pattern that is typed as text means text, and still finds what it found in binary data."""

import pickle
import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.conftest import open_backend, with_small_bindings
from tests.support.matching import every_end, finditer, finditer_text, in_bytes
from tests.support.sweeps import examples
from vyre.engines import Matcher
from vyre.engines.regex import case_folding, search
from vyre.engines.regex import text as text_module

KELVIN, LONG_S = "\N{KELVIN SIGN}", "\N{LATIN SMALL LETTER LONG S}"
NO_BREAK, ROUNDED_VE = "\N{NO-BREAK SPACE}", "\N{CYRILLIC SMALL LETTER ROUNDED VE}"
PASSWORD = "пароль"
LETTERS = [*"akK1_ -\néÉжЖ密٣—😀𐐀𐐨", KELVIN, NO_BREAK]
ATOMS = st.sampled_from(
    r"a k é ж 密 𐐨 . \w \W \d \D \s \S [^a] [^é] [à-я] [\w-] [^\W\d] (?i:k) (?i:é) (?i:[^ж]) "
    r"(?i:𐐨) (?s:.) \u0416 \b \B ^ $ \A \Z".split()
)
REGEXES = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map("".join)
        | st.tuples(inner, inner).map(lambda pair: "(?:{}|{})".format(*pair))
        | st.tuples(inner, st.sampled_from(["*", "+", "?", "{2}", "{0,3}", "+?"])).map(
            lambda pair: "(?:{}){}".format(*pair)
        )
    ),
    max_leaves=6,
).filter(lambda pattern: re._parser.parse(pattern).getwidth()[0])
TEXTS = st.lists(st.sampled_from(LETTERS), max_size=12).map("".join)


def found(regex, text, ignore_case=False):
    data = text.encode()
    rows = Matcher(regexes=[regex], ignore_case=ignore_case).find(data)
    return [data[start:end].decode() for _, start, end in rows.tolist()]


@pytest.mark.parametrize(
    ("regex", "text", "expected"),
    [
        ("(?i)école", "ÉCOLE École ecole", ["ÉCOLE", "École"]),
        (rf"\b{PASSWORD}\b", "пароль, парольный", [PASSWORD]),
        (r"na\w+ve", "naïve", ["naïve"]),
        (r"\bcaf\b", "café caf—", ["caf"]),
        (r"caf\B.", "café caf—", ["café"]),
        (r"\w+", "हिन्दी e\u0301² Ⓐ", ["हिन्दी", "e\u0301", "Ⓐ"]),
        (r"\d{3}\s\S", f"٣٤٥{NO_BREAK}密", [f"٣٤٥{NO_BREAK}密"]),
        ("^.{2}$", "é\néé\n😀密", ["éé", "😀密"]),
        ("[^é]", "éè", ["è"]),
        ("(?i)[ß-ÿ]+", "ẞÀÿŸ", ["ẞÀÿŸ"]),
        ("(?i)secret_key", f"{LONG_S}ECRET_{KELVIN}EY", [f"{LONG_S}ECRET_{KELVIN}EY"]),
        (r"\Akey", "\ufeffkey key", ["key"]),
        (r"caf\xe9", "café", ["café"]),
    ],
)
def test_a_str_means_text(backend, regex, text, expected):
    assert found(regex, text) == expected


def test_bytes_and_the_ascii_flags_keep_the_ascii_meaning(reference):
    data = "café É naïve".encode()
    for regex in (rb"\bcaf\b", rb"\w+", rb"(?i)\xc3\xa9", rb"f.", rb"\W"):
        expected = finditer([regex], data)
        assert Matcher(regexes=[regex]).find(data).tolist() == expected
        assert Matcher(regexes=["(?-u)" + regex.decode()]).find(data).tolist() == expected
    assert Matcher(["é".encode()], (), True).find(data).tolist() == [[0, 3, 5]]
    assert found(r"(?a)\b\w+\b.", "密key密") == found(r"(?-u:\b)key.", "密key密") == ["key密"]
    assert found("(?ai)ék", f"éK ÉK é{KELVIN}") == ["éK"]


@examples(150)
@given(st.lists(REGEXES, min_size=1, max_size=3), st.lists(TEXTS, min_size=1, max_size=4))
def test_random_regexes_find_what_re_finds_in_text(patterns, records):
    offsets = np.cumsum([2, *(len(text.encode()) for text in records)]).tolist()
    data = f"é{''.join(records)}é".encode()
    with vyre.use(open_backend("lavapipe")):
        matcher = Matcher(regexes=patterns)
        for overlapping, oracle in ((False, finditer), (True, every_end)):
            expected = [
                [k, at + start, at + end]
                for at, text in zip(offsets, records, strict=False)
                for k, start, end in in_bytes(text, oracle(patterns, text))
            ]
            assert matcher.find(data, overlapping, offsets=offsets).tolist() == expected


@pytest.mark.slow
def test_characters_across_the_edges_of_windows_and_strides(lavapipe, monkeypatch):
    rng = random.Random(0)
    runs = (rng.choice(LETTERS) * rng.choice([1, 1, 1, 1, 2, 3, 50]) for _ in range(900))
    data = ("".join(runs) + "密" * 1500 + "a").encode()
    regexes = [r"\b\w+\b", r".{0,40}—", r"\w{3}-", r"\S+a$", r"(?i)ék", r"[^\s]{8,100}"]
    matcher = Matcher(regexes=regexes)
    ends = matcher.find(data, overlapping=True)
    monkeypatch.setattr(text_module, "MEMORY_WINDOW", 4096)
    monkeypatch.setattr(search, "MAX_ROWS", 5000)
    assert matcher.find(data).tolist() == finditer_text(regexes, data)
    assert np.array_equal(matcher.find(data, overlapping=True), ends)


@pytest.mark.parametrize("resident", [False, True])
def test_literals_ignore_case_wherever_the_data_is_cut(monkeypatch, resident):
    monkeypatch.setattr(case_folding, "_BLOCK", 10_000)
    rng, cases = (
        random.Random(1),
        [f"kK{KELVIN}", f"sS{LONG_S}", f"вВ{ROUNDED_VE}", "Ⱥⱥ", "𐐀𐐨", "-"],
    )
    words = [rng.choices(cases, k=length) for length in (1, 2, 3, 4, 5, 6, 300)]
    literals = ["".join(map(rng.choice, word)) for word in words]
    records = [
        "".join(rng.choice(case) for word in rng.choices(words, k=count) for case in word).encode()
        for count in (0, 3, 700, 1, 50)
    ]
    offsets, data = np.cumsum([0, *map(len, records)]).tolist(), b"".join(records)
    regexes = ["".join(f"[{case}]" for case in word) for word in words]
    expected = [
        [k, at + start, at + end]
        for at, record in zip(offsets, records, strict=False)
        for k, start, end in finditer_text(regexes, record)
    ]
    with vyre.use(with_small_bindings("lavapipe")):
        matcher = pickle.loads(pickle.dumps(Matcher(literals, (), True)))
        rows = matcher.find(vyre.asarray(data) if resident else data, offsets=offsets)
    assert rows.tolist() == expected


def test_a_literal_whose_only_capital_is_in_the_next_window(reference, monkeypatch):
    monkeypatch.setattr(text_module, "MEMORY_WINDOW", 4096)
    data = b" " * 4093 + "cafÉ".encode()
    assert Matcher(["café", "café".encode()], (), True).find(data).tolist() == [[0, 4093, 4098]]


@pytest.mark.parametrize(
    ("regex", "data"),
    [
        (r"caf.\b|na[^x]ve", "café au naïve".encode("latin-1") + b" caf\xe9s"),
        (r"\xc3\xa9|\303\250", "éè".encode()),
        (r"[\x80-\xff]{3}", "密éж".encode()),
        (r"\xff\xfe.{2}\x90", b"\xff\xfe\xc3\xa9\x90"),
        (r"\xa9.", "éa".encode()),
        (r"MZ.{2}PE", b"MZ\xc3\xa9PE\0"),
        (r"é.{2}!", b"\xff \xc3\xa9\xc3\xa9!"),
        (r"\bKEY\b", b"\x9f\xd0\xb6KEY"),
        ("caf\udce9.", b"caf\xe9\xc3\xa9"),
    ],
)
def test_a_str_still_finds_bytes(reference, regex, data):
    expected = finditer([regex.encode(errors="surrogateescape")], data)
    assert expected
    assert Matcher(regexes=[regex]).find(data).tolist() == expected


def test_no_match_is_lost_in_random_bytes(lavapipe):
    data = np.random.default_rng(0).bytes(200_000)
    signatures = [r"(?s)\xe8.{4}[\x80-\xff]{2}", r"[^\x00-\x7f]{3}\xc3"]
    rows = Matcher(regexes=signatures).find(data).tolist()
    assert rows == finditer([each.encode() for each in signatures], data)
    for regex in (r"(?s)M.{20}[A-Z]", r"\b[a-z]{3}\b", r"[^a]{3}Z\W"):
        ends = [
            Matcher(regexes=[each]).find(data, overlapping=True)[:, 2].tolist()
            for each in (regex, regex.encode())
        ]
        assert {*ends[0]} >= {*ends[1]} != set()


def test_only_a_binary_line_is_also_read_as_bytes(reference):
    records = ["café\n".encode(), b"\0\n" + "café\n".encode() + b"\xff", "café".encode(), b"\0"]
    data, offsets = b"".join(records), np.cumsum([0, *map(len, records)])
    matcher = Matcher(regexes=[r"\bcaf\b", "f[^é]"])
    assert matcher.find(data, offsets=offsets).tolist() == []
    assert matcher.find(data).tolist() == [[0, 15, 18]]


def test_text_is_found_amid_binary_data(reference):
    data = b"\xff\0" + "ПАРОЛЬ".encode() + b"\xc3"
    found = Matcher(["пароль"], [r"\b\w{6}\b"], True).find(data)
    assert found.tolist() == [[0, 2, 14], [1, 2, 14]]


@pytest.mark.parametrize("regex", [r"\w{20,64}", r'[^\s"]{8,100}', r"(?i)\bsk-[\w-]{48}\b"])
def test_unicode_adds_little_to_an_automaton(regex):
    as_text, as_bytes = (
        Matcher(regexes=[each])._automata._groups[False][0] for each in (regex, regex.encode())
    )
    assert len(as_text.automata) < 2 * len(as_bytes.automata) + 4000
