"""The invariants I1 to I15. Each check yields a message for each way in which one is broken."""

import json
import mmap
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import vyre
from vyre import ir
from vyre.backends.reference import ReferenceBackend
from vyre.backends.reference.checking import CheckingBackend, Hazard
from vyre.errors import NotCompiled
from vyre.frontend.settings import output_types
from vyre.spec.definition import IGNORING
from vyre_conform.cases import Case, dispatch, witnesses
from vyre_conform.cases.comparison import error
from vyre_conform.certification import certificate
from vyre_conform.certification.isolation import Isolated, by_either_path
from vyre_conform.laws.formulas import LAWS, evaluate, operand_types
from vyre_conform.laws.verdicts import settings_of
from vyre_conform.library import STANDARD
from vyre_conform.mutation.schemata import schemata
from vyre_conform.programs import probes
from vyre_conform.programs.invalid_programs import INVALID
from vyre_conform.programs.random_programs import random_case
from vyre_conform.search.forms import Form
from vyre_conform.subject import Subject

STORED = Path(__file__).parents[1] / "stored"
_GROWTH_SECONDS = 20
"""The time limit for each round of the leak check, so a slow backend gets fewer dispatches."""


@dataclass
class Run:
    """What the invariants are checked on: the backend, the ops that it ran, and their records."""

    backend: Isolated
    subjects: Sequence[Subject]
    records: Sequence[dict[str, Any]]
    programs: int
    seed: int

    @cached_property
    def samples(self) -> list[tuple[vyre.OpSpec, Case]]:
        """One case for each op. It is a valid one, if the op's reference can make those."""
        found = []
        for each in self.subjects:
            made = each.cases(each.op.settle({}))
            found.append((each.op, made[1] if each.reference and each.reference.valid else made[0]))
        return found

    def failed(self, *checks: str) -> Iterator[str]:
        """Yields the failures of these kinds that the ops' records hold."""
        for record in self.records:
            yield from (
                f"{record['id']} {f['message']}" for f in record["failures"] if f["check"] in checks
            )


Check = Callable[[Run], Iterator[str]]


def _repeatable(run: Run) -> Iterator[str]:
    for op, case in run.samples:
        if len({dispatch(run.backend, op, op.program(), case) for _ in range(8)}) > 1:
            yield f"{op.label} gives different bytes from run to run"


def _agreeing(run: Run) -> Iterator[str]:
    yield from run.failed("parity")
    for subject, (op, case) in zip(run.subjects, run.samples, strict=True):
        outcomes = [dispatch(b, op, op.program(), case) for b in (run.backend, ReferenceBackend())]
        # Each of two approximations may be a whole bound from the truth.
        if error(op, subject.reference, case, *outcomes) > 2 * (op.ulp or 0):
            yield f"{op.label} differs from the interpreter"


def _wire(run: Run) -> Iterator[str]:
    for op, case in run.samples:
        copy = ir.from_wire(blob := ir.to_wire(op.program()))
        outcomes = {dispatch(run.backend, op, each, case) for each in (copy, op.program())}
        if ir.to_wire(copy) != blob or len(outcomes) > 1:
            yield f"the wire copy of {op.label} differs"


def _random_programs(run: Run) -> Iterator[str]:
    """Compares random programs with the interpreter. If one is declined, the others still run."""
    declined = None
    for seed in range(run.seed, run.seed + run.programs):
        case = random_case(random.Random(seed), 12)
        call = (case.program, case.inputs, case.config)
        try:
            if run.backend.dispatch(*call) != ReferenceBackend().dispatch(*call):
                yield f"the random program of seed {seed} differs from the interpreter"
        except NotCompiled:
            raise
        except vyre.Unsupported as error:
            declined = error
    if declined:
        raise declined


def _validation(_: Run) -> Iterator[str]:
    for id, program in INVALID:
        if (found := [fault.id for fault in ir.validate(program)]) != [id]:
            yield f"a program that breaks only {id} gets {found}"


def _falsifiable(run: Run) -> Iterator[str]:
    for subject in (each for each in run.subjects if each.op.elementwise and each.is_mutated):
        op, settings = subject.op, subject.op.settle({})
        (result,) = output_types(op, settings)
        left = [
            law
            for law in op.laws
            if LAWS[law.name].provable
            and (law.low, law.high) != (result.min, result.max)
            and settings in settings_of(op, law)
        ]
        args = witnesses.operands(operand_types(op, settings), 200, op.boundary_values)
        # Laws are about the kernel, and every text of it counts, a standard helper's too.
        unchecked = settings | (IGNORING if op.requirements else {})
        form = Form(Subject(op, STANDARD), unchecked, None)
        mutants = (x.alone(each) for x in schemata(form, lambda _: True) for each in x.numbers)
        while left and (mutant := next(mutants, None)):
            with vyre.use("reference"), suppress(Hazard):
                f = _as_function(mutant)
                left = [law for law in left if evaluate(op, law, settings, args, f).all()]
        yield from (f"no mutant of {op.label} breaks {law.name}" for law in left)


def _as_function(program: ir.Program) -> Callable[..., Any]:
    def f(*args: Any) -> Any:
        pairs = zip(np.broadcast_arrays(*args), program.inputs, strict=True)
        inputs = [array.astype(buffer.type.dtype).tobytes() for array, buffer in pairs]
        (output,) = CheckingBackend(1000).dispatch(program, inputs, vyre.DispatchConfig())
        return np.frombuffer(output, program.outputs[0].type.dtype)

    return f


def _memory_stays_level(run: Run) -> Iterator[str]:
    if (grown := run.backend.run(_growth, patience=10)) > 64 << 20:
        yield f"equal dispatches left the process {grown >> 20} MiB larger"


def _growth(backend: vyre.Backend, _: object) -> int:
    """Returns how many bytes the process grows by after warming up. It is 0 except on Linux."""
    program = vyre.ops.get("primitive.bitwise.not").program()
    data = bytes(min(1 << 20, getattr(backend, "limits", vyre.Limits()).binding_bytes))
    statm, pages = Path("/proc/self/statm"), []
    for count in (10, 100):
        end = time.monotonic() + _GROWTH_SECONDS
        for _ in range(count):
            by_either_path(backend, program, [data], vyre.DispatchConfig())
            if time.monotonic() > end:
                break
        pages.append(int(statm.read_text().split()[1]) if statm.exists() else 0)
    return (pages[1] - pages[0]) * mmap.PAGESIZE


def _probe(holds: Callable[[vyre.Backend], bool], otherwise: str) -> Check:
    return lambda run: iter([] if holds(run.backend) else [otherwise])


def _stored_programs(run: Run) -> Iterator[str]:
    for path in sorted(STORED.glob("program-*.json")):
        stored = json.loads(path.read_bytes())
        program = ir.from_wire(bytes.fromhex(stored["wire"]))
        outputs = run.backend.dispatch(
            program, [*map(bytes.fromhex, stored["inputs"])], vyre.DispatchConfig()
        )
        if [output.hex() for output in outputs] != stored["outputs"]:
            yield f"{path.name} gives other results than it did"


def _stored_certificates(_: Run) -> Iterator[str]:
    for path in sorted(STORED.glob("certificate-*.json")):
        if not certificate.is_intact(certificate.read(path)):
            yield f"{path.name} is not intact"


STATEMENTS = {
    "I1": "same input, same bytes, run after run",
    "I2": "lowering commutes with composition",
    "I3": "backend, interpreter and reference agree",
    "I4": "the wire format round-trips, and the copy runs alike",
    "I5": "random valid programs compile and run right",
    "I6": "each validation rule can be triggered alone",
    "I7": "atomics are consistent across workgroups",
    "I8": "writes are visible after a barrier",
    "I9": "some mutant breaks each law that is not vacuous",
    "I10": "allocation stays within a bound computed beforehand",
    "I11": "no input crashes or hangs",
    "I12": "out-of-bounds and fresh memory are as specified",
    "I13": "goldens hold",
    "I14": "stored wire programs still load and run",
    "I15": "stored certificates still load, intact",
}
"""What each invariant states.

I11 has no check of its own, since it covers everything that runs. So does part of I10: the isolated
backend raises if an output's size differs from the declared one.
"""

OF_AN_OP: dict[str, Check] = {
    "I1": _repeatable,
    "I2": lambda run: run.failed("composition"),
    "I3": _agreeing,
    "I4": _wire,
    "I9": _falsifiable,
    "I13": lambda run: run.failed("golden"),
}

OF_AN_ADAPTER: dict[str, Check] = {
    "I5": _random_programs,
    "I6": _validation,
    "I7": _probe(probes.atomics_are_consistent, "updates are lost"),
    "I8": _probe(probes.barriers_publish_writes, "stale values are read"),
    "I10": _memory_stays_level,
    "I12": _probe(probes.memory_is_as_specified, "it is not zero"),
    "I14": _stored_programs,
    "I15": _stored_certificates,
}
