"""vyre scan --staged, with the options that the pre-commit hook gives it, and --commits."""

import json
import re
from pathlib import Path

import pytest

from tests.support.repositories import commit, git
from tests.support.scanning import parsed

HOOKS = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
OPTIONS = [
    *re.search(r"entry: vyre scan (.*)", HOOKS)[1].split(),
    *re.search(r"args: \[(--rules.*)\]", HOOKS)[1].split(", "),
]


@pytest.fixture
def hook(scan, file):
    """Runs the hook in a new repository, and returns its status and the paths with findings."""
    git("init", "-q")
    file(".gitleaks.toml", "[[rules]]\nid = 'pin'\nregex = 'pin=\\d+'")

    def run(*options, names=()):
        outcome = scan(*options, *OPTIONS, *names)
        return outcome.status, re.findall(r"(.*):\d+:\d+:pin:\[redacted\]", outcome.out)

    return run


def test_it_scans_what_is_staged_and_not_the_working_tree(hook, file):
    assert hook() == (0, [])
    for name, text in {"cleaned": "pin=1", "deleted": "pin=2", "dirtied": "none"}.items():
        git("add", file(name, text).name)
    file("cleaned", "none")
    file("dirtied", "pin=3")
    Path("deleted").unlink()
    assert hook() == hook(names=["cleaned", "dirtied"]) == (1, ["cleaned", "deleted"])
    assert hook("--exclude", "del*") == (1, ["cleaned"])


def test_a_committed_file_counts_if_it_is_renamed_or_named(hook, file):
    for name in ("moved", "removed", "t/kept", "t*"):
        file(name, f"pin=1 {name}")
    commit()
    assert hook() == (0, [])
    git("mv", "moved", "new")
    git("rm", "-q", "removed")
    Path("link").symlink_to("pin=1")
    git("add", "link")
    assert hook() == (1, ["new"])
    assert hook(names=["t"]) == (1, ["new", "t/kept"])
    assert hook(names=["t*"]) == (1, ["new", "t*"])
    assert hook(names=[file("untracked", "").name])[0] == 2


def test_any_name_is_a_file(hook, file):
    names = ["-", "--json", ":x", "a\nb", "a b", "é\udcff"]
    for name in names:
        file(name, "pin=1")
    git("add", ".")
    shown = ["./-", "--json", ":x", r"a\nb", "a b", r"é\xff"]
    assert hook() == hook(names=names) == (1, shown)


def test_it_takes_a_baseline_of_the_working_tree_and_does_not_scan_that(hook, scan, file):
    file("t/old", "pin=12")
    (known,) = parsed(scan("--rules", ".gitleaks.toml", "--json", ".").out)
    file("known", json.dumps({key: known[key] for key in ("fingerprint", "key_id", "text")}))
    file("new", "pin=34")
    git("add", ".")
    assert hook("--baseline", "known") == (1, ["new"])


def test_a_secret_is_reported_for_the_commit_that_added_it(hook, scan, file, monkeypatch):
    commits = []
    for text in ("pin=1", "\npin=1\npin=2", "\npin=1\npin=2\npin=3", "none"):
        file("t/a", text)
        commit()
        commits.append(git("rev-parse", "--short=12", "HEAD").strip())
        if text == "pin=1":
            known = scan("-e", r"pin=\d", "--json", "t").out
    lines = [f"{commits[k]}:t/a:{line}:1:pin=\\d:pin={k + 1}" for k, line in enumerate((1, 3, 4))]
    file("t/known", known)
    monkeypatch.chdir("t")
    assert scan("-e", r"pin=\d", "--commits", "HEAD").out.splitlines() == lines
    assert scan("-e", r"pin=\d", "--commits=HEAD", "--baseline=known").out.splitlines() == lines[1:]
    ranges = ("HEAD~2..", "HEAD~..", "HEAD..", "none..", "", "--all")
    assert [scan("-e", r"pin=\d", f"--commits={x}").status for x in ranges] == [1, 0, 0, 2, 2, 2]


def test_a_merge_counts_and_a_shallow_clone_is_refused(hook, scan, file, monkeypatch):
    commit()
    git("commit", "-qm", "Side", "--allow-empty")
    git("checkout", "-qb", "other", "HEAD~")
    git("merge", "-q", "--no-ff", "--no-commit", "-")
    file("a", "pin=1")
    commit()
    assert scan("-e", "pin=1", "--commits", "HEAD~..").out.endswith(":a:1:1:pin=1:pin=1\n")
    git("clone", "-q", "--depth=1", Path.cwd().as_uri(), "clone")
    monkeypatch.chdir("clone")
    outcome = scan("-e", "pin=1", "--commits", "HEAD")
    assert (outcome.status, "is shallow" in outcome.err) == (2, True)


def test_outside_a_repository_it_fails(scan):
    outcome = scan("--staged", "-e", "pin")
    assert (outcome.status, "not a git repository" in outcome.err) == (2, True)
