"""Copying host memory on several threads, since one cannot keep up with a device's bus."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from vyre.interrupts import uninterruptible
from vyre.ir.types import Lanes

_THREADS = min(os.cpu_count() or 1, 8)
_BYTES_PER_THREAD = 1 << 20


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "vyre-copy")


def copy(target: Lanes, source: Lanes) -> None:
    """Copies a flat array of bytes into another of the same length."""
    if len(source) <= _BYTES_PER_THREAD:
        target[:] = source
    else:
        _in_shares(target, source)


@uninterruptible
def _in_shares(target: Lanes, source: Lanes) -> None:
    share = max(-(-len(source) // _THREADS), _BYTES_PER_THREAD)
    parts = [slice(start, start + share) for start in range(0, len(source), share)]
    try:
        jobs = [_threads().submit(np.copyto, target[at], source[at]) for at in parts[1:]]
    except RuntimeError:
        # Once the main thread has ended, a thread pool accepts no more work.
        _threads().shutdown()
        jobs, parts = [], [slice(None)]
    target[parts[0]] = source[parts[0]]
    for job in jobs:
        job.result()
