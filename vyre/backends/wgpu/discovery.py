"""Finding the adapters of this machine."""

import os
import re
import tempfile
from functools import cache
from typing import Any

import wgpu

from vyre.backends.adapters import Adapter, choose
from vyre.backends.forking import check_process
from vyre.backends.wgpu import hardware_floats
from vyre.errors import Unsupported

FEATURES = {"subgroups": "subgroup", "int64": "shader-int64", "f64": "shader-f64"}
"""The optional features that vyre asks of a device, and wgpu's names for them."""

INSTALL_DRIVERS = "apt-get install mesa-vulkan-drivers libvulkan1 libegl1 libgl1-mesa-dri"

_KINDS = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")


def adapters() -> tuple[Adapter, ...]:
    """Returns every adapter, best first: hardware before software, and OpenGL after other APIs."""
    check_process()
    return _adapters()


@cache
def _adapters() -> tuple[Adapter, ...]:
    # Mesa looks for a display here, and complains on standard error if the variable is not set.
    unset = not os.environ.get("XDG_RUNTIME_DIR")
    if unset:
        os.environ["XDG_RUNTIME_DIR"] = tempfile.gettempdir()
    try:
        handles = wgpu.gpu.enumerate_adapters_sync()
    finally:
        if unset:
            del os.environ["XDG_RUNTIME_DIR"]
    usable = [handle for handle in handles if _computes(handle)]
    return tuple(
        _describe(number, handle) for number, handle in enumerate(sorted(usable, key=_rank))
    )


def _computes(handle: Any) -> bool:
    # Desktop OpenGL has compute shaders from 4.3 on. NVIDIA offers 3.3 with limits that claim them.
    old = handle.info["backend_type"] == "OpenGL" and re.match(
        r"3\.|4\.[012]", handle.info["description"]
    )
    return bool(handle.limits["max-compute-workgroup-size-x"]) and not old


def _rank(handle: Any) -> tuple[int, bool]:
    kind, api = handle.info["adapter_type"], handle.info["backend_type"]
    return _KINDS.index(kind if kind in _KINDS else "Unknown"), api == "OpenGL"


def _describe(number: int, handle: Any) -> Adapter:
    info, limits = handle.info, handle.limits
    features = {ours for ours, theirs in FEATURES.items() if theirs in handle.features}
    features = features - hardware_floats.FEATURES.keys() | hardware_floats.candidates(handle)
    if info["adapter_type"] != "CPU":
        features.add("gpu")
    return Adapter(
        number,
        info["device"],
        info["backend_type"],
        info["description"],
        info["adapter_type"],
        frozenset(features),
        min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"]),
        handle,
    )


def find_adapter(wanted: str | None) -> Adapter:
    """Returns the adapter with that number, or the best whose description has all those words."""
    found = adapters()
    if not found:
        fix = f"install a GPU driver, or Mesa's software one (`{INSTALL_DRIVERS}`)"
        raise Unsupported("wgpu finds no adapter", f'{fix}, or use the backend "cpu"')
    return choose(found, wanted)
