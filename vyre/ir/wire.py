"""The wire format: a program as canonical bytes. docs/ir.md specifies it.

The encoding follows the annotations of the nodes, so a change to their fields is a new VERSION.
"""

from collections.abc import Iterator
from dataclasses import fields
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from vyre.errors import VyreError
from vyre.ir import nodes as n
from vyre.ir.validator import MAX_NESTING, MAX_NODES, require_valid

MAGIC = b"VYRE"
VERSION = 1
MAX_BYTES = 64 << 20

_TAGS: dict[type, int] = {
    NoneType: 0x00,
    str: 0x01,
    n.Literal: 0x10,
    n.Var: 0x11,
    n.Param: 0x12,
    n.Length: 0x13,
    n.Id: 0x14,
    n.Load: 0x15,
    n.Apply: 0x16,
    n.Call: 0x17,
    n.Atomic: 0x18,
    n.Collective: 0x19,
    n.Let: 0x30,
    n.Assign: 0x31,
    n.Store: 0x32,
    n.Effect: 0x33,
    n.If: 0x34,
    n.Loop: 0x35,
    n.Break: 0x36,
    n.Barrier: 0x37,
    n.Return: 0x38,
    n.Debug: 0x39,
    n.Note: 0x3A,
    n.Pass: 0x50,
    n.Clear: 0x51,
    n.Repeat: 0x52,
}
_BY_TAG = {tag: kind for kind, tag in _TAGS.items()}


@cache
def _layout(node: type) -> list[tuple[str, Any]]:
    hints = get_type_hints(node)
    return [(field.name, hints[field.name]) for field in fields(node) if field.compare]


def to_wire(program: n.Program) -> bytes:
    """The canonical bytes of a valid program."""
    blob = MAGIC + VERSION.to_bytes(2, "little")
    blob += b"".join(_encode(require_valid(program), n.Program))
    if len(blob) > MAX_BYTES:
        problem = f"{program.name} takes {len(blob):,} bytes, and the limit is {MAX_BYTES:,}"
        raise VyreError(problem, "pass large tables as inputs")
    return blob


def _integer(value: int) -> bytes:
    return int(value).to_bytes(max(value, ~value).bit_length() // 8 + 1, "little", signed=True)


def _encode(value: Any, hint: Any) -> Iterator[bytes]:
    if isinstance(hint, UnionType):
        yield bytes([_TAGS[type(value)]])
        hint = type(value)
    if get_origin(hint) is tuple:
        yield len(value).to_bytes(4, "little")
        for item in value:
            yield from _encode(item, get_args(hint)[0])
    elif hint is bool:
        yield bytes([bool(value)])
    elif hint is int:
        yield bytes([len(digits := _integer(value))]) + digits
    elif issubclass(hint, str | bytes):
        data = value if hint is bytes else value.encode()
        yield len(data).to_bytes(4, "little") + data
    elif hint is not NoneType:
        for name, field_hint in _layout(hint):
            yield from _encode(getattr(value, name), field_hint)


def from_wire(blob: bytes | bytearray | memoryview) -> n.Program:
    """The valid program that `blob` encodes."""
    if not isinstance(blob, bytes | bytearray | memoryview):
        raise VyreError(f"a wire program is bytes, not {type(blob).__name__}", "pass bytes")
    if memoryview(blob).nbytes > MAX_BYTES:
        raise VyreError(f"a wire program is at most {MAX_BYTES:,} bytes", "check the file")
    reader = _Reader(bytes(blob))
    if reader.take(len(MAGIC)) != MAGIC:
        raise VyreError("these bytes are no wire program", "pass what vyre.ir.to_wire returned")
    if (version := reader.number(2)) != VERSION:
        problem = f"the wire format's version is {version}, and this vyre reads {VERSION}"
        raise VyreError(problem, "upgrade vyre")
    program: n.Program = reader.read(n.Program, depth=0)
    if reader.left:
        raise reader.damaged("bytes follow its end")
    return require_valid(program)


class _Reader:
    def __init__(self, blob: bytes) -> None:
        self.blob = blob
        self.offset = 0
        self.budget = 2 * MAX_NODES

    @property
    def left(self) -> int:
        return len(self.blob) - self.offset

    def damaged(self, cause: str) -> VyreError:
        problem = f"the wire program is damaged at byte {self.offset}: {cause}"
        return VyreError(problem, "restore the file, or write it again with vyre.ir.to_wire")

    def take(self, count: int) -> bytes:
        if count > self.left:
            raise self.damaged("it ends early")
        self.offset += count
        return self.blob[self.offset - count : self.offset]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def read(self, hint: Any, depth: int) -> Any:
        if isinstance(hint, UnionType):
            tag = self.number(1)
            if _BY_TAG.get(tag) not in get_args(hint):
                raise self.damaged(f"tag {tag:#04x} is unknown here")
            hint = _BY_TAG[tag]
        if get_origin(hint) is tuple:
            count = self.number(4)
            if count > min(self.left, self.budget):
                raise self.damaged(f"it cannot hold {count:,} items")
            return tuple([self.read(get_args(hint)[0], depth) for _ in range(count)])
        if issubclass(hint, NoneType | int | str | bytes):
            return self.leaf(hint)
        self.budget -= 1
        if self.budget < 0 or depth > 2 * MAX_NESTING:
            raise self.damaged("it is larger or deeper than a valid program")
        return hint(*[self.read(field_hint, depth + 1) for _, field_hint in _layout(hint)])

    def leaf(self, hint: type) -> object:
        if hint is NoneType:
            return None
        if hint is bool:
            if (flag := self.number(1)) > 1:
                raise self.damaged("a flag is neither 0 nor 1")
            return bool(flag)
        if hint is int:
            digits = self.take(self.number(1))
            if _integer(value := int.from_bytes(digits, "little", signed=True)) != digits:
                raise self.damaged("an integer is not in its shortest form")
            return value
        data = self.take(self.number(4))
        try:
            return data if hint is bytes else hint(data.decode())
        except ValueError:
            what = f"a {hint.__name__.lower()}" if issubclass(hint, Enum) else "UTF-8"
            raise self.damaged(f"{data[:40]!r} is not {what}") from None
