"""Rules in the format of gitleaks."""

import base64
import gzip
import json
import os
import pickle
from pathlib import Path
from urllib.parse import quote

import pytest

import vyre
from tests.support.scanning import parsed, tarred, zipped
from vyre.engines import RuleSet, scan_files
from vyre.engines.rules import decoding, screening


def rule(more="", regex=r"pin=(\w+)", id="pin"):
    return f"[[rules]]\nid = '{id}'\nregex = '''{regex}'''\n{more}\n"


@pytest.fixture
def secrets(file, tmp_path, monkeypatch, reference):
    """Returns the secrets that some rules find in one text, or in a folder of texts by path."""
    monkeypatch.chdir(tmp_path)

    def run(rules, texts):
        for path, text in (texts if isinstance(texts, dict) else {"a": texts}).items():
            file(f"t/{path}", text)
        # A cluster's workers get the rules as a pickle, perhaps after they were used here.
        loaded = RuleSet.load(file("rules.toml", rules))
        found = [*scan_files(loaded, "./t")]
        again = scan_files(pickle.loads(pickle.dumps(loaded)), "t")
        assert [each.fingerprint for each in again] == [each.fingerprint for each in found]
        return [each.secret or each.path.removeprefix("./t/") for each in found]

    return run


@pytest.mark.parametrize(
    ("regex", "more", "text", "expected"),
    [
        (r"pin=\w+", "", "pin=ab", ["pin=ab"]),
        (r"pin=(\w+)\s", "", "pin=ab\r\n", ["ab"]),
        (r"pin=(x*)(?:(\d+)|([a-z]+))", "", "pin=12 pin=ab", ["12", "ab"]),
        (r"(pin)=(\w+)", "secretGroup = 2", "pin=ab", ["ab"]),
        (r"pin=(\w+)", "entropy = 2", "pin=abcd pin=abcde pin=aaaaaaaab", ["abcde"]),
        (r"pin=(\w+)", "keywords = ['Bank', 'card']", "pin=ab\nof the BANK", ["ab"]),
        (r"pin=(\w+)", "keywords = ['bank']", "pin=ab", []),
        (r"\bpin=(\w+)", "", "épin=abé", ["ab"]),
        (r"^pin=(\w+)", "", "pin=ab\npin=cd", ["ab"]),
        (r"pin=(\w+)$", "", "pin=ab\npin=cd\n", []),
        (r"(?m)^pin=(\w+)$", "", "pin=ab\npin=cd\n", ["ab", "cd"]),
        (r"pin=(?i)(ab)\z", "", "PIN=ab pin=AB", ["AB"]),
        (r"pin=(.{3})", "", b"pin=a\xffb", [r"a\xffb"]),
    ],
)
def test_a_rules_own_keys(secrets, regex, more, text, expected):
    assert secrets(rule(more, regex), text) == expected


LINES = "pin=one # old\r\npin=TWO\r\npin=three # old\r\n"


@pytest.mark.parametrize(
    "table", ["[allowlist]", "[[allowlists]]", "[rules.allowlist]", "[[rules.allowlists]]"]
)
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("regexes = ['^t', 'pin']", ["one", "TWO"]),
        ("regexes = ['(?i)x', '^two']", ["one", "TWO", "three"]),
        ("regexes = ['^pin=o']\nregexTarget = 'match'", ["TWO", "three"]),
        ("regexes = ['^pin.*old$']\nregexTarget = 'line'", ["TWO"]),
        ("stopWords = ['Wo', 'pin', '.', '\\E']", ["one", "three"]),
        ("stopwords = ['wo']\nregexes = ['one']\npaths = ['b$']", ["three"]),
        ("stopwords = ['t']\nregexes = ['e']\ncondition = 'and'", ["one", "TWO"]),
        ("regexes = ['e']\npaths = ['^t/a$']\ncondition = 'AND'", ["TWO"]),
        ("regexes = ['e']\npaths = ['^t/b$']\ncondition = 'AND'", ["one", "TWO", "three"]),
    ],
)
def test_allowlists(secrets, table, keys, expected):
    assert secrets(rule(f"{table}\n{keys}"), LINES) == expected


def test_target_rules(secrets):
    rules = rule() + rule(regex=r"key=(\w+)", id="key")
    rules += "[[allowlists]]\ntargetRules = ['key']\nstopwords = ['a']"
    assert secrets(rules, "pin=a1 key=a2 key=b3") == ["a1", "b3"]


def test_the_last_rule_with_an_id_wins(secrets):
    assert secrets(rule("keywords = ['bank']") + rule(regex=r"key=(\d)"), "pin=1 key=2") == ["2"]


def test_paths(secrets):
    rules = rule("path = '\\.env$'\n[[rules.allowlists]]\npaths = ['^t/old']")
    rules += "[[rules]]\nid = 'store'\npath = '\\.p12$'\n[allowlist]\npaths = ['/vendor/']"
    names = ["a.env", "b.txt", "c.p12", "old.env", "vendor/x/d.env", "vendor/e.p12", "z.env"]
    assert secrets(rules, {name: f"pin={name[0]}" for name in names}) == ["a", "c.p12", "z"]


def test_a_path_for_files_does_not_excuse_a_folder_of_that_name(secrets):
    rules = rule("[allowlist]\npaths = ['\\.v2$']")
    assert secrets(rules, {"a.v2": "pin=1", "api.v2/b": "pin=2"}) == ["2"]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


VALUE = "pin=1234 and some more"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("x={}\n", encoded(VALUE)),
        ("x='{}'", encoded(encoded(encoded(VALUE)))),
        ("pin={} ", encoded("1234 and some more")),
        ("x {}", encoded(VALUE + "???>>>é").rstrip("=").replace("/", "_").replace("+", "-")),
        ("?x={}&", quote(encoded("pin=1234 and ???>>>"), safe="")),
        ("x={}", VALUE.encode().hex()),
        ("%20pin%3D{}%20", "1234"),
        ("pin={}.", "1%323%34"),
        (r"pin\u003d{}", "1234"),
        ("U+0070 U+0069n={}", "1234"),
    ],
)
def test_a_secret_is_found_once_in_its_encoding(secrets, text, secret):
    rules = rule("keywords = ['pin=']", regex=r"\bpin=(1234)\b")
    texts = {"a": "none %20", "b": text.format(secret), "c": "%20 pin=1234"}
    assert secrets(rules, texts) == [secret, "1234"]


def test_allowlists_see_the_decoded_secret_and_a_comment_allows_all_its_lines(secrets):
    hidden, shown = encoded("pin=test, and more"), encoded("one\npin=12\npin=34\nfour")
    text = f"{hidden}\n{shown} # gitleaks:allow\n{shown}\npin=5%36"
    assert secrets(rule("[allowlist]\nstopwords = ['test']"), text) == [shown, "5", "5%36"]


def test_a_long_file_is_decoded_in_blocks(secrets, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK", 100)
    monkeypatch.setattr(decoding, "OVERLAP", 60)
    values = [encoded(f"pin={k} and some more") for k in range(30)]
    assert secrets(rule(), "\n".join(values)) == values


def test_a_members_path_decides_and_its_stored_copy_is_not_reported(secrets):
    members = {"a": b"pin=1\n", "skip": b"pin=2\n", "lib/old": b"pin=3\n", "pin=4": b""}
    rules = rule(
        "[rules.allowlist]\npaths = ['!lib/old$']\n[allowlist]\npaths = ['^skip$', 'jar$']"
    )
    texts = {"a.tar": tarred(members), "b.jar": zipped(members), "c.gz": gzip.compress(b"pin=5")}
    assert secrets(rules, texts) == ["1", "4", "5"]


def test_a_comment_allows_the_lines_of_a_match(secrets):
    text = "pin=1 pin=2 # gitleaks:allow\npin=3\n# gitleaks:allow\npin=\n4 # gitleaks:allow\npin=5"
    for encoding in ("utf-8", "utf-16"):
        assert secrets(rule(regex=r"pin=\s*(\d)\s?"), text.encode(encoding)) == ["3", "5"]


def test_a_far_keyword_and_a_far_comment_count(secrets, monkeypatch):
    monkeypatch.setattr(screening, "_CHUNK_BYTES", 1000)
    text = (
        f"pin=1\n{' ' * 992}bank gitleaks:allow{' ' * 5000}pin=2\npin=3{' ' * 5000}gitleaks:allow"
    )
    assert secrets(rule("keywords = ['bank']"), {"a": text, "b": "pin=4"}) == ["1"]


def test_a_generic_rule_gives_way_on_the_same_line(secrets):
    rules = rule(id="Generic-pin") + rule(regex=r"tok_\w+", id="token")
    assert secrets(rules, "pin=ab pin=cd tok_ab\npin=ab") == ["cd", "tok_ab", "ab"]


def test_extending(secrets, file):
    file("conf/third.toml", rule(regex=r"far=(\w+)", id="far") + "[allowlist]\nstopwords = ['x']")
    base = rule("keywords = ['bank']\n[rules.allowlist]\nstopwords = ['a']")
    file("conf/base.toml", base + rule(regex="off=1", id="off") + "[extend]\npath = 'third.toml'")
    rules = """
        [extend]
        path = "conf/base.toml"
        useDefault = false
        disabledRules = ["off"]
        [[rules]]
        id = "pin"
        keywords = ["far"]
        entropy = 0.5
        [[rules.allowlists]]
        stopwords = ["b"]
    """
    assert secrets(rules, "pin=a1 pin=b1 pin=c1 pin=11 pin=x1 off=1 far=d") == ["c1", "d"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (rule("skipReport = true"), r":4:1: 'skipReport' is not a key"),
        (rule("[[rules.required]]\nid = 'pin'"), "'required' is not a key"),
        (rule("[extend]\nurl = 'a'"), "'url' is not a key"),
        (rule("entropy = 1\nEntropy = 2"), "'Entropy' is not a key"),
        (rule("[allowlist]\ncommits = ['a']"), "'commits' is not supported"),
        ("[extend]\nuseDefault = true", "useDefault.*no copy.*Fix: save config/gitleaks.toml"),
        ("[extend]\npath = 'gone.toml'", ":2:1: 'gone.toml' is neither"),
        ("[extend]\npath = 'rules.toml'", "in a circle"),
        (rule(regex="a(?=b)"), ":3:1: this is not a regex of Go"),
        (rule("[allowlist]\npaths = ['a', '*.txt']"), ":5:15: this is not a regex of Go"),
        (rule('path = "\\bkey"'), "backspace"),
        (rule(regex="a*"), "rule pin.*empty string"),
        (rule("secretGroup = 2"), "has 1 capturing"),
        (rule("[allowlist]\ndescription = 'a'"), "no paths, regexes or stopwords"),
        (rule("[allowlist]\nstopwords = ['']"), "not empty"),
        (rule("[allowlist]\npaths = ['a']\ncondition = 'XOR'"), "AND or OR"),
        (rule("[allowlist]\npaths = ['a']\nregexTarget = 'lines'"), "did you mean 'line'"),
        (rule("[allowlist]\npaths = ['a']\ntargetRules = ['pim']"), "no rule 'pim'"),
        (rule("[rules.allowlist]\npaths = ['a']\ntargetRules = ['pin']"), "is a rule's"),
        (rule("[allowlist]\npaths = ['a']\n[[allowlists]]\npaths = ['b']"), "stand together"),
        ("[[rules]]\nid = 'a'", "neither a regex nor a path"),
        ("[[rules]]\nregex = 'a'", "has no 'id'"),
        ("[allowlist]\npaths = ['a']", "no rule to scan with"),
        ("[[rules]]\nid = 'a'\npatterns.a = { text = 'a' }", "did you mean 'rule'"),
    ],
    ids=lambda each: each[-24:],
)
def test_a_fault_is_named(file, text, words):
    with pytest.raises(vyre.VyreError, match=words):
        RuleSet.load(file("rules.toml", text))


def test_data_with_no_path(file, reference):
    rules = rule(regex=r"\npin=(\w+)\s") + rule("path = '.*'", id="placed")
    (verdict,) = RuleSet.load(file("rules.toml", rules)).scan(b"a\npin=12\r\n")
    assert (verdict.id, verdict.matches) == ("pin", (("regex", 2, 8),))


def test_reports_and_baselines(scan, file):
    file("t/own.toml", rule("description = 'A pin=1.'\ntags = ['bank']"))
    file("t/a", "x pin=1234\n")
    options = ("--rules", "t/own.toml", "t")
    outcome = scan(*options)
    assert (outcome.out, "1 allowlisted path" in outcome.err) == ("t/a:1:3:pin:pin=1234\n", True)
    (found,) = parsed(file("known", scan("--json", *options).out).read_text())
    assert (found["text"], found["secret"], found["tags"]) == ("pin=1234", "1234", ["bank"])
    (run,) = json.loads(scan("--format", "sarif", *options).out)["runs"]
    assert run["tool"]["driver"]["rules"][0]["properties"] == {"tags": ["bank"]}
    for text, status in (("\r\n x pin=1234\r\n", 0), ("x pin=1235\n", 1)):
        file("t/a", text)
        assert scan("--baseline", "known", *options).status == status


def test_other_rules_still_see_an_allowlisted_path(scan, file):
    file("rules", rule("[allowlist]\npaths = ['a']"))
    assert scan("--rules", "rules", "-e", "n=", file("a", "pin=1").name).out == "a:1:3:n=:n=\n"


def test_a_change_to_an_extended_file_is_seen(scan, file):
    file("rules", "[extend]\npath = 'base'")
    file("a", "pin=1")
    for regex, status in (("pin=1", 1), ("pin=1", 1), ("pin=2", 0), ("pin=(", 2), ("pin=(", 2)):
        file("base", rule(regex=regex))
        assert scan("--rules", "rules", "a").status == status


def test_redaction_leaks_nothing(scan, file, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(tmp_path / "cache"))
    file("rules", rule("[allowlist]\nstopwords = ['hunter3']", "pin=(hunter.)"))
    file("a", zipped({"pin=hunter2": "pin=hunter2"}))
    for options in ((), ("--json",), ("--format", "sarif"), ("-n",)):
        outcome = scan("--rules", "rules", "--redact", *options, "a")
        assert (outcome.status, "hunter" in outcome.out + outcome.err) == (1, False)
    assert not any(b"hunter" in each.read_bytes() for each in Path("cache").rglob("*/*/*"))
    file("rules", rule("[allowlist]\nregexes = ['(hunter3']"))
    outcome = scan("--rules", "rules", "--redact", "a")
    assert (outcome.status, "hunter" in outcome.err) == (2, False)


def test_redaction_does_not_hide_what_to_do_about_use_default(scan, file):
    outcome = scan("--rules", file("rules", "[extend]\nuseDefault = true"), "--redact", "rules")
    assert (outcome.status, "name it with `path`" in outcome.err) == (2, True)


@pytest.mark.parametrize(("patterns", "kept"), [((), True), (("-e", "hunter2"), False)])
def test_rules_but_never_patterns_may_be_cached_when_redacting(
    scan, file, monkeypatch, tmp_path, patterns, kept
):
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(tmp_path / "cache"))
    options = ("--rules", file("rules", rule()), "--redact", "--cache-rules", *patterns)
    for _ in range(2):
        assert scan(*options, file("a", "pin=12").name).out == "a:1:1:pin:[redacted]\n"
    for kind in ("rules", "automata"):
        assert any(Path("cache/vyre", kind).glob("*")) == kept
