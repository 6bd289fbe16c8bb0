"""vyre scan --staged, with the options that the pre-commit hook gives it."""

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


def test_outside_a_repository_it_fails(scan):
    outcome = scan("--staged", "-e", "pin")
    assert (outcome.status, "not a git repository" in outcome.err) == (2, True)
