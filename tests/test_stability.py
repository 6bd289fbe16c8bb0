"""What a release promises: its names stay, and what it stored still opens."""

import inspect
import json
import os
import shutil
from importlib import import_module
from pathlib import Path

import typer

from tests.support.processes import capped
from tests.support.specs import python
from vyre import cache
from vyre_tools.cli import _app
from vyre_tools.public_names import MODULES, is_constructed, members, signature

LISTING = Path(__file__).with_name("public_api.txt")
STORED = Path(__file__).with_name("stored") / "v1"


def described(value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        return str(signature(value))
    if not inspect.isclass(value):
        return ""
    bases = [f"is {base.__name__}" for base in value.__bases__ if issubclass(base, Exception)]
    own = [name + described(x) * (not inspect.isclass(x)) for name, x in members(value).items()]
    return " ".join([f"{signature(value) if is_constructed(value) else ''}:", *bases, *own])


def listing():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}{described(getattr(module, name))}"
    yield " ".join(["vyre.numpy:", *sorted(import_module("vyre.numpy").__all__)])
    for name, command in typer.main.get_command(_app([])).commands.items():
        yield " ".join(["$ vyre", name, *("/".join(each.opts) for each in command.params)])


def test_the_public_api_is_the_listed_one():
    assert [*listing()] == LISTING.read_text().splitlines()


def test_a_stored_pack_runs_as_generated_and_its_specs_still_pass(tmp_path):
    pack = shutil.copytree(STORED / "pack", tmp_path / "pack")
    environment = os.environ | {"VYRE_BACKEND": "reference"}
    tested = python("-m", "pytest", "-q", "stored_ops", cwd=pack, env=environment)
    assert "3 passed" in tested.stdout, tested.stdout
    checked = capped("check", "--specs", "specs", "lab.mix", "lab.pairs", cwd=pack)
    assert checked.returncode == 0, checked.stderr


def test_stored_rules_find_what_their_baseline_knows():
    rules = ("scan", "--rules", "rules.toml", "data.txt")
    found = [*map(json.loads, capped(*rules, "--json", cwd=STORED).stdout.splitlines())]
    stored = [*map(json.loads, (STORED / "baseline.jsonl").read_text().splitlines())]
    # The first match stops short of the end of its line, which its fingerprint now covers too.
    assert found[0].pop("fingerprint") != stored[0].pop("fingerprint")
    assert found == [each | {"key_id": None} for each in stored]
    assert capped(*rules, "--baseline", "baseline.jsonl", cwd=STORED).returncode == 0


def test_a_stored_cache_file_is_read_for_its_key_and_no_other(tmp_path, monkeypatch):
    shutil.copytree(STORED / "cache", tmp_path / "vyre")
    # A checkout may be writable by its group, and such a cache is not trusted.
    for path in tmp_path.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.remembered("automata", b"stored", lambda: b"computed") == b"by version 1"
    assert cache.remembered("automata", b"other", lambda: b"computed") == b"computed"
