"""An op together with its answer keys, which is what parity, gates and mutants examine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse, product

import vyre
from vyre.backends.reference.checking import CheckingBackend, Hazard
from vyre.frontend.settings import find_variant, variants_for
from vyre.ir import Program
from vyre.spec.definition import BATCHED, Setting
from vyre_conform import cases
from vyre_conform.cases import Case, witnesses
from vyre_conform.cases.domains import as_operands
from vyre_conform.cases.examples import example_cases, holding_numbers
from vyre_conform.library import Library
from vyre_conform.reference import Reference, find_reference
from vyre_conform.rules import Rules, rules_for

LENGTHS = (4095, 0, 1, 3, 257, 1536, 1537, 4097, 32_768, 70_001)
"""The lengths of the seeded cases. The first spans several small tiles. The last spans several
windows and exceeds Mesa's loop limit, so it exposes an invocation that walks the whole input.
"""
_LONG = 10_000


@dataclass(frozen=True)
class Subject:
    """An op and its library of answer keys. Each gate receives one."""

    op: vyre.OpSpec
    library: Library
    reaching: Sequence[Case] = ()
    """Further cases, which a search has found to reach the op's branches."""

    @cached_property
    def reference(self) -> Reference | None:
        """The op's reference, if it has one."""
        return find_reference(self.op, self.library)

    @cached_property
    def rules(self) -> Rules:
        """What the TOML rules add."""
        return rules_for(self.op, self.library)

    @property
    def is_mutated(self) -> bool:
        """Whether to run mutants. Only the newest version and a domain's first sample get them.

        An elementwise op also gets them in the first sample of each other type of element, and
        any op in the samples that its rules name.
        """
        if (domain := self.op.domain) is not None:
            samples = (domain._spec(**each) for each in domain._spec.samples)
            alike = (x for x in samples if x._type is domain._type or not self.op.elementwise)
            if domain != next(alike, None) and domain.parameters not in self.rules.samples:
                return False
        return not self.op.replaced_by

    @cached_property
    def forms(self) -> list[dict[str, Setting]]:
        """The settings that gates and mutants use: the rules' own, and each also as a masked
        batch.
        """
        op, chosen = self.op, [self.rules.settings, *self.rules.more_settings]
        if op.domain:
            return [op.settle({})]
        masked = {"errors": "mask"} if any(port.masks for port in op.outputs) else {}
        batches = [{**each, **masked, BATCHED: True} for each in chosen if op.offsets]
        return [op.settle(each) for each in (*chosen, *batches)]

    def cases(
        self, settings: dict[str, Setting] | None = None, lengths: Sequence[int] = LENGTHS
    ) -> list[Case]:
        """Returns the seeded cases, witnesses and examples, by default for the rules' settings."""
        op = self.op
        settings = op.settle(settings or self.forms[0])
        types, lengths = cases.input_types(op, settings), (0, 1) if cases.is_map(op) else lengths
        found = [*cases.make_cases(op, self.reference, settings, lengths, 0)]
        examples, parameters = [*example_cases(op, settings)], self.rules.parameters
        if op.shaped:
            found += (
                replace(x, parameters=cases.complete_parameters(op, {**x.parameters, **more}))
                for x, more in product(examples, parameters)
            )
        elif parameters:
            found += cases.make_cases(op, self.reference, settings, lengths[:1], 1, parameters)
        if cases.is_map(op):
            columns = as_operands(op, witnesses.operands(types, 4097, op.boundary_values))
            found.insert(0, case := Case(settings, ()).holding(columns))
            if op.checks_elements(settings) and self.reference and self.reference.valid:
                accepted = self.reference.valid(*columns, **case.arguments(op))
                found += [case.holding(cases.typed(accepted, types))] if accepted else []
        for witness in self.rules.witnesses:
            if len(witness) == len(types):
                given = (
                    cases.complete_parameters(op, {}) if op.shaped else cases.parameter_sets(op)[0]
                )
                case = Case(settings, (), given)
                found.append(holding_numbers(op, case, list(zip(witness, types, strict=True))))
        return [*found, *examples]

    def is_long(self, case: Case) -> bool:
        """Returns whether a case should run with the real tile sizes, since small ones are
        slower.
        """
        return not self.op.elementwise and any(each.size > _LONG for each in case.arrays(self.op))

    def workgroup_size(self, variant: str | None) -> int | None:
        """Returns the smallest size at which a form of an op with passes is checked."""
        op = self.op
        return None if op.elementwise else min(op.sizes_of(find_variant(op, variant)))

    def variants(self, settings: dict[str, Setting], *, small: bool = True) -> list[str | None]:
        """Returns None for the portable form, and the name of each variant that has code to check.

        Without the rules' constants, which `small` stands for, the loops of a variant for CPUs are
        far too long for the interpreter. It is then left out, as it is where it only selects other
        ops' variants.
        """
        found = variants_for(self.op, {**settings, **(self.rules.constants if small else {})})
        usable = (x for x in found if not x.is_for_cpus or (small and not x.only_passes_on))
        return [None, *(each.name for each in usable)]

    def program(
        self, settings: dict[str, Setting], variant: str | None, *, small: bool = True
    ) -> Program:
        """Returns a variant in the smallest workgroups, with the rules' constants if `small`."""
        chosen = {**settings, **(self.rules.constants if small else {})}
        return self.op.program(
            variant=variant, workgroup_size=self.workgroup_size(variant), **chosen
        )

    def programs(
        self, settings: dict[str, Setting] | None = None, *, small: bool = True
    ) -> Iterator[Program]:
        """Yields the program of each of those variants."""
        settings = settings or self.forms[0]
        for variant in self.variants(settings, small=small):
            yield self.program(settings, variant, small=small)

    @cached_property
    def hazards(self) -> list[Hazard]:
        """The first hazard of each kind that the checking interpreter finds."""
        found: dict[str, Hazard] = {}
        for settings in self.forms:
            short, long = self.programs(settings), self.programs(settings, small=False)
            tried = [*self.cases(settings), *(x for x in self.reaching if x.settings == settings)]
            calls = [
                *product(short, filterfalse(self.is_long, tried)),
                *product(long, filter(self.is_long, tried)),
            ]
            for program, case in calls:
                try:
                    cases.dispatch(CheckingBackend(), self.op, program, case)
                except Hazard as hazard:
                    found.setdefault(hazard.kind, hazard)
        return list(found.values())
