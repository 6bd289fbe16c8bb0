"""Defers a signal during work that must not stop halfway. The only user of the private
`_signal`.
"""

import _signal  # type: ignore[import-not-found]
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
    if not in_main or handler is None or (kind == signal.SIGINT and not callable(handler)):
        yield
        return
    arrived = []
    _signal.signal(kind, lambda *_: arrived.append(kind))
    try:
        yield
    finally:
        _signal.signal(kind, handler)
        if arrived:
            signal.raise_signal(kind)
