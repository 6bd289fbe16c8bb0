"""Decides whether the operands of an elementwise op need checking on the device."""

from collections.abc import Sequence
from functools import lru_cache

from vyre.errors import DataError
from vyre.frontend.requirements import Condition, conditions
from vyre.frontend.unit import Linker
from vyre.ir import Literal, Var, reports
from vyre.plan.graph import Call, Settings
from vyre.spec.definition import IGNORING, Definition


@lru_cache(4096)
def with_constants_checked(
    op: Definition, settings: Settings, constants: tuple[int | None, ...]
) -> Settings:
    """Returns the settings for a call whose operands are these constants, or None for arrays.

    A constant that breaks a requirement raises at once. If the constants alone meet them all, as in
    `x ** 2`, the settings turn the device's checks off.
    """
    left = _conditions(op, settings, constants)
    for failure in (each.failure for each in left if each.holds is False):
        raise DataError(reports.describe(failure, 0), failure.fix, 0)
    if left or not _has_checks(op, settings):
        return settings
    return tuple((dict(settings) | IGNORING).items())


def can_fail(call: Call) -> bool:
    """Returns whether a call of an elementwise op checks its operands on the device."""
    return call.op.checks_elements(dict(call.settings)) and _has_checks(call.op, call.settings)


@lru_cache(4096)
def _has_checks(op: Definition, settings: Settings) -> bool:
    return bool(_conditions(op, settings, [None] * len(op.inputs)))


def _conditions(
    op: Definition, settings: Settings, constants: Sequence[int | None]
) -> list[Condition]:
    chosen = dict(settings)
    types = [op.input_type(port, chosen).loaded for port in op.inputs]
    operands = [
        Var(port.name, type) if constant is None else Literal(constant, type)
        for port, type, constant in zip(op.inputs, types, constants, strict=True)
    ]
    return list(conditions(Linker(op.key), op, chosen, operands))
