"""The tasks that certification runs on one adapter: a part of an op's checks, or invariants."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import vyre
from vyre import cache, cluster
from vyre.backends import selection
from vyre.errors import NotCompiled, Unsupported
from vyre.frontend.settings import output_types
from vyre.spec.definition import Law, Setting
from vyre_conform.cases import Case, input_types, specialisations, types_name
from vyre_conform.certification import certificate
from vyre_conform.certification.engines import ENGINES
from vyre_conform.certification.invariants import OF_AN_ADAPTER, OF_AN_OP, Check, Run
from vyre_conform.certification.isolation import BackendInfo, BackendSource, Isolated
from vyre_conform.errors import BackendFailure
from vyre_conform.laws import verdicts
from vyre_conform.laws.composition import broken_theorems
from vyre_conform.library import Library
from vyre_conform.parity import check_parity
from vyre_conform.subject import Subject

KEPT_FAILURES = 3
_MOST_SAMPLES = 1 << 22

Claim = tuple[Law, Mapping[str, Setting]]


class Strength(NamedTuple):
    """How much to test. Only a strength that `claims` a level tries every setting, and proofs."""

    witnesses: int
    programs: int
    claims: bool
    ranges: int = 1
    """A law's witnesses are divided into this many ranges, each with its own seed."""
    exhaustive: bool = False
    """Whether every combination of settings runs in every form, however many there are."""
    shares: int = 1
    """The settings of an op with passes are dealt into this many tasks for each track."""


@dataclass
class TaskResult:
    """The result of one task: records of ops or a law's verdict, and failures by invariant."""

    about: BackendInfo
    records: list[dict[str, Any]] = field(default_factory=list)
    claims: list[list[Claim]] = field(default_factory=list)
    """For each record, the law and the settings of each of its verdicts."""
    broken: dict[str, list[str]] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    """Why the backend would not run an invariant's programs."""

    @property
    def is_sound(self) -> bool:
        """Whether nothing failed, and nothing was declined."""
        return (
            all(map(is_sound, self.records)) and not any(self.broken.values()) and not self.declined
        )


@dataclass(frozen=True)
class Job:
    """Everything that a certification depends on. A `backend` of None means the default one."""

    backend: BackendSource | None
    adapter: str | None
    ops: Sequence[vyre.OpSpec]
    library: Library
    effort: Strength
    seed: int
    deadline: float
    resume: bool = False

    @contextmanager
    def runner(self, rank: cluster.Rank = cluster.FIRST) -> Iterator["TaskRunner"]:
        """Starts the backend for the worker with this rank on its host."""
        backend = selection.default_name() if self.backend is None else self.backend
        adapter = self.adapter or (cluster.own_adapter(backend, rank) if any(rank) else None)
        with closing(Isolated(backend, adapter, self.ops, self.deadline)) as isolated:
            yield TaskRunner(self, isolated)


@dataclass(frozen=True)
class TaskRunner:
    """Runs tasks on one isolated backend. Each public method is a task."""

    job: Job
    backend: Isolated

    def op(self, index: int) -> TaskResult:
        """Checks an op in the first share of its settings, with the first range of each law's
        witnesses. The result has a record for each track.
        """
        hash = certificate.op_hash(self.job.ops[index])
        return self._kept(hash, partial(self._op, index, hash))

    def share(self, index: int, hash: str, track: str, share: int) -> TaskResult:
        """Checks parity in a later share of a track's settings."""
        return self._kept((hash, track, share), partial(self._share, index, track, share))

    def witnesses(self, index: int, hash: str, claim: Claim, part: int) -> TaskResult:
        """Tests a later range of a law's witnesses. The record has only `laws` and `failures`."""
        return self._kept((hash, claim, part), partial(self._witnesses, index, claim, part))

    def adapter(self, engines: Sequence[str]) -> TaskResult:
        """Checks the invariants that concern no particular op, and those of the named engines."""
        piece = TaskResult(self.backend.about)
        return self._with_invariants(piece, OF_AN_ADAPTER | {id: _engine(id) for id in engines})

    def _kept(self, task: object, run: Callable[[], TaskResult]) -> TaskResult:
        """Keeps a sound result on disk for a run that resumes. A later failure erases it."""
        job, about = self.job, self.backend.about
        setting = vyre.__version__, about._replace(place=""), job.effort, job.seed
        key = repr((setting, task)).encode()
        if job.resume and (kept := cache.load("certification", key)):
            found: TaskResult = pickle.loads(kept)
            return replace(found, about=about)
        piece = run()
        cache.store("certification", key, pickle.dumps(piece) if piece.is_sound else b"")
        return piece

    def _op(self, index: int, hash: str) -> TaskResult:
        piece = TaskResult(self.backend.about)
        subject = Subject(self.job.ops[index], self.job.library)
        claims = [*verdicts.claims(subject.op, subject.rules.laws)]
        for track, everywhere in _by_track(subject.op, self.job.effort).items():
            own = [each for each in claims if each[1] in everywhere]
            piece.records.append(self._record(index, hash, subject, track, everywhere, own))
            piece.claims.append(own)
        ran = [subject] * (not piece.records[0]["unsupported"])
        return self._with_invariants(piece, OF_AN_OP, ran)

    def _share(self, index: int, track: str, share: int) -> TaskResult:
        subject = Subject(self.job.ops[index], self.job.library)
        record = {"id": subject.op.id, "track": track} | _nothing_run()
        with _recording(record, "parity"):
            self._compare(record, subject, shares_of(subject.op, self.job.effort)[track][share])
        checks = {id: OF_AN_OP[id] for id in ("I3", "I13")}
        return self._with_invariants(TaskResult(self.backend.about, [record]), checks)

    def _witnesses(self, index: int, claim: Claim, part: int) -> TaskResult:
        record: dict[str, Any] = {"laws": [], "failures": []}
        try:
            self._judge(record, index, claim, part)
        except (BackendFailure, Unsupported) as error:
            record["failures"].append(_failure("law", f"fails, because {error.problem}"))
        return self._with_invariants(TaskResult(self.backend.about, [record]), {})

    def _with_invariants(
        self, piece: TaskResult, checks: Mapping[str, Check], subjects: Sequence[Subject] = ()
    ) -> TaskResult:
        job, crashes = self.job, self.backend.crashes
        run = Run(self.backend, subjects, piece.records, job.effort.programs, job.seed)
        for id, check in checks.items():
            try:
                # What went wrong before the backend declined a program still counts.
                piece.broken.setdefault(id, []).extend(islice(check(run), KEPT_FAILURES))
            except (BackendFailure, NotCompiled) as error:
                piece.broken[id].append(error.problem)
            except Unsupported as error:
                piece.declined[id] = error.problem
        piece.broken["I11"], crashes[:] = crashes[:], []
        return piece

    def _judge(self, record: dict[str, Any], index: int, claim: Claim, part: int) -> None:
        op, effort = self.job.ops[index], self.job.effort
        count, seed = effort.witnesses // effort.ranges, self.job.seed + (part << 32)
        args = (index, *claim, count, seed, self.job.library)
        verdict = self.backend.run(_tested, *args, patience=max(count / 1e6, 1))
        verdict = verdicts.proved(op, verdict) if effort.claims and not part else verdict
        record["laws"].append(asdict(verdict, dict_factory=_with_floats_as_text))
        if verdict.status == "refuted":
            record["failures"].append(_failure("law", verdicts.refutation(op, verdict)))

    def _record(
        self,
        index: int,
        hash: str,
        subject: Subject,
        track: str,
        everywhere: Sequence[dict[str, Setting]],
        claims: Sequence[Claim],
    ) -> dict[str, Any]:
        op = subject.op
        record: dict[str, Any] = {
            "id": op.id,
            "version": op.version,
            **({"domain": str(op.domain)} if op.domain else {}),
            "summary": op.summary,
            "hash": hash,
            "track": track,
            "oracle": "reference" if subject.reference else "interpreter",
            "types": list(dict.fromkeys(types_name(op, each) for each in everywhere)),
            **_nothing_run(),
        }
        with _recording(record, "parity"):
            self._compare(record, subject, shares_of(op, self.job.effort)[track][0], first=True)
        with _recording(record, "law"):
            for claim in claims if is_sound(record) else ():
                self._judge(record, index, claim, 0)
        with _recording(record, "composition"):
            broken = self.backend.run(_composed, index, everywhere[0]) if is_sound(record) else ()
            record["failures"] += [
                _failure("composition", f"breaks a theorem: {x}") for x in broken
            ]
        return record

    def _compare(
        self,
        record: dict[str, Any],
        subject: Subject,
        share: Sequence[dict[str, Setting]],
        *,
        first: bool = False,
    ) -> None:
        effort, approximate = self.job.effort, record["track"] == "approximate"
        parity = check_parity(
            self.backend,
            subject,
            everywhere=share,
            samples=min(effort.witnesses, _MOST_SAMPLES) * approximate,
            alone=True,
            exhaustive=effort.exhaustive,
            every_golden=first,
        )
        record |= {"cases": parity.cases, "goldens": parity.goldens}
        record |= (
            {"ulp": {"declared": subject.op.ulp, "worst": parity.worst}} if approximate else {}
        )
        record["failures"] += [_failure(x.check, x.message, x.case) for x in parity.mismatches]
        if parity.declined:
            raise Unsupported(parity.declined, "use another backend")


def is_sound(record: Mapping[str, Any]) -> bool:
    """Returns whether a record has no failure, and the backend did not decline its op."""
    return not record["failures"] and not record.get("unsupported")


def shares_of(op: vyre.OpSpec, effort: Strength) -> dict[str, list[list[dict[str, Setting]]]]:
    """Returns the settings of each task, by track. The first of a track has its defaults."""
    count = 1 if op.elementwise else effort.shares
    return {
        track: [everywhere[k::count] for k in range(min(count, len(everywhere)))]
        for track, everywhere in _by_track(op, effort).items()
    }


def _nothing_run() -> dict[str, Any]:
    return {"unsupported": None, "cases": 0, "goldens": 0, "laws": [], "failures": []}


@contextmanager
def _recording(record: dict[str, Any], check: str) -> Iterator[None]:
    """Notes in the record if the backend declines a check, or crashes in it."""
    try:
        yield
    except Unsupported as error:
        # What had gone wrong before the backend declined the op still counts.
        record["unsupported"] = None if record["failures"] else error.problem
    except BackendFailure as crash:
        record["failures"].append(_failure(check, f"fails, because {crash.problem}"))


def _by_track(op: vyre.OpSpec, effort: Strength) -> dict[str, list[dict[str, Setting]]]:
    """Returns an op's settings grouped by track, with the defaults first."""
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
    """Writes floats as strings, since JSON has no infinity or NaN, and readers may lose -0.0."""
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
