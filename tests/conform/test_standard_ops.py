"""The sweeps over the standard ops, of which their generated tests run only a sample."""

import pytest

from vyre.backends import selection
from vyre_conform.cases.domains import with_domains
from vyre_conform.library import STANDARD
from vyre_conform.parity import check_goldens
from vyre_conform.subject import Subject
from vyre_conform.testing import check_everything
from vyre_ops._catalog import CATALOG


@pytest.mark.slow
@pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label)
def test_an_op_has_parity_in_every_form_and_gives_every_golden(op):
    check_everything(op, STANDARD)
    parity = check_goldens(selection.current(), Subject(op, STANDARD), exhaustive=True)
    assert (parity.declined, parity.mismatches) == (None, [])
