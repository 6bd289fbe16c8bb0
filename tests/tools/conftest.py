"""Running the `vyre` command in this process."""

import sys
from dataclasses import dataclass

import pytest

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
