"""The append-only check, which verifies that nothing a release published has changed or gone."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import tomli

from vyre.calls.op_spec import OpSpec
from vyre.errors import Fault, Location, VyreError
from vyre.ir import Type
from vyre.spec.definition import Definition
from vyre.spec.documents.text import decode_text
from vyre_tools import git
from vyre_tools.loader import FILE_NAME, replaced, spec_path
from vyre_tools.loader.domains import FOLDER
from vyre_tools.loader.model import to_spec

_INTERFACE = ("id", "version", "python_name", "signature", "types", "parameters", "variadic")
_BOUNDS = ("ulp", "former_ulp")
RELEASE_FILE = "RELEASE"
"""The file, next to the specs folder, whose every change marks a commit as a release."""
CHANGELOG = "CHANGELOG.md"
"""The file, next to the specs folder, that must name each op whose plain name has moved."""

_Tree = Callable[[str], str | None]
"""Returns the text of a file, by its path from the specs folder's parent, or None if it is
absent.
"""


def releases(root: Path) -> list[str]:
    """Returns the commit of each release. Removing the release file does not undo any of them."""
    if not git.has_commits(root):
        return []
    found = git.run(root, "log", "--format=%h", "--diff-filter=AM", "--", RELEASE_FILE)
    return found.decode().split()


def broken_promises(specs: Path, base: str) -> list[Fault]:
    """Returns a fault for each released spec or answer key that has changed since `base`."""
    root = specs.resolve().parent
    commit = git.commit_of(root, base)
    changed = ("--name-only", "-z", "--relative", "--no-renames", "--diff-filter=DMT")
    listing = git.run(root, "diff", *changed, commit, "--", specs.resolve().name, *_KEPT, *_RULES)
    released = {*git.run(root, "ls-tree", "-rz", "--name-only", commit).decode().split("\0")}

    def then(name: str) -> str | None:
        if name not in released:
            return None
        return _text(git.run(root, "cat-file", "blob", f"{commit}:./{name}"), root / name)

    def now(name: str) -> str | None:
        return _text(path.read_bytes(), path) if (path := root / name).is_file() else None

    faults = []
    for name in filter(None, listing.decode().split("\0")):
        path = root / name
        compare = next((how for folder, how in _KEPT.items() if name.startswith(folder)), None)
        compare = compare or (_domain_changes if path.parent.name == FOLDER else None)
        rules = next((root / new for old, new in _RULES.items() if name.startswith(old)), None)
        if rules:
            lost = _lost_witnesses(name, then(name) or "", rules)
            found = [(problem, "restore it") for problem in lost]
        elif compare:
            found = [
                (problem, "restore it") for problem in compare(name, then(name) or "", now(name))
            ]
        else:
            found = [*_spec_changes(name, then, now)] if path.name == FILE_NAME else []
        faults += [Fault("append-only", problem, fix, Location(name)) for problem, fix in found]
    return faults


def _text(data: bytes, path: Path) -> str:
    """Decodes a file. A binary file is read as Latin-1, which preserves every byte."""
    is_text = path.suffix in (".toml", ".json", ".txt", ".md")
    return decode_text(data, path) if is_text else data.decode("latin-1")


def _removal(name: str, then: str, now: str | None) -> Iterator[str]:
    if now is None:
        yield from _file_changes(name, then, now)


def _api_changes(_: str, then: str, now: str | None) -> Iterator[str]:
    """Yields the lines of the public API that lost a part. A line may gain members and
    arguments.
    """
    lines = [re.findall(r"[^\s(),:]+", line) for line in (now or "").splitlines()]
    for line in then.splitlines():
        words = re.findall(r"[^\s(),:]+", line)
        if not any(all(word in later for word in words) for later in map(iter, lines)):
            yield f"{line!r:.80} was released, and has lost a part"


def _file_changes(_: str, then: str, now: str | None) -> Iterator[str]:
    if now != then:
        yield "it was released, and " + ("is gone" if now is None else "has changed")


def _lost_witnesses(name: str, then: str, folder: Path) -> Iterator[str]:
    """A released witness is a regression case, so some rule in the folder must still have it."""
    if not name.endswith(".toml") or not (released := _witnesses(name, then)):
        return
    for path in folder.rglob("*.toml"):
        released -= _witnesses(str(path), _text(path.read_bytes(), path))
    for id, witness in sorted(released):
        yield f"the witness {witness:.80} of {id} was released, and is gone"


def _witnesses(name: str, text: str) -> set[tuple[str, str]]:
    """Each op that a rule names, paired with each of the rule's witnesses."""
    try:
        rule = tomli.loads(text)
    except ValueError:
        raise VyreError(f"{name} is not a valid rule", "run `vyre check` to see why") from None
    ids = rule["op"] if isinstance(rule.get("op"), list) else [rule.get("op")]
    return {*product(map(str, ids), _items(rule, "witnesses"))}


def _items(table: dict[str, Any], key: str) -> set[str]:
    """The items of a list as text, so that a NaN equals itself."""
    return {json.dumps(item, sort_keys=True, default=str) for item in table.get(key, ())}


def _spec_changes(name: str, then: _Tree, now: _Tree) -> Iterator[tuple[str, str]]:
    fix = "restore it, and put the change in a new version"
    if (text := now(name)) is None:
        yield "it was released, and is gone", fix
        return
    old, new = _interface(then, name), _interface(now, name)
    yield from ((problem, fix) for problem in _changes(old, new))
    before, after = (_items(tomli.loads(each or ""), "examples") for each in (then(name), text))
    for example in sorted(before - after):
        yield f"the example {example:.80} was released, and is gone", fix
    added = _entries(now(CHANGELOG)) - _entries(then(CHANGELOG))
    if new.replaced_by and not old.replaced_by and not any(_explains(x, old.id) for x in added):
        problem = f"the plain name of {old.id} has moved to version {new.replaced_by}"
        yield problem, f'add an entry to {CHANGELOG} that names the op and says "To upgrade, ..."'


def _entries(changelog: str | None) -> set[str]:
    """Returns the changelog's paragraphs and list items, each as one line."""
    return {" ".join(each.split()) for each in re.split(r"\n\s*\n|\n[-*] ", changelog or "")}


def _explains(entry: str, id: str) -> bool:
    return bool(re.search(rf"\b{re.escape(id)}\b", entry) and re.search(r"(?i)\bupgrade\b", entry))


def _domain_changes(name: str, then: str, now: str | None) -> Iterator[str]:
    """Yields the changes to a domain's interface. Goldens guard its arithmetic."""
    if now is None or not name.endswith(".toml"):
        yield from _file_changes(name, then, now)
        return
    try:
        old, new = tomli.loads(then), tomli.loads(now)
    except ValueError:
        raise VyreError(f"{name} is not a valid domain", "run `vyre generate` to see why") from None
    for key in ("name", "parameters"):
        if old.get(key) != new.get(key):
            yield f"{key} of the domain {old.get('name')} has changed"
    before, after = old.get("types", {}), new.get("types", {})
    if before != {key: types[: len(before.get(key, ()))] for key, types in after.items()}:
        yield f"types of the domain {old.get('name')} has changed"


_KEPT = {
    "goldens/": _file_changes,
    "conform/vyre_conform/stored/": _file_changes,
    "tests/stored/": _file_changes,
    "tests/public_api.txt": _api_changes,
    "specs/schema/": _removal,
    **{f"specs/helpers/{name}.toml": _removal for name in ("modular", "records", "semiring")},
}
"""What is kept besides specs, domains and rules, in a pack or in vyre's own checkout."""

_STANDARD_RULES = "conform/vyre_conform/answer_keys/"
_RULES = {"rules/": "rules/", "conform/rules/": _STANDARD_RULES, _STANDARD_RULES: _STANDARD_RULES}
"""Each folder in which a release may have had rules, and the folder that holds them now."""


def _interface(tree: _Tree, name: str) -> OpSpec:
    try:
        data = tomli.loads(tree(name) or "")
        if (version := data.get(replaced.KEY, {}).get("version", 0)) > data.get("version", 1):
            newer = Path(Path(name).parts[0], spec_path(data["id"], version))
            return replaced.replaced_version(data, _interface(tree, newer.as_posix()))
        return to_spec({k: v for k, v in data.items() if k in (*_INTERFACE, *_BOUNDS)}, {}, {})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise VyreError(f"{name} is not a valid spec", "run `vyre generate` to see why") from None


def _changes(old: Definition, new: Definition) -> Iterator[str]:
    """Yields each incompatible change. Only types, choices and optional parameters may be added."""
    new = _with_first_types(new, old)
    for key in ("id", "version", "python_name", "required_inputs", "variadic"):
        if getattr(old, key) != getattr(new, key):
            yield f"{key.removeprefix('required_')} of {old.key} has changed"
    if (new.ulp or 0) > (old.ulp or 0) or (new.former_ulp or 0) > (old.ulp or old.former_ulp or 0):
        yield f"the error bound of {old.key} has grown"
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
        if after and (before.type, after.type) == (Type.F32, Type.F64):
            after = replace(after, type=before.type)
        if (
            not after
            or replace(after, choices=before.choices) != before
            or {*before.choices} - {*after.choices}
        ):
            yield f"parameter {before.name} of {old.key} has changed"
    for added in new.parameters[len(old.parameters) :]:
        if added.default is None:
            yield f"the new parameter {added.name} of {old.key} has no default"


def _with_first_types(new: Definition, old: Definition) -> Definition:
    """Returns an op with each new type variable or parameter as what a port had in its place."""
    added = {name: types[0] for name, types in new.types.items() if name not in old.types}
    for each in new.parameters[len(old.parameters) :]:
        released = old.types.get(variable := str(each.default), ())
        if released and all(each.default_for({variable: x}) == x for x in released):
            added[each.name] = variable
    inputs, outputs = (
        tuple(replace(port, type=added.get(port.type, port.type)) for port in ports)
        for ports in (new.inputs, new.outputs)
    )
    return replace(new, inputs=inputs, outputs=outputs)


def _results(op: Definition) -> list[object]:
    """Returns what a caller sees of the outputs. How their lengths are computed may change."""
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
