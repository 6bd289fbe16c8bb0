"""The programs that steps run: an op's own, or several elementwise ops as one chain."""

from dataclasses import dataclass
from functools import lru_cache

from vyre.frontend import programs
from vyre.frontend.chains import Link, chain_of
from vyre.frontend.unit import Linker
from vyre.ir import nodes as n
from vyre.ir.passes.chains import Axis, Source, fuse_input, map_pass
from vyre.ir.types import Type
from vyre.ir.validator import layer, require_valid
from vyre.plan.graph import Settings
from vyre.spec.definition import Definition

_CACHED_PROGRAMS = 1024


def own_program(
    op: Definition, settings: Settings, variant: str | None = None, group_size: int | None = None
) -> n.Program:
    """The program of one op alone."""
    # A cache would key a default that is left out apart from the same one written out.
    return _built(op, settings, variant, group_size)


@lru_cache(_CACHED_PROGRAMS)
def _built(op: Definition, settings: Settings, variant: str | None, size: int | None) -> n.Program:
    return programs.build(op, dict(settings), programs.find_variant(op, variant), size)


@dataclass(frozen=True)
class Whole:
    """An operand with an element for each of the result's."""

    type: Type


@dataclass(frozen=True)
class Broadcast:
    """A smaller operand, which parameters stretch along this many axes."""

    type: Type
    axes: int


@dataclass(frozen=True)
class Uniform:
    """One value, which arrives as a parameter."""

    type: Type


Form = Whole | Broadcast | Uniform | n.Literal


@dataclass(frozen=True)
class Closing:
    """An op with passes that takes a chain as its only input."""

    op: Definition
    settings: Settings
    variant: str | None


@dataclass(frozen=True)
class Fused:
    """A chain's program, and what in it stands for each operand and for the number of elements."""

    program: n.Program
    operands: tuple[Source | n.Expr, ...]
    count: n.Expr


@lru_cache(_CACHED_PROGRAMS)
def fuse(forms: tuple[Form, ...], links: tuple[Link, ...], closing: Closing | None) -> Fused:
    """One program for a chain, which writes its result or feeds it straight to `closing`."""
    last = links[-1]
    if len(links) == 1 and not closing and all(isinstance(form, Whole) for form in forms):
        program = own_program(last.op, last.settings)
        if last.args == tuple(range(len(forms))):
            sources = tuple(Source(buffer.name, buffer.type) for buffer in program.inputs)
            return Fused(program, sources, n.Length(sources[0].buffer))
    ops = [each.op for each in (*links, closing) if each]
    linker = Linker(
        max(ops, key=lambda op: layer(op.id)).key + " fused", closing.op if closing else None
    )
    operands = tuple(_operand(linker, form) for form in forms)
    whole = [each for each in operands if isinstance(each, Source) and each.axes is None]
    count = n.Length(whole[0].buffer) if whole else linker.parameter("count", Type.U32)
    chain = chain_of(linker, links, operands, count)
    if closing:
        variant = programs.find_variant(closing.op, closing.variant)
        program = linker.finish(programs.link(linker, closing.op, dict(closing.settings), variant))
        fed = [buffer.name for buffer in program.inputs if buffer.role is n.Role.INPUT][-1]
        return Fused(require_valid(fuse_input(program, fed, chain, linker.names)), operands, count)
    (type,) = programs.output_types(last.op, dict(last.settings))
    result = linker.buffer("result", type, n.Role.OUTPUT, count, clear=False)
    step = map_pass(linker.names, chain, result.name, type, last.op.workgroup_size)
    return Fused(linker.finish((step,)), operands, count)


def _operand(linker: Linker, form: Form) -> Source | n.Expr:
    if isinstance(form, n.Literal):
        return form
    if isinstance(form, Uniform):
        return linker.parameter("scalar", form.type.loaded)
    name = linker.buffer("operand", form.type, n.Role.INPUT).name
    if isinstance(form, Whole):
        return Source(name, form.type)
    axes = (
        Axis(*(linker.parameter(part, Type.U32) for part in ("extent", "start", "stride")))
        for _ in range(form.axes)
    )
    return Source(name, form.type, tuple(axes))
