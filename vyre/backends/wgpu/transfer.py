"""Moving large arrays through a ring of mapped staging buffers.

Threads fill or drain one buffer while the device copies another. That is several times as fast as
wgpu's own `write_buffer` and `read_buffer`, which allocate for each call and copy on one thread.
"""

import numpy as np

from vyre.backends.copying import copy
from vyre.backends.interrupts import uninterrupted
from vyre.backends.protocol import View
from vyre.backends.wgpu.native import Mappable
from vyre.backends.wgpu.queue import Queue, padded

STAGE_BYTES = 32 << 20
STAGES = 3


class Staging:
    """Both rings. Their buffers are made when first needed, and kept."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._stages: dict[tuple[bool, int], Mappable] = {}

    @uninterrupted()
    def upload(self, view: View, data: memoryview) -> None:
        """Copies to the device. It returns once the last piece is staged."""
        source = np.frombuffer(data, np.uint8)
        for start in range(0, len(source), STAGE_BYTES):
            piece, stage = source[start : start + STAGE_BYTES], self._stage(start, upload=True)
            copy(stage.for_host()[: len(piece)], piece)
            self._queue.commands().copy_buffer_to_buffer(
                stage.for_device(), 0, view.memory.buffer, view.offset + start, padded(len(piece))
            )
            self._queue.submit()
            stage.request()

    @uninterrupted()
    def download(self, view: View, into: memoryview) -> None:
        """Copies from the device, keeping it as many pieces ahead as there are buffers."""
        target = np.frombuffer(into, np.uint8)
        lead = (STAGES - 1) * STAGE_BYTES
        for start in range(0, len(target) + lead, STAGE_BYTES):
            if start >= lead:
                landed = self._stage(start - lead, upload=False).for_host()
            if start < len(target):
                stage, size = (
                    self._stage(start, upload=False),
                    min(len(target) - start, STAGE_BYTES),
                )
                self._queue.commands().copy_buffer_to_buffer(
                    view.memory.buffer, view.offset + start, stage.for_device(), 0, padded(size)
                )
                self._queue.submit()
                stage.request()
            if start >= lead:
                piece = target[start - lead :][:STAGE_BYTES]
                copy(piece, landed[: len(piece)])

    def _stage(self, start: int, *, upload: bool) -> Mappable:
        key = (upload, start // STAGE_BYTES % STAGES)
        if key not in self._stages:
            self._stages[key] = Mappable(self._queue.device, STAGE_BYTES, upload=upload)
        return self._stages[key]
