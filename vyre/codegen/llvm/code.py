"""LLVM's assembly text for one function, and the values in it."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import count

from vyre.ir.types import VECTORS, Type

_ELEMENTS = {
    Type.BOOL: "i1",
    Type.F32: "float",
    Type.F64: "double",
    Type.U64: "i64",
    Type.I64: "i64",
}
"""Any other type is held in words: narrow integers extended, and narrow floats as their bits."""


@dataclass(frozen=True)
class Value:
    """A value of the IR in each lane of a gang."""

    text: str
    type: Type
    stride: int | None = 0
    """What each lane adds to the one before. `text` is then the first lane's value, as a scalar.
    With None, `text` is a vector of all the lanes.
    """

    @property
    def varies(self) -> bool:
        """Whether the lanes may differ."""
        return self.stride != 0


def element_of(type: Type) -> str:
    """Returns the LLVM type of a value, or of each word of a vector."""
    return _ELEMENTS.get(type, "i32")


def words_of(type: Type) -> int:
    """Returns how many LLVM elements a value has. In a gang, each lane's stay together."""
    return type.size // 4 if type in VECTORS else 1


def vector(length: int, element: str) -> str:
    """Returns the type of that many elements."""
    return element if length == 1 else f"<{length} x {element}>"


def constants(numbers: Iterable[int]) -> str:
    """Returns a vector of words, without its type."""
    return "<" + ", ".join(f"i32 {each}" for each in numbers) + ">"


class Code:
    """The instructions of a function whose gangs have this many lanes."""

    def __init__(self, lanes: int, extensions: Set[str], declarations: dict[str, None]) -> None:
        """`extensions` are the CPU's. `declarations` collects those of the called intrinsics."""
        self.lanes, self.extensions, self._declarations = lanes, extensions, declarations
        self.prologue: list[str] = []
        self.lines: list[str] = []
        self._numbers = count()

    def fresh(self, stem: str = "%v") -> str:
        """Returns a new name for a value, or with a stem of letters, for a block."""
        return f"{stem}{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        """Appends an instruction that has no result."""
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        """Appends an instruction, and returns its result."""
        self.do(f"{(name := self.fresh())} = {instruction}")
        return name

    def alloca(self, type: str) -> str:
        """Returns the address of a new variable, which starts at zero."""
        name = self.fresh()
        self.prologue += f"  {name} = alloca {type}", f"  store {type} zeroinitializer, ptr {name}"
        return name

    def enter(self, label: str) -> None:
        """Ends the current block with a jump to a new one."""
        self.jump(label, label)

    def jump(self, target: str, following: str | None = None) -> None:
        """Ends the current block, and starts the block `following`."""
        self.do(f"br label %{target}")
        self.lines.append(f"{following or self.fresh('unreached')}:")

    def only_if(self, condition: str, otherwise: str, hint: str = "") -> None:
        """Goes on if a scalar is true, and jumps if it is not."""
        label = self.fresh("then")
        self.do(f"br i1 {condition}, label %{label}, label %{otherwise}{hint}")
        self.lines.append(f"{label}:")

    def intrinsic(self, name: str, result: str, *args: tuple[str, str]) -> str:
        """Calls an intrinsic on pairs of a type and a value. LLVM adds the types to its name."""
        suffix = "".join(filter(str.isalnum, result + "".join(type for type, _ in args)))
        return self.call(f"llvm.{name}.{suffix}", result, *args)

    def call(self, name: str, result: str, *args: tuple[str, str]) -> str:
        """Calls an intrinsic by its whole name."""
        types = ", ".join(type for type, _ in args)
        self._declarations[f"declare {result} @{name}({types})"] = None
        return self.let(f"call {result} @{name}({', '.join(map(' '.join, args))})")

    def type(self, type: Type, varies: bool) -> str:
        """Returns the LLVM type of a value."""
        return vector(words_of(type) * (self.lanes if varies else 1), element_of(type))

    def constant(self, number: int | str, element: str, varies: bool) -> str:
        """Returns a number as a scalar, or in every lane."""
        return f"splat ({element} {number})" if varies else str(number)

    def shuffle(self, type: str, first: str, second: str, order: Iterable[int]) -> str:
        """Returns the elements at these positions of two vectors that are laid end to end."""
        order = [*order]
        picks = f"<{len(order)} x i32> {constants(order)}"
        return self.let(f"shufflevector {type} {first}, {type} {second}, {picks}")

    def held(self, value: Value, varies: bool) -> str:
        """Returns a value as a scalar, or if `varies` as a vector."""
        if value.stride is None or not varies:
            return value.text
        words, source = words_of(value.type), value.text
        type = f"<{words} x {element_of(value.type)}>"
        if words == 1:
            source = self.let(f"insertelement {type} poison, {type[5:-1]} {source}, i32 0")
        spread = self.shuffle(type, source, "poison", [*range(words)] * self.lanes)
        if not value.stride:
            return spread
        steps = constants(Type.I32.wrap(k * value.stride) for k in range(self.lanes))
        return self.let(f"add <{self.lanes} x i32> {spread}, {steps}")

    def select(self, condition: Value, type: Type, varies: bool, yes: str, no: str) -> str:
        """Chooses between two values that are both scalars, or if `varies` both vectors."""
        flags, text = self.type(Type.BOOL, condition.varies), condition.text
        if condition.varies and (words := words_of(type)) > 1:
            text = self.shuffle(
                flags, text, "poison", (k // words for k in range(words * self.lanes))
            )
            flags = vector(words * self.lanes, "i1")
        held = self.type(type, varies)
        return self.let(f"select {flags} {text}, {held} {yes}, {held} {no}")

    def any(self, mask: str) -> str:
        """Returns whether a vector of flags has one set."""
        bits = self.let(f"bitcast <{self.lanes} x i1> {mask} to i{self.lanes}")
        return self.let(f"icmp ne i{self.lanes} {bits}, 0")


def like(text: str, type: Type, varies: bool) -> Value:
    """Returns the Value of a scalar, or if `varies` of a vector."""
    return Value(text, type, None if varies else 0)
