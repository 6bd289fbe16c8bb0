"""Plans, shaders and memory are used again, and none of them piles up."""

import gc
import pickle
import weakref
from contextlib import suppress

import numpy as np

import vyre
from tests.support.arrays import random_array, same
from tests.support.launches import launches, narrow_reference
from vyre import ops
from vyre.backends import compiling
from vyre.backends.wgpu import WgpuBackend
from vyre.plan.lowering import Lowering

A = random_array(np.uint32, 1000)


def test_a_number_that_changes_between_calls_is_a_parameter_of_one_program(reference):
    add, x = vyre.compile(lambda x, k: x + k), vyre.asarray(A)
    with launches() as found:
        for k in range(1, 200):
            same(add(x, k), A + k)
    assert len(set(found)) == 1


def test_a_number_that_is_written_in_the_function_is_compiled_in(reference):
    with launches() as found:
        same(vyre.compile(lambda x, k: x // 7 + k)(A, 11), A // 7 + 11)
    assert len(found[0].parameters) == 1


def test_a_compiled_loop_has_as_few_programs_as_its_body(reference):
    def loop(x):
        for i in range(520):
            x = x[::-1] + i
        return x

    with launches() as found:
        same(vyre.compile(loop)(vyre.asarray(A)), loop(A))
    # Adding 0 is dropped, so the first addition reads x reversed twice, which is no view.
    assert len(set(found)) == 2


def test_a_compiled_function_keeps_more_pipelines_than_the_backend_would(lavapipe, monkeypatch):
    monkeypatch.setattr(compiling, "_CACHED_PROGRAMS", 1)
    monkeypatch.setattr(compiling.CompilingBackend, "_kept_schedules", 1)
    backend, made = WgpuBackend(str(lavapipe.adapter.number)), []
    compile = backend._compile

    def watched(program):
        made.append(weakref.ref(compiled := compile(program)))
        return compiled

    backend._compile = watched
    f = vyre.compile(lambda x: (((x + 1)[::-1] * 3)[::-1] ^ 5)[::-1] - 7)
    with vyre.use(backend):
        for _ in range(3):
            same(f(vyre.asarray(A)), ((A + 1)[::-1] * 3 ^ 5) - 7)
    assert len(made) == 4
    del f
    gc.collect()
    assert sum(each() is not None for each in made) == 1
    assert len(backend._bind_groups) == 1


def test_eager_compiled_and_windowed_calls_are_planned_once(monkeypatch):
    host, f = random_array(np.uint32, 5000), vyre.compile(lambda x: ops.tensor.sum(x.T * x))
    with vyre.use(narrow_reference(8)):
        x = vyre.asarray(host)
        for _ in range(2):
            same(x + x, host + host)
            same(ops.tensor.add(host, 3), host + 3)
            assert f(x).item() == (host * host).sum()
            monkeypatch.setattr(Lowering, "step", None)


def test_a_launch_plan_is_plain_data(reference):
    f = vyre.compile(lambda x: ops.collection.sort(x[::-1] ^ 3))
    f(vyre.asarray(A))
    plan = f.plan(vyre.asarray(A))
    ((placements, made),) = plan._cached.items()
    plan._cached[placements] = pickle.loads(pickle.dumps(made))
    same(f(vyre.asarray(A)), np.sort(A ^ 3))


class Counting(bytearray):
    alive = peak = 0

    def __init__(self, nbytes):
        super().__init__(nbytes)
        Counting.alive += nbytes
        Counting.peak = max(Counting.peak, Counting.alive)

    def __del__(self):
        Counting.alive -= len(self)


def test_intermediate_results_are_freed_also_while_the_data_steer_the_plan(reference, monkeypatch):
    def chain(x):
        for _ in range(30):
            x = x[::-1] + 1
        return x

    x = vyre.asarray(A)
    monkeypatch.setattr(x._source.backend, "allocate", Counting)
    for function in (chain, lambda x: chain(chain(x)[chain(x) > 0])):
        compiled = vyre.compile(function)
        for _ in range(2):
            Counting.peak = 0
            same(compiled(x), function(A))
            assert 2 * A.nbytes <= Counting.peak <= 4 * A.nbytes


def test_a_caught_error_keeps_no_array_alive(reference):
    def caught():
        result = vyre.ops.collection.gather(vyre.asarray([1]), [5])
        with suppress(vyre.DataError):
            result.numpy()
        return weakref.ref(result)

    gc.disable()
    try:
        assert caught()() is None
    finally:
        gc.enable()
