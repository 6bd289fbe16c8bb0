"""vyre.compile gives what the plain function gives, in fewer passes."""

import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.conftest import SMALL_BINDING, open_backend
from tests.support.arrays import random_array, same
from tests.support.compiling import Traces
from tests.support.sweeps import examples
from vyre import ops

A, B = random_array(np.uint32, (2, SMALL_BINDING // 2 + 3))


def steps(function, *args):
    return [
        line.partition(": ")[2]
        for line in function.plan(*args).explain().splitlines()
        if line.startswith("step")
    ]


def test_a_chain_is_one_pass(windowed):
    @vyre.compile
    def f(x, y):
        return ops.primitive.bitwise.popcount(x ^ y) + 1

    expected = np.bitwise_count(A ^ B).astype(np.uint32) + 1
    assert isinstance(f(A, B), np.ndarray)
    assert isinstance(f(vyre.asarray(A), y=B), vyre.Array)
    same(f(A, B), expected)
    assert f.plan(A[:5], B[:5]).explain().splitlines() == [
        "arg0: U32[5]",
        "arg1: U32[5]",
        "step 1: 3 ops fused into one pass",
        "    pointwise, variant portable, 60 bytes in use",
        "    t0: U32[5] = tensor.xor(arg0, arg1)",
        "    t1: U32[5] = primitive.bitwise.popcount(t0)",
        "    t2: U32[5] = tensor.add(t1, 1)",
        "        needs add: integer has it",
        "return t2",
        "peak memory: 60 bytes",
    ]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            lambda x, y: ops.collection.reduce(~x + 1 - y),
            lambda x, y: (~x + 1 - y).sum(),
        ),
        (lambda x, y: ops.collection.reduce(x | y | 1, "min"), lambda x, y: (x | y | 1).min()),
        (lambda x, y: ops.collection.reduce(x <= y, "count"), lambda x, y: (x <= y).sum()),
        (
            lambda x, y: ops.collection.reduce(x.astype(np.int64) - y.astype(np.int64) + 1),
            lambda x, y: (x.astype(np.int64) - y + 1).sum(),
        ),
    ],
)
def test_a_chain_runs_inside_a_closing_reduction(windowed, ours, theirs):
    f = vyre.compile(ours)
    for size in (1, 1027, len(A)):
        assert f(A[:size], B[:size]) == theirs(A[:size], B[:size])
    assert f(A[:301, None], B[:97]) == theirs(A[:301, None], B[:97])
    (step,) = steps(f, A, B)
    assert step.endswith("fused into the loads of collection.reduce")


def test_a_value_with_several_users_or_another_shape_gets_its_own_step(reference):
    @vyre.compile
    def f(x, y):
        shared = x * y
        x - y
        return {
            "scaled": shared - ops.collection.reduce(shared, "max") // 2,
            "rest": [shared, x, 7],
        }

    assert steps(f, A, B) == ["one pass", "collection.reduce", "one pass", "one pass"]
    result = f(A, B)
    same(result["scaled"], A * B - (A * B).max() // 2)
    for ours, theirs in zip(result["rest"], (A * B, A, 7), strict=True):
        same(ours, theirs)


def test_more_operands_than_a_pass_can_bind_and_more_ops_than_a_chain_holds(backend):
    rows = random_array(np.uint32, (40, 100))
    f = vyre.compile(lambda *xs: sum(x * 3 for x in xs))
    same(f(*rows), (rows * 3).sum(axis=0, dtype=np.uint32))


def test_it_is_traced_once_for_each_shape_type_and_constant(reference):
    seen = Traces()

    @vyre.compile
    def f(x, k):
        seen.append(k)
        return x + k

    for x, k in (
        (A, 1),
        (B, 1),
        (A, 2),
        (A, True),
        (A[:3], 1),
        (A, np.uint32(5)),
        (A, np.uint32(6)),
    ):
        same(f(x, k), x + k)
    assert len(seen) == 5


def test_captured_arrays_nested_functions_and_methods(reference):
    table, resident = A[:4].copy(), vyre.asarray(B[:4])
    inner = vyre.compile(lambda x: x ^ table)

    class Mixer:
        @vyre.compile
        def mix(self, x):
            return inner(x + resident) * 2

    same(Mixer().mix(A[4:8]), (A[4:8] + B[:4] ^ table) * 2)


@dataclass
class Layer:
    weights: object
    bias: object = field(init=False, default=0)

    def __post_init__(self):
        self.shift = len(self.weights) - 4

    @vyre.compile
    def apply(self, x):
        return x * self.weights + self.bias >> self.shift


def test_a_method_sees_its_object_change(reference):
    layer = Layer(A[:4])
    for layer.weights, layer.bias in ((A[:4], 0), (B[:4], 0), (B[:4], 1), (B[:4], A[4:8])):
        same(layer.apply(A[:4]), A[:4] * layer.weights + layer.bias)
    layer.shift = 1
    same(layer.apply(A[:4]), A[:4] * layer.weights + layer.bias >> 1)
    assert "tensor.mul" in layer.apply.plan(A[:4]).explain()
    same(pickle.loads(pickle.dumps(layer.apply))(A[:4]), layer.apply(A[:4]))

    class Plain:
        def __init__(self):
            self.step = 1

        @vyre.compile
        def advance(self, x):
            return x + self.step

    plain, call = Plain(), vyre.compile(lambda x, method: method(x))
    for plain.step, layer.bias in ((1, 1), (2, 1), (2, 3)):
        same(plain.advance(A[:4]), A[:4] + plain.step)
        same(call(A[:4], plain.advance), A[:4] + plain.step)
        same(call(A[:4], layer.apply), A[:4] * layer.weights + layer.bias >> 1)
    for op in (ops.tensor.add, ops.get("tensor.add")):
        same(vyre.compile(lambda x, op: op(x, x))(A, op), A + A)


def test_lists_and_wider_arrays_convert_as_they_do_outside(reference):
    f = vyre.compile(lambda x: ops.primitive.bitwise.popcount(x))
    assert f([7, 8]).tolist() == [3, 1]
    with pytest.raises(vyre.DataError):
        f([7, -8])


def test_a_traced_array_has_no_values(reference):
    leaked = []
    with pytest.raises(vyre.VyreError, match="has no values"):
        vyre.compile(lambda x: leaked.append(x) or (x if ops.collection.reduce(x) > 0 else -x))(A)
    with pytest.raises(vyre.VyreError, match="another call"):
        vyre.compile(lambda x: x + leaked[0])(A)


UNARY = [
    lambda x: ~x,
    lambda x: x >> 3,
    lambda x: x.astype(np.uint8).astype(np.int32),
    lambda x: x // -7,
]
BINARY = [
    lambda x, y: x + y,
    lambda x, y: x * y,
    lambda x, y: x % y,
    lambda x, y: (x < y).astype(np.int32),
]


@examples(40)
@given(
    st.lists(
        st.tuples(st.integers(0, 7), st.integers(0, 99), st.integers(0, 99)),
        min_size=1,
        max_size=12,
    )
)
def test_random_graphs_equal_numpy(recipe):
    def f(*values):
        for kind, left, right in recipe:
            x, y = values[left % len(values)], values[right % len(values)]
            values += (UNARY[kind](x) if kind < 4 else BINARY[kind - 4](x, y),)
        return values[-1], values[len(values) // 2]

    args = [random_array(np.int32, shape) for shape in ((5, 300), (300,), (5, 1))]
    with vyre.use(open_backend("reference", 4096)), np.errstate(all="ignore"):
        for ours, theirs in zip(vyre.compile(f)(*args), f(*args), strict=True):
            same(ours, theirs)


@dataclass
class Pair:
    left: object
    right: object


@vyre.compile
def swapped(pair, extras):
    return Pair(pair.right + extras[0], pair.left + vyre.asarray(np.uint32(1)))


def test_containers_go_in_and_out_on_any_backend_and_the_function_pickles(backend):
    result = pickle.loads(pickle.dumps(swapped))(Pair(A, B), [A])
    same(result.left, B + A)
    same(result.right, A + 1)


def test_a_chain_holds_few_loops(reference):
    f = vyre.compile(lambda x: x**3 % 5 + x**4 + x**5 + x**6 + x**7)
    assert len(steps(f, A)) > 1
    same(f(A), A**3 % 5 + A**4 + A**5 + A**6 + A**7)
