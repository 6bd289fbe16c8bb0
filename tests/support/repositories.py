"""Editing and committing files in the working directory."""

import subprocess
from pathlib import Path


def git(*args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *args], text=True)


def commit():
    git("add", ".")
    git("commit", "-qm", "Change")


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))
