"""An exported function gives Python's bytes, and Python's errors, in Node.js on Dawn."""

import re
from functools import partial

import lz4.block
import numpy as np
import pytest
from ml_dtypes import bfloat16

import vyre as xp
from tests.support.arrays import random_array
from tests.support.exports import case, differences
from tests.support.sweeps import slow
from tests.support.texts import mixed
from vyre import ops
from vyre.ir.types import TYPE_NAMED
from vyre_tools.bench.sweep import transformers

C, T = ops.collection, ops.tensor
SMALL = 1 << 12
WORDS = random_array(np.int32, 3000)
DIGITS = np.arange(24, dtype=np.int32) * 7 % 10


@pytest.fixture
def agree(tmp_path):
    def check(backend="reference", **cases):
        with xp.use(backend):
            assert differences(cases, tmp_path) == {}

    return check


def lz4_batch(records):
    blocks = [lz4.block.compress(each, store_size=False) for each in records]
    return b"".join(blocks), [*map(len, records)], np.cumsum([0, *map(len, blocks)])


def decompress(block, sizes, offsets):
    return ops.compression.lz4(block, sizes, offsets=offsets)


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "backend"), [(0.004, "reference"), (0.15, "cpu")])
def test_a_transformer_block(agree, scale, backend):
    *weights, x, places = next(transformers.tasks(scale)).operands()
    with xp.use(backend):
        captured = [*map(xp.asarray, weights)]
    block = partial(transformers._one_block, transformers._Vyre(xp), captured)
    agree(backend, block=case(block, x, places, also=[(x[::-1] * 50, places[::-1])]))


@pytest.mark.parametrize("count", [3000, slow(1_000_003)])
def test_a_sort(agree, count):
    x = random_array(np.int32, count)
    agree("cpu" if count > 3000 else "reference", sort=case(xp.sort, x, also=[(x % 5,)]))


@pytest.mark.slow
@pytest.mark.parametrize(("size", "backend"), [(600, "reference"), (1_000_000, "cpu")])
def test_an_lz4_batch_of_any_length(agree, size, backend):
    text = mixed(size)
    block, sizes, offsets = example = lz4_batch([text, text[:90], b""])
    others = [
        lz4_batch([text[size // 3 :]]),
        # These outgrow the first estimate of the result.
        lz4_batch([bytes(20 * size), b"ab" * size]),
        lz4_batch([]),
        (block, [sizes[0], 91, 0], offsets),
        (block[:-40], sizes, offsets),
        (block, sizes[:2], offsets),
    ]
    others = [(a, np.int64(b), c) for a, b, c in others]
    agree(backend, lz4=case(decompress, *example, also=others))


def test_every_type_goes_in_and_out(agree):
    arrays = [random_array(type.dtype, 7) for type in TYPE_NAMED.values()]
    agree(views=case(lambda *given: [each[1:6] for each in given], *arrays))


@pytest.mark.slow
def test_every_type_is_computed_with(agree):
    def compute(x, y, mask):
        return xp.where(mask, x * y + x, y[::-1]), x[mask]

    def arguments(dtype):
        return *random_array(dtype, (2, 37)), random_array(np.bool, 37)

    agree(**{name: case(compute, *arguments(x.dtype)) for name, x in TYPE_NAMED.items()})


def test_views_nested_results_constants_and_scalars(agree):
    with xp.use("reference"):
        table = xp.asarray(DIGITS.reshape(4, 6)).T
    wide = np.int64(-(2**62) - 12345)

    def function(x, k):
        y = x.reshape(6, 4) * table + k
        return {"y": y, "views": (y.T, y[1], [x, table])}, y, (y + wide)[0, 0], y[:0]

    agree(nested=case(function, DIGITS, np.int32(5), also=[(-DIGITS, np.int32(-9))]))


def test_lengths_that_the_data_decide_reach_later_ops(agree):
    def function(x, least):
        kept = x[x >= least]
        return kept, kept * 2 + least, kept.reshape(-1, 2)

    few = np.arange(24, dtype=np.int32)
    also = [(few, np.int32(least)) for least in (0, 21, 22, 23, 24)]
    agree(filter=case(function, DIGITS, np.int32(3), also=also))


OF_A_SELECTION = {
    "sum": lambda x: x.sum(),
    "float_sum": lambda x: x.astype("float32").sum(),
    "mean": lambda x: xp.mean(x.astype("float32")),
    "max": lambda x: x.max(),
    "argmin": lambda x: x.argmin(),
    "any": lambda x: xp.any(x > 30),
    "reduce": lambda x: C.reduce(x * x + 1),
    "sort": lambda x: xp.sort(-x),
    "scan": C.scan,
    "unique": lambda x: xp.unique_values(x % 5),
    "again": lambda x: x[x % 2 == 0],
    "first": lambda x: x[0],
    "slices": lambda x: (x[:3], x[-2:], x[::-2], x[5:-1:3], x[3:0:-1]),
    "differences": lambda x: x[1:] - x[:-1],
    "centred": lambda x: x - x.min(),
    "mismatch": lambda x: x + x[x > 2997],
    "with_fixed": lambda x: x + xp.asarray([1, 2]),
    "concat": lambda x: xp.concat([x, xp.asarray(DIGITS), x]),
    "outer": lambda x: x[:, None] * xp.asarray(DIGITS[:3]),
    "pairs": lambda x: x.reshape(-1, 2).sum(axis=1),
    "transpose": lambda x: x.reshape(-1, 2).T,
    "gather": lambda x: C.gather(xp.asarray(DIGITS), x % 30),
    "lookup": lambda x: xp.searchsorted(x, xp.asarray(DIGITS) * 130),
    "softmax": lambda x: T.softmax(x.astype("float32") / 1000),
    "lengths": lambda x: C.filter(x, (x > 2998)[1:]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_A_SELECTION)
def test_an_op_takes_a_length_that_the_data_decide(agree, name):
    def function(x, least):
        return OF_A_SELECTION[name](x[x >= least])

    x = np.arange(3000, dtype=np.int32)
    calls = [(x, np.int32(least)) for least in (2990, 0, 1001, 2930, 2998, 2999, 3000)]
    agree("cpu", selection=case(function, *calls[0], also=calls[1:]))


@pytest.mark.slow
def test_masks_pick_rows_and_positions(agree):
    rows = random_array(np.int32, (500, 6))
    also = [(abs(rows >> 1),), (-abs(rows >> 1),)]
    agree(
        "cpu",
        rows=case(lambda x: x[x[:, 0] > 0], rows, also=also),
        columns=case(lambda x: x[x[:, 0] > 0].sum(axis=0), rows, also=also),
        product=case(lambda x: x[x[:, 0] > 0] @ x[:6], rows, also=also),
        nonzero=case(lambda x: xp.nonzero(x > 0), rows, also=also),
        estimate=case(
            xp.nonzero, np.eye(1, 90_000, dtype=bool)[0], also=[(np.ones(90_000, bool),)]
        ),
        counts=case(lambda x: xp.unique_counts(x >> 28), rows, also=also),
    )


def test_bad_data_raise_pythons_errors(agree):
    def function(x, index):
        return C.gather(x, index)

    index = np.arange(2500, dtype=np.int32)
    bad = [
        (WORDS[:1000], np.where(index == at, -7, index % 9).astype(np.int32)) for at in (3, 2400)
    ]
    agree(windows=case(function, WORDS[:1000], index % 9, also=bad, binding_bytes=SMALL))


def test_an_example_that_grows_past_one_binding_still_runs(agree):
    def function(data):
        return ops.hash.fnv1a32(data), data.astype("int32")

    agree(widened=case(function, random_array(np.uint8, SMALL // 2), binding_bytes=SMALL))


@pytest.mark.slow
def test_arrays_past_one_binding_are_cut_as_in_python(agree):
    matrix, bad = WORDS.reshape(60, 50), np.zeros((60, 50), np.int32)
    bad[47, 3] = -1
    small = partial(case, binding_bytes=SMALL)
    agree(
        "cpu",
        constant=small(lambda x: x ^ WORDS, WORDS[::-1]),
        sum=small(lambda x: (x.sum(), x.sum(axis=0), x.T), matrix),
        product=small(lambda x: x @ x.T, matrix),
        pages=small(lambda i: C.gather(WORDS, i), DIGITS * 300, also=[(DIGITS * 400,)]),
        power=small(lambda x, y: x.T**y.T, matrix, bad * 0, also=[(matrix, bad)]),
        halves=small(lambda x, i: T.gather(x, i, 1), matrix, bad * 0, also=[(matrix, bad * 99)]),
    )


@pytest.mark.slow
def test_a_constant_past_the_real_binding(agree):
    table = np.arange(35_000_000, dtype=np.uint32)
    places = np.uint32([0, 33_554_431, 33_554_432, 34_999_999])
    agree(
        "cpu",
        table=case(lambda i: C.gather(table, i), places, also=[(places + 1,)]),
        argument=case(lambda x: x ^ 0x55, table),
    )


@pytest.mark.slow
def test_a_pass_of_more_workgroups_than_a_dimension_holds(agree, tmp_path):
    x = random_array(np.uint32, 20_000_000)
    agree("cpu", sums=case(lambda x: C.scatter_add(x, x % 1000, 1000), x))
    plan = (tmp_path / "0/plan.json").read_text()
    assert max(map(int, re.findall(r'"groups":(\d+)', plan))) > 65_535


@pytest.mark.slow
def test_passes_that_the_data_repeat(agree):
    nodes = 300
    offsets, sources = np.arange(nodes + 1, dtype=np.uint32), np.uint32([0])
    ring = np.roll(offsets[:-1], -1)
    also = [(offsets, ring // 2, sources), (offsets, ring + 1, sources)]
    agree("cpu", bfs=case(ops.graph.bfs, offsets, ring, sources, also=also))


@pytest.mark.slow
def test_bytes_of_any_length_go_from_op_to_op(agree):
    def function(block, sizes, offsets):
        data, starts = decompress(block, sizes, offsets)
        return ops.hash.sha256(data, offsets=starts), ops.hash.crc32(data)

    text = mixed(30_000)
    agree(
        "cpu",
        hashes=case(function, *lz4_batch([text[:50]]), also=[lz4_batch([text, b"", text[7:]])]),
        base64=case(ops.decode.base64, b"YQ==", also=[(b"dnlyZQ==",), (b"",), (b"dn*yZQ==",)]),
    )


@pytest.mark.slow
def test_domains_and_halves(agree):
    field = xp.domain("finite_field", p=65521)
    halves = random_array(bfloat16, (2, 9, 9))

    def algebra(x):
        a = xp.asarray(x, domain=field)
        return T.det(a), T.rank(a), T.solve(a, a[0]), T.inv(a), T.ntt(a)

    square = WORDS[:16].reshape(4, 4)
    agree(
        algebra=case(algebra, square, also=[(square * 0,)]),
        field=case(lambda x: 1 / xp.asarray(x, domain=field), DIGITS + 1, also=[(DIGITS,)]),
        halves=case(lambda a, b: a @ b, *halves),
    )
