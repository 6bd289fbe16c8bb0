"""The programs in which an op is searched and mutated, and the hash that results are kept under."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import vyre
from vyre.cache import source_digest
from vyre.frontend.chains import Link, chain_of
from vyre.frontend.programs import link
from vyre.frontend.settings import find_variant, output_types
from vyre.frontend.statements import op_function
from vyre.frontend.unit import Linker
from vyre.ir import nodes as n
from vyre.ir.builder import Builder
from vyre.ir.operators import apply, ceil_div, u32
from vyre.ir.passes.chains import Chain, Source, Stage
from vyre.spec.contracts import arithmetic_of
from vyre.spec.definition import Definition, Setting
from vyre_conform.cases import Case, covering_settings, input_types
from vyre_conform.search.sweeps import swept_cases
from vyre_conform.subject import Subject

_IMMATERIAL = "catalog domain deprecated description display_name laws proofs summary tags".split()
_ALL_SETTINGS = 200
"""An elementwise op with at most this many combinations of settings has a form for each."""
_GANG = 16


@dataclass(frozen=True, eq=False)
class Form:
    """One program of an op, with the rules' small tiles and in its smallest workgroups."""

    subject: Subject
    settings: dict[str, Setting]
    variant: str | None

    @property
    def is_chosen(self) -> bool:
        """Whether the rules select its settings, which then get the sweeps and the long search."""
        return self.settings in self.subject.forms

    def cases(self) -> list[Case]:
        """Returns the op's cases in these settings."""
        subject, settings = self.subject, self.settings
        swept = swept_cases(subject, settings, [self.plain()]) if self.is_chosen else []
        return [*subject.cases(settings), *swept]

    def plain(self) -> n.Program:
        """Returns the program as it is written."""
        return self.subject.program(self.settings, self.variant)

    def build(self, linker: Linker) -> n.Program:
        """Returns the program that a linker makes of it.

        An invocation of an elementwise op takes one element. A variant's estimate stands alone,
        since the kernel behind it would hide most of its faults.
        """
        subject, op = self.subject, self.subject.op
        settings = {**self.settings, **subject.rules.constants}
        variant = find_variant(op, self.variant)
        if not op.elementwise:
            return linker.finish(
                link(linker, op, settings, variant, subject.workgroup_size(self.variant))
            )
        sources = tuple(
            Source(linker.buffer(port.name, type, n.Role.INPUT, reserved=True).name, type)
            for port, type in zip(op.inputs, input_types(op, settings), strict=True)
        )
        count, args = n.Length(sources[0].buffer), tuple(range(len(sources)))
        if op.checks_elements(settings):
            chain = chain_of(linker, [Link(op, tuple(settings.items()), args)], sources, count)
        else:
            chain = Chain(
                (Stage(op_function(linker, op, settings, variant), args),), sources, count
            )
        (port,), (type,), place = op.outputs, output_types(op, settings), n.Id("global_id")
        linker.buffer(port.name, type, n.Role.OUTPUT, count, reserved=True)
        code = Builder(linker.names)
        code.emit(n.Store(port.name, place, chain.elements(code, place, 1)[0], type))
        body = n.If(apply("lt", place, count), tuple(code.statements))
        step = n.Pass(linker.names.fresh("main"), _GANG, ceil_div(count, u32(_GANG)), (body,))
        return linker.finish((step,))

    @cached_property
    def key(self) -> bytes:
        """All that its programs and its cases depend on."""
        subject, harness = self.subject, Path(__file__).parents[1]
        folders = (harness / each for each in ("cases", "mutation", "search", "smt"))
        rules = replace(subject.rules, waivers=[], laws=[])
        reference = subject.reference.text if subject.reference else None
        said = (_described(subject.op), self.settings, self.variant, rules, reference)
        return source_digest(Path(vyre.__file__).parent, *folders) + repr(said).encode()


def forms_of(subject: Subject) -> Iterator[Form]:
    """Yields each variant in the rules' settings, and then for each value of each setting."""
    op = subject.op
    others = covering_settings(op, _ALL_SETTINGS if op.elementwise else 0)
    for settings in (*subject.forms, *(each for each in others if each not in subject.forms)):
        for variant in subject.variants(settings):
            yield Form(subject, settings, variant)


def _described(op: Definition) -> list[object]:
    own = [getattr(op, each.name) for each in fields(op) if each.name not in _IMMATERIAL]
    return [own, arithmetic_of(op), *(_described(op.resolve(key)) for key in op.dependencies)]
