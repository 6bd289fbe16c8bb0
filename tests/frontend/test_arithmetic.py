"""The arithmetic that stands in for what a target lacks is exact."""

from dataclasses import fields, replace

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support import hard_floats
from tests.support.operators import Form, differences, forms_of, legalised, program_of, run
from vyre.frontend import arithmetic
from vyre.ir import nodes as n
from vyre.ir.operators import OPERATORS
from vyre.ir.types import FLOATS, INTEGERS, REALS, Type
from vyre.spec.definition import Port
from vyre_conform.cases import Case
from vyre_conform.library import Library
from vyre_conform.mutation.running import Runner
from vyre_conform.mutation.schemata import schemata
from vyre_conform.search.forms import forms_of as forms_of_op
from vyre_conform.smt import symbolic
from vyre_conform.smt.solver import z3
from vyre_conform.subject import Subject

ROUNDED = ("add", "mul", "div", "sqrt", "fma")


def wrong_results(backend, type, ops, count, seed=0, change=lambda program: program):
    forms, operands = [Form(op, type, type) for op in ops], hard_floats.operands(type, count, seed)
    expected = [hard_floats.by_the_cpu(op, *operands) for op in ops]
    return differences(forms, operands, run(backend, change(program_of(forms)), operands), expected)


@pytest.mark.parametrize("type", REALS)
def test_floats_equal_the_cpus(backend, type):
    assert wrong_results(backend, type, (*ROUNDED, "mod"), 12_000) == {}


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize(
    ("batches", "count"), [(1, 12_000), pytest.param(10, 10**6, marks=pytest.mark.slow)]
)
def test_floats_equal_the_cpus_with_no_optional_features(type, batches, count):
    backend = open_backend("lavapipe", features=())
    for seed in range(1, batches + 1):
        assert wrong_results(backend, type, ROUNDED, count, seed) == {}


def with_error(monkeypatch, op, ulp):
    """Makes one of the hardware's operators wrong by so many floats, in the interpreter."""
    exact = OPERATORS[op].meaning

    def estimate(*args):
        return (exact(*args).view(np.int32) + np.int32(ulp)).view(np.float32)

    monkeypatch.setitem(OPERATORS, op, replace(OPERATORS[op], meaning=estimate))


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize(("scale", "tolerated"), [(-1, True), (1, True), (1000, False)])
def test_no_error_that_the_hardware_may_make_reaches_a_result(
    reference, monkeypatch, type, scale, tolerated
):
    with_error(monkeypatch, "approx_div", 10 * scale)
    with_error(monkeypatch, "approx_rsqrt", 5 * scale)
    wrong = wrong_results(reference, type, ("div", "sqrt", "mod"), 6000, change=legalised)
    assert not wrong if tolerated else {"div", "sqrt"} <= {form.op for form in wrong}


def is_proved(form):
    """Whether Z3 finds the legalised operator equal to the operator on every input."""
    args = tuple(n.Var(name, form.source) for name in "abc"[: form.arity])
    own = n.Function("own", args, form.result, (n.Return(form.applied(args)),))
    program = n.Program("proof", (), (), functions=(own,))
    terms = [z3.BitVec(arg.name, form.source.bits) for arg in args]
    results = (symbolic.call(each, "own", terms) for each in (program, legalised(program)))
    solver = z3.SolverFor("QF_FPBV")
    solver.add(z3.Distinct(*results))
    return solver.check() == z3.unsat


HARD_FOR_Z3 = ("mul", "mul_hi", "div", "mod", "sqrt", "fma", "popcount")


@pytest.mark.parametrize(
    "type",
    [
        pytest.param(type, marks=[] if type in (Type.I8, Type.F16) else pytest.mark.slow)
        for type in (*INTEGERS, *FLOATS)
    ],
)
def test_z3_proves_the_routines_that_neither_multiply_nor_divide(type):
    forms = [form for form in forms_of(type) if form.op not in HARD_FOR_Z3]
    forms = [form for form in forms if not (type is Type.F64 and form.op in ("add", "sub"))]
    assert [form for form in forms if not is_proved(form)] == []


@pytest.mark.parametrize("op", ROUNDED)
def test_the_hard_cases_catch_the_mutants_of_a_routine(tmp_path, op):
    """Some mutants change nothing, such as one of an estimate that is corrected afterwards."""
    names = "abc"[: OPERATORS[op].arity]
    routine = vyre.OpSpec(
        **{x.name: getattr(arithmetic._LIBRARY, x.name) for x in fields(vyre.OpSpec)}
        | {"types": {"T": ("F64",), "R": ("F64",)}, "helpers": arithmetic._texts()}
        | {"kernel": f"float_{op}({', '.join(names)})", "outputs": (Port("bits", "U64"),)}
        | {"inputs": tuple(Port(name, "U64") for name in names)}
    )
    form = next(forms_of_op(Subject(routine, Library.beside(tmp_path / "specs"))))
    (schema,) = schemata(form, lambda mutant: mutant.source.name != "kernel")
    runner, operands = Runner(routine, schema), hard_floats.operands(Type.F64, 6000, 0)
    calls = runner.calls([Case(form.settings, ()).holding(operands[: len(names)])])
    assert calls[0].outputs["bits"] == hard_floats.by_the_cpu(op, *operands).tobytes()
    caught = [bool(runner.killer(mutant, calls)) for mutant in schema.numbers]
    assert sum(caught) > 0.8 * len(caught)
