"""No failure, signal or second run leaves a part of a file."""

import os
import signal
import stat

import pytest

from tests.support.processes import capped, finished, started
from tests.support.specs import elementwise, python, write
from vyre import files
from vyre_tools.generator import Target, output

GENERATE = ("generate", "--specs", "specs", "--out", "my_ops")
SIGNALLED = """
import os, signal, sys
from pathlib import Path
from vyre import files

signal.signal(signal.SIGINT, signal.default_int_handler)

def halves(file):
    file.write(b"ne")
    os.kill(os.getpid(), int(sys.argv[1]))
    file.write(b"w")

files.write({Path("a"): b"new", Path("b"): halves})
"""


def contents(root):
    found = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in found}


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_all_the_new_files_or_all_the_old(tmp_path, kind):
    for name in "ab":
        write(tmp_path, "old", name)
    assert python("-c", SIGNALLED, int(kind), cwd=tmp_path).returncode == -kind
    left = contents(tmp_path)
    if kind == signal.SIGKILL:
        assert (left["a"], left["b"]) == (b"old", b"old")
    else:
        assert left == {"a": b"new", "b": b"new"}


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (secret := write(tmp_path, "old", "secret")).chmod(0o600)
    (link := tmp_path / "link").symlink_to(secret)
    files.write({files.destination(link): b"new"})
    assert (link.is_symlink(), secret.read_text()) == (True, "new")
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600


@pytest.mark.slow_for("certify", "bench")
@pytest.mark.parametrize(
    "command",
    [
        "run decode.hex data -o kept",
        "new lab.other --archetype ternary --specs specs",
        "freeze --specs specs",
        "prove --specs specs",
        "certify --specs specs --strength fast -o kept --html page",
        "bench xor --mib 1 --calls 1 -o kept",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_full_disk_changes_nothing(tmp_path, command):
    write(tmp_path / "specs", elementwise("a ^ b").replace("[]", '["Commutative"]', 1))
    write(tmp_path, "def reference(a, b):\n    return a ^ b\n", "references/lab/op.py")
    write(tmp_path, "ab" * 1000, "data")
    write(tmp_path, "old", "kept")
    before = contents(tmp_path)
    done = capped(*command.split(), cwd=tmp_path, file_bytes=10)
    assert done.returncode == 2
    assert "File too large. Fix: " in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_runs_at_once_give_what_one_gives(tmp_path):
    for root in (tmp_path / "one", tmp_path / "many"):
        gone = write(root, elementwise("a").replace("lab.op", "old.op"), "specs/old/op/spec.toml")
        assert capped(*GENERATE, cwd=root).returncode == 0
        gone.unlink()
        write(root / "specs", elementwise("a + b"))
    runs = [started(*GENERATE, cwd=tmp_path / name) for name in ("one", "many", "many", "many")]
    assert [finished(run).stderr for run in runs] == [""] * 4
    assert contents(tmp_path / "many") == contents(tmp_path / "one")


def test_a_folder_that_another_run_removes_is_passed_over(tmp_path, monkeypatch):
    target = Target.of_pack(tmp_path / "specs", tmp_path / "my_ops")
    stale, scandir = target.package / "stale.py", os.scandir
    (leaving := target.package / "old").mkdir(parents=True)
    stale.write_bytes(output.MARK)

    def removed_first(path):
        if os.fspath(path) == str(leaving) and leaving.exists():
            leaving.rmdir()
        return scandir(path)

    monkeypatch.setattr(os, "scandir", removed_first)
    assert output.drift({}, target) == {stale: "stale"}
    assert not leaving.exists()
