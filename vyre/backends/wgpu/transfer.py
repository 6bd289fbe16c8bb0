"""Moving large arrays through a ring of mapped staging buffers.

Threads fill or drain one buffer while the device copies another. That is several times as fast as
wgpu's own `write_buffer` and `read_buffer`, which allocate for each call and copy on one thread.
"""

import numpy as np

from vyre.backends.copying import copy
from vyre.backends.protocol import View
from vyre.backends.wgpu.native import Mappable
from vyre.backends.wgpu.queue import Queue, padded
from vyre.interrupts import uninterrupted

STAGE_BYTES = 128 << 20
"""Large, because waking the threads for a piece takes as long as copying 16 MiB."""
STAGES = 2


class Staging:
    """The upload and download rings. Their buffers grow as needed, and are kept."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._stages: dict[tuple[bool, int], Mappable] = {}

    def upload(self, view: View, data: memoryview) -> None:
        """Copies to the device. It returns once the last piece is staged."""
        source = np.frombuffer(data, np.uint8)
        self._queue.make_room()
        for start in range(0, len(source), STAGE_BYTES):
            piece = source[start : start + STAGE_BYTES]
            stage = self._stage(start, len(source), upload=True)
            copy(stage.for_host()[: len(piece)], piece)
            places = stage.for_device(), 0, view.memory.buffer, view.offset + start
            self._send(stage, *places, padded(len(piece)))

    def download(self, view: View, into: memoryview) -> None:
        """Copies from the device, keeping it as many pieces ahead as there are buffers."""
        target = np.frombuffer(into, np.uint8)
        lead = (STAGES - 1) * STAGE_BYTES
        for start in range(0, len(target) + lead, STAGE_BYTES):
            if start >= lead:
                landed = self._stage(start - lead, len(target), upload=False).for_host()
            if start < len(target):
                stage = self._stage(start, len(target), upload=False)
                size = min(len(target) - start, STAGE_BYTES)
                places = view.memory.buffer, view.offset + start, stage.for_device(), 0
                self._send(stage, *places, padded(size))
            if start >= lead:
                piece = target[start - lead :][:STAGE_BYTES]
                copy(piece, landed[: len(piece)])

    def _send(self, stage: Mappable, *ranges: object) -> None:
        self._queue.make_room()
        with uninterrupted():
            self._queue.commands().copy_buffer_to_buffer(*ranges)
            self._queue.submit()
            stage.request()

    def _stage(self, start: int, total: int, *, upload: bool) -> Mappable:
        key = (upload, start // STAGE_BYTES % STAGES)
        size = min(1 << (total - 1).bit_length(), STAGE_BYTES)
        if (old := self._stages.get(key)) and old.buffer.size < size:
            # The driver must not call back about a buffer that is gone.
            old.for_device()
            del self._stages[key]
        if key not in self._stages:
            self._stages[key] = Mappable(self._queue.device, size, upload=upload)
        return self._stages[key]
