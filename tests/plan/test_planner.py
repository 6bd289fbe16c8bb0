"""The planner rewrites only by proved laws, refuses unmet obligations, and says why."""

import json
from dataclasses import replace

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same, same_bits
from tests.support.specs import HEAD, load
from vyre import ops

A, B = random_array(np.uint32, (2, 6, 6))
FLOATS = np.array([1e8, -0.0, np.nan, 1], np.float32)
FIELD = vyre.domain("finite_field", p=65521)
PAIR_SUM = f"""{HEAD}archetype = "tensor"
types = {{ T = ["U32", "F32"] }}
contracts = {{ requires = ["add", "add.Associative"], provides = ["closure"] }}
kernel = "domain.add(a, domain.add(b, b))"
[signature]
inputs = ["T", "T"]
output = "T"
"""


def report(function, *args):
    return json.loads(vyre.compile(function).plan(*args).to_json())


def laws(function, *args):
    return [(each["law"], each["applied"]) for each in report(function, *args)["rewrites"]]


@pytest.mark.parametrize(
    ("function", "law"),
    [
        (lambda x, y: (x + 0) ^ y, "Identity"),
        (lambda x, y: x * 0 + y, "Absorbing"),
        (lambda x, y: (x ^ x) - y, "SelfInverse"),
        (lambda x, y: (x & x) + y, "Idempotent"),
        (lambda x, y: ~(~x) + y, "Involution"),
        (lambda x, y: x * y + y * x, "Commutative"),
        (lambda x, y: (x + 0xFFFFFFFF) + 2 - y, "Associative"),
    ],
)
def test_a_rewrite_names_its_law_and_changes_no_result(backend, function, law):
    assert laws(function, A, B) == [(law, True)]
    same(vyre.compile(function)(A, B), function(A, B))


def test_a_rewrite_keeps_a_broadcast_shape(reference):
    same(vyre.compile(lambda x, y: (x ^ x) & y)(A, B[0]), np.zeros_like(A))


def test_a_law_with_no_proof_for_this_kernel_is_not_used(reference):
    edited = replace(ops.get("tensor.add"), kernel="a + b + 1")
    assert laws(lambda x: edited(x, 0), A) == [("Identity", False)]
    same(vyre.compile(lambda x: edited(x, 0))(A), A + 1)


def test_floats_are_never_rewritten(backend):
    def function(x):
        return (x + 3.0) + 3.0, x * 1.0

    assert not any(applied for _, applied in laws(function, FLOATS))
    assert "could change the bits of F32" in vyre.compile(function).plan(FLOATS).explain()
    for ours, theirs in zip(vyre.compile(function)(FLOATS), function(FLOATS), strict=True):
        same_bits(ours, theirs)


def test_a_domain_is_rewritten_by_its_own_laws(reference):
    x = vyre.asarray(A, domain=vyre.domain("tropical"))
    assert laws(lambda x: x * 0, x) == [("Identity", True)]
    same(vyre.compile(lambda x: x * 0)(x).numpy(), A)


def test_an_operand_that_a_law_drops_still_raises_its_error(reference):
    broken = ops.tensor.index_select(vyre.asarray(A), [9])
    with pytest.raises(vyre.DataError):
        vyre.compile(lambda x: x * 0)(broken).numpy()


def test_division_in_a_ring_is_refused(reference):
    x = vyre.asarray(A, domain=vyre.domain("padic", p=5, k=8))
    with pytest.raises(vyre.VyreError, match=r"tensor\.div requires division, which padic"):
        vyre.compile(lambda x: (x + 1) / x).plan(x)


def test_reassociating_floats_is_refused(tmp_path, reference):
    op = load(tmp_path, PAIR_SUM)
    same(op(A, B), A + 2 * B)
    with pytest.raises(vyre.VyreError, match=r"requires add\.Associative, and reordering F32"):
        vyre.compile(op).plan(FLOATS, FLOATS)


def approximate(op):
    return replace(op, ulp=4, contracts=replace(op.contracts, provides=()))


@pytest.mark.parametrize(
    ("function", "x", "evidence"),
    [
        (ops.tensor.sum, A, "proved for the kernel of tensor.add@1 on U32"),
        (ops.tensor.sum, FLOATS, "rounds only once"),
        (lambda x: x @ x, FLOATS, "keeps to one order"),
        (lambda x: approximate(ops.get("tensor.matmul"))(x, x), FLOATS, "an error of 4 ULP"),
        (lambda x: ops.tensor.prod(vyre.asarray(x, domain=FIELD)), A, "tested, when it was"),
        (lambda x: ops.tensor.gather(x, x), A, "checked on the device"),
    ],
)
def test_each_obligation_has_its_evidence(reference, function, x, evidence):
    assert evidence in vyre.compile(function).plan(x).explain()


def test_the_report_has_steps_fusion_and_peak_memory(reference):
    found = report(lambda x, y: ops.tensor.sum((x * y + 1).T ^ y, 0), A, B)
    assert [(step["op"], step["behaviour"], step["fused"]) for step in found["steps"]] == [
        ("tensor.add@1", "pointwise", 1),
        ("tensor.transpose@1", "view", 0),
        ("tensor.sum@2", "reductive", 1),
    ]
    assert found["steps"][0]["peak_bytes"] == 3 * A.nbytes
    assert found["peak_bytes"] == max(step["peak_bytes"] for step in found["steps"])
    assert found["steps"][2]["calls"][1]["results"] == [{"name": "t4", "type": "U64[6]"}]


def test_the_report_names_the_variant_that_the_device_gets():
    class Fast:
        id, version, dispatch = "fast", "1", print
        limits = vyre.Limits(features=frozenset(["gpu"]))

    with vyre.use(Fast()):
        assert report(ops.tensor.matmul, A, B)["steps"][0]["variant"] == "tiles"


def test_a_repeated_call_sees_new_contents_numbers_backends_and_errors(backend, reference):
    with vyre.use(backend):
        x, y = vyre.asarray(A), vyre.asarray(B)
        for array, host, number in ((x, A, 1), (y, B, 1), (y, B, 2), (x[1:], A[1:], 2)):
            same(array + number, host + number)
        good, bad = (ops.tensor.index_select(x, [k]) for k in (0, 9))
        same(good + 1, A[:1] + 1)
        with pytest.raises(vyre.DataError):
            (bad + 1).numpy()
    with vyre.use("reference"), pytest.raises(vyre.VyreError, match="another backend"):
        x + 1


def test_a_repeated_call_with_keywords_is_bound_once_and_sees_their_values(backend, monkeypatch):
    reduce, flat = ops.collection.reduce, A.ravel()
    with vyre.use(backend):
        x = vyre.asarray(flat)
        for _ in range(2):
            assert ops.get("collection.reduce")(x, op="min").item() == flat.min()
            assert ops.get("collection.reduce")(x, op="max").item() == flat.max()
            assert reduce(x, dtype=np.uint64).item() == flat.sum(dtype=np.uint64)
            for cut in (4, 9):
                sums = np.add.reduceat(flat, [0, cut])
                same(reduce(x, offsets=(0, cut, 36)), sums)
                same(reduce(x, offsets=vyre.asarray([0, cut, 36], "int64")), sums)
        monkeypatch.delattr("vyre.calls.binding.by_name")
        assert reduce(x, dtype=np.uint64).item() == flat.sum(dtype=np.uint64)


def test_a_repeated_call_tells_keywords_apart_by_name_type_and_contents(backend):
    cut, flat = ops.get("tensor.slice"), A.ravel()
    named = type("Named", (), {})
    with vyre.use(backend):
        x = vyre.asarray(flat)
        for at, named.dtype in ((1, np.dtype("u8")), (2, np.dtype("i8"))):
            same(cut(x, start=at), flat[at:])
            same(cut(x, stop=at), flat[:at])
            same(cut(x, start=vyre.asarray(at)), flat[at:])
            same(ops.tensor.astype(x, named), flat.astype(named.dtype))
        with pytest.raises(vyre.VyreError, match="start"):
            cut(x, start=True)
