"""The engines' invariants hold, and can fail."""

import pytest

from vyre import ops
from vyre.calls.resident import Resident
from vyre.engines.regex import results, search
from vyre_conform.certification.engines import ENGINES


@pytest.mark.slow_for("E1", "E2")
@pytest.mark.parametrize("id", ENGINES)
def test_an_engine_is_held_to_the_results_of_its_ops(lavapipe, monkeypatch, id):
    _, uses, holds = ENGINES[id]
    assert {*uses} <= {op.id for op in ops.specs()}
    assert holds()
    read, download = Resident.numpy, results.rows_of

    def with_rows_lost(rows):
        is_of_results = rows.shape[1:] == (3,) and rows.dtype == "int64"
        return rows[len(rows) // 2 + 1 :] if is_of_results else rows

    monkeypatch.setattr(Resident, "numpy", lambda array: with_rows_lost(read(array)))
    for module in (results, search):
        monkeypatch.setattr(module, "rows_of", lambda hits: with_rows_lost(download(hits)))
    assert not holds()
