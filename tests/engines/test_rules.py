"""RuleSet, against YARA."""

import random
import struct

import pytest
import yara

import vyre
from tests.support.specs import write
from vyre.engines import RuleSet, scan_files
from vyre.engines.regex.text import FILE_WINDOW
from vyre.engines.rules import rule_set

PATTERNS = {
    "magic": ('{ hex = "4D 5A ?? 0?" }', "{ 4D 5A ?? 0? }"),
    "key": ("{ regex = 'K[0-9K]{2,3}' }", "/K[0-9K]{2,3}/"),
    "word": ('{ text = "aba", nocase = true, wide = true }', '"aba" nocase wide ascii'),
    "jump": ('{ hex = "4B [1-2] (61 | 4D)" }', "{ 4B [1-2] (61 | 4D) }"),
}
CONDITIONS = [
    ("magic", "$magic"),
    ("not word", "not $word"),
    (
        "at(magic, 0) and (count(key) >= 2 or word) and filesize < 30",
        "$magic at 0 and (#key >= 2 or $word) and filesize < 30",
    ),
    ("count(word) // count(key) == 0", r"#word \ #key == 0"),
    ("count(word) == 2", "#word == 2"),
    ("count(jump) + count(key) * 2 > 4", "#jump + #key * 2 > 4"),
    ("first(key) < first(word)", "@key[1] < @word[1]"),
    ("first(key) != 3 or magic", "@key[1] != 3 or $magic"),
    ("at(word, filesize - 3)", "$word at filesize - 3"),
    ("at(key, first(magic) + 4) or at(key, 1)", "$key at @magic[1] + 4 or $key at 1"),
    ("n_of(2, magic, key, jump)", "2 of ($magic, $key, $jump)"),
    ("all_of(key, word)", "all of ($key, $word)"),
    (
        "any_of(magic, word) and entropy() > 2.5005",
        "any of ($magic, $word) and math.entropy(0, filesize) > 2.5005",
    ),
]
PIECES = [
    b"MZ.\0",
    b"MZ\n\x0f",
    b"MZ.\x10",
    b"K",
    b"K1",
    b"K12",
    b"aba",
    b"ABAba",
    "abA".encode("utf-16-le"),
    b"a",
    b"-",
]


def load(tmp_path, text):
    return RuleSet.load(write(tmp_path, text, "rules.toml"))


def rule(patterns="cat = { text = 'cat' }", more="", id="r"):
    return f'[[rule]]\nid = "{id}"\n{more}\n[rule.patterns]\n{patterns}\n'


def test_verdicts_equal_yaras(tmp_path, device):
    ours, theirs, rng, seen = "", 'import "math"\n', random.Random(0), set()
    for k, (condition, equivalent) in enumerate(CONDITIONS):
        used = {name: forms for name, forms in PATTERNS.items() if name in condition}
        ours += rule(
            "\n".join(f"{name} = {forms[0]}" for name, forms in used.items()),
            f'condition = "{condition}"',
            f"r{k}",
        )
        strings = " ".join(f"${name} = {forms[1]}" for name, forms in used.items())
        theirs += f"rule r{k} {{ strings: {strings} condition: {equivalent} }}\n"
    rules, reference = load(tmp_path, ours), yara.compile(source=theirs)
    for _ in range(150):
        data = b"".join(rng.choices(PIECES, k=rng.randrange(9)))
        fired = [verdict.id for verdict in rules.scan(data)]
        assert fired == [match.rule for match in reference.match(data=data)], data
        seen |= {*fired}
    assert len(seen) == len(CONDITIONS)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("text = 'ab', fullword = true", '"ab" fullword'),
        ("text = 'a-', fullword = true, nocase = true", '"a-" fullword nocase'),
        ("text = 'ab', wide = true, ascii = false", '"ab" wide'),
        ("text = 'ab', wide = true, ascii = false, fullword = true", '"ab" wide fullword'),
        ("text = 'ab', wide = true, fullword = true", '"ab" wide ascii fullword'),
        ("regex = 'ab[b-]{0,2}', fullword = true", "/ab[b-]{0,2}/ fullword"),
    ],
)
def test_modifiers_equal_yaras(tmp_path, reference, ours, theirs):
    rng = random.Random(0)
    pieces = [b"ab", b"a\0b\0", b"A-", b"b", b"1\0", b"\0", b"_", b"-", b" \0", b"\xc3\xa9"]
    expected, judge = [], yara.compile(source=f"rule r {{ strings: $p = {theirs} condition: $p }}")
    for k in range(300):
        data = b"".join(rng.choices(pieces, k=rng.randrange(1, 5)))
        # The spaces keep the scan from taking the file for UTF-16.
        path = write(tmp_path, data := b"    " * (0 in data[:4]) + data, f"t/{k:03}")
        for match in judge.match(data=data):
            expected += [(str(path), each.offset) for each in match.strings[0].instances]
    found = scan_files(load(tmp_path, rule(f"p = {{ {ours} }}")), tmp_path / "t")
    assert [(each.path, each.start) for each in found] == expected
    assert len(expected) > 10


INTEGERS = [
    "uint8(0) == 0x4D",
    "uint16(0) == 0x5A4D and uint32(uint8(2)) == 0x01025A4D",
    "uint16be(1) > 0x4D00",
    "uint32be(filesize - 4) >= 0x80000000",
    "uint32(0) > uint32be(0)",
    "uint8(uint8(uint8(0)) + 1) != 2",
    "uint8be(uint32(0) % 8) != 1",
    "uint8(filesize - 6) < 9 or uint8(0) == 1",
    "not uint16(3) == 0x5A4D",
    "not not uint16(3) == 0x5A4D",
    "not (uint16(3) == 0x5A4D and filesize > 1)",
    "(uint16(0) & 0xFF00 | 1) ^ 3 == 0x5A02",
    "uint8(first(mz) + 2) == 2",
    "not uint8(first(mz) + 2) == 2",
    "at(mz, uint8(0))",
    "not at(mz, uint8(4))",
]


def test_integers_equal_yaras(tmp_path, reference):
    ours, theirs, rng = "", "", random.Random(0)
    for k, condition in enumerate(INTEGERS):
        ours += rule("mz = { text = 'MZ' }" * ("mz" in condition), f"condition = '{condition}'", k)
        condition = condition.replace("first(mz)", "@mz[1]").replace("at(mz,", "$mz at (")
        strings = 'strings: $mz = "MZ"' * ("mz" in condition)
        theirs += f"rule r{k} {{ {strings} condition: {condition} }}\n"
    expected, judge = set(), yara.compile(source=theirs)
    for k in range(600):
        pieces = rng.choices([b"MZ", b"MZ\2\1", b"\1", b"\2", b"\3", b"\xff"], k=rng.randrange(6))
        path = write(tmp_path, data := b"".join(pieces), f"t/{k}")
        expected |= {(str(path), match.rule[1:]) for match in judge.match(data=data)}
    found = scan_files(load(tmp_path, ours), tmp_path / "t")
    assert {(each.path, each.rule.id) for each in found} == expected
    assert len({id for _, id in expected}) == len(INTEGERS)


def test_integers_and_words_across_the_windows_of_a_file(tmp_path, lavapipe):
    with (path := tmp_path / "large").open("wb") as file:
        file.write(b"\1\1\1\1" + struct.pack("<I", FILE_WINDOW - 2))
        file.seek(FILE_WINDOW - 2)
        file.write(b"a.cat cats end")
    pointed = "uint32be(uint32(4)) == 0x612E6361 and uint8(filesize - 1) == 0x64"
    text = rule("cat = { text = 'cat', fullword = true }", f"condition = 'cat and {pointed}'")
    text += rule("dot = { text = '.', fullword = true }", id="joined")
    text += rule("", "condition = 'uint16(filesize - 1) >= 0'", "outside")
    found = [(each.rule.id, each.start) for each in scan_files(load(tmp_path, text), path)]
    assert found == [("r", FILE_WINDOW)]


def test_data_on_a_device_has_integers_and_words(tmp_path, lavapipe):
    text = rule("uint8 = { text = 'cat', fullword = true }", "condition = 'at(uint8, uint8(1))'")
    (verdict,) = load(tmp_path, text).scan(vyre.asarray([*b".\7cats cat"], dtype=vyre.uint8))
    assert verdict.matches == (("uint8", 7, 10),)


def test_not_and_a_rule_that_fires_with_no_match(tmp_path, backend):
    rules = load(tmp_path, rule(more="condition = 'not cat'") + rule(id="plain"))
    assert [(each.id, each.matches) for each in rules.scan(b"a cat")] == [
        ("plain", (("cat", 2, 5),))
    ]
    assert [(each.id, each.matches) for each in rules.scan(b"")] == [("r", ())]


def test_nocase_folds_no_half_of_a_wide_character(tmp_path, reference):
    rules = load(tmp_path, rule("cat = { text = '字a', wide = true, nocase = true }"))
    assert [len(rules.scan(each.encode("utf-16-le"))) for each in ("字A", "孷a")] == [1, 0]


def test_an_allowed_match_neither_shows_nor_counts(tmp_path, reference):
    text = rule(
        "caps = { regex = '[A-Z]{4,}' }", "allow = ['^EXAMPLE']\ncondition = 'count(caps) == 2'"
    )
    rules = load(tmp_path, text + rule("caps = { regex = '[A-Z]{7}' }", id="other"))
    found = {
        each.id: [match.start for match in each.matches] for each in rules.scan(b"EXAMPLES WORDS")
    }
    assert found == {"r": [9], "other": [0]}


def test_matches_that_are_too_many_to_keep_are_found_again(tmp_path, lavapipe, monkeypatch):
    monkeypatch.setattr(rule_set, "MAX_ROWS", 5)
    (verdict,) = load(tmp_path, rule(more="condition = 'count(cat) == 9'")).scan(b"cat" * 9)
    assert len(verdict.matches) == 9


@pytest.mark.slow
@pytest.mark.parametrize("count", [200, 900])
def test_many_rules_and_many_patterns(tmp_path, lavapipe, count):
    wide = rule(
        "\n".join(f"p{k} = {{ text = '<{k}>' }}" for k in range(300)), "condition = 'n_of(2)'"
    )
    many = "".join(
        rule(f"p = {{ text = '<{k}>' }}", f"condition = 'count(p) > {k % 2}'", f"r{k}")
        for k in range(count)
    )
    findings = load(tmp_path, wide + many).scan(b"<7><8><%d>" % (count - 2))
    assert [each.id for each in findings] == ["r", "r8", f"r{count - 2}"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (rule(more="condition = 'dog'"), ":3:1: the rule has no pattern 'dog'"),
        (rule(more="condition = 'filesize > 0'"), "names no pattern"),
        (rule(more="condition = 'cat and'"), "does not parse"),
        (rule(more="condition = 'count(cat)'"), "cannot have 'count"),
        (rule(more="condition = '__import__(cat)'"), "cannot have"),
        (rule(more=f"condition = '{'not ' * 400}cat'"), "too deeply"),
        (rule(more="severty = 'note'"), "did you mean 'severity'"),
        (rule("cat = { text = 'a', hex = '00' }"), "exactly one"),
        (rule("cat = { hex = '4D 5' }"), "the hex has '5'"),
        (rule("cat = { hex = '4D [1 2] 5A' }"), "the hex has"),
        (rule("cat = { regex = 'a*' }"), "pattern cat of rule r.*empty string"),
        (rule("count = { text = 'a' }"), "a reserved word"),
        (rule(""), "nothing to look for"),
        (rule() * 2, "two rules"),
        (rule("cat = { hex = '00', fullword = true }"), "for text and regexes"),
        (rule("cat = { text = 'a', ascii = false }"), "add wide = true"),
        (rule("cat = { text = 'a', token = true, fullword = true }"), "keep one"),
        (rule(more="condition = 'cat and uint8(0, 1) == 0'"), "cannot have 'uint8"),
    ],
    ids=range(18),
)
def test_a_faulty_rule_is_an_error_when_loading(tmp_path, text, words):
    with pytest.raises(vyre.VyreError, match=words):
        load(tmp_path, text)
