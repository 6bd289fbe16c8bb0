"""The only uses of wgpu-py's and cffi's private interfaces, which is why their versions are pinned.

wgpu's public interface polls from a thread. That adds latency to every read, and can abort the
process on OpenGL, where the thread times out waiting for the context. It also copies with the GIL
held.
"""

import copy
import re
from functools import cache
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native import _api

from vyre.errors import VyreError
from vyre.interrupts import SPIN_SECONDS, uninterrupted, uninterruptible, wait_until
from vyre.ir.types import Lanes


def _parse_briefly(source: str) -> Any:
    """Parses a C type as cffi does, but declares only the typedefs that the type names.

    cffi would prepend all of wgpu's typedefs to each type, which adds over a second to the first
    call.
    """
    parser, words = copy.copy(_api.ffi._parser), re.findall(r"\w+", source)
    named = parser._declarations.keys() & {f"typedef {word}" for word in words}
    parser._declarations = {name: parser._declarations[name] for name in named}
    return type(parser)._parse(parser, source)


_api.ffi._parser._parse = _parse_briefly


class _NoPoller:
    """Stands in for the polling thread, and for the tokens that would wake it."""

    def get_token(self) -> "_NoPoller":
        return self

    def set_done(self) -> None:
        pass

    def stop(self) -> None:
        pass


def open_device(adapter: Any, features: list[str]) -> Any:
    """Opens a device without a polling thread. Only `Mappable` polls it."""
    device = adapter.request_device_sync(required_features=features)
    device._poller.stop()
    device._poller = _NoPoller()
    return device


def unchecked_module(device: Any, label: str, code: str) -> Any:
    """Compiles a shader without the bounds checks and loop counters that wgpu would add.

    The lowering guards every access and bounds every loop itself, so they would only cost time.
    """
    source = _api.new_struct_p("WGPUShaderSourceWGSL *", code=_api.to_c_string_view(code))
    source.chain.sType = _api.lib.WGPUSType_ShaderSourceWGSL
    descriptor = _api.new_struct_p(
        "WGPUShaderModuleDescriptor *",
        nextInChain=_api.ffi.cast("WGPUChainedStruct *", source),
        label=_api.to_c_string_view(label),
    )
    handle = _api.libf.wgpuDeviceCreateShaderModuleTrusted(device._internal, descriptor, 0)
    return _api.GPUShaderModule(label, handle, device)


_MAX_GRID = 65_535
_set_pipeline = _api.lib.wgpuComputePassEncoderSetPipeline
_set_bind_group = _api.lib.wgpuComputePassEncoderSetBindGroup
_dispatch = _api.lib.wgpuComputePassEncoderDispatchWorkgroups


@cache
def _pointer_to(number: int) -> Any:
    return _api.ffi.new("uint32_t *", number)


def record(compute: Any, pipeline: Any, bindings: Any, offset: int, groups: int) -> None:
    """Adds a dispatch to a pass, on a grid that is folded to fit the device.

    wgpu reports any fault when the pass ends, not here.
    """
    handle, rows = compute._internal, -(-groups // _MAX_GRID)
    _set_pipeline(handle, pipeline._internal)
    _set_bind_group(handle, 0, bindings._internal, 1, _pointer_to(offset))
    _dispatch(handle, -(-groups // rows), rows, 1)


@uninterruptible
def is_idle(device: Any) -> bool:
    """Polls a device, and returns whether all that was submitted has finished."""
    # The library sets only the low byte of its result.
    return bool(_api.libf.wgpuDevicePoll(device._internal, False, _api.ffi.NULL) & 0xFF)


def is_software(device: Any) -> bool:
    """Returns whether a device is the CPU."""
    return bool(device.adapter.info["adapter_type"] == "CPU")


def lost() -> VyreError:
    """Returns the error for work that the device did not finish."""
    return VyreError(
        "the device did not finish its work: it was lost, reset or timed out",
        "look at the driver's log, and run the program again, with less data a call if it recurs",
    )


class Mappable:
    """A staging buffer, which belongs to either the host or the device at any time."""

    def __init__(self, device: Any, size: int, *, upload: bool) -> None:
        usage = wgpu.BufferUsage
        flags = usage.MAP_WRITE | usage.COPY_SRC if upload else usage.MAP_READ | usage.COPY_DST
        self.buffer = device.create_buffer(size=size, usage=flags)
        self._device = device
        self._mode = "WRITE" if upload else "READ_NOSYNC"
        self._promise: Any = None
        self._spin_seconds = 0 if is_software(device) else SPIN_SECONDS

    def request(self, nbytes: int | None = None) -> None:
        """Starts mapping the buffer, which completes once the submitted work is done with it."""
        if self.buffer.map_state == "unmapped":
            with uninterrupted():
                self._promise = self.buffer.map_async(self._mode, 0, nbytes)

    def for_host(self, nbytes: int | None = None) -> Lanes:
        """Waits for the mapping, and returns its first `nbytes`, valid until `for_device`."""
        self.request(nbytes)
        if self._promise is not None:
            wait_until(self._is_mapped, self._spin_seconds)
        return np.frombuffer(self.buffer._experimental_get_mapped_range(0, nbytes), np.uint8)

    @uninterruptible
    def _is_mapped(self) -> bool:
        has_finished = is_idle(self._device)
        if self._promise._state == "pending":
            if not has_finished:
                return False
            self._device._poll(block=True)
        if self._promise._state == "pending":
            raise lost()
        try:
            self._promise.sync_wait()
        except RuntimeError as error:
            raise lost() from error
        self._promise = None
        return True

    def for_device(self) -> Any:
        """Unmaps the buffer, and returns it for the device to copy from or to."""
        if self._promise is not None:
            wait_until(self._is_mapped, self._spin_seconds)
        if self.buffer.map_state == "mapped":
            with uninterrupted():
                self.buffer.unmap()
        return self.buffer
