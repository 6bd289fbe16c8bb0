"""The buffers that the symbolic executor models: constant tables and private arrays."""

from collections.abc import Sequence

from vyre.ir import nodes as n
from vyre.ir.operators import u32
from vyre.ir.types import WORDS, Type
from vyre_conform.smt.encoding import NotSymbolic
from vyre_conform.smt.values import Value, Values

_MAX_ITEMS = 1 << 14


class Memory:
    """The contents of each buffer, as a value for each element.

    A private array starts with unknown contents, since an invocation may have called the function
    before, for another element.
    """

    def __init__(self, program: n.Program, values: Values) -> None:
        self._program, self._values = program, values
        self._arrays: dict[str, list[Value]] = {}
        self._tables: dict[tuple[str, Type], list[Value]] = {}

    def length(self, name: str) -> int:
        """Returns how many elements a buffer has."""
        buffer = self._program.buffer[name]
        length = buffer.fixed_bytes // buffer.type.size
        if buffer.role not in (n.Role.CONSTANT, n.Role.PRIVATE) or length > _MAX_ITEMS:
            raise NotSymbolic
        return length

    def load(self, name: str, view: Type, index: Value) -> Value:
        """Returns an item of a buffer, or 0 out of bounds."""
        items = self._items(name, view)
        found: Value = n.Literal(0, view.loaded)
        for place, is_here in self._places(index, len(items)):
            found = self._values.select(is_here, items[place], found)
        return found

    def store(self, name: str, view: Type, index: Value, value: Value, live: Value) -> None:
        """Changes an item of a private array where `live` holds and the index is in bounds."""
        values, buffer, items = self._values, self._program.buffer[name], self._items(name, view)
        if view is Type.BYTES:
            value = values.apply("and", value, u32(view.max))
        for place, is_here in self._places(index, len(items)):
            items[place] = values.select(values.both(live, is_here), value, items[place])
        if view is not buffer.type:
            self._arrays[name] = self._regrouped(items, view, buffer.type)[: self.length(name)]

    def _places(self, index: Value, count: int) -> list[tuple[int, Value]]:
        """Returns each place that an index may name, with the condition that it does."""
        places = range(count)
        if isinstance(index, n.Literal):
            places = places[index.value : index.value + 1]
        return [(place, self._values.apply("eq", index, u32(place))) for place in places]

    def _items(self, name: str, view: Type) -> list[Value]:
        buffer, length = self._program.buffer[name], self.length(name)
        if buffer.role is n.Role.CONSTANT:
            if (name, view) not in self._tables:
                self._tables[name, view] = _literals(buffer.data, view)
            return self._tables[name, view]
        if name not in self._arrays:
            self._arrays[name] = [self._values.unknown(buffer.type.loaded) for _ in range(length)]
        elements = self._arrays[name]
        return elements if view is buffer.type else self._regrouped(elements, buffer.type, view)

    def _regrouped(self, items: Sequence[Value], old: Type, new: Type) -> list[Value]:
        """Returns the same words as items of another type. Zeros fill the last one."""
        if old.size not in WORDS or new.size not in WORDS:
            raise NotSymbolic
        apply, count = self._values.apply, new.size // 4
        words = [apply("bitcast", item, to=WORDS[old.size]) for item in items]
        if old.size > 4:
            words = [apply("lane", each, u32(k)) for each in words for k in range(old.size // 4)]
        if count > 1:
            words += [u32(0)] * (-len(words) % count)
            words = [apply("pack", *words[k : k + count]) for k in range(0, len(words), count)]
        return [apply("bitcast", each, to=new) for each in words]


def _literals(data: bytes, view: Type) -> list[Value]:
    """Returns a table's items. Zeros fill one that straddles its end."""
    pieces = (
        data[k : k + view.size].ljust(view.size, b"\0") for k in range(0, len(data), view.size)
    )
    numbers = (int.from_bytes(piece, "little", signed=view.signed) for piece in pieces)
    return [n.Literal(min(each, 1) if view is Type.BOOL else each, view.loaded) for each in numbers]
