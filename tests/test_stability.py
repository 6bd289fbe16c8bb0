"""What a release promises: its names stay, and what it stored still opens."""

import dataclasses
import enum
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

LISTING = Path(__file__).with_name("public_api.txt")
STORED = Path(__file__).with_name("stored") / "v1"
MODULES = ("vyre", "vyre.engines", "vyre.formats", "vyre.ir", "vyre.random", "vyre_conform")
NOT_CONSTRUCTED = (
    "Array",
    "Compiled",
    "Domain",
    "Finding",
    "OpSpec",
    "Plan",
    "RuleSet",
    "Rejected",
)
INTERNAL = {
    "Buffer": "fixed_bytes",
    "Finding": "character head old_fingerprints omitted",
}
"""Members that only vyre's own packages use."""
ONLY = {
    "OpSpec": "archetype category deprecated description id inputs key laws outputs parameters "
    "program python_name summary tags types ulp version wgsl",
    "Type": "dtype floating max min signed size",
}


def signature(function):
    def shown(parameter):
        default = parameter.default
        plain = default is parameter.empty or (
            " at 0x" not in repr(default) and "/" not in repr(default)
        )
        return parameter.replace(annotation=parameter.empty, default=default if plain else ...)

    return str(inspect.Signature([*map(shown, inspect.signature(function).parameters.values())]))


def members(kind):
    """Those that vyre defines, and not a base from the standard library."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("vyre")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    names = {*ONLY[kind.__name__].split()} if kind.__name__ in ONLY else names
    names |= {*kind.__members__} if issubclass(kind, enum.Enum) else set()
    for name in sorted(names - {*INTERNAL.get(kind.__name__, "").split()}):
        if not name.startswith("_"):
            member = getattr(kind, name, None)
            yield name + (
                signature(member) if inspect.isfunction(member) or inspect.ismethod(member) else ""
            )


def described(value):
    if inspect.isfunction(value):
        return signature(value)
    if not inspect.isclass(value):
        return ""
    built = dataclasses.is_dataclass(value) or inspect.isfunction(value.__init__)
    hidden = value.__name__ in NOT_CONSTRUCTED or issubclass(value, enum.Enum)
    bases = [base.__name__ for base in value.__bases__ if issubclass(base, Exception)]
    head = signature(value) if built and not (hidden or inspect.isabstract(value)) else ""
    return " ".join([head + ":", *(f"is {base}" for base in bases), *members(value)])


def listing():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}{described(getattr(module, name))}"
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
