"""Keeps Ctrl-C prompt and harmless. This is the only user of the private `_signal`."""

import _signal  # type: ignore[import-not-found]
import _thread
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

SPIN_SECONDS = 0.02
"""How long a wait for a GPU polls before it sleeps. Waking a thread can take a millisecond."""
_LONGEST_SLEEP = 0.002
_OVERSHOOT = 1 / 64
"""A sleep lasts this share of the wait so far."""
_REDELIVERY_DELAY = 0.001


class _Arrivals(list[int]):
    """The handler of a signal that is deferred."""

    def __call__(self, kind: int, _frame: object) -> None:
        self.append(kind)


@contextmanager
def uninterrupted(kind: signal.Signals = signal.SIGINT) -> Iterator[None]:
    """Defers a signal until the end of the block.

    Otherwise Ctrl-C could be swallowed inside a driver's callback, which leaves a wait hanging, or
    arrive between a submission and its confirmation, which makes good results look lost.
    """
    in_main = threading.current_thread() is threading.main_thread()
    # The public wrappers try to convert each handler to an enum, which makes this 5 times as slow.
    handler = _signal.getsignal(kind)
    # Where Python does not handle Ctrl-C, it raises nothing, and other code may be handling it.
    is_foreign = handler is None or (kind == signal.SIGINT and not callable(handler))
    if not in_main or is_foreign or isinstance(handler, _Arrivals):
        yield
        return
    _signal.signal(kind, arrived := _Arrivals())
    try:
        yield
    finally:
        _signal.signal(kind, handler)
        if arrived:
            signal.raise_signal(kind)


def wait_until(is_done: Callable[[], object], spin_seconds: float = SPIN_SECONDS) -> None:
    """Polls until `is_done` returns true. Unlike a driver's own wait, Ctrl-C ends this at once."""
    started = time.perf_counter()
    while not is_done():
        if (waited := time.perf_counter() - started) > spin_seconds:
            time.sleep(min(waited * _OVERSHOOT, _LONGEST_SLEEP))


@cache
def redeliver_swallowed_interrupts() -> None:
    """From now on, a Ctrl-C that arrives inside a finaliser is raised again just after it.

    Python prints and drops an exception in a finaliser, and a driver's objects all have one.
    """
    others = sys.unraisablehook

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is not KeyboardInterrupt or sys.is_finalizing():
            others(unraisable)
            return
        # Raised from here, it would be dropped again.
        timer = threading.Timer(_REDELIVERY_DELAY, _thread.interrupt_main)
        timer.daemon = True
        timer.start()

    sys.unraisablehook = hook
