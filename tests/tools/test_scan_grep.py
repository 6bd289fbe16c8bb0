"""The options that `vyre scan` shares with grep, against GNU grep."""

import os
import random
import re
import shutil
import subprocess
from itertools import product

import pytest

from tests.support.scanning import KEY, RULES, zipped
from tests.support.sweeps import slow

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
    r"-n -e foo\s+[bF] -e x\.\s -e ^FOO",
    "-on -e o[^1]+",
    "-o -e a|ab|abbb",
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


def random_regex(rng, depth=2):
    """Returns a regex that cannot match the empty string, and that means the same in POSIX."""
    atoms = ["a", "b", "ab", "-", " ", ".", "[^a]", "[ab]", r"\s", r"\S", r"\w", r"\W", "é"]

    def item():
        group = depth and rng.random() < 0.3
        options = (random_regex(rng, depth - 1) for _ in range(2))
        return f"({'|'.join(options)})" if group else rng.choice(atoms)

    optional = [item() + rng.choice(["", "*", "?", "+", "{1,2}"]) for _ in range(rng.randrange(3))]
    optional.insert(rng.randint(0, len(optional)), item() + rng.choice(["", "", "+"]))
    anchors = [rng.choice([anchor, "", "", "", ""]) * (depth == 2) for anchor in "^$"]
    return "".join(optional).join(anchors)


def whole_words(regexes, text):
    """Does `grep -won` by brute force. After a line's first word, GNU grep 3.8 can miss one."""
    out = ""
    for number, line in enumerate(text.split("\n"), 1):
        starts = [at for at in range(len(line)) if not re.match(r"\w", line[at - 1 : at])]
        ends = [at for at in range(len(line), 0, -1) if not re.match(r"\w", line[at:])]
        resume = 0
        for start, end in product(starts, ends):
            usable = (re.compile(x) for x in regexes if end == len(line) or x[-1] != "$")
            if resume <= start < end and any(x.fullmatch(line, start, end) for x in usable):
                out, resume = out + f"{number}:{line[start:end]}\n", end
    return out


@pytest.mark.parametrize("seed", [0, *(slow(seed) for seed in range(1, 20))])
def test_random_regexes_give_greps_output_with_either_line_ending(scan, file, grep, seed):
    rng = random.Random(seed)
    for _ in range(25):
        text = "".join(rng.choices("aaabbAé- _\n\n", k=80))
        options = [rng.choice(["-n", "-o", "-on", "-wn", "-won", "-ion"])]
        options += [part for _ in range(rng.randint(1, 2)) for part in ("-e", random_regex(rng))]
        expected = grep(*options, file("lf", text))
        if options[0] == "-won":
            expected = whole_words(options[2::2], text)
        for path in ("lf", file("crlf", text.replace("\n", "\r\n").encode())):
            assert scan("--backend", "cpu", *options, path).out == expected, (options, text)


def test_only_n_and_o_search_by_line(scan, file):
    file("a", b"key\n= 1\rx\r\n")
    assert scan("-w", "-e", r"key\s=", "a").status == scan("-q", "-e", r"y\n=", "a").status == 1
    assert scan("-n", "-e", r"key\s=", "a").status == 0
    assert scan("-on", "-e", r"\A.+\Z", "a").out == "1:key\n2:= 1\\rx\n"
    assert scan("-on", "-e", r"x\r", "a").out == "2:x\\r\n"
    assert scan("-o", "-e", "k.+?", "a").out == "ke\n"
    refused = scan("-n", "-e", r"y\n=", "a")
    assert (refused.status, "has a line break" in refused.err) == (2, True)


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
