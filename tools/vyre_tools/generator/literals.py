"""Renders values as Python source. Text from a spec can never escape its literal."""

import math
import re
import textwrap
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

WIDTH = 100
_INDENT = "    "
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"'})


class Name(str):
    """A name that the module imports, and that stands in the place of its value."""


def literal(value: Any, indent: str = "", used: int = 0) -> str:
    """Renders a value on one line if it fits after `used` columns, else with one item per line."""
    if isinstance(value, Name):
        return str(value)
    parts = _parts(value)
    if parts is None:
        return _text(value, indent, used) if isinstance(value, str) else _number(value)
    opening, items, closing = parts
    inner = indent + _INDENT
    texts = [prefix + literal(item, inner, len(prefix)) for prefix, item in items]
    flat = opening + ", ".join(texts) + "," * (opening == "(" and len(texts) == 1) + closing
    if "\n" not in flat and len(indent) + used + len(flat) < WIDTH:
        return flat
    if all(isinstance(item, int) and not prefix for prefix, item in items):
        lines = textwrap.wrap(", ".join(texts) + ",", WIDTH - len(inner))
    else:
        lines = [f"{text}," for text in texts]
    return "\n".join([opening, *(inner + line for line in lines), indent + closing])


def classes_in(value: Any) -> set[str]:
    """Returns the names of the classes that a value's literal mentions."""
    parts = _parts(value)
    own = {type(value).__name__} if is_dataclass(value) else set()
    return own.union(*(classes_in(item) for _, item in parts[1])) if parts else own


def docstring(text: str) -> str:
    """Escapes text for use between triple quotes."""
    return text.translate(_ESCAPES) if "\\" in text or '""' in text or text.endswith('"') else text


def _parts(value: Any) -> tuple[str, list[tuple[str, Any]], str] | None:
    if is_dataclass(value):
        shown = [each for each in fields(value) if each.name != "catalog" and _is_set(value, each)]
        return (
            f"{type(value).__name__}(",
            [(f"{f.name}=", getattr(value, f.name)) for f in shown],
            ")",
        )
    if isinstance(value, Mapping):
        return "{", [(f"{_quoted(key)}: ", item) for key, item in value.items()], "}"
    if isinstance(value, tuple):
        return "(", [("", item) for item in value], ")"
    return None


def _is_set(value: Any, field: Field[Any]) -> bool:
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return bool(getattr(value, field.name) != default)


def _number(value: float) -> str:
    if not math.isfinite(value):
        return f'float("{value}")'
    return f"0x{value:X}" if isinstance(value, int) and value > 0xFFFF else repr(value)


def _quoted(text: str) -> str:
    escaped = (c if c.isprintable() else ascii(c)[1:-1] for c in text.translate(_ESCAPES))
    return '"' + "".join(escaped) + '"'


def _text(text: str, indent: str, used: int) -> str:
    lines = [_quoted(line)[1:-1] for line in text.split("\n")]
    if text.endswith("\n") and all(line == line.rstrip() for line in lines):
        block = "\n".join(lines)
        # Between triple quotes, a quote needs its backslash only if another stands beside it.
        return '"""\\\n' + (block if '""' in text else block.replace('\\"', '"')) + '"""'
    if len(indent) + used + len(_quoted(text)) < WIDTH:
        return _quoted(text)
    inner, pieces = indent + _INDENT, [""]
    for word in re.findall(r"[!-~]{0,30}[ \n]|.", text, re.DOTALL):
        if len(inner) + len(_quoted(pieces[-1] + word)) > WIDTH:
            pieces.append("")
        pieces[-1] += word
    return "\n".join(["(", *(inner + _quoted(piece) for piece in pieces), indent + ")"])
