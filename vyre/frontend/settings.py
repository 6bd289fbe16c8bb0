"""What follows from an op's settings alone: its results' types, its refusals and its variants."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from vyre.errors import Location, Rejected, VyreError, suggest
from vyre.frontend.statements import holds, port_type, variants_in
from vyre.frontend.unit import Linker, Unit
from vyre.ir import nodes as n
from vyre.ir.types import Type
from vyre.spec import definition as d


def output_types(op: d.Definition, settings: Mapping[str, d.Setting]) -> tuple[Type, ...]:
    """The type of each result of a call, without compiling the kernel."""
    with _alone(op, settings, "outputs.0.type") as unit:
        return tuple(
            port_type(unit, port.type, f"outputs.{op.outputs.index(port)}.type")
            for port in op.outputs_for(settings)
        )


def refusal(op: d.Definition, settings: Mapping[str, d.Setting]) -> n.Failure | None:
    """Why an op does not have this combination of settings, if it does not."""
    for k, each in enumerate(op.restrictions):
        if not _holds_alone(op, settings, each.condition, f"restrictions.{k}.condition"):
            return each.failure
    return None


def variants_for(op: d.Definition, settings: Mapping[str, d.Setting]) -> list[d.Variant]:
    """The variants that an op has under these settings."""
    if not op.variants:
        return []
    with _alone(op, settings, "variants") as unit:
        return variants_in(unit)


def is_long(op: d.Definition, settings: Mapping[str, d.Setting]) -> bool:
    """Whether an elementwise op has an estimate for some devices, and so a kernel worth avoiding.

    A complex function is made of such kernels, and has no estimate.
    """
    if not op.variants:
        return False
    return bool(variants_for(op, settings)) or output_types(op, settings)[0].complex


@contextmanager
def _alone(op: d.Definition, settings: Mapping[str, d.Setting], path: str) -> Iterator[Unit]:
    """A unit that is in no program, and knows only the settings and constants."""
    linker = Linker(op.key)
    with linker.recovering(Location(path)):
        yield Unit(linker, op, settings)
    if linker.faults:
        raise Rejected(linker.faults)


def _holds_alone(op: d.Definition, settings: Mapping[str, d.Setting], text: str, path: str) -> bool:
    with _alone(op, settings, path) as unit:
        return holds(unit, text, path)


def best_variant(
    op: d.Definition, settings: Mapping[str, d.Setting], features: Collection[str]
) -> d.Variant | None:
    """The first variant that needs no other features."""
    usable = (each for each in variants_for(op, settings) if set(each.requires) <= set(features))
    return next(usable, None)


def find_variant(op: d.Definition, name: str | None) -> d.Variant | None:
    """The variant of that name; None is the portable form."""
    if name is None:
        return None
    variants = {variant.name: variant for variant in op.variants}
    if name not in variants:
        fix = suggest(name, variants) if variants else "leave it out"
        raise VyreError(f"{op.id} has no variant {name!r}", fix)
    return variants[name]
