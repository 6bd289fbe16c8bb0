"""Cases in which lengths, shapes, parameters and elements all vary at once, and very long ones."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from vyre.ir import Type
from vyre.ir.types import INTEGERS, REALS, Lanes
from vyre.spec.definition import Parameter
from vyre_conform import cases
from vyre_conform.cases import Case, kernel_numbers, witnesses
from vyre_conform.cases.domains import as_operands
from vyre_conform.cases.textures import GREATEST, TEXTURES
from vyre_conform.search.sweeps import Sweep

T = TypeVar("T")
_WORK = 400_000
"""The most that a drawn length, times the parameters that set sizes, may come to."""
_LONGEST = 20_000
_CUTS = (1, 2, 6, 40, 300)


class Draws(Sweep):
    """Makes seeded cases for one choice of an op's settings. The op may refuse some of them."""

    @cached_property
    def sizing(self) -> set[str]:
        """The integer parameters that may set the amount of work."""
        integers = {p.name for p in self._parameter_list if p.kind == "value" and _is_integer(p)}
        return integers & kernel_numbers.sizing_parameters(self._program)

    def drawn(self, bounded: Set[str]) -> Iterator[Case]:
        """Yields one call in a few forms. Only the `bounded` parameters keep to small values."""
        rng = self._rng
        usual = self._usual()
        values = dict(usual.parameters)
        for each in self._parameter_list:
            if rng.random() < 0.7:
                values[each.name] = self._value(each, is_size=each.name in bounded)
        longest = _WORK // math.prod(max(abs(values[name]), 1) for name in bounded)
        texture = int(rng.integers(len(TEXTURES))) * (rng.random() < 0.7)
        case = replace(usual, parameters=values)
        if self._op.shaped:
            for place in rng.permutation(self._places(case)).tolist():
                extent = self._length(values, min(longest, int(rng.choice([40, 300, _LONGEST]))))
                case = self._with_extent(case, tuple(place), extent) or case
            yield from self._filled(case, texture)
            return
        lengths = [self._length(values, min(longest, _LONGEST)) for _ in self._types]
        if self._op.elementwise or rng.random() < 0.7:
            lengths = lengths[:1] * len(lengths)
        columns = self._related([*map(np.copy, self._columns(lengths, texture))], values)
        yield from (made := [*self._flat(columns, values, int(rng.choice(_CUTS)))])
        yield from (self._with_one_changed(each) for each in made[-2:] if each.nbytes)

    def with_parameter(self, name: str, bits: int) -> Iterator[Case]:
        """Yields a short call, in which a parameter has that many bits if its type has room."""
        (type,) = (Type(str(each.type)) for each in self._op.parameters if each.name == name)
        # It is odd, and far from a power of two.
        value = min(3 << bits - 2 | 5, type.max)
        if not self._op.shaped:
            values = {**self._usual().parameters, name: value}
            for wanted in (8, 40):
                length = cases.accepted_length(self._op, Case(self._settings, (), values), wanted)
                yield from self._flat(self._columns([length] * len(self._types), 0), values)
        for seed in self._seeds[:1] if self._op.shaped else ():
            yield from self._filled(replace(seed, parameters={**seed.parameters, name: value}), 0)

    def long(self, count: int) -> Iterator[Case]:
        """Yields calls on about that many elements: random ones, and all at their limit."""
        if self._op.shaped:
            for seed in sorted(self._seeds, key=lambda each: -len(self._places(each)))[:1]:
                for k, axis in self._places(seed)[:4]:
                    others = math.prod(seed.shapes[k]) // max(seed.shapes[k][axis], 1)
                    extent = count // max(others, 1)
                    if case := self._with_extent(seed, (k, axis), extent, 4 * count):
                        yield from self._filled(case, 0, 4 * count)
            return
        usual = self._usual()
        length = cases.accepted_length(self._op, usual, count)
        for texture, cuts in ((0, count >> 5), (GREATEST, 1)) if self._types else ():
            columns = self._columns([length] * len(self._types), texture)
            yield from self._flat(columns, usual.parameters, cuts)

    def _any(self, options: Sequence[T]) -> T:
        return options[int(self._rng.integers(len(options)))]

    def _usual(self) -> Case:
        if self._op.shaped and self._seeds:
            return self._any(self._seeds)
        return Case(self._settings, (), self._any(cases.parameter_sets(self._op)))

    def _value(self, parameter: Parameter, *, is_size: bool) -> Any:
        rng = self._rng
        if parameter.kind == "value" and not is_size and rng.random() < 0.4:
            if (type := Type(str(parameter.type))) in REALS:
                return type.number(type.literal(rng.normal() * 10 ** rng.uniform(-3, 3)))
            return witnesses.random(type, 2, rng)[0].item()
        return self._any(self._values_for(parameter, is_size=is_size))

    def _length(self, values: Mapping[str, Any], longest: int) -> int:
        """Any length, or one near a multiple of a size, a parameter or the parameters' product."""
        rng, given = self._rng, [x for x in values.values() if type(x) is int and x > 0]
        sizes = self._sizes[:12] if rng.random() < 0.6 else [*given, math.prod(given)]
        size = self._any([each for each in sizes if each <= longest] or [1])
        near = size * int(rng.choice([1, 1, 2, 3, 5, 16])) + int(rng.choice([-1, 0, 0, 1]))
        any_ = int((longest + 2) ** rng.random()) - 1
        return near if near <= longest and rng.random() < 0.5 else any_

    def _with_one_changed(self, case: Case) -> Case:
        """Returns the case with another element at one place, which is often a tile's edge."""
        arrays = [each.copy() for each in case.arrays(self._op)]
        k = self._any([k for k, each in enumerate(arrays) if len(each)])
        place = self._length({}, len(arrays[k]) - 1) % len(arrays[k])
        arrays[k][place] = self._rng.choice(self._palettes[k].mentioned)
        return case.holding(as_operands(self._op, arrays))

    def _related(self, columns: list[Lanes], values: Mapping[str, Any]) -> list[Lanes]:
        """Now and then puts the parameters among the elements, or one input inside another."""
        rng, given = self._rng, [x for x in values.values() if type(x) in (int, float)]
        for column, kind in zip(columns, self._types, strict=True):
            if given and kind is not Type.BOOL and rng.random() < 0.25:
                near = witnesses.numbers(kind, [x + step for x in given for step in (-1, 0, 1)])
                (places,) = (rng.random(len(column)) < 0.2).nonzero()
                column[places] = rng.choice(near, len(places))
            if kind is self._types[0] and rng.random() < 0.25:
                (places,) = (rng.random(min(len(column), len(columns[0]))) < 0.99).nonzero()
                column[places] = columns[0][places]
            elif kind is self._types[0] and len(column) < len(columns[0]) and rng.random() < 0.5:
                start = min(self._length({}, len(columns[0])), len(columns[0]) - len(column))
                column[:] = columns[0][start:][: len(column)]
        return columns


def _is_integer(parameter: Parameter) -> bool:
    return Type(str(parameter.type)) in INTEGERS
