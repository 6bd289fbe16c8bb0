"""Goldens: outcomes frozen from an op's reference, which no later change may contradict."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vyre.backends.reference import ReferenceBackend
from vyre.backends.selection import use
from vyre.calls.op_spec import OpSpec
from vyre.errors import VyreError
from vyre.frontend.settings import output_types
from vyre.spec.definition import Definition, Setting
from vyre.spec.documents.text import read_text
from vyre_conform.cases import (
    Case,
    Outcome,
    dispatch,
    expect,
    is_map,
    make_cases,
    program_of,
    specialisations,
    types_name,
)
from vyre_conform.cases.comparison import agree, difference
from vyre_conform.cases.examples import example_cases, wrong_examples
from vyre_conform.library import STANDARD, Library
from vyre_conform.reference import Reference, Refused, find_reference

FORMAT = 1
MAX_BYTES = 32 << 20
_CASES_PER_FILE = 480
_ELEMENTWISE_LENGTHS = (256,)
_OTHER_LENGTHS = (0, 1, 5, 67)


@dataclass(frozen=True)
class Golden:
    """One frozen case."""

    path: Path
    case: Case
    outcome: Outcome
    is_approximate: bool = False
    """Whether it has floats, and was frozen before its op became exact."""


def folder(op: Definition, library: Library) -> Path:
    """Returns the folder of an op's goldens."""
    own = library.goldens / op.id / f"v{op.version}"
    return (
        own / "-".join(map(str, (op.domain.name, *op.domain.parameters.values())))
        if op.domain
        else own
    )


def digest(document: Mapping[str, Any]) -> str:
    """Returns the SHA-256 of a document's canonical JSON, without its own `sha256` key."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(
        json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def load(op: Definition, library: Library) -> list[Golden]:
    """Returns every golden of an op. Raises VyreError for a file that was edited, damaged or
    moved.
    """
    return [each for path in sorted(folder(op, library).glob("*.json")) for each in _read(op, path)]


def _read(op: Definition, path: Path) -> list[Golden]:
    restore = "restore it from version control: a golden never changes"
    try:
        document = json.loads(read_text(path, MAX_BYTES, restore))
        if document["format"] != FORMAT:
            raise VyreError(f"{path} is of format {document['format']!r:.20}", "upgrade vyre")
        if document["sha256"] != digest(document):
            raise VyreError(f"{path} does not match its SHA-256", restore)
        if (document["id"], document["version"]) != (op.id, op.version):
            raise VyreError(f"{path} belongs to another op", restore)
        found = [_decode(op, path, entry) for entry in document["cases"]]
        if op.former_ulp and not document.get("exact"):
            return [replace(x, is_approximate=_gives_floats(op, x.case)) for x in found]
        return found
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise VyreError(f"{path} is damaged: {error!r:.120}", restore) from None


def _gives_floats(op: Definition, case: Case) -> bool:
    return any(type.floating for type in output_types(op, case.settings))


def _decode(op: Definition, path: Path, entry: Mapping[str, Any]) -> Golden:
    inputs = tuple(map(bytes.fromhex, entry["inputs"]))
    parameters = {k: tuple(v) if isinstance(v, list) else v for k, v in entry["parameters"].items()}
    shapes = tuple(map(tuple, entry.get("shapes", ())))
    case = Case(op.settle(entry["settings"]), inputs, parameters, shapes)
    if "refused_at" in entry:
        return Golden(path, case, Refused(entry["refused_at"], entry.get("record")))
    return Golden(path, case, tuple(map(bytes.fromhex, entry["outputs"])))


def _encode(case: Case, outcome: Outcome) -> dict[str, Any]:
    entry = {
        "settings": dict(case.settings),
        "parameters": dict(case.parameters),
        **({"shapes": case.shapes} if case.shapes else {}),
        "inputs": [data.hex() for data in case.inputs],
    }
    if isinstance(outcome, Refused):
        return (
            entry
            | {"refused_at": outcome.offset}
            | ({} if outcome.record is None else {"record": outcome.record})
        )
    return entry | {"outputs": [data.hex() for data in outcome]}


def uncovered(op: Definition, goldens: Iterable[Golden]) -> list[dict[str, Setting]]:
    """Returns the combinations of settings that have no golden, or only approximate ones."""
    covered = {frozenset(x.case.settings.items()) for x in goldens if not x.is_approximate}
    everywhere = specialisations(op, exhaustive=True)
    return [each for each in everywhere if frozenset(each.items()) not in covered]


def is_newer_than_pack(op: Definition, library: Library) -> bool:
    """Returns whether a standard op was added after the goldens of a pack's domain were frozen.

    Such an op is compared only with its reference, so that upgrading vyre does not fail a pack's
    tests.
    """
    standard = library != STANDARD and (STANDARD.goldens / op.id).exists()
    return standard and any(library.goldens.glob(f"*/v*/{folder(op, library).name}"))


def missing_files(op: OpSpec, library: Library) -> dict[Path, bytes]:
    """Returns the golden files that an op lacks, named by the value of its first type.

    They are computed from the reference alone, so that a bug in a kernel cannot become permanent.
    """
    reference = find_reference(op, library)
    if reference is None:
        return {}
    lengths = _ELEMENTWISE_LENGTHS if is_map(op) else _OTHER_LENGTHS
    by_type: dict[str, list[dict[str, Any]]] = defaultdict(list)
    if missing := uncovered(op, load(op, library)):
        _hold_to_examples(op, reference)
    for settings in missing:
        name = types_name(op, settings).partition("-")[0] or "cases"
        for case in make_cases(op, reference, settings, lengths, seed=0):
            by_type[name].append(_encode(case, expect(op, reference, case)))
    return dict(file for each in by_type.items() for file in _files(op, folder(op, library), *each))


def _hold_to_examples(op: OpSpec, reference: Reference) -> None:
    """Raises unless the examples, the kernel and the reference agree, so no mistake is frozen."""
    for case in example_cases(op, op.settle({})):
        ours = dispatch(ReferenceBackend(), op, program_of(op, case.settings), case)
        if not agree(op, reference, case, ours, theirs := expect(op, reference, case)):
            how = difference(op, reference, case, theirs, ours)
            problem = f"on an example, the reference of {op.label} {how}, which the kernel gives"
            raise VyreError(problem, "correct one of them; no golden was written")
    with use(ReferenceBackend()):
        for message in wrong_examples(op):
            fix = "correct the example, or the kernel and the reference; no golden was written"
            raise VyreError(f"{op.label} {message}", fix)


def _files(
    op: Definition, place: Path, name: str, entries: list[dict[str, Any]]
) -> Iterator[tuple[Path, bytes]]:
    """Yields files that hold the entries. All but the first of a name add a hash to the name."""
    for start in range(0, len(entries), _CASES_PER_FILE):
        held = entries[start : start + _CASES_PER_FILE]
        head: dict[str, Any] = {"format": FORMAT, "id": op.id, "version": op.version}
        head |= {"exact": True} if op.former_ulp else {}
        head["sha256"] = digest(head | {"cases": held})
        lines = ",\n".join(map(json.dumps, held))
        path = place / f"{name}.json"
        if start or path.exists():
            path = place / f"{name}-{head['sha256'][:8]}.json"
        yield path, f'{json.dumps(head)[:-1]}, "cases": [\n{lines}\n]}}\n'.encode()
