"""The record of proved routines is current and true, and a faulty routine is refuted."""

from dataclasses import replace

import pytest

from tests.support.specs import ROOT
from tests.support.sweeps import slow
from vyre.frontend import arithmetic
from vyre.ir.operators import evaluate
from vyre_conform.routines import proofs
from vyre_conform.routines.listing import routines
from vyre_conform.smt import symbolic
from vyre_conform.smt.solver import z3
from vyre_tools.proof_records import ROUTINE_PROOFS, read_proofs

RECORD = read_proofs(ROOT / ROUTINE_PROOFS)
QUICK = ("arithmetic.f32_to_f16", "arithmetic.u64_mul_hi")


def named(name):
    (routine,) = (each for each in routines() if each.name == name)
    return routine


def test_the_record_has_the_digest_of_each_provable_routine_and_no_other():
    current = {each.name: each.digest for each in routines() if each.is_provable}
    assert current == RECORD, "run `vyre prove 'arithmetic.*'`"


@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in RECORD])
def test_what_is_on_record_is_proved(name):
    assert proofs.prove(named(name)) is True


STICKY = "return kept | type_of(a)(kept << by != a)", "return kept"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("f32_to_f16", *STICKY),
        ("u64_add", " + type_of(low)(low < a[0])", ""),
        slow("f32_add", *STICKY),
        slow("f32_mul", " | Word(x * y != 0)", ""),
    ],
)
def test_a_lost_sticky_bit_or_carry_is_refuted(monkeypatch, name, old, new):
    right = named(f"arithmetic.{name}")
    operator, texts = right.operator, arithmetic._texts()
    monkeypatch.setattr(
        arithmetic, "_texts", lambda: {k: v.replace(old, new) for k, v in texts.items()}
    )
    source = operator.args[0].type
    faulty = replace(
        right, function=arithmetic.routine.__wrapped__(operator.op, source, operator.type)
    )
    assert faulty.digest != right.digest
    operands = proofs.prove(faulty)
    terms = [z3.BitVecVal(each, source.bits) for each in operands]
    given = z3.simplify(symbolic.call(faulty.program, faulty.function.name, terms)).as_long()
    wanted = evaluate(operator.op, [*map(source.lanes, operands)], operator.type)
    assert given != int.from_bytes(wanted.tobytes(), "little")
