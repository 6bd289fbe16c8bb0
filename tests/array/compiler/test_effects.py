"""Compiled functions that change state, draw random numbers, or run beside threads and tools."""

import cProfile
import itertools
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import vyre
from tests.support.compiling import counted
from vyre.array.compiler.state import MAX_READS

CALLS = 0


@pytest.fixture
def x(reference):
    return vyre.asarray(np.arange(1, 5))


def cell_counter():
    count = 0

    def draw():
        nonlocal count
        count += 1
        return count

    return draw


def global_counter():
    global CALLS
    CALLS = 0

    def draw():
        global CALLS
        CALLS += 1
        return CALLS

    return draw


def list_counter():
    calls = []
    return lambda: calls.append(0) or len(calls)


def queue():
    return list(range(9)).pop


def iterator():
    numbers = itertools.count()
    return lambda: next(numbers)


def generator():
    return (k * k for k in range(9)).__next__


def python_random():
    random.seed(0)
    return lambda: random.randrange(1 << 30)


def numpy_generator():
    rng = np.random.default_rng(0)
    return lambda: rng.integers(1 << 30, size=4)


def numpy_global_random():
    np.random.seed(0)
    return lambda: np.random.randint(1 << 30)


def imported_random():
    random.seed(0)

    def draw():
        from random import getrandbits

        return getrandbits(30)

    return draw


@pytest.mark.parametrize(
    "source",
    [
        cell_counter,
        global_counter,
        list_counter,
        queue,
        iterator,
        generator,
        python_random,
        numpy_generator,
        numpy_global_random,
        imported_random,
    ],
)
def test_each_call_draws_what_the_eager_call_draws(x, source):
    def run(wrap):
        draw = source()
        function = wrap(lambda x: x + draw())
        return [function(x).tolist() for _ in range(4)]

    assert run(vyre.compile) == run(lambda function: function)


def test_each_call_reads_the_clock(x):
    function = vyre.compile(lambda x: x * 0 + time.monotonic_ns())
    for _ in range(3):
        before = time.monotonic_ns()
        assert function(x)[0].item() >= before


def test_code_that_the_search_cannot_follow_gives_the_eager_result(x):
    box, many = [0], [[0] for _ in range(MAX_READS)]
    hidden = np.frompyfunc(lambda _: box[0], 1, 1)

    def closed():
        return box

    for function in (
        lambda x: x + hidden(0),
        lambda x: x + closed.__closure__[0].cell_contents[0],
        lambda x: x + eval("box[0]", {"box": box}),
        lambda x: x + max(many)[0],
    ):
        compiled = vyre.compile(function)
        for k in (1, 2):
            box[0] = many[-1][0] = k
            assert compiled(x).tolist() == (x + k).tolist()


def test_each_call_appends_to_a_list(x):
    history, model = [], SimpleNamespace(log=[])

    @vyre.compile
    def function(x, is_logged):
        if is_logged:
            history.append(0.5)
            model.log.append("step")
        return x + 1

    for is_logged in (False, True, True, False, True):
        function(x, is_logged)
    assert (history, model.log) == ([0.5] * 3, ["step"] * 3)


def test_a_write_happens_again_after_the_state_is_reset(x):
    state = SimpleNamespace()

    @vyre.compile
    def function(x):
        state.used = True
        return x + 1

    for _ in range(3):
        state.used = False
        function(x)
        assert state.used


def test_each_call_prints(x, capsys):
    function = vyre.compile(lambda x: print("called") or x)
    function(x), function(x)
    assert capsys.readouterr().out == "called\n" * 2


def test_a_new_trace_of_the_same_graph_reuses_the_plan(x):
    rng = np.random.default_rng(0)
    function = vyre.compile(lambda x: x * 2 + rng.integers(9, size=4))
    assert function.plan(x) is function.plan(x)
    assert "2 ops fused" in function.plan(x).explain()


def test_threads_share_a_function_and_each_sees_its_own_object(x):
    function = vyre.compile(lambda x, own: x * own.scale + own.shift)

    def work(shift):
        own = SimpleNamespace(shift=shift)
        return [function(x, own)[0].item() - shift for own.scale in (2, 3) * 10]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[2, 3] * 10] * 8


def test_a_debugger_and_a_profiler_see_the_function_run(x):
    def function(x):
        return x + 1

    compiled, traces = counted(function)
    entered, earlier = [], sys.gettrace()

    def debugger(frame, *_):
        entered.append(frame.f_code)

    sys.settrace(debugger)
    try:
        with cProfile.Profile() as profile:
            compiled(x), compiled(x)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(earlier)
    assert entered.count(function.__code__) == len(traces) == 1
    assert function.__code__ in [entry.code for entry in profile.getstats()]
