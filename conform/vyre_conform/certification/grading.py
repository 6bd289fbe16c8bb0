"""Certifies a backend: schedules the tasks, gathers their results, and works out the levels."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any

import vyre
from vyre import cluster
from vyre.errors import VyreError, suggest
from vyre_conform.cases.domains import with_domains
from vyre_conform.certification import certificate
from vyre_conform.certification.engines import ENGINES
from vyre_conform.certification.invariants import STATEMENTS
from vyre_conform.certification.isolation import BackendInfo, BackendSource
from vyre_conform.certification.tasks import (
    KEPT_FAILURES,
    Job,
    Strength,
    TaskResult,
    TaskRunner,
    is_sound,
    shares_of,
)
from vyre_conform.library import STANDARD, Library

STRENGTHS = {
    "fast": Strength(10_000, 5, claims=False),
    "standard": Strength(1_000_000, 50, claims=True, shares=16),
    "legendary": Strength(100_000_000, 200, claims=True, ranges=4, exhaustive=True, shares=16),
}
_LEVELS = {"integer": ("L1", "L2", "L3", "L4"), "float": ("L1f", "L2f"), "approximate": ("L1a",)}

_Map = Callable[..., Iterator[tuple[str, TaskResult]]]
_Share = tuple[int, int, int]
"""The indexes of an op, of one of its records, and of a share of that record's settings."""
_Range = tuple[int, int, int, int]
"""The indexes of an op, of one of its records, of one of that record's laws, and of a range."""


def certify(
    backend: BackendSource | None,
    specs: vyre.OpSpec | Iterable[vyre.OpSpec] | None = None,
    strength: str = "standard",
    *,
    adapter: str | None = None,
    scheduler: object = None,
    library: Library = STANDARD,
    seed: int = 0,
    deadline: float = 60,
    resume: bool = False,
    progress: Callable[[str], object] = lambda _: None,
) -> certificate.Certificate:
    """Tests a backend, and returns its certificate as a dict for `json.dump`.

    `backend` is a name, "module:factory", an importable factory, or None for the default, and
    `adapter` selects its device. It runs in a child process, with `deadline` seconds for each
    dispatch. `specs` are the ops to test, by default the standard ones in every domain, and
    `library` holds their answer keys. `strength` is "fast", "standard" or "legendary", and `seed`
    seeds the witnesses and random programs. `progress` is called with the name of each step. With
    `scheduler`, a Dask scheduler's address or a Client, the workers share the tasks, each on its
    own adapter. With `resume`, a task is not repeated if an earlier run passed it with the same
    op, backend, driver, strength and seed.

    A wrong result, a crash or a hang is recorded in the certificate. Raises VyreError for an
    invalid argument, or if the backend cannot be opened.
    """
    if strength not in STRENGTHS:
        raise VyreError(f"there is no strength {strength!r}", suggest(str(strength), STRENGTHS))
    effort = STRENGTHS[strength]
    specs = [specs] if isinstance(specs, vyre.OpSpec) else specs
    ops = with_domains(vyre.ops.get("tensor.add").home()) if specs is None else list(specs)
    if not ops or not all(isinstance(op, vyre.OpSpec) for op in ops):
        raise VyreError("there are no ops to certify", "pass OpSpecs, as ops.specs() gives them")
    job = Job(backend, adapter, ops, library, effort, seed, deadline, resume)
    with _runners(job, scheduler) as spread:
        results = _Results(job, spread, progress)
        while not results.complete():
            progress("repeating the work of a lost adapter")
    adapters = [*results.by_adapter]
    records, invariants = results.records(adapters), results.invariants()
    evidence = [each for each in invariants if each["about"] == "backend"]
    holds = not any(each["failures"] or each["unsupported"] for each in evidence)
    return certificate.sealed(
        {
            "format": certificate.FORMAT,
            "vyre": vyre.__version__,
            "backend": {"id": adapters[0].id, "version": adapters[0].version},
            "adapters": [
                {"name": each.adapter, "driver": each.driver}
                | ({"place": each.place} if len(adapters) > 1 else {})
                for each in adapters
            ],
            "strength": strength,
            "seed": seed,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "tracks": {name: _track(name, records, holds, effort.claims) for name in _LEVELS},
            "ops": records,
            "invariants": invariants,
            "registry_hash": certificate.registry_hash(each["hash"] for each in records),
        }
    )


@contextmanager
def _runners(job: Job, scheduler: object) -> Iterator[_Map]:
    if scheduler is None:
        with job.runner() as only:
            yield lambda task, calls, **_: (("", task(only, *call)) for call in calls)
    else:
        with cluster.connected(scheduler, job.runner) as workers:
            yield workers.map


class _Results:
    """Collects the results of a certification's tasks."""

    def __init__(self, job: Job, spread: _Map, progress: Callable[[str], object]) -> None:
        self._ops, self._effort = job.ops, job.effort
        self._spread, self._progress = spread, progress
        self._by_op: dict[int, TaskResult] = {}
        self._by_share: dict[_Share, TaskResult] = {}
        self._by_range: dict[_Range, TaskResult] = {}
        self._workers: dict[BackendInfo, set[str]] = {}
        self.by_adapter: dict[BackendInfo, TaskResult] = {}

    def complete(self) -> bool:
        """Runs the missing tasks. Returns False if an adapter left, whose work must be repeated."""
        try:
            self._run_ops()
            self._run_invariants()
        except cluster.Gone as gone:
            lost = next(x for x, workers in self._workers.items() if workers == gone.workers)
            del self._workers[lost]
            self._by_op = {k: x for k, x in self._by_op.items() if x.about != lost}
            self._by_share = {k: x for k, x in self._by_share.items() if x.about != lost}
            self._by_range = {k: x for k, x in self._by_range.items() if x.about != lost}
            return False
        return True

    def _run_ops(self) -> None:
        ops = self._ops
        # The longest go first, so that no worker is left with one at the end.
        missing = sorted({*range(len(ops))} - {*self._by_op}, key=lambda k: -_weight(ops[k]))
        self._gather(self._by_op, TaskRunner.op, {k: (k,) for k in missing})
        # A record speaks of one adapter. Until a second is seen, any worker may be on the first.
        while calls := dict(self._missing_shares()):
            own = [self._workers[self._by_op[k].about] for k, _, _ in calls]
            self._gather(self._by_share, TaskRunner.share, calls, own * (len(self._workers) > 1))
            self._by_share = {
                key: x for key, x in self._by_share.items() if x.about == self._by_op[key[0]].about
            }
        self._gather(self._by_range, TaskRunner.witnesses, dict(self._missing_ranges()))

    def _run_invariants(self) -> None:
        records = self._merged().items()
        ran = {self._ops[k].id for (k, r), x in records if not (r or x["unsupported"])}
        engines = [id for id, engine in ENGINES.items() if ran >= {*engine.ops}]
        for about in sorted(self._workers.keys() - self.by_adapter, key=str):
            self._progress("invariants")
            results = self._spread(TaskRunner.adapter, [(engines,)], among=[self._workers[about]])
            ((_, self.by_adapter[about]),) = results

    def _gather(
        self,
        pieces: dict[Any, TaskResult],
        task: object,
        calls: dict[Any, Any],
        among: Sequence[set[str]] = (),
    ) -> None:
        results = self._spread(task, calls.values(), among=among)
        for key, (index, *_) in calls.items():
            self._progress(self._ops[index].label)
            worker, pieces[key] = next(results)
            self._workers.setdefault(pieces[key].about, set()).add(worker)
            if len(backends := {f"{x.id} {x.version}" for x in self._workers}) > 1:
                problem = "the workers run different backends: " + " and ".join(sorted(backends))
                raise VyreError(problem, "name one, and install one version of it everywhere")

    def _missing_shares(self) -> Iterator[tuple[_Share, tuple[object, ...]]]:
        for k, piece in self._by_op.items():
            for r, (track, shares) in enumerate(shares_of(self._ops[k], self._effort).items()):
                for share in range(1, len(shares)):
                    if (k, r, share) not in self._by_share:
                        yield (k, r, share), (k, piece.records[r]["hash"], track, share)

    def _missing_ranges(self) -> Iterator[tuple[_Range, tuple[object, ...]]]:
        for k, piece in self._by_op.items():
            for r, record in enumerate(piece.records):
                for c, claim in enumerate(piece.claims[r] if is_sound(record) else ()):
                    for part in range(1, self._effort.ranges):
                        if (k, r, c, part) not in self._by_range:
                            yield (k, r, c, part), (k, record["hash"], claim, part)

    def _merged(self) -> dict[tuple[int, int], dict[str, Any]]:
        """Returns each record of each op, with the results of all its shares."""
        records = {
            (k, r): record
            for k, piece in sorted(self._by_op.items())
            for r, record in enumerate(deepcopy(piece.records))
        }
        for (k, r, _), piece in sorted(self._by_share.items()):
            record, (later,) = records[k, r], piece.records
            for key in ("cases", "goldens", "failures"):
                record[key] += later[key]
            declined = record["unsupported"] or later["unsupported"]
            record["unsupported"] = None if record["failures"] else declined
            if errors := [each["ulp"] for each in (record, later) if "ulp" in each]:
                record["ulp"] = max(errors, key=lambda each: each["worst"])
        return records

    def records(self, adapters: Sequence[BackendInfo]) -> list[dict[str, Any]]:
        """Returns the ops' records, with each one's adapter and each law's witnesses by adapter."""
        records = self._merged()
        for (k, _), record in records.items():
            record["adapter"] = adapters.index(about := self._by_op[k].about)
            for law in record["laws"]:
                law["by_adapter"] = [law["witnesses"] * (x == about) for x in adapters]
        for (k, r, c, _), piece in sorted(self._by_range.items()):
            record, (later,) = records[k, r], piece.records
            record["failures"] += later["failures"]
            for law, verdict in zip(record["laws"][c:], later["laws"], strict=False):
                law["by_adapter"][adapters.index(piece.about)] += verdict["witnesses"]
                law |= verdict if verdict["status"] == "refuted" else {}
                law["witnesses"] = sum(law["by_adapter"])
        return [x | {"failures": x["failures"][:KEPT_FAILURES]} for x in records.values()]

    def invariants(self) -> list[dict[str, Any]]:
        """Returns each invariant with its failures. Those of the backend name their adapter, if
        there are several.
        """
        tasks: list[dict[Any, TaskResult]] = [self._by_op, self._by_share, self._by_range]
        pieces = [*(each[key] for each in tasks for key in sorted(each)), *self.by_adapter.values()]
        several, found = len(self.by_adapter) > 1, []
        statements = STATEMENTS | {id: engine.statement for id, engine in ENGINES.items()}
        for id, statement in statements.items():
            about = certificate.about({"id": id})
            placed = several and about == "backend"
            failures = [
                failure + f", on {piece.about.adapter} at {piece.about.place}" * placed
                for piece in pieces
                for failure in piece.broken.get(id, ())
            ]
            if any(id in piece.broken for piece in pieces):
                why = next((x.declined[id] for x in pieces if id in x.declined), None)
                verdict = {"failures": failures[:KEPT_FAILURES], "unsupported": why}
                found.append({"id": id, "about": about, "statement": statement} | verdict)
        return found


def _weight(op: vyre.OpSpec) -> int:
    """Estimates an op's cost, from the size of its text and the number of its settings."""
    text = sum(map(len, (op.kernel, *op.helpers.values()))) + 1000 * (1 + len(op.dependencies))
    return text * math.prod(map(len, op.options().values())) // (100 if op.elementwise else 1)


def _track(
    name: str, records: Sequence[dict[str, Any]], invariants: bool, claims: bool
) -> dict[str, Any]:
    """Grades a track. A level needs all those below it, and a declined op is not counted."""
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
