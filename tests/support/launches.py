"""Watching what the runtime asks of a backend."""

from contextlib import contextmanager
from unittest.mock import patch

import vyre
from vyre.backends import selection
from vyre.backends.reference import ReferenceBackend


@contextmanager
def launches():
    """Collects the programs that the current backend launches meanwhile."""
    backend, found = selection.current(), []
    launch = backend.launch
    with patch.object(backend, "launch", lambda *args: found.append(args[0]) or launch(*args)):
        yield found


def narrow_reference(buffers):
    """The interpreter with the smallest bindings that there can be, and this many for a pass."""
    backend = ReferenceBackend()
    backend.limits = vyre.Limits(4096, buffers)
    return backend
