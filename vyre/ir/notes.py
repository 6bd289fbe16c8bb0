"""The text of a Note: a format string with a field such as `{}` or `{:08x}` for each value."""

import re
from collections.abc import Sequence
from string import Formatter

import numpy as np

from vyre.ir import nodes as n
from vyre.ir.types import FLOATS, SCALARS, Type

_FORMAT = re.compile(r"([ 0_.*-]?[<>=^])?[-+ ]?#?0?\d{0,2}[,_]?(\.\d{1,2})?[bdeEfgGoxX%]?")


def escaped(text: str) -> str:
    """Returns the format string that stands for a text."""
    return text.replace("{", "{{").replace("}", "}}")


def can_format(type: Type, format_spec: str) -> bool:
    """Returns whether a value of a type can be shown in a format. A width has at most 2 digits."""
    if type not in (*SCALARS, *FLOATS) or not _FORMAT.fullmatch(format_spec):
        return False
    try:
        format(0.0 if type.floating else 0, format_spec)
    except ValueError:
        return False
    return True


def is_sound(note: n.Note) -> bool:
    """Returns whether a note has the text and the values that its kind needs."""
    types = [arg.type for arg in note.args]
    if note.kind == "enter":
        return types in ([Type.BOOL], [Type.BOOL, Type.U32])
    if note.kind not in ("print", "fail"):
        return note.kind == "leave" and not types
    try:
        fields = [each[1:] for each in Formatter().parse(note.text) if each[1] is not None]
        return note.text.isprintable() and all(
            not (name or conversion) and can_format(type, spec or "")
            for (name, spec, conversion), type in zip(fields, types, strict=True)
        )
    except ValueError:
        return False


def filled(text: str, values: Sequence[np.generic]) -> str:
    """Returns a sound note's text with its values. A float has the digits that its type needs."""
    remaining, pieces = iter(values), []
    for literal, name, spec, _ in Formatter().parse(text):
        pieces.append(literal)
        if name is not None:
            value = next(remaining)
            pieces.append(format(value.item(), spec) if spec else str(value))
    return "".join(pieces)
