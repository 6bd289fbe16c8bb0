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

    @property
    def unpacked(self) -> "Name":
        """The same among the items of a tuple, where it stands for all of its own."""
        return Name(f"*{self}")


def literal(value: Any, indent: str = "", used: int = 0) -> str:
    """Returns a value's source: one line if that fits after `used` columns, else a line an item."""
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
    if all(not prefix and _is_word(item) for prefix, item in items):
        lines = textwrap.wrap(", ".join(texts) + ",", WIDTH - len(inner))
    else:
        lines = [f"{text}," for text in texts]
    return "\n".join([opening, *(inner + line for line in lines), indent + closing])


def names_in(value: Any) -> set[str]:
    """Returns the imported names that a value's literal mentions, other than classes."""
    if isinstance(value, Name):
        return {value.lstrip("*")}
    parts = _parts(value)
    return set().union(*(names_in(item) for _, item in parts[1])) if parts else set()


def classes_in(value: Any) -> set[str]:
    """Returns the names of the classes that a value's literal mentions."""
    parts = _parts(value)
    own = {type(value).__name__} if is_dataclass(value) else set()
    return own.union(*(classes_in(item) for _, item in parts[1])) if parts else own


def docstring(text: str) -> str:
    """Returns a text, escaped so that it can stand between triple quotes."""
    return text.translate(_ESCAPES) if "\\" in text or '""' in text or text.endswith('"') else text


def _parts(value: Any) -> tuple[str, list[tuple[str, Any]], str] | None:
    if is_dataclass(value):
        shown = [each for each in fields(value) if each.name != "catalog" and _is_set(value, each)]
        return (
            f"{type(value).__name__}(",
            [(f"{f.name}=", getattr(value, f.name)) for f in shown],
            ")",
        )
    if isinstance(value, complex):
        return "complex(", [("", value.real), ("", value.imag)], ")"
    if isinstance(value, Mapping):
        return "{", [(_key(key), item) for key, item in value.items()], "}"
    if isinstance(value, tuple):
        return "(", [("", item) for item in value], ")"
    return None


def _is_word(value: Any) -> bool:
    """Whether a value is short enough to share a line with others."""
    return isinstance(value, int) or (
        type(value) is str and bool(re.fullmatch(r"\w{1,20}", value, re.ASCII))
    )


def _key(key: str) -> str:
    """What precedes a value in a dict. A name as the key stands for all of another dict."""
    return "**" if isinstance(key, Name) else f"{_quoted(key)}: "


def _is_set(value: Any, field: Field[Any]) -> bool:
    default = field.default if field.default_factory is MISSING else field.default_factory()
    return bool(getattr(value, field.name) != default)


def _number(value: float) -> str:
    if not math.isfinite(value):
        return f'float("{value}")'
    return f"0x{value:X}" if isinstance(value, int) and value > 0xFFFF else repr(value)


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.translate(_ESCAPES))


def _quoted(text: str) -> str:
    """In double quotes, or in single ones if that saves backslashes."""
    if '"' in text and "'" not in text:
        return "'" + _escaped(text).replace('\\"', '"') + "'"
    return f'"{_escaped(text)}"'


def _text(text: str, indent: str, used: int) -> str:
    lines = [*map(_escaped, text.split("\n"))]
    if text.endswith("\n") and all(line == line.rstrip() for line in lines):
        block = "\n".join(lines)
        # Between triple quotes, a quote needs its backslash only if another stands beside it.
        return '"""\\\n' + (block if '""' in text else block.replace('\\"', '"')) + '"""'
    if len(indent) + used + len(_quoted(text)) < WIDTH:
        return _quoted(text)
    inner, pieces = indent + _INDENT, [""]
    for word in re.findall(r"[!-~]{0,30}(?: |\n{1,2})|[!-~]{1,30}$|.", text, re.DOTALL):
        if pieces[-1].endswith("\n") or len(inner) + len(_quoted(pieces[-1] + word)) > WIDTH:
            pieces.append("")
        pieces[-1] += word
    return "\n".join(["(", *(inner + _quoted(piece) for piece in pieces), indent + ")"])
