"""The append-only check: what a release published is still there, and unchanged."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import tomli

from vyre.documents.text import decode_text, read_text
from vyre.errors import Fault, Location, VyreError
from vyre.lang.definition import Definition
from vyre_tools.loader import FILE_NAME
from vyre_tools.loader.domains import FOLDER
from vyre_tools.loader.model import to_spec

_INTERFACE = ("id", "version", "python_name", "signature", "types", "parameters", "variadic")
RELEASE_FILE = "RELEASE"
"""Beside the specs, this file names the commit of the last release."""


def last_release(root: Path) -> str | None:
    """The commit that the repository names as its last release, if there has been one."""
    path = root / RELEASE_FILE
    return read_text(path).strip() if path.exists() else None


def broken_promises(specs: Path, base: str) -> list[Fault]:
    """How the working tree departs from the specs, and the answer keys beside them, of a commit."""
    root = specs.resolve().parent
    commit = (
        _git(root, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
        .decode()
        .strip()
    )
    listing = _git(
        root, "ls-tree", "-r", "-z", "--name-only", commit, "--", specs.resolve().name, *_KEPT
    )
    faults = []
    for name in filter(None, listing.decode().split("\0")):
        path = root / name
        compare = next((how for folder, how in _KEPT.items() if name.startswith(folder)), None)
        compare = compare or (_domain_changes if path.parent.name == FOLDER else None)
        if not compare and path.name != FILE_NAME:
            continue
        then = decode_text(_git(root, "cat-file", "blob", f"{commit}:./{name}"), Path(name))
        now = read_text(path) if path.is_file() else None
        fix = "restore it" + ("" if compare else ", and put the change in a new version")
        problems = (compare or _spec_changes)(name, then, now)
        faults += [Fault("append-only", problem, fix, Location(name)) for problem in problems]
    return faults


def _file_changes(_: str, then: str, now: str | None) -> Iterator[str]:
    if now != then:
        yield "it was released, and " + ("is gone" if now is None else "has changed")


def _rule_changes(name: str, then: str, now: str | None) -> Iterator[str]:
    """A rule's witnesses are regression cases. Its tuning and its reasons may change."""
    if not name.endswith(".toml"):
        return
    try:
        old, new = tomli.loads(then), tomli.loads(now or "")
    except ValueError:
        raise VyreError(f"{name} is not a valid rule", "run `vyre check` to see why") from None
    for witness in old.get("witnesses", ()):
        if new.get("op") != old.get("op") or witness not in new.get("witnesses", ()):
            yield f"the witness {witness!s:.80} was released, and is gone"


def _spec_changes(name: str, then: str, now: str | None) -> Iterator[str]:
    if now is None:
        return _file_changes(name, then, now)
    return _changes(_interface(then, name), _interface(now, name))


def _domain_changes(name: str, then: str, now: str | None) -> Iterator[str]:
    """Its arithmetic is held by goldens. A law or a function may be added."""
    if now is None or not name.endswith(".toml"):
        yield from _file_changes(name, then, now)
        return
    try:
        old, new = tomli.loads(then), tomli.loads(now)
    except ValueError:
        raise VyreError(f"{name} is not a valid domain", "run `vyre generate` to see why") from None
    for key in ("name", "types", "parameters"):
        if old.get(key) != new.get(key):
            yield f"{key} of the domain {old.get('name')} has changed"


_KEPT = {
    "goldens/": _file_changes,
    "conform/vyre_conform/stored/": _file_changes,
    "rules/": _rule_changes,
    "conform/rules/": _rule_changes,
}
"""The folders beside the specs that hold answer keys, in a pack or in vyre's own checkout."""


def _git(root: Path, *args: str) -> bytes:
    done = subprocess.run(["git", *args], cwd=root, capture_output=True, check=False)
    if done.returncode:
        problem = f"git {args[0]} says: {done.stderr.decode(errors='replace').strip()}"
        raise VyreError(
            problem, "name a commit of this repository, and fetch it if the clone is shallow"
        )
    return done.stdout


def _interface(text: str, name: str) -> Definition:
    try:
        return to_spec({k: v for k, v in tomli.loads(text).items() if k in _INTERFACE}, {}, {})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise VyreError(f"{name} is not a valid spec", "run `vyre generate` to see why") from None


def _changes(old: Definition, new: Definition) -> Iterator[str]:
    """A type, a choice or a parameter with a default may be added. Nothing else may differ."""
    for key in ("id", "version", "python_name", "required_inputs", "variadic"):
        if getattr(old, key) != getattr(new, key):
            yield f"{key.removeprefix('required_')} of {old.key} has changed"
    if old.offsets and old.offsets != new.offsets:
        yield f"the offsets of {old.key} have changed"
    if _results(old) != _results(new):
        yield f"the outputs of {old.key} have changed"
    for name, types in old.types.items():
        # The order decides what a value of another type becomes, so new ones go last.
        if new.types.get(name, ())[: len(types)] != types:
            yield f"the types of {name} in {old.key} no longer start with {', '.join(types)}"
    for k, before in enumerate(old.parameters):
        after = new.parameters[k] if k < len(new.parameters) else None
        if (
            not after
            or replace(after, choices=before.choices) != before
            or {*before.choices} - {*after.choices}
        ):
            yield f"parameter {before.name} of {old.key} has changed"
    for added in new.parameters[len(old.parameters) :]:
        if added.default is None:
            yield f"the new parameter {added.name} of {old.key} has no default"


def _results(op: Definition) -> list[object]:
    """What a caller sees of the outputs. How their lengths are worked out may change."""
    return [
        (
            p.name,
            p.type,
            p.like,
            bool(p.shape),
            bool(p.length or p.counted),
            p.columns,
            p.cuts,
            p.per_record,
            p.masks,
        )
        for p in op.outputs
    ]
