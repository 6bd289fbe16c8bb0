"""A compiled function writes to Arrays, and shares their memory, as the plain function does."""

import numpy as np
import pytest

import vyre
from tests.support.compiling import Traces


def matrix():
    return vyre.asarray(np.arange(12).reshape(3, 4))


def stencil(x, y):
    x[1:] += y[:-1]
    x[0, 0] = x[2, 1]
    return x * 2


def through_a_reshape(x, y):
    x.reshape(-1)[::5] = y[0, :3]
    return x.T


def local(x, y):
    z = x + y
    row = z[1]
    z[z > 9] = 0
    z[[0, 2]] -= 1
    return z, row, z


def views_and_copies(x, y):
    return x, y[1], x + 0, x + 0, x.T.reshape(-1), x.copy()


def made_inside(x, y):
    total = vyre.asarray(np.zeros((2, 4), np.int64))
    total[0] += x[0]
    total[1, 1] += 3
    return total


def through_a_picked_row(x, y):
    row = x[x[:, 0].argmax()]
    row *= 0
    return y * 1


def a_picked_row_after_a_write(x, y):
    row = x[x[:, 0].argmin()]
    x += 9
    return row * 1


def picked_rows(x, y):
    return x[x[:, 0].argmin()], (y + 1)[x[0, 0] % 3]


def through_a_transposed_reshape(x, y):
    x.T.reshape(-1)[0] = 9
    return y.T.reshape(-1)


def views_of_a_reshape(x, y):
    flat = x.reshape(-1)
    return flat, flat[:2], flat


def observed(function, arguments):
    """Returns all the values that can be seen after a call, and after a write to each result."""
    seen = []
    for _ in range(3):
        base, other = matrix(), matrix() + 1
        results = function(*arguments(base, other))
        results = results if isinstance(results, tuple) else (results,)
        for k, each in enumerate((base, *results)):
            seen.append([array.tolist() for array in (base, other, *results)])
            each[(-1,) * each.ndim] = -k
    return seen


@pytest.mark.parametrize(
    "arguments",
    [
        lambda a, b: (a, b),
        lambda a, b: (a, a),
        lambda a, b: (a[::-1], b),
        lambda a, b: (a, a[::-1]),
        lambda a, b: (a.reshape(4, 3).T, b.reshape(4, 3).T),
    ],
    ids=["separate", "twice", "strided", "overlapping", "transposed"],
)
@pytest.mark.parametrize(
    "function",
    [
        stencil,
        through_a_reshape,
        local,
        views_and_copies,
        made_inside,
        through_a_picked_row,
        a_picked_row_after_a_write,
        picked_rows,
        through_a_transposed_reshape,
        views_of_a_reshape,
    ],
)
def test_the_effects_are_those_of_the_plain_call(function, arguments):
    assert observed(vyre.compile(function), arguments) == observed(function, arguments)


def test_a_trace_for_separate_arguments_does_not_serve_overlapping_ones():
    compiled, x, expected = vyre.compile(stencil), matrix(), matrix()
    assert "tensor.assign" in compiled.plan(matrix(), matrix()).explain()
    compiled(matrix(), matrix())
    assert compiled(x, x[::-1]).tolist() == stencil(expected, expected[::-1]).tolist()
    with pytest.raises(vyre.VyreError, match="also gets in another way"):
        compiled.plan(x, x[::-1])


def test_a_captured_array_is_written_by_each_call_of_one_trace():
    traces, cache, count = Traces(), vyre.asarray(np.zeros((3, 4), np.int64)), vyre.asarray([0])
    row = cache[1]

    @vyre.compile
    def step(x):
        traces.append(None)
        cache[1] += x
        count[...] += 1
        return cache

    for _ in range(3):
        assert step(vyre.asarray([1, 2, 3, 4])) is cache
    assert (row.tolist(), count.tolist(), len(traces)) == ([3, 6, 9, 12], [3], 1)


def test_a_captured_view_is_written():
    base = matrix()
    row = base[1]

    @vyre.compile
    def step(x):
        row[...] += x
        return row * 1

    assert [step(vyre.asarray([1])).tolist()[0] for _ in range(2)] == [5, 6]
    assert base[1].tolist() == [6, 7, 8, 9]


def test_an_argument_that_is_also_captured_is_one_array():
    kept = vyre.asarray([1, 2])

    @vyre.compile
    def step(x):
        x += 1
        return kept * 1

    assert step(vyre.asarray([0, 0])).tolist() == [1, 2]
    assert [step(kept).tolist() for _ in range(2)] == [[2, 3], [3, 4]]


def test_an_argument_that_is_also_read_as_a_captured_array_is_one_array():
    kept = vyre.asarray([1, 2])

    @vyre.compile
    def step(x):
        x += 1
        return x * sum(kept.tolist())

    assert step(kept).tolist() == [10, 15]


def test_a_captured_array_with_other_strides_is_traced_again():
    held = {"a": matrix().T}

    @vyre.compile
    def step(x):
        held["a"].reshape(-1)[0] = x[0]

    step(vyre.asarray([7]))
    held["a"] = held["a"].copy()
    step(vyre.asarray([7]))
    assert held["a"][0, 0].item() == 7


def test_what_a_function_keeps_shares_memory_with_what_it_returns():
    class Keeper:
        @vyre.compile
        def __call__(self, x):
            self.given, self.made = x, x + 1
            self.row = self.made[0]
            return self.made

    keeper, x = Keeper(), matrix()
    keeper(x)[0, 0], x[0, 0] = 50, 60
    assert [each.numpy().flat[0] for each in (keeper.made, keeper.row, keeper.given)] == [
        50,
        50,
        60,
    ]


def test_a_call_that_fails_writes_nothing():
    @vyre.compile
    def step(x, index):
        x[index] = 0

    x = matrix()
    with pytest.raises(vyre.DataError):
        step(x, vyre.asarray([5]))
    assert x.tolist() == matrix().tolist()
