"""The tests that every op gets. A generated stub only says which op."""

from typing import Any, ClassVar

import numpy as np

import vyre
from vyre.backends import selection
from vyre.ir import Type
from vyre_conform.cases import specialisations
from vyre_conform.library import STANDARD, Library
from vyre_conform.parity import check_parity
from vyre_conform.verdicts import judge

WITNESSES = 1000


class OpTests:
    """Runs on the current backend."""

    spec: ClassVar[vyre.OpSpec]
    library: ClassVar[Library] = STANDARD

    def test_keeps_to_its_spec(self) -> None:
        """Its examples come out, it equals its reference and goldens, and its laws hold."""
        spec = self.spec
        assert vyre.ir.from_wire(vyre.ir.to_wire(spec.program())) == spec.program()
        for example in spec.examples:
            args = [
                _data(v, port.type) for v, port in zip(example.inputs, spec.inputs, strict=True)
            ]
            result = spec(*args, **example.parameters)
            assert _plain(result) == _plain(example.output), f"{example} gave {result}"
        parity = check_parity(selection.current(), spec, self.library)
        assert not parity.mismatches, f"{spec.key} {parity.mismatches[0].message}"
        for settings in specialisations(spec, exhaustive=False):
            for law in spec.laws:
                verdict = judge(spec, law, settings, WITNESSES, prove=False)
                assert verdict.status != "refuted", verdict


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
