"""The patterns of rule files, of -e and of -f are text."""

import pytest

import vyre
from tests.support.specs import python, write
from vyre.engines import RuleSet
from vyre.engines.rules.reading import read_rules
from vyre_tools.pattern_lists import pattern_rules


def rule_file(tmp_path, pattern, more=""):
    return write(tmp_path, f"[[rule]]\nid = 'r'\n{more}\npatterns.p = {{ {pattern} }}", "r.toml")


def matches(rules, data):
    return [data[each.start : each.end] for rule in rules.scan(data) for each in rule.matches]


def listed(tmp_path, contents, regex=False):
    (path := tmp_path / "list").write_bytes(contents)
    return RuleSet(pattern_rules([], [path], regex, True, False))


@pytest.mark.parametrize("options", ["-ie école", "-Fie école", r"-e \b\w{5}\b"])
def test_the_command_finds_text(tmp_path, options):
    write(tmp_path, "é ÉCOLE", "a")
    done = python("-m", "vyre_tools", "scan", *options.split(), "a", cwd=tmp_path)
    assert done.stdout.endswith(":ÉCOLE\n")


def test_nocase_folds_text_regexes_and_wide_text(tmp_path, reference):
    narrow, wide = "ПАРОЛЬ".encode(), "ПАРОЛЬ".encode("utf-16-le")
    for pattern, expected in (
        ("regex = 'паро\\w+'", [narrow]),
        ("text = 'пароль'", [narrow]),
        ("text = 'пароль', wide = true", [narrow, wide]),
    ):
        rules = RuleSet.load(rule_file(tmp_path, f"{pattern}, nocase = true"))
        assert matches(rules, narrow + b" " + wide) == expected


def test_hex_counts_bytes_in_text_too(tmp_path, reference):
    rules = RuleSet.load(rule_file(tmp_path, "hex = '41 ?? ?? 42'"))
    assert matches(rules, "AéB AééB".encode()) == ["AéB".encode()]


@pytest.mark.parametrize(
    ("allow", "kept"),
    [
        ("^example", ["key\nexample;", "key\nÉté\n;"]),
        ("key$", ["key\nexample;", "example;", "key\nÉté\n;"]),
        ("example;$", ["key\nÉté\n;"]),
        ("(?m)^example", ["key\nÉté\n;"]),
        (r"(?i)\bété\b", ["key\nexample;", "example;"]),
    ],
)
def test_allow_reads_the_whole_match_as_text(tmp_path, reference, allow, kept):
    rules = RuleSet.load(rule_file(tmp_path, "regex = '[^;]+;'", f"allow = ['{allow}']"))
    found = matches(rules, "key\nexample;example;key\nÉté\n;".encode())
    assert [each.decode() for each in found] == kept


@pytest.mark.parametrize(
    ("pattern", "more"),
    [(r'regex = "\bkey"', ""), (r'text = "\bkey"', ""), ("text = 'a'", r'allow = ["key\b"]')],
)
def test_a_backspace_from_double_quotes_is_refused(tmp_path, pattern, more):
    with pytest.raises(vyre.VyreError, match=r"r\.toml:\d.*backspace.*Fix: .*single quotes"):
        RuleSet.load(rule_file(tmp_path, pattern, more))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"])
@pytest.mark.parametrize("words", [["cat", "dög"], ["cat", "пароль"]])
def test_a_list_in_another_encoding(tmp_path, reference, encoding, words):
    rules = listed(tmp_path, "\r\n".join(words).encode(encoding))
    assert matches(rules, " ".join(words).encode()) == [word.encode() for word in words]


@pytest.mark.parametrize(
    "lines",
    [[b"\0\1cow", b"cats"], [b"c\0a\0t\0", b"d\0o\0g\0\0"], [b"\0ABC\0", b"xy"], [b"caf\xe9"]],
)
@pytest.mark.parametrize("regex", [False, True])
def test_a_list_of_binary_signatures_finds_its_bytes(tmp_path, reference, lines, regex):
    assert matches(listed(tmp_path, b"\n".join(lines), regex), b" ".join(lines)) == lines


@pytest.mark.parametrize(
    "regex", ["(?P<hunter2!>a)", "(?P=hunter2)", r"\p{hunter2}", "[[:hunter:]]", r"\N{hunter2}"]
)
def test_a_redacted_error_quotes_no_part_of_a_pattern(regex):
    for redact in (False, True):
        with pytest.raises(vyre.VyreError) as raised:
            RuleSet(pattern_rules([regex], [], True, False, redact))
        assert ("hunter" in str(raised.value)) != redact


@pytest.mark.parametrize(
    ("pattern", "more"),
    [
        ("regex = 'hunter2('", ""),
        ("hex = '00 hunter2'", ""),
        ("text = ['hunter2']", ""),
        ("text = 'a'", "allow = ['(?P=hunter2)']"),
    ],
)
def test_a_redacted_error_quotes_no_part_of_a_rule(tmp_path, pattern, more):
    path = rule_file(tmp_path, pattern, more)
    for redact in (False, True):
        with pytest.raises(vyre.VyreError, match=r"r\.toml") as raised:
            RuleSet(read_rules(path, redact))
        assert ("hunter" in str(raised.value)) != redact
