"""The devices that a backend can open, and choosing one."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vyre.errors import VyreError

_SIGNS_OF_A_GPU = {
    "/dev": ("dri", "dxg", "galcore", "kgsl*", "mali*", "nvgpu", "nvhost*", "nvidia*"),
    "/usr/bin": ("nvidia-modprobe",),
}
"""On Linux, a GPU's driver has one of these files. NVIDIA's may make its own only when asked."""


@dataclass(frozen=True)
class Adapter:
    """A device as one API offers it."""

    number: int
    name: str
    api: str
    driver: str
    kind: str
    features: frozenset[str]
    binding_bytes: int
    handle: Any
    uuid: str | None = None
    """What tells it from the host's other devices, where processes number those differently."""

    def __str__(self) -> str:
        return f"{self.name} on {self.api}"


def may_have_a_gpu() -> bool:
    """Returns False where there is surely none. Asking the drivers takes half a second."""
    found = (Path(at).glob(name) for at, names in _SIGNS_OF_A_GPU.items() for name in names)
    return sys.platform != "linux" or any(any(each) for each in found)


def choose(found: Sequence[Adapter], wanted: str | None) -> Adapter:
    """Returns the adapter with that number, or the first whose description has all those words."""
    words = str(wanted or "").casefold().split()
    for adapter in found:
        text = f"{adapter} {adapter.driver} {adapter.kind}".casefold()
        by_number = len(words) == 1 and words[0].isdecimal()
        if words == [str(adapter.number)] if by_number else all(word in text for word in words):
            return adapter
    choices = "; ".join(f"{adapter.number} ({adapter})" for adapter in found)
    raise VyreError(f"no adapter matches {wanted!r}", f"use a number or a word from: {choices}")
