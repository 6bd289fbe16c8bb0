"""Releases what the driver holds for objects that are gone.

Python may run a finaliser in the middle of another library's graph capture, which a free or a wait
would invalidate. So a finaliser only notes what is to be done, and vyre's next call does it.
"""

import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from vyre.backends.cuda.driver import Context
from vyre.interrupts import uninterrupted

_pending = defaultdict[int, deque[Callable[[], object]]](deque)
"""The actions for each context, by its address."""


def defer(context: Context, action: Callable[[], object]) -> None:
    """Has the next `flush` call an action, in a context. This does not call the driver."""
    _pending[int(context.handle)].append(action)


def when_gone(
    owner: object, context: Context, action: Callable[..., object], *args: object
) -> None:
    """Defers an action once nothing refers to `owner`."""
    weakref.finalize(owner, defer, context, partial(action, *args)).atexit = False


def flush(context: Context) -> None:
    """Calls the actions that were deferred for a context's GPU. Another's may be in a capture."""
    if not (pending := _pending[int(context.handle)]):
        return
    with uninterrupted(), context, suppress(IndexError):
        # Dropping an action may drop the last reference to an object, which defers another.
        while True:
            pending.popleft()()
