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
from vyre_tools.loader.model import to_spec

RELEASE_FILE = "RELEASE"
"""Beside the specs, this file names the commit of the last release."""


def last_release(root: Path) -> str | None:
    """The commit that the repository names as its last release, if there has been one."""
    path = root / RELEASE_FILE
    return read_text(path).strip() if path.exists() else None


def broken_promises(specs: Path, base: str) -> list[Fault]:
    """How the working tree departs from the specs, and the goldens beside them, of a commit."""
    root = specs.resolve().parent
    commit = (
        _git(root, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
        .decode()
        .strip()
    )
    listing = _git(
        root, "ls-tree", "-r", "-z", "--name-only", commit, "--", "goldens", specs.resolve().name
    )
    faults = []
    for name in filter(None, listing.decode().split("\0")):
        path, golden = root / name, name.startswith("goldens/")
        if not golden and path.name != FILE_NAME:
            continue
        then = decode_text(_git(root, "cat-file", "blob", f"{commit}:./{name}"), Path(name))
        if not path.is_file():
            problems = ["it was released, and is gone"]
        elif golden:
            problems = ["it was released, and has changed"] * (read_text(path) != then)
        else:
            problems = list(_changes(_interface(then, name), _interface(read_text(path), name)))
        fix = "restore it" + ("" if golden else ", and put the change in a new version")
        faults += [Fault("append-only", problem, fix, Location(name)) for problem in problems]
    return faults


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
        return to_spec(tomli.loads(text), {})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise VyreError(f"{name} is not a valid spec", "run `vyre generate` to see why") from None


def _changes(old: Definition, new: Definition) -> Iterator[str]:
    """A type, a choice or a parameter with a default may be added. Nothing else may differ."""
    for key in ("id", "version", "python_name", "inputs"):
        if getattr(old, key) != getattr(new, key):
            yield f"{key} of {old.key} has changed"
    was, now = (
        [(p.name, p.type, p.like, p.length is None) for p in op.outputs] for op in (old, new)
    )
    if was != now:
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
