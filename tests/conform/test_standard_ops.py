"""The sweeps over the standard ops, of which their generated tests run only a sample."""

import pytest

import vyre
from tests.conftest import WGPU, open_backend
from tests.support.sweeps import MOST_PROGRAMS
from vyre_conform.cases import covering_settings, specialisations
from vyre_conform.cases.domains import with_domains
from vyre_conform.library import STANDARD
from vyre_conform.parity import check_goldens, check_parity, sampled_settings
from vyre_conform.subject import Subject
from vyre_conform.testing import check_everything
from vyre_ops._catalog import CATALOG

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label),
]


def test_an_op_has_parity_in_every_form(op):
    with vyre.use(open_backend("gpu" if "gpu" in WGPU else "lavapipe")) as backend:
        check_everything(op, STANDARD)
    parity = check_goldens(backend, Subject(op, STANDARD), covering_settings(op, MOST_PROGRAMS))
    assert (parity.declined, parity.mismatches) == (None, [])


def test_an_op_has_parity_on_cpu(op):
    subject = Subject(op, STANDARD)
    parity = check_parity(open_backend("cpu"), subject, everywhere=sampled_settings(op))
    assert (parity.declined, parity.mismatches) == (None, [])


def test_the_interpreter_gives_every_golden(reference, op):
    parity = check_goldens(reference, Subject(op, STANDARD), specialisations(op, exhaustive=True))
    assert (parity.declined, parity.mismatches) == (None, [])
