"""Dawn, the WebGPU of Chrome, gives the goldens on a device with default limits."""

import pytest

from tests.support.dawn_backend import DawnBackend
from vyre_conform.cases import goldens, specialisations
from vyre_conform.cases.domains import with_domains
from vyre_conform.library import STANDARD
from vyre_conform.parity import check_goldens
from vyre_conform.subject import Subject
from vyre_ops._catalog import CATALOG


@pytest.mark.slow
@pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label)
def test_dawn_gives_every_golden(op):
    with DawnBackend() as dawn:
        parity = check_goldens(dawn, Subject(op, STANDARD), specialisations(op, exhaustive=True))
    assert (parity.declined, parity.mismatches) == (None, [])
    assert parity.goldens == len(goldens.load(op, STANDARD))
