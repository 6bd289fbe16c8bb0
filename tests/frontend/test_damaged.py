"""A damaged kernel or layout compiles, or is refused with a VyreError."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.support.damage import damaged
from tests.support.sweeps import examples
from vyre import ops
from vyre_tools.loader.tensors import formula_faults

PIECES = (
    "0 1 -1 1.5 4294967296 1e99 True None U32 I64 F32 Bool Bytes T () [] [0] , . = += - ~ ** // @ :"
    " 'a' ... if not in for return break lambda len range unroll shared private view load store"
    " bitcast group_sum barrier() fail type_of local_id *"
).split()


@pytest.mark.parametrize(
    "id", ["primitive.math.gcd", "collection.bincount", "collection.join", "collection.scan"]
)
@examples(150)
@given(data=st.data())
def test_a_damaged_kernel(id, data):
    op = replace(ops.get(id), kernel=data.draw(damaged([ops.get(id).kernel], PIECES)))
    try:
        outcome = op.wgsl()
    except vyre.VyreError as error:
        outcome = str(error)
    assert "@compute" in outcome or " Fix: " in outcome


@pytest.mark.parametrize(("id", "args"), [("tensor.reshape", [(3, 2)]), ("tensor.squeeze", [])])
@examples(300)
@given(data=st.data())
def test_a_damaged_layout(id, args, data):
    op = replace(ops.get(id), layout=data.draw(damaged([ops.get(id).layout], PIECES)))
    try:
        if faults := formula_faults(op):
            raise vyre.Rejected(faults)
        outcome = vyre.compile(lambda x: op(x, *args)).plan(np.ones((2, 1, 3), np.uint32)).explain()
    except vyre.VyreError as error:
        outcome = str(error)
    assert id in outcome or " Fix: " in outcome


def test_a_layout_cannot_lose_elements(reference):
    squeeze = ops.get("tensor.squeeze")
    with pytest.raises(vyre.VyreError, match="turns the shape"):
        replace(squeeze, layout=squeeze.layout.replace("== 1", "== 2"))(np.ones((2, 3), np.uint32))
