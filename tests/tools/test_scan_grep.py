"""The options that `vyre scan` shares with grep, against GNU grep."""

import os
import shutil
import subprocess

import pytest

from tests.support.scanning import KEY, RULES, zipped

TEXT = """foo foobar foo_bar (foo) foo
barfoo foo1 éfoo fooé «foo»
\tabbb a b bc\tfoo-bar
-x a-x -xy -x.

FOO foo.
foo.x
ends with foobar"""
COMMANDS = [
    "-n -e foo",
    "-o -e foo",
    "-on -i -e foo",
    "-o -e foo -e foobar -e ab -e bb",
    "-won -e foo",
    "-wn -e bar",
    "-won -F -e -x -e foo.",
    "-won -i -e foo.?",
    "-won -e foo|foobar",
    "-won -e a.*b",
    "-won -e [a-z]+[0-9é]",
    "-won -e ^foo|bar$",
]


@pytest.fixture(scope="module")
def grep():
    found = shutil.which("grep")
    if not found or b"GNU" not in subprocess.run([found, "-V"], capture_output=True).stdout:
        pytest.skip("GNU grep is not installed")

    def run(*args):
        syntax = [] if "-F" in args else ["-E"]
        environment = {**os.environ, "LC_ALL": "C.UTF-8"}
        done = subprocess.run([found, *syntax, *args], capture_output=True, env=environment)
        return done.stdout.decode()

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_the_output_is_greps(scan, file, grep, command):
    file("a", TEXT)
    file("t/b", TEXT[::-1] + "\n" + TEXT + "\n")
    for paths in (["a"], ["a", "t/b"], ["t"]):
        expected = grep("-r", *command.split(), *paths)
        assert expected
        assert scan(*command.split(), *paths).out == expected


def test_words_keep_the_usual_output(scan, file):
    file("a", "cats, a cat")
    assert scan("-w", "-e", "cat", "a").out == "a:1:9:cat:cat\n"


@pytest.mark.parametrize("regex", ["(?i)CA.", "(?x) c a t # an animal", "(?-u)ca."])
def test_a_word_may_start_with_flags(scan, file, regex):
    file("a", "cats, a cat")
    assert scan("-wo", "-e", regex, "a").out == "cat\n"


def test_a_word_does_not_repair_a_regex(scan, file):
    outcome = scan("-w", "-e", "a)(b", file("a", "ab"))
    assert (outcome.status, "'a)(b', is not a valid regex" in outcome.err) == (2, True)


def test_lines_of_standard_input_members_and_utf16(scan, file, standard_input):
    standard_input(b"a\r\nb cat\x1b\r\n")
    assert scan("-n", "-e", "cat").out == "2:b cat\\x1b\n"
    file("z", zipped({"m": "a\né cat cat\n".encode("utf-16")}))
    assert scan("-n", "-e", "cat", "z").out == "z!m:2:é cat cat\n"


@pytest.mark.parametrize(("option", "out"), [("-n", "1:[redacted]\n"), ("-o", "[redacted]\n")])
def test_redaction_hides_lines_too(scan, file, option, out):
    assert scan("--rules", RULES, "--redact", option, file("a", f"id {KEY}")).out == out


def test_quiet_prints_only_errors_and_keeps_the_statuses(scan, file):
    file("a", "cat")
    for word, status in (("dog", 0), ("cat", 1)):
        outcome = scan("-q", "-e", word, "a")
        assert (outcome.status, outcome.out, outcome.err) == (status, "", "")
    assert scan("-q", "-e", "cat", "gone", "a").status == 1
    missing = scan("-q", "-e", "dog", "gone", "a")
    assert (missing.status, missing.out, missing.err.startswith("gone: ")) == (2, "", True)
    file("known", scan("--json", "-e", "cat", "a").out)
    assert scan("-q", "-e", "cat", "--baseline", "known", "a").status == 0


@pytest.mark.parametrize("options", [("-w", "--rules", RULES), ("-o", "--json", "-e", "a")])
def test_options_that_would_do_nothing_are_refused(scan, file, options):
    outcome = scan(*options, file("a", "a"))
    assert (outcome.status, f"{options[0]} " in outcome.err) == (2, True)


@pytest.mark.parametrize("pattern", [("-F", "-e", "hunter2"), ("-e", r"hunter\d")])
def test_a_word_is_redacted_inside_the_name_of_a_member(scan, file, pattern):
    archive = file("a.zip", zipped({"db_hunter2_old.txt": b"hunter2"}))
    assert (
        scan("-w", "--redact", "-l", *pattern, archive).out == f"{archive}!db_[redacted]_old.txt\n"
    )
