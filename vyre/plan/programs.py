"""The programs that launches run: an op's own or a fused chain, adapted to views and pages."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from vyre.frontend import programs
from vyre.frontend.chains import Link, chain_of
from vyre.frontend.settings import find_variant, output_types
from vyre.frontend.unit import Linker
from vyre.ir import nodes as n
from vyre.ir.passes.chains import Source, fuse_input, map_pass
from vyre.ir.passes.pages import paged
from vyre.ir.passes.views import Access, read_through
from vyre.ir.types import Type
from vyre.ir.validator import layer, require_valid
from vyre.plan.graph import Settings
from vyre.spec.definition import Definition

_CACHED_PROGRAMS = 1024


def own_program(
    op: Definition, settings: Settings, variant: str | None = None, group_size: int | None = None
) -> n.Program:
    """Returns the program of one op alone."""
    # A cache would key a default that is left out apart from the same one written out.
    return _built(op, settings, variant, group_size)


@lru_cache(_CACHED_PROGRAMS)
def _built(op: Definition, settings: Settings, variant: str | None, size: int | None) -> n.Program:
    return programs.build(op, dict(settings), find_variant(op, variant), size)


@dataclass(frozen=True)
class Whole:
    """An operand that is an array."""

    type: Type


@dataclass(frozen=True)
class Uniform:
    """One value, which arrives as a parameter."""

    type: Type


Form = Whole | Uniform | n.Literal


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
    """Returns one program for a chain, which writes its result or feeds it to `closing`."""
    last = links[-1]
    if len(links) == 1 and not closing and all(isinstance(form, Whole) for form in forms):
        program = own_program(last.op, last.settings, last.variant)
        if last.args == tuple(range(len(forms))):
            sources = tuple(Source(buffer.name, buffer.type) for buffer in program.inputs)
            return Fused(program, sources, n.Length(sources[0].buffer))
    ops = [each.op for each in (*links, closing) if each]
    linker = Linker(
        max(ops, key=lambda op: layer(op.id)).key + " fused", closing.op if closing else None
    )
    operands = tuple(_operand(linker, form) for form in forms)
    whole = [each for each in operands if isinstance(each, Source)]
    count = n.Length(whole[0].buffer) if whole else linker.parameter("count", Type.U32)
    chain = chain_of(linker, links, operands, count)
    if closing:
        variant = find_variant(closing.op, closing.variant)
        program = linker.finish(programs.link(linker, closing.op, dict(closing.settings), variant))
        fed = [buffer.name for buffer in program.inputs if buffer.role is n.Role.INPUT][-1]
        return Fused(require_valid(fuse_input(program, fed, chain, linker.names)), operands, count)
    (type,) = output_types(last.op, dict(last.settings))
    result = linker.buffer("result", type, n.Role.OUTPUT, count, clear=False)
    step = map_pass(linker.names, chain, result.name, type, last.op.workgroup_size)
    return Fused(linker.finish((step,)), operands, count)


def _operand(linker: Linker, form: Form) -> Source | n.Expr:
    if isinstance(form, n.Literal):
        return form
    if isinstance(form, Uniform):
        return linker.parameter("scalar", form.type.loaded)
    return Source(linker.buffer("operand", form.type, n.Role.INPUT).name, form.type)


@dataclass(frozen=True)
class Adapted:
    """A program for operands as they lie in memory, with the names of what it has gained."""

    program: n.Program
    walks: Mapping[str, list[str]]
    """The parameters of each input that is read through a view."""
    ends: Mapping[str, list[str]]
    """The parameters that say where the pages of each paged buffer end."""


@lru_cache(_CACHED_PROGRAMS)
def adapted(
    program: n.Program, views: tuple[tuple[str, Access], ...], counts: tuple[tuple[str, int], ...]
) -> Adapted:
    """Returns the program that reads these inputs through views, and has these numbers of pages."""
    walks, ends = {}, {}
    for name, access in views:
        program, walks[name] = read_through(program, name, access)
    for name, count in counts:
        program, ends[name] = paged(program, name, count)
    return Adapted(program, walks, ends)
