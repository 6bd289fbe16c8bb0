"""RuleSet, against YARA."""

import random

import pytest
import yara

import vyre
from tests.support.specs import write
from tests.support.sweeps import slow
from vyre.engines import RuleSet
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


@pytest.mark.parametrize("count", [200, slow(900)])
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
    ],
    ids=range(14),
)
def test_a_faulty_rule_is_an_error_when_loading(tmp_path, text, words):
    with pytest.raises(vyre.VyreError, match=words):
        load(tmp_path, text)
