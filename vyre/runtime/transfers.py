"""Copies bytes between the host and a backend."""

from collections.abc import Sequence

import numpy as np

from vyre.backends.protocol import ResidentBackend, View
from vyre.ir.types import Lanes
from vyre.plan.pieces import aligned, total_bytes


def upload(backend: ResidentBackend, data: Lanes) -> View:
    """Returns a copy of bytes that fit one binding."""
    view = View(backend.allocate(len(data)), 0, len(data))
    if len(data):
        backend.write(view, data.data)
    return view


def download(backend: ResidentBackend, pieces: Sequence[View], out: Lanes | None = None) -> Lanes:
    """Waits for some views, and returns their bytes, one after the other, in `out` if given."""
    data, start = np.empty(total_bytes(pieces), np.uint8) if out is None else out, 0
    for piece in pieces:
        into = data[start : start + piece.nbytes]
        if (readable := aligned(piece)) is piece:
            backend.read(piece, into.data)
        else:
            into[:] = download(backend, [readable])[readable.nbytes - piece.nbytes :]
        start += piece.nbytes
    return data
