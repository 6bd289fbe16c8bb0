"""Chooses the form of an op that a backend runs: a variant, and a workgroup size."""

from functools import lru_cache
from typing import NamedTuple

from vyre.backends.protocol import Limits
from vyre.frontend.settings import find_variant, variants_for
from vyre.ir.sealed import Sealed
from vyre.ir.validator import MAX_GROUP_SIZE, MAX_WORKGROUP_BYTES
from vyre.plan.graph import Settings
from vyre.plan.programs import sealed_program
from vyre.spec.definition import Definition


class Form(NamedTuple):
    """A variant and a workgroup size. None means the portable form, or the form's own size."""

    variant: str | None = None
    group_size: int | None = None


@lru_cache(4096)
def best_form(op: Definition, settings: Settings, limits: Limits) -> Form:
    """Returns the first form whose features the backend has, and whose workgroups it can hold.

    If nothing fits, this is the portable form, and the backend says what that lacks.
    """
    usable = [x.name for x in variants_for(op, dict(settings)) if {*x.requires} <= limits.features]
    held = (within_limits(op, settings, Form(variant), limits) for variant in (*usable, None))
    return next(filter(None, held), Form())


def within_limits(op: Definition, settings: Settings, form: Form, limits: Limits) -> Form | None:
    """Returns a form if a backend can hold its workgroups, or else the same in another size.

    The sizes are those at which the op is tested.
    """
    if limits.workgroup_bytes >= MAX_WORKGROUP_BYTES and limits.workgroup_size >= MAX_GROUP_SIZE:
        return form
    others = sorted(op.sizes_of(find_variant(op, form.variant))[1:], reverse=True)
    forms = (form._replace(group_size=size) for size in (form.group_size, *others))
    return next((x for x in forms if holds(limits, sealed_program(op, settings, *x))), None)


def holds(limits: Limits, program: Sealed) -> bool:
    """Returns whether a backend can hold a workgroup of each pass of a program."""
    return all(
        each.workgroup_bytes <= limits.workgroup_bytes and each.group_size <= limits.workgroup_size
        for each in program.needs.values()
    )
