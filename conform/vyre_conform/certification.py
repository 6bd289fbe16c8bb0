"""Certifying a backend: what is run, and which level that earns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

import vyre
from vyre.errors import Unsupported, VyreError, suggest
from vyre.lang.definition import Law, Setting
from vyre.lang.programs import output_types
from vyre_conform import certificate, verdicts
from vyre_conform.cases import Case, input_types, specialisations, types_name
from vyre_conform.composition import broken_theorems
from vyre_conform.domains import with_domains
from vyre_conform.engines import ENGINES
from vyre_conform.invariants import INVARIANTS, Run
from vyre_conform.isolation import BackendSource, Died, Isolated
from vyre_conform.library import STANDARD, Library
from vyre_conform.parity import check_parity
from vyre_conform.subject import Subject

_KEPT_FAILURES = 3
_MOST_SAMPLES = 1 << 22


class Strength(NamedTuple):
    """How much is run. Only a strength that `claims` tries every setting, and tries proofs."""

    witnesses: int
    programs: int
    claims: bool


STRENGTHS = {
    "fast": Strength(10_000, 5, claims=False),
    "standard": Strength(1_000_000, 50, claims=True),
    "legendary": Strength(100_000_000, 200, claims=True),
}
_LEVELS = {"integer": ("L1", "L2", "L3", "L4"), "float": ("L1f", "L2f"), "approximate": ("L1a",)}


def certify(
    backend: BackendSource,
    specs: Iterable[vyre.OpSpec] | None = None,
    strength: str = "standard",
    *,
    adapter: str | None = None,
    library: Library = STANDARD,
    seed: int = 0,
    deadline: float = 60,
    progress: Callable[[str], object] = lambda _: None,
) -> certificate.Certificate:
    """The certificate of a backend for these ops, by default the standard ones in every domain.

    `backend` is a name, "module:factory" or an importable factory. It runs in a child process, and
    has `deadline` seconds for each dispatch.
    """
    if strength not in STRENGTHS:
        raise VyreError(f"there is no strength {strength!r}", suggest(str(strength), STRENGTHS))
    effort = STRENGTHS[strength]
    ops = with_domains(vyre.ops.get("tensor.add").home()) if specs is None else list(specs)
    if not ops or not all(isinstance(op, vyre.OpSpec) for op in ops):
        raise VyreError("there are no ops to certify", "pass OpSpecs, as ops.specs() gives them")
    subjects, records, ran = [Subject(op, library) for op in ops], [], list[Subject]()
    with closing(Isolated(backend, adapter, ops, deadline)) as isolated:
        for index, subject in enumerate(subjects):
            progress(subject.op.label)
            own = [
                _record(isolated, index, subject, track, everywhere, effort, seed)
                for track, everywhere in _by_track(subject.op, effort).items()
            ]
            records += own
            ran += [subject] * (not own[0]["unsupported"])
        run, invariants = Run(isolated, ran, records, effort.programs, seed), []
        for id in INVARIANTS:
            progress(id)
            invariants.append(_invariant(id, run))
        certified = {subject.op.id for subject in ran}
        engines = [
            _engine(isolated, id) for id, (_, uses, _) in ENGINES.items() if certified >= {*uses}
        ]
    holds = not any(each["failures"] for each in (*invariants, *engines))
    return certificate.sealed(
        {
            "format": certificate.FORMAT,
            "vyre": vyre.__version__,
            "backend": isolated.about,
            "strength": strength,
            "seed": seed,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "tracks": {name: _track(name, records, holds, effort.claims) for name in _LEVELS},
            "ops": records,
            "invariants": sorted(invariants, key=lambda each: int(each["id"][1:])) + engines,
            "registry_hash": certificate.registry_hash(each["hash"] for each in records),
        }
    )


def _by_track(op: vyre.OpSpec, effort: Strength) -> dict[str, list[dict[str, Setting]]]:
    """An op's settings, of which the defaults come first."""
    tracks: dict[str, list[dict[str, Setting]]] = defaultdict(list)
    for settings in specialisations(op, exhaustive=False) + specialisations(
        op, exhaustive=effort.claims
    ):
        gives, takes = (
            any(type.floating for type in types(op, settings))
            for types in (output_types, input_types)
        )
        track = "approximate" if op.ulp and gives else "float" if gives or takes else "integer"
        tracks[track] += [settings] * (settings not in tracks[track])
    return tracks


def _failure(check: str, message: str, case: Case | None = None) -> dict[str, Any]:
    inputs = case and {**asdict(case), "inputs": [data.hex() for data in case.inputs]}
    return {"check": check, "message": message, "case": inputs}


def _record(
    backend: Isolated,
    index: int,
    subject: Subject,
    track: str,
    everywhere: Sequence[dict[str, Setting]],
    effort: Strength,
    seed: int,
) -> dict[str, Any]:
    op, approximate = subject.op, track == "approximate"
    record: dict[str, Any] = {
        "id": op.id,
        "version": op.version,
        **({"domain": str(op.domain)} if op.domain else {}),
        "summary": op.summary,
        "hash": certificate.op_hash(op),
        "track": track,
        "oracle": "reference" if subject.reference else "interpreter",
        "types": list(dict.fromkeys(types_name(op, each) for each in everywhere)),
        "unsupported": None,
        "cases": 0,
        "goldens": 0,
        "laws": [],
    }
    failures, check = [], "parity"
    try:
        samples = min(effort.witnesses, _MOST_SAMPLES) * approximate
        parity = check_parity(backend, subject, everywhere=everywhere, samples=samples)
        record |= {"cases": parity.cases, "goldens": parity.goldens}
        record |= {"ulp": {"declared": op.ulp, "worst": parity.worst}} if approximate else {}
        failures += [_failure(each.check, each.message, each.case) for each in parity.mismatches]
        if parity.declined:
            raise Unsupported(parity.declined, "use another backend")
        check = "law"
        claims = [each for each in verdicts.claims(op, subject.rules.laws) if each[1] in everywhere]
        for law, settings in claims if not failures else ():
            patience = max(effort.witnesses / 1e6, 1)
            verdict = backend.run(
                _tested,
                index,
                law,
                settings,
                effort.witnesses,
                seed,
                subject.library,
                patience=patience,
            )
            verdict = verdicts.proved(op, verdict) if effort.claims else verdict
            record["laws"].append(asdict(verdict, dict_factory=_with_floats_as_text))
            failures += [_failure("law", verdicts.refutation(op, verdict))] * (
                verdict.status == "refuted"
            )
        check = "composition"
        for theorem in backend.run(_composed, index, everywhere[0]) if not failures else ():
            failures.append(_failure(check, f"breaks a theorem: {theorem}"))
    except Unsupported as error:
        # What had gone wrong before the backend declined the op still counts.
        record["unsupported"] = None if failures else error.problem
    except Died as death:
        failures.append(_failure(check, f"fails, because {death.problem}"))
    return record | {"failures": failures[:_KEPT_FAILURES]}


def _tested(
    _: vyre.Backend,
    ops: Sequence[vyre.OpSpec],
    index: int,
    law: Law,
    settings: Mapping[str, Setting],
    count: int,
    seed: int,
    library: Library,
) -> verdicts.Verdict:
    return verdicts.judge(ops[index], law, settings, count, prove=False, seed=seed, library=library)


def _with_floats_as_text(items: Iterable[tuple[str, object]]) -> dict[str, object]:
    """JSON has no infinity or NaN, and many of its readers lose the sign of a zero."""
    return {key: str(value) if isinstance(value, float) else value for key, value in items}


def _composed(
    _: vyre.Backend, ops: Sequence[vyre.OpSpec], index: int, settings: Mapping[str, Setting]
) -> list[str]:
    return broken_theorems(ops[index], settings)


def _invariant(id: str, run: Run) -> dict[str, Any]:
    statement, check = INVARIANTS[id]
    try:
        failures = list(islice(check(run), _KEPT_FAILURES))
    except (Died, Unsupported) as error:
        failures = [error.problem]
    return {"id": id, "statement": statement, "failures": failures}


def _engine(backend: Isolated, id: str) -> dict[str, Any]:
    try:
        failures = [] if backend.run(_engine_holds, id, patience=5) else ["a result is wrong"]
    except (Died, Unsupported) as error:
        failures = [error.problem]
    return {"id": id, "statement": ENGINES[id][0], "failures": failures}


def _engine_holds(_backend: vyre.Backend, _ops: object, id: str) -> bool:
    return ENGINES[id][2]()


def _track(
    name: str, records: Sequence[dict[str, Any]], invariants: bool, claims: bool
) -> dict[str, Any]:
    """A level holds only if all below it do. An op that the backend declines is not claimed."""
    ran = [each for each in records if each["track"] == name and not each["unsupported"]]
    failed = {failure["check"] for each in ran for failure in each["failures"]}
    steps = [
        bool(ran) and not failed & {"parity", "golden"},
        "law" not in failed,
        "composition" not in failed,
        invariants,
    ]
    levels = _LEVELS[name][: [*steps, False].index(False)]
    reached = levels[-1] if levels else None
    return {"ops": len(ran), "reached": reached, "level": reached if claims else None}
