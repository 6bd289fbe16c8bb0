"""How the parameters and lengths that a pass reads are packed for a GPU."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from vyre.ir.nodes import Param
from vyre.ir.types import Type


def _format(type: Type) -> str:
    """How `struct` packs a parameter: in one word or in two, extended by its sign."""
    code = "Q" if type.size == 8 else "I"
    return code.lower() if type.signed else code


@dataclass(frozen=True)
class Uniforms:
    """The parameters that a pass reads, widest first, so that none needs padding."""

    params: tuple[Param, ...]

    @cached_property
    def _layout(self) -> str:
        return "<" + "".join(_format(each.type) for each in self.params)

    @property
    def nbytes(self) -> int:
        """The size of the packed parameters."""
        return struct.calcsize(self._layout)

    def pack(self, values: Mapping[str, int]) -> bytes:
        """Returns the packed parameters of a dispatch. A counter is zero outside its repeat."""
        return struct.pack(self._layout, *[values.get(each.name, 0) for each in self.params])
