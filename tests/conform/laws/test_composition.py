"""The composition theorems reach every kind of op, and leave out those that take no vector."""

import pytest

import vyre
from vyre import ops
from vyre.spec.domains import over
from vyre_conform.laws import composition


@pytest.mark.parametrize("id", ["tensor.det", "tensor.inv", "tensor.ntt"])
def test_an_op_whose_layout_refuses_the_witnesses_breaks_no_theorem(reference, id):
    op = over(ops.get(id), vyre.domain("finite_field", p=65521))
    assert composition.broken_theorems(op, op.settle({})) == []


@pytest.mark.parametrize("id", ["complex.conj", "tensor.neg", "tensor.max"])
def test_a_wrong_fusion_is_found(reference, monkeypatch, id):
    op = ops.get(id)
    assert composition.broken_theorems(op, op.settle({})) == []
    monkeypatch.setattr(vyre, "compile", lambda chain: lambda *args: chain(*args) + 1)
    assert "a fused chain equals its steps" in composition.broken_theorems(op, op.settle({}))
