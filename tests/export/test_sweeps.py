"""Each op that has passes or a layout, and random fused programs, through the export."""

import random

import numpy as np
import pytest

import vyre as xp
from tests.support.arrays import random_array
from tests.support.exports import case, differences
from vyre.calls.calling import queue
from vyre.spec.contracts import needs_domain
from vyre.spec.definition import BATCHED
from vyre_conform.cases import goldens, specialisations
from vyre_conform.library import STANDARD
from vyre_conform.reference import Refused
from vyre_ops._catalog import CATALOG

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reference")]
OPS = [
    op
    for op in CATALOG.specs()
    if (op.shaped or not op.elementwise) and not (op.replaced_by or needs_domain(op))
]
NEED_THEIR_SHAPES = [
    f"tensor.{name}" for name in "as_strided broadcast convolve matmul matmul_certified".split()
]


def chosen_goldens(op):
    """The largest result and the largest error, alone and in a batch, in the default types."""
    default = specialisations(op, exhaustive=False)[0]
    found = {}
    for golden in sorted(goldens.load(op, STANDARD), key=lambda each: each.case.nbytes):
        settings = golden.case.settings
        if {**settings, BATCHED: 0} == {**default, BATCHED: 0}:
            found[settings.get(BATCHED), isinstance(golden.outcome, Refused)] = golden.case
    return found


def with_unknown_rows(x):
    """The same array, whose first extent the data now decide."""
    flat = x.reshape(-1)
    return xp.ops.collection.filter(flat, xp.ones(flat.shape, dtype=bool)).reshape(-1, *x.shape[1:])


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.id)
def test_an_op_gives_pythons_bytes_with_known_and_unknown_lengths(op, tmp_path):
    cases = {}
    for (batched, fails), golden in chosen_goldens(op).items():
        named, arrays = golden.arguments(op), golden.arrays(op)

        def known(*given, named=named):
            return queue(
                op, (), named | {x.name: y for x, y in zip(op.inputs, given, strict=False)}
            )

        def unknown(first, *rest, known=known):
            return known(with_unknown_rows(first), *rest)

        cases[batched, fails, "known"] = case(known, *arrays, only_fails=fails)
        if arrays and op.id not in NEED_THEIR_SHAPES:
            cases[batched, fails, "unknown"] = case(unknown, *arrays, only_fails=fails)
    assert cases
    assert differences(cases, tmp_path) == {}


ELEMENTWISE = [
    lambda a, b: a + b,
    lambda a, b: a * b - 3,
    lambda a, b: xp.maximum(a, b),
    lambda a, b: xp.where(a < b, a, -b),
    lambda a, b: a // b,
    lambda a, b: abs(a) + b.astype("uint8"),
]
VIEWS = [
    lambda a: a[::-1],
    lambda a: a[:, ::-1],
    lambda a: a[:, 1:2],
    lambda a: a[:1],
    lambda a: a.T.reshape(a.shape),
    lambda a: a.max(axis=1, keepdims=True),
    lambda a: a.min(axis=0, keepdims=True),
]
ENDINGS = [
    lambda a, mask: a.T,
    lambda a, mask: a.max(),
    lambda a, mask: a[1:, 1::2],
    lambda a, mask: a[mask] + a[0, 0],
    lambda a, mask: a[mask[:, 0]] * a[0],
    lambda a, mask: a[mask][::-3],
]


def random_program(rng):
    steps = [
        (rng.choice(ELEMENTWISE), rng.randrange(k), rng.randrange(k), rng.choice([None, *VIEWS]))
        for k in range(2, rng.randint(4, 8))
    ]
    endings = rng.sample(ENDINGS, 2)

    def function(mask, *values):
        for combine, a, b, view in steps:
            values += (combine(values[a], view(values[b]) if view else values[b]),)
        return [end(value, mask) for end, value in zip(endings, values[-2:], strict=True)]

    return function


@pytest.mark.parametrize("seed", range(40))
def test_a_random_fused_program_gives_pythons_bytes(seed, tmp_path):
    rng = random.Random(seed)
    shape = rng.choice([(2, 3), (7, 5), (16, 8), (33, 67)])
    dtypes = rng.choices([np.int8, np.uint16, np.int32, np.uint32, np.int64, np.float32], k=2)
    dtypes[1] = dtypes[0] if np.result_type(*dtypes) == np.float64 else dtypes[1]
    values = [random_array(dtype, shape, seed + k) for k, dtype in enumerate(dtypes)]
    masks = [random_array(np.bool, shape, seed), np.zeros(shape, bool), np.ones(shape, bool)]
    calls = [(mask, *values) for mask in masks]
    function = random_program(rng)
    assert differences({seed: case(function, *calls[0], also=calls[1:])}, tmp_path) == {}
