"""Reads a call's parameters: the arguments that are not arrays."""

import math
import operator
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vyre.calls.host_values import as_type
from vyre.calls.resident import Resident
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.runtime.storage import Storage
from vyre.spec.definition import Definition, Parameter, Setting
from vyre.spec.layouts import Arguments

OPTIONAL = "none"
"""The default of a shaping parameter that may be None."""
_MAX_AXES = 64
_FORMS = {"integer": "an integer", "integers": "an integer or a tuple", "flag": "True or False"}


def read_parameters(
    op: Definition, given: Mapping[str, object]
) -> tuple[dict[str, Setting], Arguments]:
    """Returns the compile-time parameters, and then the others."""
    settings: dict[str, Setting] = {}
    values: list[tuple[str, object]] = []
    for each in op.parameters:
        value, what = given.get(each.name), f"{each.name} of {op.id}"
        if each.kind == "value":
            values.append((each.name, _value(each, each.default if value is None else value, what)))
        elif each.kind == "shaping":
            values.append((each.name, _shaping(each, given.get(each.name, each.default), what)))
        elif each.kind == "type" and (value is not None or each.default is None):
            settings[each.name] = as_type(value, what, [*map(str, each.choices)])
        elif isinstance(value, bool | np.bool if each.kind == "flag" else str):
            settings[each.name] = bool(value) if each.kind == "flag" else str(value)
        elif value is not None or each.default is None:
            choices = ", ".join(map(repr, each.choices or (False, True)))
            raise VyreError(f"{what} cannot be {value!r:.80}", f"use one of {choices}")
    return settings, tuple(values)


def _value(parameter: Parameter, value: object, what: str) -> int:
    """Returns a number as a literal, which for a float is its bits."""
    type = Type(str(parameter.type))
    if isinstance(value, Resident) and not value.ndim:
        value = value.item()
    if type.floating:
        number = value.item() if isinstance(value, np.generic) else value
        # The first bound keeps a huge integer from overflowing a double.
        if isinstance(number, int | float) and abs(number) <= sys.float_info.max:
            literal = type.literal(number)
            if math.isfinite(type.number(literal)):
                return literal
        raise VyreError(f"{what} cannot be {value!r:.80}", "pass a finite number")
    if not isinstance(value, int | np.integer) or not type.min <= int(value) <= type.max:
        fix = f"pass an integer from {type.min} to {type.max}"
        raise VyreError(f"{what} cannot be {value!r:.80}", fix)
    return operator.index(value)


def _shaping(parameter: Parameter, value: Any, what: str) -> object:
    """Returns a parameter of the layout. An optional tuple may have None as an item too."""

    def integer(item: Any) -> int | None:
        if item is None and parameter.default == OPTIONAL:
            return None
        if isinstance(item, bool | np.bool):
            raise TypeError
        return operator.index(item)

    if parameter.default == OPTIONAL and (value is None or value is parameter.default):
        return None
    if isinstance(value, Resident) and not isinstance(value._source, Storage):
        problem = f"{what} is data here: vyre.compile takes lists and arrays for that"
        raise VyreError(problem, "pass Python's integers, in a tuple if they are several")
    try:
        if parameter.type == "integer":
            return integer(value)
        if parameter.type == "flag" and isinstance(value, bool | np.bool):
            return bool(value)
        items = value if isinstance(value, Sequence) or np.ndim(value) else [value]
        if parameter.type == "integers" and len(items) <= _MAX_AXES:
            return tuple(map(integer, items))
    except TypeError:
        pass
    raise VyreError(f"{what} cannot be {value!r:.80}", f"pass {_FORMS[str(parameter.type)]}")
