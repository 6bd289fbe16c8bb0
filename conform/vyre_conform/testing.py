"""The tests that every op gets. A generated stub only says which op."""

from typing import ClassVar

import vyre
from vyre.backends import selection
from vyre.spec.catalog import Catalog
from vyre_conform.cases.domains import ops_over
from vyre_conform.laws.verdicts import judge, settings_of
from vyre_conform.library import STANDARD, Library
from vyre_conform.parity import check_parity
from vyre_conform.subject import Subject

WITNESSES = 1000


class OpTests:
    """Runs on the current backend."""

    spec: ClassVar[vyre.OpSpec]
    library: ClassVar[Library] = STANDARD

    def test_keeps_to_its_spec(self) -> None:
        """Its examples come out, it equals its reference and goldens, and its laws hold."""
        _hold(self.spec, self.library)


class DomainTests:
    """The same for every op that computes in a domain."""

    catalog: ClassVar[Catalog[vyre.OpSpec]]
    name: ClassVar[str]
    library: ClassVar[Library] = STANDARD

    def test_every_op_keeps_to_its_spec(self) -> None:
        """The elementwise ones run in every sample, and the others in the first."""
        ops = ops_over(self.catalog, self.catalog.domains()[self.name], self.catalog.reachable())
        assert ops
        for op in (op for op in ops if op.elementwise or op.domain == ops[0].domain):
            _hold(op, self.library)


def _hold(spec: vyre.OpSpec, library: Library) -> None:
    assert vyre.ir.from_wire(vyre.ir.to_wire(spec.program())) == spec.program()
    parity = check_parity(selection.current(), Subject(spec, library))
    assert not parity.declined, parity.declined
    assert not parity.mismatches, f"{spec.label} {parity.mismatches[0].message}"
    for law in spec.laws:
        for settings in settings_of(spec, law, few=True):
            verdict = judge(spec, law, settings, WITNESSES, prove=False, library=library)
            assert verdict.status != "refuted", verdict
