"""Keeps Ctrl-C prompt and harmless. This is the only user of the private `_signal`."""

import _signal  # type: ignore[import-not-found]
import _thread
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, wraps
from typing import ParamSpec, TypeVar

SPIN_SECONDS = 0.02
"""How long a wait for a GPU polls before it sleeps. Waking a thread can take a millisecond."""
_LONGEST_SLEEP = 0.002
_OVERSHOOT = 1 / 64
"""A sleep lasts this share of the wait so far."""

P = ParamSpec("P")
R = TypeVar("R")


class uninterrupted(AbstractContextManager[None]):
    """Defers a signal until the end of a `with` block.

    Otherwise Ctrl-C could be swallowed inside a driver's callback, which leaves a wait hanging, or
    arrive between a submission and its confirmation, which makes good results look lost.
    """

    __slots__ = ("_handler", "_has_arrived", "_kind")

    def __init__(self, kind: signal.Signals = signal.SIGINT) -> None:
        self._kind, self._handler, self._has_arrived = kind, None, False

    def __enter__(self) -> None:
        # The public wrappers try to convert each handler to an enum, which is 5 times as slow.
        handler = _signal.getsignal(self._kind)
        # Where Python does not handle Ctrl-C, it raises nothing, and other code may be handling it.
        is_foreign = handler is None or (self._kind == signal.SIGINT and not callable(handler))
        in_main = threading.current_thread() is threading.main_thread()
        if in_main and not is_foreign and not isinstance(handler, uninterrupted):
            self._handler = handler
            _signal.signal(self._kind, self)

    def __call__(self, _kind: int, _frame: object) -> None:
        """Handles the signal meanwhile."""
        self._has_arrived = True

    def __exit__(self, *_: object) -> None:
        if self._handler is not None:
            _signal.signal(self._kind, self._handler)
            if self._has_arrived:
                signal.raise_signal(self._kind)


def uninterruptible(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function defer Ctrl-C until it returns."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with uninterrupted():
            return function(*args, **kwargs)

    return call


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
        threading.Thread(target=redeliver, args=(threading.get_ident(),), daemon=True).start()

    def redeliver(thread: int) -> None:
        def has_returned() -> bool:
            frame = sys._current_frames().get(thread)
            stack = traceback.walk_stack(frame) if frame else ()
            return all(each.f_code is not hook.__code__ for each, _ in stack)

        # Raised inside the hook, it would be dropped again.
        wait_until(has_returned, spin_seconds=0)
        _thread.interrupt_main()

    sys.unraisablehook = hook
