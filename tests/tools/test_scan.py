"""vyre scan, as its users run it."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import finished, started
from tests.support.scanning import KEY, RULES
from tests.support.specs import python
from vyre import VyreError
from vyre.engines import RuleSet, scan_files
from vyre.engines.regex import text as text_module
from vyre.engines.scan import reading
from vyre.engines.scan.scanning import INTERPRETED_BYTES


def test_lines_columns_and_statuses(scan, file):
    file("a", "\n" * 300 + " " * 12_000 + "token\né token\x1b")
    found = scan("-e", "tok.n.?", "a")
    assert (found.status, found.out) == (
        1,
        "a:301:12001:tok.n.?:token\na:302:4:tok.n.?:token\\x1b\n",
    )
    assert (scan("-Fe", "tok.n", "a").status, scan("-Fie", "TOKEN", "-c", "a").out) == (0, "a:2\n")


def test_a_missing_file_is_named_and_the_others_are_scanned(scan, file):
    file("a", "cat")
    found = scan("-e", "cat", "gone", "a", "-l")
    assert (found.status, found.out) == (2, "a\n")
    assert "gone: No such file" in found.err
    assert "INCOMPLETE" in found.err


def test_no_match_crosses_files_and_all_that_is_skipped_is_counted(scan, file):
    for path in (
        "t/a",
        "t/.git/x",
        "t/build/x",
        "t/sub/x.log",
        "t/sub/keep.log",
        os.fsdecode(b"t/\xff\n"),
    ):
        file(path, "t cat ca")
    Path("t/link").symlink_to("a")
    Path("t/sub/up").symlink_to("..")
    os.mkfifo("t/pipe")
    excluded = ("--exclude", "build/", "--exclude", "*.log", "--exclude", "!keep.log")
    found = scan("-ce", "cat", *excluded, "t")
    assert found.out == "t/a:1\nt/sub/keep.log:1\nt/\\xff\\n:1\n"
    for words in ("1 .git folder", "2 excluded paths", "1 special file", "2 symbolic links"):
        assert f"skipped {words}" in found.err
    followed = scan("-Lle", "cat", *excluded, "t")
    assert ("t/link\n" in followed.out, "1 looping link" in followed.err) == (True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pattern_file_as_windows_saves_it(scan, file, encoding):
    file("p", "cat\r\n\r\n  \r\ndög\r\n".encode(encoding))
    file("a", "cat dög")
    assert scan("-Ff", "p", "a").out == "a:1:1:cat:cat\na:1:5:dög:dög\n"


def test_a_large_file_is_read_in_windows(scan, file, monkeypatch):
    for module in (reading, text_module):
        monkeypatch.setattr(module, "FILE_WINDOW", 8192)
    file("big", "\n" * 8190 + "BEGIN" + "x" * 30_000 + "END")
    file(
        "rules",
        "[[rule]]\nid='r'\ncondition='p and entropy() < 1'\npatterns.p={regex='BEGIN.*END'}",
    )
    (line,) = scan("--rules", "rules", "big").out.splitlines()
    assert line.startswith("big:8191:1:r:BEGINxx")
    assert line.endswith("x... (25,912 more bytes)")


def test_standard_input():
    done = python("-m", "vyre_tools", "scan", "-e", "b+", "--backend", "reference", stdin="a\nabb")
    assert (done.returncode, done.stdout) == (1, "-:2:2:b+:bb\n")


@pytest.mark.parametrize("format", ["text", "sarif"])
def test_an_empty_pipe_is_no_clean_scan_unless_it_is_named(scan, standard_input, format):
    standard_input(b"")
    found = scan("-e", "a", "--format", format)
    assert (found.status, '"executionSuccessful": true' in found.out) == (2, False)
    assert re.search("nothing was scanned.*Fix: ", found.err)
    assert scan("-e", "a", "--format", format, "-").status == 0


@pytest.mark.parametrize("closed", [False, True])
def test_with_no_path_and_no_pipe_the_current_folder_is_scanned(scan, file, monkeypatch, closed):
    with Path(os.devnull).open() as null:
        monkeypatch.setattr(sys, "stdin", None if closed else null)
        assert "nothing was scanned" in scan("-e", "cat").err
        file("a", "cat")
        assert scan("-le", "cat").out == "./a\n"


def test_folders_with_no_file_to_scan_are_no_clean_scan(scan, file):
    Path("empty/inner").mkdir(parents=True)
    file("logs/a.log", "cat")
    for args in (["empty"], ["--exclude", "*.log", "logs"]):
        found = scan("-e", "dog", *args)
        assert found.status == 2
        assert re.search("nothing was scanned.*Fix: ", found.err)
    assert scan("-e", "dog", "empty", "logs").status == 0
    with pytest.raises(VyreError, match="nothing was scanned"):
        list(scan_files(RuleSet.load(RULES), "empty"))


def test_a_hook_may_pass_only_excluded_files_or_empty_ones(scan, file):
    file("a.log", "cat")
    file("empty", "")
    assert scan("-e", "cat", "--exclude", "*.log", "a.log").status == 0
    assert scan("-e", "cat", "empty").status == 0


def test_one_interrupt_ends_the_wait_for_a_silent_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    process = started("scan", "-e", "a", pipe, cwd=tmp_path)
    # Opening one end waits for the other, so the scan has begun to read.
    with pipe.open("wb"):
        process.send_signal(signal.SIGINT)
        done = finished(process)
    assert (done.returncode, done.stderr.strip()) == (128 + signal.SIGINT, "")


def test_rules_that_fire_with_no_match_are_reported_in_their_files_turn(scan, file):
    file("rules", "[[rule]]\nid='no-cat'\ncondition='not p'\npatterns.p={text='cat'}")
    for name, text in (("a", ""), ("b", "cat dog"), ("c", " dog"), ("d", "")):
        file(f"t/{name}", text)
    expected = (
        "t/a:1:1:no-cat:\nt/b:1:5:dog:dog\nt/c:1:1:no-cat:\nt/c:1:2:dog:dog\nt/d:1:1:no-cat:\n"
    )
    assert scan("--rules", "rules", "-e", "dog", "t").out == expected


@pytest.mark.parametrize("format", ["text", "json", "sarif"])
def test_redacting_hides_the_match_and_a_pattern_that_spells_it(scan, file, format):
    file("a", KEY)
    found = scan("--rules", RULES, "-Fe", KEY, "--redact", "--format", format, "a")
    assert (KEY[4:8] in found.out + found.err, found.out.count("[redacted]")) == (False, 2)


def test_a_baseline_knows_a_moved_secret_and_not_a_replaced_one(scan, file):
    file("a", f"id = {KEY}\nAKIAIOSFODNN7EXAMPLE")
    known = scan("--rules", RULES, "--json", "--redact", "a").out
    assert (
        json.loads(known).items()
        >= {
            "path": "a",
            "rule": "aws-access-key",
            "start": 5,
            "end": 25,
            "line": 1,
            "column": 6,
        }.items()
    )
    file("known", known)
    for text, status in ((f"\n\n  {KEY}", 0), (f"id = {KEY[:-1]}Z", 1)):
        file("a", text)
        assert scan("--rules", RULES, "--baseline", "known", "./a").status == status


def test_a_damaged_cache_is_rebuilt(scan, file, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    file("a", "cat")
    first = scan("-e", "c.t", "a").out
    (entry,) = (tmp_path / "cache/vyre/automata").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[:900] + b"\1" + whole[901:])
    assert (scan("-e", "c.t", "a").out, len(entry.read_bytes())) == (first, len(whole))
    assert entry.read_bytes()[900] == whole[900] != 1


@pytest.mark.parametrize(
    "args",
    ["a", "-e a( a", "-e a -l --json a", "-e a --baseline a a", "-f gone a", "-i --rules a a"],
)
def test_a_mistake_is_a_message_and_status_2(scan, file, args):
    file("a", "a")
    found = scan(*args.split())
    assert (found.status, found.out, "Fix: " in found.err) == (2, "", True)


@pytest.mark.parametrize(
    "lines",
    [
        ["*", "!*/", "!*.py"],
        ["src/**", "!src/a.py"],
        ["src/", "!src/a.py"],
        ["/a.py", "sub"],
        ["**/sub/*.txt", "# a.py", "[[:upper:]].txt  "],
        ["src/**/a.py", "a.py/", "[z-y]", "?hidden"],
    ],
)
def test_exclusions_leave_what_git_leaves(scan, file, lines):
    for path in "a.py B.txt .hidden src/a.py src/b.txt src/sub/a.py src/sub/c.txt".split():
        file(f"t/{path}", "cat")
    subprocess.run(["git", "init", "-q", "t"], check=True)
    listing = ["git", "-C", "t", "ls-files", "-o", f"-X{file('ignored', chr(10).join(lines))}"]
    kept = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split()
    found = scan("-le", "cat", *(f"--exclude={line}" for line in lines), "t")
    assert sorted(found.out.split()) == [f"t/{path}" for path in kept]


def test_a_named_file_is_excluded_only_by_folders_below_this_one(scan, file):
    absolute = file("build/a", "cat")
    assert scan("-le", "cat", "--exclude", "build/", "build/a", absolute).out == f"{absolute}\n"


def test_a_baseline_is_not_scanned_and_knows_only_as_many_copies_as_it_lists(scan, file):
    file("t/a", KEY)
    file("t/known", scan("--rules", RULES, "--json", "t").out)
    again = scan("--rules", RULES, "--baseline", "t/known", "t")
    assert (again.status, "skipped 1 report" in again.err) == (0, True)
    file("t/a", f"{KEY} {KEY}")
    assert scan("--rules", RULES, "--baseline", "t/known", "-c", "t").out == "t/a:1\n"


@pytest.mark.parametrize("listed", [b"\0\1cow\ncat\n", b"\xef\xbb\xbfcow\n\xef\xbb\xbfcat\n"])
def test_lists_of_binary_signatures_and_joined_lists(scan, file, listed):
    Path("list").write_bytes(listed)
    assert scan("-Ff", "list", "-c", file("a", "cat").name).out == "a:1\n"


def test_patterns_in_greps_habits_are_taken_or_refused(scan, file):
    file("a", "cat")
    assert scan("-Fe", "cow\ncat", "-c", "a").out == "a:1\n"
    assert "POSIX class" in scan("-e", "[:alpha:]+", "a").err
    hidden = scan("--redact", "-e", "hunter2(", "a")
    assert (hidden.status, "hunter2" in hidden.err) == (2, False)


def test_a_little_data_is_scanned_with_no_device_and_few_imports(tmp_path, monkeypatch):
    monkeypatch.delenv("VYRE_BACKEND", raising=False)
    monkeypatch.delenv("VYRE_ADAPTER", raising=False)
    (tmp_path / "a").write_text("one key".ljust(INTERPRETED_BYTES))
    (tmp_path / "b").write_text("one key".ljust(INTERPRETED_BYTES + 1))
    scan = ("-X", "importtime", "-m", "vyre_tools", "scan", "-e", "key")
    done = python(*scan, "a", cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "a:1:5:key:key\n"
    assert "numpy" in loaded
    assert not loaded & {"cuda", "jinja2", "jsonschema", "llvmlite", "ml_dtypes", "wgpu"}
    asked = python(*scan, "a", "--backend", "wgpu", cwd=tmp_path)
    assert (asked.stdout, " wgpu\n" in asked.stderr) == (done.stdout, True)
    larger = python(*scan, "b", cwd=tmp_path)
    assert larger.stdout == "b:1:5:key:key\n"
    assert any(f" {name}\n" in larger.stderr for name in ("cuda", "llvmlite", "wgpu"))


@pytest.mark.parametrize("output", ["-l", "-c", "--format=text"])
def test_no_time_goes_into_fingerprints_that_nothing_uses(scan, file, monkeypatch, output):
    monkeypatch.delattr("vyre.engines.scan.fingerprints.of_match")
    assert scan("-e", "cat", output, file("a", "cat")).status == 1
