"""Holding Ctrl-C back while the host and the device must agree on where they are."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Delivers a SIGINT that arrives meanwhile at the end.

    Otherwise it could be swallowed inside a driver's callback, which leaves a wait hanging, or
    come between a submission and its confirmation, which makes good results look lost.
    """
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or not callable(handler := signal.getsignal(signal.SIGINT)):
        yield
        return
    arrived = []
    signal.signal(signal.SIGINT, lambda *details: arrived.append(details))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            handler(*arrived[0])
