"""Moving large arrays through a ring of mapped staging buffers.

Threads fill or drain one buffer while the device copies another. That is several times as fast as
wgpu's own `write_buffer` and `read_buffer`, which allocate for each call and copy on one thread.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from vyre.backends.protocol import View
from vyre.backends.wgpu.interrupts import uninterrupted
from vyre.backends.wgpu.native import Mappable
from vyre.backends.wgpu.queue import Queue, padded
from vyre.ir.types import Lanes

STAGE_BYTES = 32 << 20
STAGES = 3
_THREADS = min(os.cpu_count() or 1, 8)
_BYTES_A_THREAD = 1 << 20


class Staging:
    """Both rings. Their buffers are made when first needed, and kept."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._stages: dict[tuple[bool, int], Mappable] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "vyre-copy")

    @uninterrupted()
    def upload(self, view: View, data: memoryview) -> None:
        """Copies to the device. It returns once the last piece is staged."""
        source = np.frombuffer(data, np.uint8)
        for start in range(0, len(source), STAGE_BYTES):
            piece, stage = source[start : start + STAGE_BYTES], self._stage(start, upload=True)
            self._copy(stage.for_host()[: len(piece)], piece)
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
                self._copy(piece, landed[: len(piece)])

    def _stage(self, start: int, *, upload: bool) -> Mappable:
        key = (upload, start // STAGE_BYTES % STAGES)
        if key not in self._stages:
            self._stages[key] = Mappable(self._queue.device, STAGE_BYTES, upload=upload)
        return self._stages[key]

    def _copy(self, target: Lanes, source: Lanes) -> None:
        share = max(-(-len(source) // _THREADS), _BYTES_A_THREAD)
        parts = [slice(start, start + share) for start in range(0, len(source), share)]
        try:
            jobs = [self._threads.submit(np.copyto, target[at], source[at]) for at in parts[1:]]
        except RuntimeError:
            # Once the main thread has ended, Python gives a pool no more work.
            self._threads.shutdown()
            jobs, parts = [], [slice(None)]
        target[parts[0]] = source[parts[0]]
        for job in jobs:
            job.result()
