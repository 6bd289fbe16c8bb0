"""Ctrl-C ends a wait at once, is never lost, and damages nothing."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from vyre import interrupts
from vyre.backends.wgpu import native


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupt_wait(patch, backend, number):
    """Makes the device seem busy for ever in one wait, and sends Ctrl-C during that."""
    waits = iter(range(99))

    def wait_until(is_done, spin_seconds=interrupts.SPIN_SECONDS):
        if next(waits) != number:
            return interrupts.wait_until(is_done, spin_seconds)
        polls = iter(range(2))

        def never():
            assert next(polls, None) is not None, "the wait went on after Ctrl-C"
            signal.raise_signal(signal.SIGINT)

        return interrupts.wait_until(never, spin_seconds)

    module = {"wgpu": "wgpu.native", "cuda": "cuda.driver"}[backend.id]
    patch.setattr(f"vyre.backends.{module}.wait_until", wait_until)


@pytest.mark.parametrize(("count", "wait"), [(2, 0), (1_100_000, 0), (1_100_000, 1)])
def test_a_read_ends_before_the_device_does_and_loses_nothing(
    adapter_device, monkeypatch, count, wait
):
    x = random_array(np.uint32, count)
    # wgpu waits once more for a large read, after it has confirmed the work.
    wait = wait if adapter_device.id == "wgpu" else 0
    result = vyre.asarray(x) + 1
    with monkeypatch.context() as patch:
        interrupt_wait(patch, adapter_device, wait)
        with pytest.raises(KeyboardInterrupt):
            result.numpy()
    same(result ^ 5, (x + 1) ^ 5)
    same(result, x + 1)
    vyre.synchronize()


def test_a_software_device_gets_no_submission_while_it_is_busy(lavapipe, monkeypatch):
    """Mesa would block in it, where Ctrl-C cannot reach."""
    with vyre.use(lavapipe), monkeypatch.context() as patch:
        result = vyre.asarray([1, 2]) + 1
        patch.setattr(native, "is_idle", lambda _: signal.raise_signal(signal.SIGINT))
        patch.setattr(lavapipe._queue, "_submit", pytest.fail)
        with pytest.raises(KeyboardInterrupt):
            result.numpy()
    assert result.tolist() == [2, 3]


def test_an_upload_ends_before_the_device_does(adapter_device, monkeypatch):
    # On cuda, small uploads share a stage of 64 MiB, and wait only when that is full.
    x = random_array(np.uint32, 9_000_000 if adapter_device.id == "cuda" else 100_000)
    first = vyre.asarray(x)
    with monkeypatch.context() as patch:
        interrupt_wait(patch, adapter_device, 0)
        with pytest.raises(KeyboardInterrupt):
            vyre.asarray(~x)
    same(first + vyre.asarray(x), x + x)


IN_A_FINALISER = """
import signal, threading, time, vyre

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

class Faulty:
    def __del__(self):
        raise ValueError("still reported")

signal.signal(signal.SIGINT, signal.default_int_handler)
vyre.asarray([1])
Faulty()
# As on a busy machine, a new thread runs well before its starter goes on.
start = threading.Thread.start
threading.Thread.start = lambda thread: (start(thread), time.sleep(0.1))
try:
    Interrupted()
    for _ in range(6000):
        time.sleep(0.01)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_an_interrupt_in_a_finaliser_is_raised_after_it(lavapipe, monkeypatch):
    monkeypatch.setenv("VYRE_BACKEND", "wgpu")
    command = [sys.executable, "-c", IN_A_FINALISER]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "interrupted\n"
    assert "still reported" in done.stderr
    assert "KeyboardInterrupt" not in done.stderr
