"""What a fingerprint covers, and what a redacted scan keeps to itself."""

import base64
import json
import os
import random
import re
import stat
import textwrap
from pathlib import Path

import pytest

from tests.support.scanning import KEY, RULES, old_baseline, parsed, zipped

HEADER = "-----BEGIN RSA PRIVATE KEY-----"
WHOLE_KEY_RULE = """
[[rule]]
id = "private-key"
patterns.key = { regex = '-----BEGIN RSA PRIVATE KEY-----((-?[^-])*-----END [A-Z ]+-----)?' }
"""
VARIABLE = "VYRE_FINGERPRINT_KEY"


def pem(seed):
    """Keys differ only in their last line, which lies past the part of a match that is shown."""
    lines = base64.encodebytes(bytes(57 * 80) + random.Random(seed).randbytes(57)).decode()
    return f"{HEADER}\n{lines}{HEADER.replace('BEGIN', 'END')}\n"


LAYOUTS = {
    "plain": pem,
    "encrypted": lambda seed: pem(seed).replace("\n", "\nDEK-Info: AES-128-CBC,00\n\n", 1),
    "json": lambda seed: json.dumps({"key": pem(seed)}),
    "yaml": lambda seed: "key: |\n" + textwrap.indent(pem(seed), "  "),
    "source": lambda seed: "".join(f'"{line}\\n" +\r\n' for line in pem(seed).splitlines()),
    "no footer": lambda seed: pem(seed).rpartition("-----END")[0],
    "utf-16": lambda seed: pem(seed).encode("utf-16"),
}


@pytest.fixture(params=["header", "whole key"])
def key_rules(request, file):
    return RULES if request.param == "header" else file("rules", WHOLE_KEY_RULE)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_replaced_private_key_is_reported(scan, file, key_rules, layout):
    file("a", layout(1))
    file("known", scan("--rules", key_rules, "--json", "a").out)
    for seed, out in ((1, ""), (2, "a:1\n")):
        file("a", layout(seed))
        assert scan("--rules", key_rules, "--baseline", "known", "-c", "a").out == out


def test_the_shipped_rule_prints_no_part_of_a_key(scan, file):
    file("a", pem(1))
    assert scan("--rules", RULES, "a").out == f"a:1:1:private-key:{HEADER}\n"


def test_a_moved_private_key_stays_known(scan, file, key_rules):
    file("a", pem(1) + "after\n" + pem(2))
    file("known", scan("--rules", key_rules, "--json", "a").out)
    file("a", "before\n" + pem(2) + pem(1) + "other text")
    assert scan("--rules", key_rules, "--baseline", "known", "a").status == 0


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_private_keys_of_an_old_baseline_are_reported_once(scan, file, key_rules, layout):
    file("a", layout(1))
    old = file("known", old_baseline(("a", "private-key", HEADER.encode()))).read_text()
    found = scan("--rules", key_rules, "--baseline", "known", "--json", "a")
    assert len(parsed(found.out)) == 1
    file("known", f"{old}\n{found.out}")
    assert scan("--rules", key_rules, "--baseline", "known", "a").status == 0


@pytest.mark.parametrize("prefix", [b"\x7fELF", b"\x7fELF\1"])
def test_a_replaced_utf16_key_in_a_program_is_reported(scan, file, prefix):
    file("rules", f"[[rule]]\nid = 'w'\npatterns.p = {{ text = '{HEADER}', wide = true }}")
    file("a", prefix + pem(1).encode("utf-16-le") + b"\0\0")
    file("known", scan("--rules", "rules", "--json", "a").out)
    file("old", old_baseline(("a", "w", HEADER.encode("utf-16-le"))))
    for seed, baseline, status in ((1, "known", 0), (2, "known", 1), (1, "old", 1)):
        file("a", prefix + pem(seed).encode("utf-16-le") + b"\0\0more")
        assert scan("--rules", "rules", "--baseline", baseline, "a").status == status


def test_an_old_baseline_hides_tokens_and_a_header_that_has_no_key(scan, file):
    file("a", f'id = "{KEY}"  # ours\nstart = "{HEADER}"\nprint(start)\n')
    known = [("a", "aws-access-key", KEY.encode()), ("a", "private-key", HEADER.encode())]
    file("known", old_baseline(*known))
    for options in ((), ("--redact", "--json")):
        assert scan("--rules", RULES, "--baseline", "known", *options, "a").status == 0


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("ghp_", "token ghp_{}\n"),
        ("password", 'password = "two {}"\n'),
        ("password=", "password={}\n"),
        ("password", "password = \\\nfirst\\\n{}\n"),
        ("password", 'password = """\nfirst\n{}"""\n'),
        ("password", '"password":\n  "{}"\n'),
        ("password", "password: |\n  first\n  {}\n"),
        ("password", "password_hash: |\n  {}\n"),
        ("password", "passwords:\n- first\n- {}\n"),
        ("password", 'password = [\n"{}",\n]\n'),
        ("<password", "<password>\n  {}\n</password>\n"),
        ("password", "password = <<EOF\n{}\nEOF\n"),
        ("PASSWORD", "- name: DB_PASSWORD\n  value: {}\n"),
        ("@db", "url = pg://user:{}@db/name\n"),
        (
            "BEGIN OPENSSH",
            "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----\n",
        ),
        ("PuTTY-User", "PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 1\n{}\nPrivate-MAC: 0\n"),
    ],
)
@pytest.mark.parametrize("first", ["one", ""])
def test_a_fingerprint_covers_a_secret_of_which_only_a_part_matches(
    scan, file, pattern, text, first
):
    file("a", text.format(first) + "end\n")
    file("known", scan("-e", pattern, "--json", "a").out)
    moved = "new line\n" + textwrap.indent(text.format(first), "\t", bool).replace("\n", "\r\n")
    for changed, status in ((moved + "another end", 0), (text.format("two") + "end\n", 1)):
        file("a", changed)
        assert scan("-e", pattern, "--baseline", "known", "a").status == status


@pytest.mark.parametrize("line", ['<app key="{}">', 'cout << "{}" << endl', "id = {}"])
def test_a_whole_secret_stays_known_when_the_next_line_changes(scan, file, line):
    file("a", line.format(KEY) + "\n  one")
    file("known", scan("--rules", RULES, "--json", "a").out)
    file("a", line.format(KEY) + "\n  two")
    assert scan("--rules", RULES, "--baseline", "known", "a").status == 0


@pytest.mark.parametrize("format", ["json", "sarif"])
def test_a_guess_cannot_be_tested_against_a_redacted_report(scan, file, monkeypatch, format):
    file("a", "pin=1234")
    (plain,) = parsed(scan("-e", r"pin=\d+", "--json", "a").out)

    def fingerprint(key):
        monkeypatch.setenv(VARIABLE, key)
        out = scan("-e", r"pin=\d+", "--redact", "--format", format, "a").out
        assert key not in out
        return re.search(r'"(?:fingerprint|vyre/v\d)": "(\w+)"', out)[1]

    first, again, other = map(fingerprint, ("a" * 16, "a" * 16, "b" * 16))
    assert first == again
    assert len({first, other, plain["fingerprint"]}) == 3


def test_the_key_is_made_once_in_a_private_file(scan, file, monkeypatch):
    search = ("-Fe", KEY, "--redact", "--json", file("a", KEY).name)
    first, second = scan(*search), scan(*search)
    (path,) = Path(os.environ["XDG_CONFIG_HOME"], "vyre").iterdir()
    assert (first.out, "made a key" in first.err, "key" in second.err) == (second.out, True, False)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o644)
    assert (scan(*search).status, "other users have access" in scan(*search).err) == (2, True)
    monkeypatch.setenv(VARIABLE, path.read_text())
    assert scan(*search).out == first.out
    monkeypatch.setenv(VARIABLE, "short")
    assert "has under 16 characters. Fix: " in scan(*search).err


def test_with_nowhere_to_keep_a_key_the_variable_is_asked_for(scan, file, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(file("a", KEY)))
    found = scan("-Fe", KEY, "--redact", "--json", "a")
    assert (found.status, found.out, f"Fix: set {VARIABLE}" in found.err) == (2, "", True)
    assert scan("-Fe", KEY, "--redact", "a").status == 1


def test_a_baseline_made_with_another_key_is_an_error(scan, file, monkeypatch):
    monkeypatch.setenv(VARIABLE, "a" * 16)
    file("known", scan("-Fe", KEY, "--redact", "--json", file("a", KEY).name).out)
    assert scan("-Fe", KEY, "--baseline", "known", "a").status == 0
    for key in ("b" * 16, ""):
        monkeypatch.setenv(VARIABLE, key)
        found = scan("-Fe", KEY, "--redact", "--baseline", "known", "a")
        assert (found.status, found.out, "another fingerprint key" in found.err) == (2, "", True)


def test_a_redacted_scan_leaves_no_pattern_in_the_cache(scan, file, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    left = file(f"cache/vyre/automata/{'0' * 64}", "from an earlier version")
    file("secrets", "hunter2 \n")
    found = scan("-Ff", "secrets", "--redact", file("a", "hunter2 ").name)
    assert (found.status, "hunter2" in found.out + found.err) == (1, False)
    assert [*left.parent.iterdir()] == [left]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (left, left.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("output", ["-l", "--json", "--format=sarif", "--format=text"])
def test_redacting_hides_a_secret_in_a_members_name(scan, file, output):
    file("a", zipped({f"x-{KEY}.txt": KEY, f"{KEY}.7z": b"7z\xbc\xaf\x27\x1c"}))
    found = scan("--rules", RULES, "--redact", output, "a")
    assert KEY not in found.out + found.err
    assert "a![redacted].7z: " in found.err
    assert "a!x-" in found.out


def test_redacting_a_name_does_not_depend_on_the_rules_condition(scan, file):
    patterns = f"patterns = {{ key = {{ text = '{KEY}' }}, word = {{ text = 'vendor' }} }}"
    file("rules", f"[[rule]]\nid = 'r'\ncondition = 'key and word'\n{patterns}")
    file("a", zipped({f"{KEY}.txt": f"vendor {KEY}"}))
    assert scan("--rules", "rules", "--redact", "-l", "a").out == "a![redacted].txt\n"


def test_the_shipped_rules_find_a_token_in_chinese_text(scan, file):
    file("a", f"密钥{KEY}是\n".encode())
    assert scan("--rules", RULES, "a").out == f"a:1:7:aws-access-key:{KEY}\n"


def test_a_fault_in_a_rule_does_not_show_its_pattern_under_redact(scan, file):
    file("rules", "[[rule]]\nid = 'r'\npatterns.p = { regex = '(?P<hunter2-x>a)' }")
    outcomes = [scan("--rules", "rules", *more, file("a", "a")) for more in ([], ["--redact"])]
    assert [(each.status, "hunter2" in each.err) for each in outcomes] == [(2, True), (2, False)]
