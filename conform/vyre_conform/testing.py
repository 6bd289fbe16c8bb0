"""The tests that every op gets. Each generated test file only names its op."""

from typing import ClassVar

import vyre
from vyre.backends import selection
from vyre.spec.catalog import Catalog
from vyre.spec.contracts import needs_domain
from vyre.spec.definition import Setting
from vyre_conform.cases import covering_settings, specialisations
from vyre_conform.cases.domains import ops_over
from vyre_conform.laws.verdicts import judge, settings_of
from vyre_conform.library import STANDARD, Library
from vyre_conform.meanings.reading import meaning_settings
from vyre_conform.meanings.verdicts import judge_meaning
from vyre_conform.parity import Parity, check_goldens, check_parity, check_sample, sampled_settings
from vyre_conform.subject import Subject

WITNESSES = 1000


class OpTests:
    """The test of one op, on the current backend."""

    spec: ClassVar[vyre.OpSpec]
    library: ClassVar[Library] = STANDARD

    def test_keeps_to_its_spec(self) -> None:
        """The op gives its examples, equals its reference and goldens, and obeys its laws.

        One that takes no plain numbers runs in its last domain. DomainTests has the first samples.
        """
        op = self.spec
        if needs_domain(op):
            catalog = op.home()
            op = [x for spec in catalog.domains().values() for x in ops_over(catalog, spec, [op])][
                -1
            ]
        _check(op, self.library, on_backend=not op.replaced_by)


class DomainTests:
    """The same test for every op that computes in a domain."""

    catalog: ClassVar[Catalog[vyre.OpSpec]]
    name: ClassVar[str]
    library: ClassVar[Library] = STANDARD

    def test_every_op_keeps_to_its_spec(self) -> None:
        """Elementwise ops run in every sample of the domain, and the others in the first."""
        ops = ops_over(self.catalog, self.catalog.domains()[self.name], self.catalog.reachable())
        assert ops
        for op in (op for op in ops if op.elementwise or op.domain == ops[0].domain):
            _check(op, self.library, on_backend=op.elementwise and op.domain == ops[0].domain)


def check_everything(op: vyre.OpSpec, library: Library) -> None:
    """Asserts parity, laws and the meaning, changing one setting at a time."""
    _assert_parity(
        op, check_parity(selection.current(), Subject(op, library), swept=[op.settle({})])
    )
    _assert_laws(op, library, specialisations(op, exhaustive=False))
    for settings in meaning_settings(op):
        verdict = judge_meaning(op, settings, prove=False)
        assert verdict.status != "refuted", f"{op.label} {verdict.problem}"


def _check(op: vyre.OpSpec, library: Library, *, on_backend: bool) -> None:
    """The standard ops are so many that `make test` samples them. `make test-full` does not.

    In that sample, an op whose kernel another test gives the backend runs only on the interpreter.
    """
    program = op.program()
    assert vyre.ir.from_wire(vyre.ir.to_wire(program)) == program
    if library is not STANDARD:
        check_everything(op, library)
        return
    subject, (default, other) = Subject(op, library), sampled_settings(op)
    with vyre.use(selection.current() if on_backend else "reference") as backend:
        if on_backend:
            _assert_parity(op, check_sample(backend, subject))
        else:
            chosen = covering_settings(op) if op.elementwise else [default]
            _assert_parity(op, check_goldens(backend, subject, chosen))
        _assert_laws(op, library, [default, other] if op.elementwise else [default])


def _assert_parity(op: vyre.OpSpec, parity: Parity) -> None:
    assert not parity.declined, parity.declined
    assert not parity.mismatches, f"{op.label} {parity.mismatches[0].message}"


def _assert_laws(op: vyre.OpSpec, library: Library, chosen: list[dict[str, Setting]]) -> None:
    """A law that covers none of the chosen settings is tested in the first that it covers."""
    for law in op.laws:
        covered = settings_of(op, law, few=True)
        for settings in [each for each in covered if each in chosen] or covered[:1]:
            verdict = judge(op, law, settings, WITNESSES, prove=False, library=library)
            assert verdict.status != "refuted", verdict
