"""Examining a backend on one adapter, a piece at a time: an op, a range of witnesses, the rest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import vyre
from vyre import cluster
from vyre.backends import selection
from vyre.errors import NotCompiled, Unsupported
from vyre.frontend.programs import output_types
from vyre.spec.definition import Law, Setting
from vyre_conform.cases import Case, input_types, specialisations, types_name
from vyre_conform.certification import certificate
from vyre_conform.certification.engines import ENGINES
from vyre_conform.certification.invariants import OF_AN_ADAPTER, OF_AN_OP, Check, Run
from vyre_conform.certification.isolation import About, BackendSource, Isolated
from vyre_conform.errors import Died
from vyre_conform.laws import verdicts
from vyre_conform.laws.composition import broken_theorems
from vyre_conform.library import Library
from vyre_conform.parity import check_parity
from vyre_conform.subject import Subject

KEPT_FAILURES = 3
_MOST_SAMPLES = 1 << 22

Claim = tuple[Law, Mapping[str, Setting]]


class Strength(NamedTuple):
    """How much is run. Only a strength that `claims` tries every setting, and tries proofs."""

    witnesses: int
    programs: int
    claims: bool
    ranges: int = 1
    """A law's witnesses come in this many ranges, each with a seed of its own."""


@dataclass
class Piece:
    """What one task found: records or a law's verdict, and failures by their invariant."""

    about: About
    records: list[dict[str, Any]] = field(default_factory=list)
    claims: list[list[Claim]] = field(default_factory=list)
    """For each record, what its laws are verdicts on."""
    broken: dict[str, list[str]] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    """Why the backend would not run an invariant's programs."""


@dataclass(frozen=True)
class Syllabus:
    """All that an examination depends on. With no `backend`, it is of the default one."""

    backend: BackendSource | None
    adapter: str | None
    ops: Sequence[vyre.OpSpec]
    library: Library
    effort: Strength
    seed: int
    deadline: float

    @contextmanager
    def examiner(self, rank: int = 0) -> Iterator["Examiner"]:
        """That of a host's worker with this rank."""
        backend = selection.default_name() if self.backend is None else self.backend
        adapter = self.adapter or (cluster.own_adapter(backend, rank) if rank else None)
        with closing(Isolated(backend, adapter, self.ops, self.deadline)) as isolated:
            yield Examiner(self, isolated)


@dataclass(frozen=True)
class Examiner:
    """Each of its public methods is a task."""

    syllabus: Syllabus
    backend: Isolated

    def op(self, index: int) -> Piece:
        """An op's record for each track, with the first range of each law's witnesses."""
        piece = Piece(self.backend.about)
        subject = Subject(self.syllabus.ops[index], self.syllabus.library)
        claims = [*verdicts.claims(subject.op, subject.rules.laws)]
        for track, everywhere in _by_track(subject.op, self.syllabus.effort).items():
            own = [each for each in claims if each[1] in everywhere]
            piece.records.append(self._record(index, subject, track, everywhere, own))
            piece.claims.append(own)
        ran = [subject] * (not piece.records[0]["unsupported"])
        return self._with_invariants(piece, OF_AN_OP, ran)

    def witnesses(self, index: int, claim: Claim, part: int) -> Piece:
        """A later range of a law's witnesses, as a record with only `laws` and `failures`."""
        record: dict[str, Any] = {"laws": [], "failures": []}
        try:
            self._judge(record, index, claim, part)
        except (Died, Unsupported) as error:
            record["failures"].append(_failure("law", f"fails, because {error.problem}"))
        return self._with_invariants(Piece(self.backend.about, [record]), {})

    def adapter(self, engines: Sequence[str]) -> Piece:
        """The invariants that are about no one op, and those of some engines."""
        piece = Piece(self.backend.about)
        return self._with_invariants(piece, OF_AN_ADAPTER | {id: _engine(id) for id in engines})

    def _with_invariants(
        self, piece: Piece, checks: Mapping[str, Check], subjects: Sequence[Subject] = ()
    ) -> Piece:
        syllabus, deaths = self.syllabus, self.backend.deaths
        run = Run(self.backend, subjects, piece.records, syllabus.effort.programs, syllabus.seed)
        for id, check in checks.items():
            try:
                # What went wrong before the backend declined a program still counts.
                piece.broken.setdefault(id, []).extend(islice(check(run), KEPT_FAILURES))
            except (Died, NotCompiled) as error:
                piece.broken[id].append(error.problem)
            except Unsupported as error:
                piece.declined[id] = error.problem
        piece.broken["I11"], deaths[:] = deaths[:], []
        return piece

    def _judge(self, record: dict[str, Any], index: int, claim: Claim, part: int) -> None:
        op, effort = self.syllabus.ops[index], self.syllabus.effort
        count, seed = effort.witnesses // effort.ranges, self.syllabus.seed + (part << 32)
        args = (index, *claim, count, seed, self.syllabus.library)
        verdict = self.backend.run(_tested, *args, patience=max(count / 1e6, 1))
        verdict = verdicts.proved(op, verdict) if effort.claims and not part else verdict
        record["laws"].append(asdict(verdict, dict_factory=_with_floats_as_text))
        if verdict.status == "refuted":
            record["failures"].append(_failure("law", verdicts.refutation(op, verdict)))

    def _record(
        self,
        index: int,
        subject: Subject,
        track: str,
        everywhere: Sequence[dict[str, Setting]],
        claims: Sequence[Claim],
    ) -> dict[str, Any]:
        op, approximate = subject.op, track == "approximate"
        failures: list[dict[str, Any]] = []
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
            "failures": failures,
        }
        check = "parity"
        try:
            samples = min(self.syllabus.effort.witnesses, _MOST_SAMPLES) * approximate
            parity = check_parity(self.backend, subject, everywhere=everywhere, samples=samples)
            record |= {"cases": parity.cases, "goldens": parity.goldens}
            record |= {"ulp": {"declared": op.ulp, "worst": parity.worst}} if approximate else {}
            failures += [_failure(x.check, x.message, x.case) for x in parity.mismatches]
            if parity.declined:
                raise Unsupported(parity.declined, "use another backend")
            check = "law"
            for claim in () if failures else claims:
                self._judge(record, index, claim, 0)
            check = "composition"
            for theorem in () if failures else self.backend.run(_composed, index, everywhere[0]):
                failures.append(_failure(check, f"breaks a theorem: {theorem}"))
        except Unsupported as error:
            # What had gone wrong before the backend declined the op still counts.
            record["unsupported"] = None if failures else error.problem
        except Died as death:
            failures.append(_failure(check, f"fails, because {death.problem}"))
        return record


def _by_track(op: vyre.OpSpec, effort: Strength) -> dict[str, list[dict[str, Setting]]]:
    """An op's settings, of which the defaults come first."""
    tracks: dict[str, list[dict[str, Setting]]] = defaultdict(list)
    first = specialisations(op, exhaustive=False)
    for settings in first + specialisations(op, exhaustive=effort.claims):
        gives, takes = (
            any(type.floating for type in types(op, settings))
            for types in (output_types, input_types)
        )
        track = "approximate" if op.ulp and gives else "float" if gives or takes else "integer"
        if settings not in tracks[track]:
            tracks[track].append(settings)
    return tracks


def _failure(check: str, message: str, case: Case | None = None) -> dict[str, Any]:
    inputs = case and {**asdict(case), "inputs": [data.hex() for data in case.inputs]}
    return {"check": check, "message": message, "case": inputs}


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


def _engine(id: str) -> Check:
    def check(run: Run) -> Iterator[str]:
        if not run.backend.run(_engine_holds, id, patience=5):
            yield "a result is wrong"

    return check


def _engine_holds(_backend: vyre.Backend, _ops: object, id: str) -> bool:
    return ENGINES[id].holds()
