"""Running the `vyre` command in this process."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.support.specs import write
from vyre_tools.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def vyre_command(capsys, monkeypatch, tmp_path):
    """Its working directory is tmp_path."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["vyre", *map(str, args)])
        with pytest.raises(SystemExit) as caught:
            main()
        return Outcome(caught.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def scan(vyre_command, lavapipe, monkeypatch, tmp_path_factory):
    """`vyre scan`, for a user who has no fingerprint key yet."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    monkeypatch.delenv("VYRE_FINGERPRINT_KEY", raising=False)
    return lambda *args: vyre_command("scan", *args)


@pytest.fixture
def file(tmp_path):
    return lambda path, text: write(tmp_path, text, path)


@pytest.fixture
def standard_input(monkeypatch, tmp_path_factory):
    """Redirects standard input from some bytes."""
    with ExitStack() as stack:

        def redirect(data):
            (path := tmp_path_factory.mktemp("stdin") / "data").write_bytes(data)
            monkeypatch.setattr(sys, "stdin", stack.enter_context(path.open()))

        yield redirect
