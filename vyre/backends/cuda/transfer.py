"""Rings of pinned memory. Threads fill or drain one stage while the device copies another."""

import ctypes
from collections import deque
from typing import Any

import numpy as np
from cuda.bindings import driver as cu

from vyre.backends.copying import copy
from vyre.backends.cuda import disposal
from vyre.backends.cuda.driver import STREAM, Context, checked, wait_for
from vyre.ir.types import Lanes

STAGE_BYTES = 64 << 20
STAGES = 2


class _Stage:
    """Pinned memory, and the event of the device's last use of it."""

    def __init__(self, context: Context) -> None:
        self.address = int(checked(cu.cuMemHostAlloc(STAGE_BYTES, 0)))
        memory = (ctypes.c_char * STAGE_BYTES).from_address(self.address)
        self.bytes, self._event = np.frombuffer(memoryview(memory), np.uint8), context.event()
        disposal.when_gone(self, context, _free, self.address, self._event)

    def mark(self) -> None:
        checked(cu.cuEventRecord(self._event, STREAM))

    def wait(self) -> Lanes:
        wait_for(cu.cuEventQuery, self._event)
        return self.bytes


def _free(address: int, event: Any) -> None:
    cu.cuStreamSynchronize(STREAM)
    cu.cuMemFreeHost(address)
    cu.cuEventDestroy(event)


class Staging:
    """The upload and download rings, which grow as needed. Callers hold the lock and context."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._up: deque[_Stage] = deque()
        self._down: list[_Stage] = []
        self._filled = STAGE_BYTES

    def upload(self, address: int, source: Lanes) -> None:
        """Copies to the device, returning once all is staged. Small copies share a stage."""
        for start in range(0, len(source), STAGE_BYTES):
            piece = source[start : start + STAGE_BYTES]
            if self._filled + len(piece) > STAGE_BYTES:
                self._turn()
            stage, at = self._up[0], self._filled
            self._filled += len(piece) + -len(piece) % 64
            copy(stage.bytes[at : at + len(piece)], piece)
            checked(cu.cuMemcpyHtoDAsync(address + start, stage.address + at, len(piece), STREAM))

    def _turn(self) -> None:
        self._filled = STAGE_BYTES
        if self._up:
            self._up[0].mark()
        if len(self._up) < STAGES:
            self._up.append(_Stage(self._context))
        self._up.rotate()
        self._up[0].wait()
        self._filled = 0

    def download(self, address: int, target: Lanes) -> None:
        """Copies from the device, keeping it as many pieces ahead as there are stages."""
        pieces = [target[at : at + STAGE_BYTES] for at in range(0, len(target), STAGE_BYTES)]
        while len(self._down) < min(len(pieces), STAGES):
            self._down.append(_Stage(self._context))
        for k in range(len(pieces) + STAGES):
            if k >= STAGES:
                landed = pieces[k - STAGES]
                copy(landed, self._down[k % STAGES].wait()[: len(landed)])
            if k < len(pieces):
                stage, source = self._down[k % STAGES], address + k * STAGE_BYTES
                checked(cu.cuMemcpyDtoHAsync(stage.address, source, len(pieces[k]), STREAM))
                stage.mark()
