"""A meaning as a list of steps on unbounded integers, each with the interval of its values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from vyre.ir import Type, exact
from vyre.spec.source import KernelError
from vyre_conform.meanings.polynomials import polynomial_div, polynomial_mul

MAX_BITS = 1024
MAX_STEPS = 4096


def _power_modulo(base: int, exponent: int, modulus: int) -> int:
    has_value = modulus and (exponent >= 0 or math.gcd(base, modulus) == 1)
    return pow(base, exponent, modulus) if has_value else 0


OF_POLYNOMIALS = {each.__name__: each for each in (polynomial_mul, polynomial_div)}
OPERATORS: dict[str, Callable[..., Any]] = {
    **exact.OPERATORS,
    "select": lambda condition, yes, no: yes if condition else no,
    "gcd": math.gcd,
    "pow": pow,
    "pow_mod": _power_modulo,
    **OF_POLYNOMIALS,
}
"""What each step computes. A quotient, a remainder or an inverse that does not exist is 0."""
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


@dataclass(frozen=True, eq=False)
class Step:
    """One of OPERATORS, an `input`, a `constant`, or an `item` of a table."""

    op: str
    args: tuple["Step", ...]
    low: int
    high: int
    table: tuple[int, ...] = ()

    @property
    def is_constant(self) -> bool:
        """Whether it has one value, which is then `low`."""
        return self.op == "constant"

    @property
    def bits(self) -> int:
        """The bits that its values need, beside a sign."""
        return max(~self.low, self.high, 0).bit_length()


@dataclass(frozen=True)
class Formula:
    """A function of its inputs. Each step follows those that it uses, and the result is last."""

    inputs: tuple[Step, ...]
    steps: tuple[Step, ...]

    def fold(self, inputs: Sequence[Any], compute: Callable[[Step, list[Any]], Any]) -> Any:
        """Returns the result, where `compute` gives a step's value from those of its operands."""
        values = dict(zip(self.inputs, inputs, strict=True))
        for step in self.steps:
            if step not in values:
                values[step] = compute(step, [values[arg] for arg in step.args])
        return values[self.steps[-1]]


class Builder:
    """Makes the steps of one formula. It folds constants, and makes equal steps only once."""

    def __init__(self, types: Sequence[Type]) -> None:
        self.inputs = tuple(Step("input", (), type.min, type.max) for type in types)
        self._steps: dict[object, Step] = {each: each for each in self.inputs}
        self._spent = 0

    def spend(self) -> None:
        """Counts a node that is read. Loops of constants make no steps, and must end soon too."""
        self._spent += 1
        if self._spent > 16 * MAX_STEPS:
            raise too_long()

    def finish(self, result: Step) -> Formula:
        """Returns the formula with this result, without the steps that it does not use."""
        used = {result}
        for step in reversed(self._steps.values()):
            used.update(step.args if step in used else ())
        return Formula(self.inputs, tuple(each for each in self._steps.values() if each in used))

    def constant(self, value: int) -> Step:
        """Returns a number."""
        return self._add("constant", (), int(value), int(value))

    def item(self, table: tuple[int, ...], index: Step) -> Step:
        """Returns an item of a table, or 0 outside it."""
        if index.is_constant:
            return self.constant(table[index.low] if 0 <= index.low < len(table) else 0)
        return self._add("item", (index,), 0, max(table, default=0), table)

    def wrap(self, x: Step, type: Type) -> Step:
        """Returns the value of a type that has the low bits of a number."""
        low = self.apply("and", self.apply("sub", x, type.min), (1 << type.bits) - 1)
        return self.apply("add", low, type.min)

    def apply(self, op: str, *operands: Step | int) -> Step:
        """Returns one of OPERATORS. Raises KernelError if its result could be huge or undefined."""
        args = tuple(self.constant(x) if isinstance(x, int) else x for x in operands)
        if op in ("shl", "shr", "pow") and args[1].low < 0:
            what = "an exponent" if op == "pow" else "a shift count"
            raise _fault(f"{what} may be negative", "bound it, as in max(n, 0) or n % 32")
        if op == "shr":
            args = args[0], self.apply("min", args[1], args[0].bits)
        low, high = _interval(op, *args)
        if all(arg.is_constant for arg in args):
            return self.constant(OPERATORS[op](*(arg.low for arg in args)))
        return self._simpler(op, args) or self._add(op, args, low, high)

    def _simpler(self, op: str, args: Sequence[Step]) -> Step | None:
        """Returns the same value in steps that Z3 knows, or finds easier, if there are such."""
        first, known = args[0], args[1].low if args[1].is_constant else None
        match op, known:
            case "add" | "sub" | "shl" | "shr", 0:
                return first
            case "mul", None if exponent := self._logarithm(args[1]):
                return self.apply("shl", first, exponent)
            case "div", _ if exponent := self._logarithm(args[1]):
                return self.apply("shr", first, exponent)
            case "mod", _ if self._logarithm(args[1]):
                return self.apply("and", first, self.apply("sub", args[1], 1))
            case "pow", None if first.is_constant and first.low == 2:
                return self.apply("shl", 1, args[1])
            case "pow" | "pow_mod", int(times) if 0 <= times <= MAX_BITS:
                power = self.constant(1)
                for bit in f"{times:b}":
                    power = self.apply("mul", power, power)
                    power = self.apply("mul", power, first) if bit == "1" else power
                    power = self.apply("mod", power, args[2]) if op == "pow_mod" else power
                return power
        return None

    def _logarithm(self, x: Step) -> Step | None:
        """Returns the exponent of what is plainly a power of two."""
        if x.is_constant and x.low > 0 and x.low.bit_count() == 1:
            return self.constant(x.low.bit_length() - 1)
        return x.args[1] if x.op == "shl" and x.args[0].low == x.args[0].high == 1 else None

    def _add(
        self, op: str, args: tuple[Step, ...], low: int, high: int, table: tuple[int, ...] = ()
    ) -> Step:
        step = Step(op, args, low, high, table) if low < high else Step("constant", (), low, low)
        if step.bits > MAX_BITS:
            raise _too_large()
        if len(self._steps) >= MAX_STEPS:
            raise too_long()
        return self._steps.setdefault((step.op, step.args, low, step.table), step)


def too_long() -> KernelError:
    """Returns the error for a meaning that unrolls too far."""
    return _fault(f"the meaning unrolls to over {MAX_STEPS:,} steps", "use shorter ranges")


def _too_large() -> KernelError:
    fix = "bound each shift count and exponent, as in min(n, 64), or write pow(a, b, modulus)"
    return _fault(f"this may need over {MAX_BITS:,} bits", fix)


def _fault(problem: str, fix: str) -> KernelError:
    return KernelError("meaning", problem, fix)


def _interval(op: str, *args: Step) -> tuple[int, int]:
    """Returns bounds on an operator's result, without computing one that is too large."""
    a, b, last = args[0], args[1], args[-1]
    size, least = max(-a.low, a.high), min(a.low, b.low)
    if op == "shl" and b.high > MAX_BITS:
        raise _too_large()
    if op == "pow" and (size.bit_length() - 1) * b.high > MAX_BITS:
        raise _too_large()
    match op:
        case "div" if b.low <= 0 <= b.high:
            return -size if least < 0 else 0, size
        case "add" | "sub" | "mul" | "div" | "shl" | "shr" | "min" | "max":
            corners = [OPERATORS[op](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
            return min(corners), max(corners)
        case "mod" | "pow_mod":
            return min(last.low + 1, 0), max(last.high - 1, 0)
        case "and" if max(a.low, b.low) >= 0:
            return 0, min(each.high for each in args if each.low >= 0)
        case "and" | "or" | "xor":
            top = 1 << max(a.bits, b.bits)
            return -top if least < 0 else 0, top - 1
        case "select":
            return min(b.low, last.low), max(b.high, last.high)
        case _ if op in OF_POLYNOMIALS:
            return 0, (1 << max(max(-last.low, last.high).bit_length() - 1, 0)) - 1
        case "gcd":
            return 0, max(size, -b.low, b.high)
        case "pow":
            top = max(size, 1) ** b.high
            return -top if a.low < 0 else 0, top
    return 0, 1
