"""The tests that every op gets. A generated stub only says which op."""

from typing import ClassVar

import vyre
from vyre.backends import selection
from vyre_conform.library import STANDARD, Library
from vyre_conform.parity import check_parity
from vyre_conform.subject import Subject
from vyre_conform.verdicts import judge, settings_of

WITNESSES = 1000


class OpTests:
    """Runs on the current backend."""

    spec: ClassVar[vyre.OpSpec]
    library: ClassVar[Library] = STANDARD

    def test_keeps_to_its_spec(self) -> None:
        """Its examples come out, it equals its reference and goldens, and its laws hold."""
        spec = self.spec
        assert vyre.ir.from_wire(vyre.ir.to_wire(spec.program())) == spec.program()
        parity = check_parity(selection.current(), Subject(spec, self.library))
        assert not parity.declined, parity.declined
        assert not parity.mismatches, f"{spec.key} {parity.mismatches[0].message}"
        for law in spec.laws:
            for settings in settings_of(spec, law, few=True):
                verdict = judge(spec, law, settings, WITNESSES, prove=False, library=self.library)
                assert verdict.status != "refuted", verdict
