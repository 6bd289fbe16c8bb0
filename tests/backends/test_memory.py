"""Memory stays level under load, and running out of it is an error like any other."""

import gc
import os

import numpy as np
import pytest

import vyre
from tests.conftest import adapter_number, open_backend
from tests.support.specs import ROOT, python


def pressed(kind, *args):
    open_backend(kind)
    choice = {"VYRE_BACKEND": "reference"}
    if kind != "reference":
        choice = {"VYRE_BACKEND": "wgpu", "VYRE_ADAPTER": adapter_number(kind)}
    done = python(
        "-m", "tests.support.soak", *args, cwd=ROOT, env=os.environ | choice, timeout=1200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("calls", [4000, 100_000])
def test_mixed_calls_hold_memory_level(calls):
    levels = [*map(int, pressed("lavapipe", "soak", calls))]
    assert len(levels) == 10
    assert max(levels) - levels[4] < 8 << 20


@pytest.mark.slow_for("reference", "opengl")
@pytest.mark.parametrize("kind", ["reference", "lavapipe", "opengl"])
def test_the_process_survives_running_out_of_memory(kind):
    first, second = pressed(kind, "exhaust", 250_000_000)
    assert "out of memory" in first
    assert "out of memory" in second
    assert int(second.split()[0]) > int(first.split()[0]) // 2 > 0


def test_a_finalizer_in_a_cycle_still_reads_its_own_array(device):
    seen = []

    class Log:
        def __init__(self):
            self.itself, self.total = self, vyre.asarray(np.arange(4, dtype=np.int32))

        def __del__(self):
            other = vyre.asarray(np.full(4, 77, np.int32))
            seen.append((self.total.tolist(), other.tolist()))

    Log()
    gc.collect()
    assert seen == [([0, 1, 2, 3], [77] * 4)]
