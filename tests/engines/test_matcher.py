"""Matcher equals Python's `re`, Hyperscan and brute force, however the text is cut."""

import pickle
import re

import hyperscan
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import vyre
from tests.conftest import SMALL_BINDING, open_backend, with_small_bindings
from tests.support.matching import every_end, finditer, source_files
from tests.support.sweeps import examples
from vyre.engines import Matcher
from vyre.engines.regex import candidates, pattern_groups, results, search
from vyre.engines.regex import text as text_module
from vyre.engines.regex.rows import in_order, joined, non_overlapping

LITERALS = [b"array", b"ray", b"return ", b"    ", b">>> np.", b"Parameters\n    ----------", b"\0"]
REGEXES = [
    rb"\bdef \w+\(", rb"[A-Z][a-z]+Error", rb"\d+\.\d*(e-?\d+)?", rb"^import .*$",
    rb"(?i)\btodo|fixme", rb"\w+@\w+", rb"'[^'\n]{20,}'", rb".{0,40}deprecated",
    rb"[0-9a-f]{8}", rb"(ax|axis|axes)=-?\d",
]  # fmt: skip
ATOMS = st.sampled_from(
    [b"a", b"b", b"ab", b"A", b".", b"[ab]", rb"\w", rb"\s", b"[^a]", rb"\n", b"(?i:a)", b"(?s:.)"]
)
ASSERTIONS = st.sampled_from([b"", rb"\b", rb"\B", b"^", b"$", rb"\A", rb"\Z", b"(?-m:$)"])
COUNTS = st.sampled_from(
    [
        each + lazy
        for each in (b"*", b"+", b"?", b"{2}", b"{0,2}", b"{1,3}", b"{2,}")
        for lazy in (b"", b"?")
    ]
)
RANDOM_REGEXES = st.recursive(
    ATOMS | ATOMS | ASSERTIONS,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map(b"".join)
        | st.lists(inner, min_size=2, max_size=3).map(
            lambda options: b"(?:%b)" % b"|".join(options)
        )
        | st.tuples(inner, COUNTS).map(lambda pair: b"(?:%b)%b" % pair)
    ),
    max_leaves=7,
).filter(lambda pattern: re._parser.parse(pattern).getwidth()[0])
TEXTS = st.lists(st.sampled_from([b"a", b"a", b"b", b"A", b" ", b"\n"]), max_size=14).map(b"".join)


def rows(data, *literals, regexes=(), overlapping=False, **options):
    return Matcher(literals, regexes).find(data, overlapping, **options).tolist()


def test_the_cases_that_broke_other_tools(backend):
    assert rows("é cat".encode(), "cat") == [[0, 3, 6]]
    assert rows(b"keypin", "key", "pin", "keypin") == [[0, 0, 3], [2, 0, 6], [1, 3, 6]]
    assert rows(b"kkk", regexes=["k+"]) == [[0, 0, 3]]
    assert rows(b"kkk", regexes=["k+"], overlapping=True) == [[0, 0, 1], [0, 0, 2], [0, 0, 3]]
    assert rows(b"BEGIN\na\nEND BEGIN b END", regexes=["(?s)BEGIN.*?END"]) == [
        [0, 0, 11],
        [0, 12, 23],
    ]
    assert rows(b"\xef\xbb\xbfKEY12\r\nKEY3 ", regexes=["^KEY[0-9]+$"]) == [[0, 3, 8]]
    assert rows(b"") == rows(b"", "a") == rows(b"a") == []


@pytest.mark.slow
def test_a_million_overlapping_matches(lavapipe):
    matcher, data = Matcher(["aa"]), b"a" * 1_000_002
    assert np.array_equal(matcher.find(data, overlapping=True)[:, 1], np.arange(1_000_001))
    assert np.array_equal(matcher.find(data)[:, 1], np.arange(0, 1_000_002, 2))


@pytest.mark.parametrize(
    "size", [3 * SMALL_BINDING, pytest.param((1 << 27) + 5000, marks=pytest.mark.slow)]
)
def test_a_token_across_every_edge_is_found_once(size):
    starts = np.arange(4093, size - 7, 4096 if size > 1 << 27 else 7)
    data = np.zeros(size, np.uint8)
    data[starts[:, None] + np.arange(7)] = [*b"TOKEN42"]
    with vyre.use(open_backend("lavapipe", None if size > 1 << 27 else SMALL_BINDING)):
        for text in (data, vyre.asarray(data)):
            for overlapping in (False, True):
                found = Matcher(regexes=["TOKEN[0-9]{2}"]).find(text, overlapping)
                assert np.array_equal(found[:, 1:], starts[:, None] + [0, 7])


def test_real_source_as_re_finds_it(device):
    files = source_files()
    offsets = np.cumsum([0, *map(len, files)])
    patterns = [*map(re.escape, LITERALS), *REGEXES, rb'(?s)""".*?"""']
    expected = [
        [k, at + start, at + end]
        for at, file in zip(offsets.tolist(), files, strict=False)
        for k, start, end in finditer(patterns, file)
    ]
    matcher = Matcher(LITERALS, patterns[len(LITERALS) :])
    assert matcher.find(b"".join(files), offsets=offsets).tolist() == expected


@pytest.mark.parametrize("ignore_case", [False, True])
def test_real_source_as_hyperscan_finds_it(lavapipe, ignore_case):
    data, patterns, found = b"".join(source_files()), [*map(re.escape, LITERALS[:-1]), *REGEXES], []
    flags = (
        hyperscan.HS_FLAG_SOM_LEFTMOST
        | hyperscan.HS_FLAG_MULTILINE
        | hyperscan.HS_FLAG_CASELESS * ignore_case
    )
    database = hyperscan.Database()
    database.compile(patterns, ids=list(range(len(patterns))), flags=flags)
    database.scan(data, lambda k, start, end, *_: found.append([k, start, end]))
    actual = Matcher(LITERALS[:-1], REGEXES, ignore_case).find(data, overlapping=True)
    assert actual.tolist() == sorted(found, key=lambda row: (row[1], row[2], row[0]))


@examples(200)
@given(st.lists(RANDOM_REGEXES, min_size=1, max_size=3), st.lists(TEXTS, min_size=1, max_size=4))
def test_random_regexes_on_records(patterns, records):
    offsets = np.cumsum([1, *map(len, records)]).tolist()
    with vyre.use(open_backend("lavapipe")):
        matcher = Matcher(regexes=patterns)
        for overlapping, oracle in ((False, finditer), (True, every_end)):
            expected = [
                [k, at + a, at + b]
                for at, text in zip(offsets, records, strict=False)
                for k, a, b in oracle(patterns, text)
            ]
            assert (
                matcher.find(b"a%ba" % b"".join(records), overlapping, offsets=offsets).tolist()
                == expected
            )


@pytest.mark.slow
@examples(25)
@given(
    st.lists(
        st.sampled_from(
            [
                *(
                    b"%b%b" % (a, b)
                    for a in (b"a+", b"b", rb"\w*b", b"(?s:.*?)c", b"(?:aa)+", rb"\b.{0,9}c")
                    for b in (b"", b"a*c", b"[ab]+$", b"(?s:.*)b")
                )
            ]
        ),
        min_size=1,
        max_size=3,
    ),
    st.data(),
)
def test_no_result_depends_on_windows_or_stretches(patterns, data):
    runs = st.tuples(
        st.sampled_from([b"a", b"a", b"b", b"ab", b"c", b"\n"]), st.sampled_from([1, 2, 127, 3000])
    )
    text = b"".join(piece * count for piece, count in data.draw(st.lists(runs, max_size=8)))
    assume(text)
    with vyre.use(open_backend("lavapipe")), pytest.MonkeyPatch.context() as patch:
        matcher = Matcher([b"aaa", b"ab" * 200], patterns)
        whole = [matcher.find(text, overlapping) for overlapping in (False, True)]
        patch.setattr(text_module, "MEMORY_WINDOW", 4096 * data.draw(st.integers(1, 2)))
        patch.setattr(search, "MAX_ROWS", data.draw(st.sampled_from([2000, 1 << 20])))
        for overlapping in (False, True):
            assert np.array_equal(matcher.find(text, overlapping), whole[overlapping])


@pytest.mark.parametrize(
    "pattern", [rb"k+", rb"(?s)BEGIN.*?END", rb"(?s)BEGIN.*NEVER", rb"N(kkk)*k?E", rb"\w+END"]
)
def test_a_match_that_is_longer_than_a_binding(pattern):
    data = b"BEGIN" + b"k" * (4 * SMALL_BINDING + 2) + b"END k"
    with vyre.use(with_small_bindings("lavapipe")):
        assert rows(data, regexes=[pattern]) == finditer([pattern], data)


def test_sets_that_take_several_automata_and_literals_that_are_cut_short(lavapipe, monkeypatch):
    data = source_files()[3]
    literals = [data[at : at + 1 + at % 300] for at in range(0, len(data), 97)]
    monkeypatch.setattr(pattern_groups, "MAX_WORDS", 20_000)
    patterns = [*map(re.escape, literals), *REGEXES]
    for flags in (0, re.I):
        matcher = Matcher(literals, REGEXES, bool(flags))
        assert len(matcher._automata._groups[False]) > 2
        assert matcher.find(data).tolist() == finditer(patterns, data, flags)
        assert matcher.find(vyre.asarray(data)).tolist() == finditer(patterns, data, flags)


def test_a_long_literal_is_compared_to_its_end(lavapipe):
    literal = source_files()[3][:10_000]
    misses = [literal[:k] + b"\xff" + literal[k + 1 :] for k in (256, 300, 5000, len(literal) - 1)]
    data, start = b"".join([*misses, literal.swapcase(), literal]), 5 * len(literal)
    for each in (data, vyre.asarray(data)):
        assert Matcher([literal]).find(each)[:, 1].tolist() == [start]
        assert Matcher([literal], (), True).find(each)[:, 1].tolist() == [
            start - len(literal),
            start,
        ]


def test_shapes_whose_search_automata_would_explode_are_handled(reference):
    assert rows(b"sk-sk-" + b"a" * 48, regexes=[r"sk-[\w-]{48}", r"a.{30}$"]) == [
        [0, 0, 51],
        [1, 23, 54],
    ]


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("", "is empty"),
        ("a*|b", "empty string"),
        (r"(a)\1", "back-reference"),
        ("a(?=b)", "look-around"),
        ("a(", "not a valid regex"),
        ("(a?){3000}b", "too large"),
        ("(a{1000}){1000000}", "too large"),
        ("(" * 5000 + "a" + ")" * 5000, "too deeply"),
    ],
    ids=range(8),
)
def test_a_pattern_is_refused_by_name(pattern, words):
    with pytest.raises(vyre.VyreError, match=f"pattern 2.*{words}"):
        Matcher(["fine"], ["fine too", pattern])


def test_mistakes_in_the_arguments(reference):
    for call in (
        lambda: Matcher("abc"),
        lambda: Matcher([1]),
        lambda: rows("text", "t"),
        lambda: rows(b"t", "t", offsets=[0, 2]),
    ):
        with pytest.raises(vyre.VyreError):
            call()
    assert pickle.loads(pickle.dumps(Matcher(["b"]))).find(b"ab").tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("window", [8192, 1 << 20])
def test_dense_literals_leave_the_device_in_order(device, monkeypatch, window):
    data, found = b"".join(source_files())[:60_000], []
    words = sorted({*re.findall(rb"\w+", data)})
    literals = [*words, *words[::50], b" ", b"  ", b"   "]
    database = hyperscan.Database()
    database.compile(literals, ids=list(range(len(literals))), literal=True)
    database.scan(data, lambda k, _, end, *__: found.append([k, end - len(literals[k]), end]))
    monkeypatch.setattr(text_module, "MEMORY_WINDOW", window)
    monkeypatch.setattr(results, "_HELD_BYTES", 500_000)
    monkeypatch.delattr(search, "in_order")
    actual = Matcher(literals).find(data, overlapping=True)
    assert actual.tolist() == sorted(found, key=lambda row: (row[1], row[2], row[0]))


@pytest.mark.parametrize("many", [1, 1 << 18])
def test_only_literals_that_overlap_themselves_lose_matches(monkeypatch, many):
    rng = np.random.default_rng(0)
    data = b"".join(bytes(rng.choice([*each], 10_000).tolist()) for each in (b"aAb", b"aab----"))
    literals = [b"a", b"ab", b"aa", b"aba", b"abA", b"aab", b"abaab", b"bb", b"bb"]
    monkeypatch.setattr(text_module, "MEMORY_WINDOW", 4096)
    monkeypatch.setattr(results, "_MANY_ROWS", many)
    with vyre.use("cpu"):
        for flags in (0, re.I):
            found = Matcher(literals, (), bool(flags)).find(data)
            assert found.tolist() == finditer(literals, data, flags)
        for text in (b"bb", b"aba", b"ababa", b"-" * 4093 + b"abababa" + b"-aba" * 3 + b"ba"):
            assert rows(text, b"aba", b"b") == finditer([b"aba", b"b"], text)


def test_a_result_s_memory_is_reused_only_once_no_view_of_it_is_left(reference, monkeypatch):
    monkeypatch.setattr(results, "_RECYCLED_BYTES", 1)
    matcher = Matcher([b"a", b"b"])
    starts = matcher.find(b"a-a", overlapping=True)[:, 1]
    address = starts.ctypes.data
    other = matcher.find(b"-bb", overlapping=True)
    assert (starts.tolist(), other.tolist()) == ([0, 2], [[1, 1, 2], [1, 2, 3]])
    del starts
    assert matcher.find(b"ab", overlapping=True)[:, 1].ctypes.data == address


def test_the_matches_of_regexes_leave_the_device_in_order_of_their_starts(monkeypatch):
    data, seen = b"".join(source_files())[:60_000], []
    monkeypatch.setattr(search, "MAX_ROWS", 100)
    monkeypatch.setattr(search, "in_order", lambda x: seen.append(x[:, 1].copy()) or in_order(x))
    with vyre.use("cpu"):
        found = joined(Matcher(regexes=REGEXES)._automata.search(text_module.Text.of(data)))
    assert {*map(tuple, finditer(REGEXES, data))} < {*map(tuple, found.tolist())}
    assert len(seen) > 1
    assert (np.diff(np.concatenate(seen)) >= 0).all()


@examples(300)
@given(st.lists(RANDOM_REGEXES, min_size=1, max_size=3), st.lists(TEXTS, max_size=5).map(b"".join))
def test_skipping_the_starts_inside_matches_changes_nothing(patterns, text):
    with vyre.use("cpu"), pytest.MonkeyPatch.context() as patch:
        matcher, resume = Matcher(regexes=patterns), np.zeros(len(patterns), np.int64)
        every = joined(matcher._automata.search(text_module.Text.of(text)))
        patch.setattr(candidates, "_MANY_POSITIONS", 1)
        patch.setattr(search, "MAX_ROWS", 40)
        assert np.array_equal(matcher.find(text), every[non_overlapping(every, resume)])


@pytest.mark.parametrize("regex", [rb"a[a-]{6}", rb"a.{11}", rb"a+-a{1,3}", rb"a{3}"])
def test_matches_that_displace_one_another_to_the_end_of_the_text(regex):
    data = b"aaaa-" * 2000 + b"aaaaaa-" * 2000
    with vyre.use("cpu"):
        assert rows(data, regexes=[regex]) == finditer([regex], data)


def test_a_long_run_of_a_class_is_tried_once(monkeypatch):
    data, tried, farthest = b"a-" * 5000, [], search.Verifier.farthest
    monkeypatch.setattr(
        search.Verifier, "farthest", lambda *x: tried.append(len(x[2])) or farthest(*x)
    )
    with vyre.use("cpu"):
        assert rows(data, regexes=[rb"[a-]+"]) == [[0, 0, len(data)]]
    assert tried == [1]


@pytest.mark.parametrize("regex", [r"\d+\.\d+", r"[A-Z]+_[A-Z]+"])
def test_a_rare_piece_is_searched_for_behind_a_short_run(reference, monkeypatch, regex):
    monkeypatch.setattr(search.Verifier, "farthest", None)
    assert rows(b"1234 ABCD " * 10, regexes=[regex]) == []
