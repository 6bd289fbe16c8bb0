"""The programs that launches run: an op's own or a fused chain, with views, pages and packs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

from vyre import cache
from vyre.frontend import programs
from vyre.frontend.chains import Link, chain_of
from vyre.frontend.settings import find_variant, output_types
from vyre.frontend.unit import Linker
from vyre.ir import nodes as n
from vyre.ir.passes.chains import Source, fuse_input, map_pass
from vyre.ir.passes.packing import PacksOfPasses, packed
from vyre.ir.passes.pages import paged
from vyre.ir.passes.views import Access, read_through
from vyre.ir.sealed import Sealed, seal
from vyre.ir.types import Type
from vyre.ir.validator import layer
from vyre.plan.graph import Settings
from vyre.spec.definition import Definition
from vyre.spec.fingerprints import fingerprint

T = TypeVar("T")
_CACHED_PROGRAMS = 1024
_COMPILER = [Path(__file__).parents[1] / each for each in ("frontend", "ir", "plan", "spec")]


def own_program(
    op: Definition, settings: Settings, variant: str | None = None, group_size: int | None = None
) -> n.Program:
    """Returns the program of one op alone."""
    # A cache would key a default that is left out apart from the same one written out.
    return _built(op, settings, variant, group_size)


@lru_cache(_CACHED_PROGRAMS)
def _built(op: Definition, settings: Settings, variant: str | None, size: int | None) -> n.Program:
    return programs.build(op, dict(settings), find_variant(op, variant), size)


def sealed_program(
    op: Definition, settings: Settings, variant: str | None = None, group_size: int | None = None
) -> Sealed:
    """Returns the same as `own_program`, from the disk if it is there."""
    return _sealed(op, settings, variant, group_size)


@lru_cache(_CACHED_PROGRAMS)
def _sealed(op: Definition, settings: Settings, variant: str | None, size: int | None) -> Sealed:
    def make(key: bytes) -> Sealed:
        return seal(own_program(op, settings, variant, size), key)

    return _kept(make, fingerprint(op), settings, variant, size)


def _kept(make: Callable[[bytes], T], *sources: object) -> T:
    """Returns what `make` gives for a key, which covers the sources and the compiler."""
    key = cache.source_digest(*_COMPILER) + repr(sources).encode()
    return cache.remembered_object("programs", key, partial(make, key))


@dataclass(frozen=True)
class Whole:
    """An operand that is an array."""

    type: Type


@dataclass(frozen=True)
class Uniform:
    """One value, which arrives as a parameter."""

    type: Type


Operand = Whole | Uniform | n.Literal


@dataclass(frozen=True)
class Closing:
    """An op with passes that takes a chain as its only input."""

    op: Definition
    settings: Settings
    variant: str | None


@dataclass(frozen=True)
class Fused:
    """A chain's program, and what in it stands for each operand and for the number of elements."""

    program: Sealed
    operands: tuple[Source | n.Expr, ...]
    count: n.Expr


@lru_cache(_CACHED_PROGRAMS)
def fuse(
    forms: tuple[Operand, ...],
    links: tuple[Link, ...],
    closing: Closing | None,
    group_size: int | None = None,
) -> Fused:
    """Returns one program for a chain, which writes its result or feeds it to `closing`.

    `group_size` replaces that of the last op.
    """
    last = links[-1]
    if len(links) == 1 and not closing and all(isinstance(form, Whole) for form in forms):
        program = sealed_program(last.op, last.settings, last.variant, group_size)
        if last.args == tuple(range(len(forms))):
            sources = tuple(Source(buffer.name, buffer.type) for buffer in program.inputs)
            return Fused(program, sources, n.Length(sources[0].buffer))
    texts = [fingerprint(each.op) for each in (*links, closing) if each]
    parts = forms, links, closing, group_size
    return _kept(partial(_fused, *parts), *parts, texts)


def _fused(
    forms: tuple[Operand, ...],
    links: tuple[Link, ...],
    closing: Closing | None,
    size: int | None,
    key: bytes,
) -> Fused:
    last, ops = links[-1], [each.op for each in (*links, closing) if each]
    linker = Linker(
        max(ops, key=lambda op: layer(op.id)).key + " fused", closing.op if closing else None
    )
    operands = tuple(_operand(linker, form) for form in forms)
    whole = [each for each in operands if isinstance(each, Source)]
    count = n.Length(whole[0].buffer) if whole else linker.parameter("count", Type.U32)
    chain = chain_of(linker, links, operands, count)
    if closing:
        variant = find_variant(closing.op, closing.variant)
        settings = dict(closing.settings)
        program = linker.finish(programs.link(linker, closing.op, settings, variant, size))
        fed = [buffer.name for buffer in program.inputs if buffer.role is n.Role.INPUT][-1]
        return Fused(seal(fuse_input(program, fed, chain, linker.names), key), operands, count)
    (type,) = output_types(last.op, dict(last.settings))
    result = linker.buffer("result", type, n.Role.OUTPUT, count, clear=False)
    step = map_pass(linker.names, chain, result.name, type, size or last.op.workgroup_size)
    return Fused(seal(linker.finish((step,)), key), operands, count)


def _operand(linker: Linker, form: Operand) -> Source | n.Expr:
    if isinstance(form, n.Literal):
        return form
    if isinstance(form, Uniform):
        return linker.parameter("scalar", form.type.loaded)
    return Source(linker.buffer("operand", form.type, n.Role.INPUT).name, form.type)


@dataclass(frozen=True)
class Adapted:
    """A program for operands as they lie in memory, with the names of what it has gained."""

    program: Sealed
    walks: Mapping[str, list[str]]
    """The parameters of each input that is read through a view."""
    ends: Mapping[str, list[str]]
    """The parameters that say where the pages of each paged buffer end."""


@lru_cache(_CACHED_PROGRAMS)
def adapted(
    program: Sealed, views: tuple[tuple[str, Access], ...], counts: tuple[tuple[str, int], ...]
) -> Adapted:
    """Returns the program that reads these inputs through views, and has these numbers of pages."""

    def make(key: bytes) -> Adapted:
        changed: n.Program = program
        walks, ends = {}, {}
        for name, access in views:
            changed, walks[name] = read_through(changed, name, access)
        for name, count in counts:
            changed, ends[name] = paged(changed, name, count)
        return Adapted(seal(changed, key), walks, ends)

    return (
        _kept(make, program.digest, views, counts) if views or counts else Adapted(program, {}, {})
    )


@lru_cache(_CACHED_PROGRAMS)
def with_packs(program: Sealed, packs: PacksOfPasses, most: int) -> Sealed:
    """Returns the program whose named passes have these packs, and so bind `most` buffers."""
    return _kept(lambda key: seal(packed(program, packs, most), key), program.digest, packs, most)
