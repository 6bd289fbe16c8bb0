"""The sweeps over the standard ops, of which their generated tests run only a sample."""

import pytest

from tests.support.sweeps import MOST_PROGRAMS
from vyre.backends import selection
from vyre_conform.cases import covering_settings, specialisations
from vyre_conform.cases.domains import with_domains
from vyre_conform.library import STANDARD
from vyre_conform.parity import check_goldens
from vyre_conform.subject import Subject
from vyre_conform.testing import check_everything
from vyre_ops._catalog import CATALOG

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label),
]


def test_an_op_has_parity_in_every_form(op):
    check_everything(op, STANDARD)
    chosen = covering_settings(op, MOST_PROGRAMS)
    parity = check_goldens(selection.current(), Subject(op, STANDARD), chosen)
    assert (parity.declined, parity.mismatches) == (None, [])


def test_the_interpreter_gives_every_golden(reference, op):
    parity = check_goldens(reference, Subject(op, STANDARD), specialisations(op, exhaustive=True))
    assert (parity.declined, parity.mismatches) == (None, [])
