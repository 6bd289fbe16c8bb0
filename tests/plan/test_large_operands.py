"""No op is limited by the size of a binding: pages, windows and cuts change no result."""

import json

import numpy as np
import pytest

import vyre
from tests.conftest import SMALL_BINDING
from tests.support.arrays import random_array, same, same_bits
from tests.support.launches import launches, narrow_reference
from vyre import ops

T, C = ops.tensor, ops.collection


def floats(*shape):
    return np.random.default_rng(3).standard_normal(shape, np.float32)


def positions(count, extent):
    return (random_array(np.uint32, count, 5) % extent).astype(np.int32)


def calls(n):
    """Calls whose largest arrays have 64 * n elements."""
    x, w, small = random_array(np.uint32, (n, 64)), random_array(np.uint32, (n, 64), 1), 40
    flat, along = x.ravel(), positions((n, 64), 64)
    return {
        "transposed copy": (lambda x: x.T, x),
        "transposed chain": (lambda x, w: x.T * w.T + x.T[:, :1], x, w),
        "transposed bytes": (lambda x: x.T, x.view(np.uint8)),
        "one array twice, by rows": (lambda p: p[p], positions(min(64 * n, 6000), 999)),
        "one array twice, along": (lambda p: T.gather(p, p, 0), along),
        "one array twice, joined": (lambda x: T.concat([x, x]), flat),
        "one array twice, multiplied": (lambda x: x @ x, flat[: 96 * 96].reshape(96, 96)),
        "stepped": (lambda x: x[::-3, 1:] + 1, x),
        "outer product": (lambda a, b: a[:, None] * b, x[:, 0], x[0]),
        "concat of rows": (lambda x, w: T.concat([x, w]), x, w),
        "concat of columns": (lambda x, w: T.concat([x, w[:, :3]], 1), x, w),
        "flat concat": (lambda x: T.concat([x, x[:5]]), flat),
        "x @ w.T": (lambda x, w: x @ w.T, x[:3], w),
        "tall product": (lambda x, w: x @ w, x, w[:64, :small]),
        "stacked product": (lambda x, w: x @ w, x.reshape(-1, 1, 8, 8), w[:2].reshape(2, 8, 8)),
        "softmax": (T.softmax, floats(n, 64)),
        "softmax of columns": (lambda x: T.softmax(x, 0), floats(64, n)),
        "layer_norm": (T.layer_norm, floats(n, 64), floats(64), floats(64)),
        "sums of rows": (lambda x: T.sum(x.reshape(-1, 2), 1), x),
        "sums of columns": (lambda x: T.sum(x.reshape(2, -1), 0), x),
        "exact sums": (lambda x: T.sum(x, 1, keepdims=True), floats(n, 64)),
        "sums of a view": (lambda x: T.sum(x.T, 1), x),
        "argmax": (lambda x: T.argmax(x.reshape(-1, 4), 1), x),
        "distances": (lambda a, b: T.sum((a[:, None] ^ b) & 7, -1), x[: n // 8, :8], w[:64, :8]),
        "rows of a table": (lambda x, i: x[i], x, positions(small, n)),
        "many rows": (lambda x, i: x[i], x[:small], positions(n, small)),
        "columns": (lambda x, i: x[:, i], x, positions(small, 64)),
        "gather along": (lambda x, i: T.gather(x, i, 1), x, along),
        "scatter along": (lambda x, i, w: T.scatter(x, i, w, 1), x, along, w),
        "index_add": (lambda x, i, w: T.index_add(x, i, w), x, positions(small, n), w[:small]),
        "flat gather": (C.gather, flat, positions(small, flat.size)),
        "flat scatter": (
            lambda v, i: C.scatter(v, i, flat.size),
            flat[:small],
            positions(small, flat.size),
        ),
        "scatter_add": (
            lambda v, i: C.scatter_add(v, i, flat.size),
            flat[:small],
            positions(small, flat.size),
        ),
        "bincount": (lambda i: C.bincount(i, flat.size), positions(small, flat.size)),
        "nonzero": (lambda x: T.nonzero(x & 15 == 0), x),
        "mask": (lambda x: x[x & 1 == 1], x),
    }


PAST_A_BINDING = calls(SMALL_BINDING // 256 + 48)
READ_ANYWHERE = ("flat gather", "flat scatter", "scatter_add", "bincount", "nonzero")
"""These have no independent axis, so all the bindings of a pass are their limit."""
PAST_ALL_BINDINGS = calls(200)


def check(function, *hosts):
    with vyre.use("reference"):
        expected = function(*map(vyre.asarray, hosts)).numpy()
    arrays = [*map(vyre.asarray, hosts)]
    same_bits(function(*arrays).numpy(), expected)
    return arrays, expected


@pytest.mark.parametrize("name", PAST_A_BINDING)
def test_operands_and_results_may_be_past_one_binding(name):
    with vyre.use(vyre.backends.reference.ReferenceBackend(SMALL_BINDING)):
        function, *hosts = PAST_A_BINDING[name]
        arrays, expected = check(function, *hosts)
        same_bits(vyre.compile(function)(*arrays).numpy(), expected)
        same_bits(vyre.compile(function)(*hosts), expected)


@pytest.mark.parametrize("name", ["transposed chain", "x @ w.T", "rows of a table", "flat scatter"])
def test_devices_load_store_and_update_pages(windowed, name):
    check(*PAST_A_BINDING[name])


@pytest.mark.slow_for("softmax of columns", "one array twice, multiplied")
@pytest.mark.parametrize("name", [x for x in PAST_ALL_BINDINGS if x not in READ_ANYWHERE])
def test_they_may_be_past_all_the_bindings_of_a_pass(name):
    # The counts of a radix sort take several of these tiny bindings, however few the keys are.
    with vyre.use(narrow_reference(16 if name == "index_add" else 8)):
        function, *hosts = PAST_ALL_BINDINGS[name]
        arrays, expected = check(function, *hosts)
        same_bits(vyre.compile(function)(*arrays).numpy(), expected)


def test_a_table_past_a_binding_is_read_in_place():
    table, rows = random_array(np.uint32, (64, 64)), np.int32([63, 0, 17])
    with vyre.use(narrow_reference(16)):
        w, x, index = map(vyre.asarray, (table, table[:2], rows))
        with launches() as found:
            picked, product = T.index_select(w, index), x @ w.T
        assert len(found) == 2
        same(picked, table[rows])
        same(product, table[:2] @ table.T)


def test_a_bad_index_is_named_at_its_place_in_the_whole_call():
    x, index = random_array(np.uint32, (200, 64)), positions((200, 64), 64)
    index[150, 7] = 64
    with vyre.use(narrow_reference(8)), pytest.raises(vyre.DataError, match="index 64") as caught:
        T.gather(x, index, 1)
    assert caught.value.offset == 150 * 64 + 7


def test_a_reduction_of_over_four_billion_elements_never_counts_them_all():
    ones = vyre.compile(lambda x: T.sum(T.broadcast(x, (1 << 20, 1 << 13)), 0))
    with vyre.use("reference"):
        report = json.loads(ones.plan(np.ones(1 << 13, np.uint8)).to_json())
    counted = [each["parameters"] for each in report["commands"] if "tensor.sum" in str(each)]
    assert max(each["lines"] * each["extent"] for each in counted) < 1 << 32


@pytest.mark.parametrize("name", READ_ANYWHERE)
def test_what_no_plan_can_run_is_refused_with_the_limit(name):
    function, *hosts = calls(400)[name]
    with (
        vyre.use(narrow_reference(8)),
        pytest.raises(vyre.Unsupported, match="8 bindings of 4,096"),
    ):
        function(*hosts)


def test_a_plan_that_cannot_run_says_why():
    function, *hosts = PAST_ALL_BINDINGS["flat gather"]
    with vyre.use(narrow_reference(8)), pytest.raises(vyre.Unsupported, match="8 bindings"):
        vyre.compile(function).plan(*hosts).explain()
