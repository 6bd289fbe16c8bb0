"""The tests that every op gets. A generated stub only says which op."""

from collections.abc import Iterator
from itertools import product
from typing import Any, ClassVar

import numpy as np

import vyre
from vyre.ir import Type
from vyre.lang.definition import Setting
from vyre.lang.statements import input_type
from vyre_conform.laws import holds
from vyre_conform.witnesses import operands


class OpTests:
    """Runs on the current backend."""

    spec: ClassVar[vyre.OpSpec]

    def test_keeps_to_its_spec(self) -> None:
        """Its program survives the wire, its examples come out, and its laws hold in each type."""
        spec = self.spec
        assert vyre.ir.from_wire(vyre.ir.to_wire(spec.program())) == spec.program()
        for example in spec.examples:
            args = [
                _data(v, port.type) for v, port in zip(example.inputs, spec.inputs, strict=True)
            ]
            result = spec(*args, **example.parameters)
            assert _plain(result) == _plain(example.output), f"{example} gave {result}"
        for settings in self._typed():
            for law in spec.laws:
                assert holds(spec, law, settings), f"{law} is false with {settings}"
            if spec.elementwise:
                self._agrees_with_the_interpreter(settings)

    def _typed(self) -> Iterator[dict[str, Setting]]:
        options = self.spec.options()
        varied = [name for name in options if name in self.spec.types or self.spec.laws]
        if not self.spec.elementwise:
            varied = list(self.spec.types)
        for chosen in product(*(options[name] for name in varied)):
            yield self.spec.settle(dict(zip(varied, chosen, strict=True)))

    def _agrees_with_the_interpreter(self, settings: dict[str, Setting]) -> None:
        spec = self.spec
        types = [input_type(spec, port.type, settings) for port in spec.inputs]
        args = operands(types, 1000, spec.boundary_values)
        named = {each.name: settings[each.name] for each in spec.parameters}
        with vyre.use("reference"):
            expected = spec(*args, **named)
        assert spec(*args, **named).tobytes() == expected.tobytes(), f"they differ with {settings}"


def _data(value: Any, type: str) -> Any:
    if isinstance(value, str):
        return value.encode()
    return bytes(value) if type == Type.BYTES and isinstance(value, tuple) else value


def _plain(value: Any) -> Any:
    """Examples and results as nested lists."""
    value = value.encode() if isinstance(value, str) else value
    if isinstance(value, tuple | bytes):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value
