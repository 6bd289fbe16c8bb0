"""The engines' invariants hold, and can fail."""

import pytest

from vyre import ops
from vyre.calls.resident import Resident
from vyre_conform.certification.engines import ENGINES


@pytest.mark.parametrize("id", ENGINES)
def test_an_engine_is_held_to_the_results_of_its_ops(lavapipe, monkeypatch, id):
    _, uses, holds = ENGINES[id]
    assert {*uses} <= {op.id for op in ops.specs()}
    assert holds()
    read = Resident.numpy

    def with_rows_lost(array):
        rows = read(array)
        # An NFA gives a row for each run, so to lose one of those is a crash and no wrong result.
        is_of_runs = id != "E3" and rows.dtype == "uint32"
        return rows[len(rows) // 2 + 1 :] if array.shape[1:] == (3,) and not is_of_runs else rows

    monkeypatch.setattr(Resident, "numpy", with_rows_lost)
    assert not holds()
