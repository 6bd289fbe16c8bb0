"""Holding a call through the runtime to the op's reference, and damaging input."""

import numpy as np
from hypothesis import strategies as st

from vyre import ops
from vyre.ir.types import type_of
from vyre_conform import cases
from vyre_conform.cases.comparison import agree, difference
from vyre_conform.library import STANDARD
from vyre_conform.reference import Refused, find_reference


def as_bytes(data):
    return np.frombuffer(data, np.uint8)


def batch(records, margin=b"?"):
    """Data and offsets that start past a margin."""
    return as_bytes(margin + b"".join(records) + margin), np.cumsum(
        [len(margin), *map(len, records)]
    )


def agrees(id, *arrays, **named):
    """Gives the outcome, having checked that it is the reference's."""
    op = ops.get(id)
    values = {p.name: named.get(p.name, p.default) for p in op.parameters if p.kind == "value"}
    settings = {name: value for name, value in named.items() if name not in values}
    settings |= {"batched": len(arrays) == len(op.inputs)} if op.offsets else {}
    for port, array in zip(op.inputs, arrays, strict=False):
        settings |= {port.type: type_of(array.dtype)} if port.type in op.types else {}
    case = cases.Case(op.settle(settings), (), values).holding(arrays)
    expected = cases.expect(op, find_reference(op, STANDARD), case)
    results = cases.call(op, arrays, named)
    actual = results if isinstance(results, Refused) else tuple(each.tobytes() for each in results)
    if not agree(op, find_reference(op, STANDARD), case, actual, expected):
        raise AssertionError(
            f"{id} {difference(op, find_reference(op, STANDARD), case, actual, expected)}"
        )
    return actual


@st.composite
def damaged(draw, valid):
    """What `valid` draws, with a few bytes changed, dropped or added, or cut short."""
    data = bytearray(draw(valid))
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.sampled_from([0, 1, 1, 1, 2, len(data)]))] = draw(
            st.binary(max_size=2)
        )
    return bytes(data)
