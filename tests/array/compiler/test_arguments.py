"""Arguments and results of a compiled function behave as those of the eager one."""

from collections import OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass, field

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from tests.support.compiling import agree, counted
from vyre import ops


@pytest.fixture
def x(reference):
    return vyre.asarray(np.arange(1, 5))


@pytest.mark.parametrize(
    "function",
    [
        lambda items: items + items,
        lambda items: 2 * items,
        lambda items: items,
        lambda items: items[1:],
        lambda items: items[0] + 200,
        lambda items: sum(items) * 2**62,
        lambda items: items in ([200, 100], b"\xc8d"),
        lambda items: items.index(100),
        lambda items: isinstance(items, list | bytes),
    ],
)
@pytest.mark.parametrize("kind", [list, bytes])
def test_a_list_or_bytes_keeps_pythons_operators(reference, function, kind):
    compiled = vyre.compile(function)
    for items in (kind([200, 100]), kind([100, 7])):
        actual, expected = compiled(items), function(items)
        assert (type(actual), actual) == (type(expected), expected)


@pytest.mark.parametrize("items", [[200, 100], b"\xc8d"])
def test_a_list_or_bytes_that_is_made_an_array_has_an_arrays_operators(reference, items):
    def doubled(items):
        return vyre.asarray(items) * 2

    same(vyre.compile(doubled)(items), doubled(items).numpy())


def test_a_list_or_bytes_that_goes_to_an_op_is_data(x):
    compiled, traces = counted(lambda x, items, text: (x - items, ops.hash.crc32(text)))
    for k in range(3):
        total, crc = compiled(x, [k] * 4, bytes([k]))
        assert (total.tolist(), crc.item()) == ((x - k).tolist(), ops.hash.crc32(bytes([k])))
    assert len(traces) == 1


def test_a_16_bit_array_wraps_as_in_numpy(reference):
    def function(a):
        return a + a

    agree(vyre.compile(function), function, np.uint16([40000]))


def test_a_change_to_an_argument_reaches_the_caller(x):
    @dataclass
    class Totals:
        total: object
        steps: int = 0

    @vyre.compile
    def accumulate(x, totals, table, log):
        totals.total, totals.steps = totals.total + x, totals.steps + 1
        table["total"] = table["total"] + x
        log.append(totals.steps)

    @vyre.compile
    def increment(host):
        host += 1

    totals, table, log, host = Totals(x), {"total": x}, [], np.zeros(2, np.int64)
    for _ in range(3):
        accumulate(x, totals, table, log)
        increment(host)
    assert totals.total.tolist() == table["total"].tolist() == [4, 8, 12, 16]
    assert (totals.steps, log, host.tolist()) == (3, [1, 2, 3], [3, 3])
    with pytest.raises(vyre.VyreError, match=r"changes an argument in place.*Fix: "):
        increment.plan(host)


def test_a_function_is_refused_rather_than_repeat_a_side_effect(x):
    calls = [0]

    @vyre.compile
    def function(table):
        calls[0] += 1
        table["x"] = table["x"] + 1

    with pytest.raises(vyre.VyreError, match=r"has other side effects\. Fix: "):
        function({"x": x})
    assert calls == [1]


def test_a_dict_subclass_keeps_its_class_and_state(x):
    class Scaled(dict):
        def __getitem__(self, key):
            return super().__getitem__(key) * self.scale

    def function(table):
        return table["x"] + table["y"]

    compiled, table = vyre.compile(function), Scaled(x=x, y=1)
    for table.scale in (2, 3):
        agree(compiled, function, table)
    for default in (lambda: 1, lambda: 2):
        agree(compiled, function, defaultdict(default, x=x))
    result = vyre.compile(lambda x: OrderedDict(b=x + 1, a=x))(x)
    assert (type(result), list(result), result["b"][0].item()) == (OrderedDict, ["b", "a"], 2)


def test_a_hashable_argument_cannot_hide_state(x):
    class Named:
        def __eq__(self, other):
            return True

        def __hash__(self):
            return 0

    compiled, named = vyre.compile(lambda x, named: x * named.scale), Named()
    for named.scale in (2, 3):
        assert compiled(x, named)[0].item() == named.scale


def test_the_methods_of_a_container_of_arrays_are_guarded(x):
    class Pair(namedtuple("Pair", "left right")):
        def combined(self):
            return self.left + self.right

    compiled = vyre.compile(lambda pair: pair.combined())
    assert compiled(Pair(x, x))[0].item() == 2
    Pair.combined = lambda self: self.left - self.right
    assert compiled(Pair(x, x))[0].item() == 0


def test_an_array_that_is_passed_twice_is_one_object(x):
    def function(a, b):
        return a + b + (a is b)

    compiled = vyre.compile(function)
    for other in (x + 0, x, x + 1):
        agree(compiled, function, x, other)


def test_a_container_may_hold_itself(x):
    @dataclass
    class Node:
        value: object
        children: list = field(default_factory=list)

    node = Node(x)
    node.children.append(node)
    compiled = vyre.compile(lambda node: node.value + node.children[0].value)
    for node.value in (x, x + 1):
        same(compiled(node), (node.value * 2).numpy())


@pytest.mark.parametrize(
    ("make", "spoil"),
    [
        (lambda: [[1, 2]], lambda made: made[0].clear()),
        (lambda: {"k": {1}}, lambda made: made["k"].clear()),
        (lambda: bytearray(b"ab"), bytearray.clear),
        (lambda: np.ones(1), lambda made: made.fill(0)),
    ],
)
def test_calls_share_no_mutable_result(x, make, spoil):
    compiled = vyre.compile(lambda x: (x + 1, make()))
    for _ in range(3):
        made = compiled(x)[1]
        assert made == make()
        spoil(made)
