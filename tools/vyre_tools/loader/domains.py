"""Loads the domains in a folder of specs, and tests each one's laws."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import vyre
from vyre.cache import remembered
from vyre.errors import Fault, Location, Rejected, VyreError, suggest
from vyre.frontend import programs
from vyre.frontend.values import AlreadyReported
from vyre.resources import SPECS, manual
from vyre.spec import domains
from vyre.spec.catalog import Catalog
from vyre.spec.definition import Definition
from vyre.spec.documents import positions
from vyre.spec.documents.document import Document
from vyre.spec.formulas import Formulas
from vyre.spec.source import KernelError
from vyre_conform.cases.domains import escape, ops_over
from vyre_conform.laws import verdicts
from vyre_conform.laws.formulas import LAWS
from vyre_conform.library import Library
from vyre_tools.cache_keys import fingerprint
from vyre_tools.loader.helpers import Helpers, Merged
from vyre_tools.loader.meanings import domain_meaning_faults
from vyre_tools.loader.model import to_domain

FOLDER = "domains"
SCHEMA = SPECS / "schema" / "domain.schema.json"
WITNESSES = 10_000
DEFAULTS = "semiring"
"""The helper that every domain starts from."""
_NEEDED = ("element", "add", "mul")


class DomainFile:
    """A domain's file. Its `spec` is None if it has faults that make it unusable."""

    def __init__(self, path: Path, helpers: Helpers, catalog: Catalog[vyre.OpSpec]) -> None:
        self.document = document = Document(path, SCHEMA)
        self.spec: domains.DomainSpec | None = None
        document.data["helpers"] = [DEFAULTS, *document.data.get("helpers", ())]
        self._merged = Merged(document, helpers)
        if self._merged.intact and not document.faults:
            spec = to_domain(document.data, self._merged.kernels)
            try:
                document.faults += list(self._faults(spec, catalog))
                if not document.faults:
                    document.faults += map(self._placed, domain_meaning_faults(spec))
            except KernelError as error:
                document.faults.append(
                    self._placed(Fault(error.id, error.problem, error.fix, error.at))
                )
            self.spec = None if document.faults else spec

    def _faults(self, spec: domains.DomainSpec, catalog: Catalog[vyre.OpSpec]) -> Iterator[Fault]:
        def at(path: positions.Path, problem: str, fix: str) -> Fault:
            return self.document.located(path, "domain", problem, fix)

        # Goldens show that the pack had the domain before a release of vyre took its name.
        frozen = Library.beside(self.document.path.parents[1]).goldens.glob("tensor.add/v1/*")
        is_own = spec.name in (each.name.partition("-")[0] for each in frozen)
        if spec.name != self.document.path.stem or (spec.name in catalog.domains() and not is_own):
            problem = f"{spec.name!r} is taken, or is not the name of its file"
            yield at(("name",), problem, "give both one new name")
        formulas = Formulas({"formulas": spec.formulas})
        if spec.chooses_a_type and "BITS" not in formulas.named:
            fix = "keep one, or define BITS in `formulas` to choose among them"
            yield at(("types", "T"), "the elements have several types", fix)
            return
        for name in (name for name in (*_NEEDED, *spec.laws) if name not in spec.contracts):
            yield at(("kernel",), f"the kernel has no function {name}", "define it")
        for operation, laws in spec.laws.items():
            usable = [law for law in LAWS if domains.can_have(operation, law)]
            for law in (law for law in laws if law not in usable):
                yield at(
                    ("laws", operation), f"{operation} can have no {law}", suggest(law, usable)
                )
        if wrong := list(formulas.faults(spec.parameters)):
            yield from map(self._placed, wrong)
            return
        for k, sample in enumerate(spec.samples):
            try:
                spec(**sample)
            except VyreError as error:
                given = ("samples", k) if "samples" in self.document.data else ("formulas",)
                fix = error.fix + ", in `samples`" * (sample.keys() != {*spec.parameters})
                yield at(given, error.problem, fix)

    def _placed(self, fault: Fault) -> Fault:
        """Returns the fault with its position in a domain's text converted to one in a file."""
        at = fault.at or Location("")
        if not at.origin.startswith(("domain.", "formulas")):
            problem = f"{fault.problem}, where an op uses the domain"
            return self.document.located(
                ("kernel",), fault.id, problem, f"keep to the types that {manual('domains')} gives"
            )
        document, path = self._merged.place(tuple(at.origin.removeprefix("domain.").split(".")))
        line, column = document.positions.inside(path, at.line, at.column)
        return replace(fault, at=Location(str(document.path), line, column))

    def check(self, catalog: Catalog[vyre.OpSpec]) -> None:
        """Compiles the ops in this domain, and tests its laws. Success is cached on disk."""
        assert self.spec
        ops = ops_over(catalog, self.spec, catalog.reachable())

        def passes() -> bytes:
            self._compile(ops)
            with vyre.use("reference"):
                self._test([] if self.document.faults else ops)
            if self.document.faults:
                raise AlreadyReported
            return b""

        try:
            remembered("domains", repr(self.spec.laws).encode().join(map(fingerprint, ops)), passes)
        except AlreadyReported:
            return

    def _compile(self, ops: list[vyre.OpSpec]) -> None:
        for op in (op for op in ops if op.domain == ops[0].domain or op.elementwise):
            try:
                (programs.check if op.elementwise else programs.build)(op, op.settle({}))
            except Rejected as error:
                self.document.faults += map(self._placed, error.faults)
                return

    def _test(self, ops: list[vyre.OpSpec]) -> None:
        for op in (op for op in ops if op.elementwise):
            if problem := escape(op):
                self.document.fault(
                    ("kernel",), "law", problem, "pass its result through element()"
                )
                return
        for op in ops:
            self._test_laws(op)

    def _test_laws(self, op: Definition) -> None:
        operation = domains.operation_of(op) or ""
        for k, law in enumerate(op.laws):
            verdict = verdicts.judge(op, law, op.settle({}), WITNESSES, prove=False)
            if verdict.status == "refuted":
                problem = f"{operation} of {op.domain} {verdicts.refutation(op, verdict)}"
                self.document.fault(
                    ("laws", operation, k), "law", problem, "remove the law, or correct the kernel"
                )
