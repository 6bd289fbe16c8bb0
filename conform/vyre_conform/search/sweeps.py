"""Cases that come from the op: lengths, shapes and parameters near the numbers in its code."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice, product
from typing import Any

import numpy as np

from vyre.backends.cpu.threads import FUEL
from vyre.errors import VyreError
from vyre.ir import Program, Type, measure
from vyre.ir.types import REALS, Lanes
from vyre.spec.definition import Definition, Parameter, Setting
from vyre.spec.formula_functions import Shape
from vyre_conform import cases
from vyre_conform.cases import Case, kernel_numbers, witnesses
from vyre_conform.cases.examples import example_cases
from vyre_conform.cases.textures import GREATEST, MODERATE, TEXTURES, palette
from vyre_conform.floats import parts
from vyre_conform.search.budget import Budgeted, OverBudget
from vyre_conform.subject import Subject

_EVERY_LENGTH = 130
_EVERY_NUMBER = 34
"""Every value below this is tried for a parameter, and for an extent."""
_ELEMENTS = 400_000
"""What the long cases of one sweep may hold in all. It is the references that take the time."""
_WORK = 100_000
"""The most that a length times a parameter which sets a size, or a shaped operand, may come to."""
_RANDOM = 1 << 16
_PERIOD = 1_000_003
"""A longer input repeats after this many elements, since making them takes time."""
_MOST_BYTES = 64 << 20
_FLOATS = (0.0, 1.0, -1.0, 0.5, 3.0, 1e-3, 1e6)


def swept_cases(
    subject: Subject, settings: Mapping[str, Setting], programs: Sequence[Program]
) -> list[Case]:
    """Returns seeded cases that the op accepts, for some of its programs, shortest first."""
    sweep, op = Sweep(subject, settings, programs), subject.op
    if cases.is_map(op):
        found = sweep.operands()
    else:
        found = sweep.shapes() if op.shaped else sweep.lengths()
    accepted = (each for each in found if is_accepted(op, programs[0], each))
    return sorted(_of_modest_work(op, programs[0], accepted), key=lambda case: case.nbytes)


def _of_modest_work(op: Definition, program: Program, found: Iterable[Case]) -> Iterator[Case]:
    """The work may grow as any power of a parameter, so a call with a large one is tried on cpu."""
    sizing, backend = kernel_numbers.sizing_parameters(program), None
    for case in found:
        if any(case.parameters.get(name, 0) >= _EVERY_LENGTH for name in sizing if not op.shaped):
            backend = backend or Budgeted()
            backend.budget = FUEL
            try:
                cases.dispatch(backend, op, program, case)
            except OverBudget:
                continue
        yield case


def is_accepted(op: Definition, program: Program, case: Case) -> bool:
    """Returns whether the host would launch a call, and its buffers are modest."""
    try:
        if op.shaped and any(math.prod(x) > _WORK for x in case.result_shapes(op).values()):
            return False
        return bytes_needed(op, program, case) <= _MOST_BYTES
    except VyreError:
        return False


def bytes_needed(op: Definition, program: Program, case: Case) -> int:
    """Returns the size of a call's buffers. Raises VyreError if the host would refuse it."""
    sizes = [*map(len, case.buffers(op, program))]
    lengths = measure(program, sizes, case.config(op, program).parameters)
    return sum(lengths[each.name] * each.type.size for each in program.buffers)


def unless_it_fails(made: Iterator[Case]) -> list[Case]:
    """Returns some cases, or none: a reference's `valid` may fail on what it was not meant for."""
    with suppress(ArithmeticError, LookupError, ValueError), np.errstate(all="ignore"):
        return [*made]
    return []


def _straddling(sizes: Iterable[int], budget: int) -> list[int]:
    """Returns each size with its neighbours, for as many as the budget allows."""
    found: list[int] = []
    for size in sizes:
        if 3 * size <= budget:
            found += (size - 1, size, size + 1)
            budget -= 3 * size + 1000
    return [*dict.fromkeys(found)]


class Sweep:
    """Makes seeded cases for one choice of an op's settings, changing one thing at a time."""

    def __init__(
        self, subject: Subject, settings: Mapping[str, Setting], programs: Sequence[Program]
    ) -> None:
        self._op = op = subject.op
        self._reference, self._settings, self._program = subject.reference, settings, programs[0]
        self._types, self._rng = cases.input_types(op, settings), np.random.default_rng(0)
        self._sizes = kernel_numbers.sizes(op, programs)
        self._numbers = kernel_numbers.values(self._program)
        self._examples = [*example_cases(op, settings)]
        self._parameter_list = [p for p in op.parameters if not p.selects and p.type != "integers"]
        self._palettes = [
            palette(type, self._numbers, op.boundary_values, self._quoted(k, type))
            for k, type in enumerate(self._types)
        ]

    def _quoted(self, k: int, type: Type) -> Lanes:
        return np.frombuffer(b"".join(each.inputs[k] for each in self._examples), type.dtype)

    def operands(self) -> Iterator[Case]:
        """Yields a map's operands: its kernel's constants, near ties, and many random ones."""
        rng, count = self._rng, 4096
        mentioned = [rng.choice(each.mentioned, count) for each in self._palettes]
        random = [witnesses.random(type, count, rng) for type in self._types]
        mixed = [np.where(rng.random(count) < 0.5, *x) for x in zip(mentioned, random, strict=True)]
        tied = [self._tied(random[0], each) for each in random]
        columns = [*map(np.concatenate, zip(mentioned, mixed, tied, strict=True))]
        for each in (columns, [witnesses.random(type, _RANDOM, rng) for type in self._types]):
            yield from islice(self._flat(each, {}), 2 if self._op.requirements else 1)

    def _tied(self, first: Lanes, other: Lanes) -> Lanes:
        if first.dtype != other.dtype or first.dtype == bool:
            return other
        if first.dtype.kind == "c":
            return self._tied(parts(first), parts(other)).view(first.dtype)
        word, rng = np.dtype(f"u{first.itemsize}"), self._rng
        near = first.view(word) + rng.integers(-1, 2, len(first)).astype(word)
        sign = word.type(1 << 8 * word.itemsize - 1)
        return np.choose(
            rng.integers(0, 6, len(first)), [*[near] * 3, -near, ~near, near ^ sign]
        ).view(first.dtype)

    def lengths(self) -> Iterator[Case]:
        """Yields every short length, those around each size, and each texture and parameter."""
        rng, sets, inputs = self._rng, cases.parameter_sets(self._op), len(self._types)
        window = [cases.WINDOW_BYTES // type.size for type in self._types[:1] if self._op.window]
        sizes = [each for each in (*window, *self._sizes) if each >= _EVERY_LENGTH - 1]
        long = _straddling(sizes, _ELEMENTS)
        for length, values in zip([*range(_EVERY_LENGTH), *long] * bool(inputs), cycle(sets)):
            yield from islice(
                self._flat(self._columns([length] * inputs, 0), values),
                2 if length > 5000 else None,
            )
        tile = min((each for each in long if each > 256), default=256)
        for k, length in product(range(1, len(TEXTURES)), (2, 7, 33, 300, 2 * tile + 5, 6007)):
            yield from self._flat(self._columns([length] * inputs, k), sets[k % len(sets)])
        for k in range(3 * len(TEXTURES) if len(self._op.required_inputs) > 1 else 0):
            lengths = rng.integers(0, rng.choice([4, 40, 1200]), inputs).tolist()
            yield from self._flat(self._columns(lengths, k % len(TEXTURES)), sets[0])
        for values, longest in self._parameters(sets[0]):
            for length in {min(each, longest) for each in (5, 31, 1031)} if inputs else (0,):
                texture = rng.choice([0, 0, *range(len(TEXTURES))]) if length < 1031 else 0
                yield from self._flat(self._columns([length] * inputs, texture), values)
        short = _straddling([each for each in self._sizes if each < tile][:12], _ELEMENTS)
        for k, length in product(range(inputs if len(self._op.required_inputs) > 1 else 0), short):
            for texture in (GREATEST, 0):
                yield from self._flat(self._echoing(k, length, 2 * tile + 5, texture), sets[0])

    def _echoing(self, k: int, length: int, longer: int, texture: int) -> list[Lanes]:
        """Returns one short input and longer ones, which repeat it if they have its type."""
        columns = [TEXTURES[texture](each, longer, self._rng) for each in self._palettes]
        period = columns[k][: length | 1]
        echoes = [np.resize(period, longer) if x.dtype == period.dtype else x for x in columns]
        return [*echoes[:k], period[:length], *echoes[k + 1 :]]

    def _columns(self, lengths: Sequence[int], texture: int) -> list[Lanes]:
        """The first input has the texture. The others have it too, or else any."""
        rng = self._rng
        kinds = [texture, int(rng.integers(len(TEXTURES)))] if texture else [0]
        others = rng.choice(kinds, len(lengths))
        chosen = zip([texture, *others], self._palettes, lengths, strict=False)
        return [np.resize(TEXTURES[k](each, min(n, _PERIOD), rng), n) for k, each, n in chosen]

    def _flat(
        self, columns: Sequence[Lanes], values: Mapping[str, Any], cuts: int = cases.CUTS
    ) -> Iterator[Case]:
        case = Case(self._settings, (), values)
        yield from unless_it_fails(
            cases.flat_cases(self._op, self._reference, case, columns, self._rng, cuts)
        )

    def _parameters(self, usual: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], int]]:
        """Yields values of the run-time parameters, with the longest input that each may get."""
        sizing = kernel_numbers.sizing_parameters(self._program)
        options = {
            each.name: self._values_for(each, is_size=each.name in sizing)
            for each in self._parameter_list
        }
        changes = [{name: value} for name, values in options.items() for value in values]
        for _ in range(_EVERY_NUMBER if len(options) > 1 else 0):
            changes.append({k: x[self._rng.integers(min(len(x), 16))] for k, x in options.items()})
        for change in changes:
            values = {**usual, **change}
            work = math.prod(max(abs(values[name]), 1) for name in sizing & change.keys())
            yield values, max(_WORK // int(work), 3)

    def _values_for(self, parameter: Parameter, *, is_size: bool) -> list[Any]:
        if parameter.kind == "shaping":
            return (
                [False, True] if parameter.type == "flag" else [0, 1, -1, 2, -2, 3, -3, 4, 5, 8, 17]
            )
        if (type := Type(str(parameter.type))) in REALS:
            return [type.number(type.literal(each)) for each in _FLOATS]
        numbers = [*range(_EVERY_NUMBER if self._types else _EVERY_LENGTH), -1, -2, -5, -33]
        numbers += _straddling([64, *self._sizes], _WORK if self._types else _ELEMENTS)
        if not is_size:
            numbers += (*witnesses.boundaries(type).tolist(), *self._numbers[:24])
            numbers += witnesses.random(type, 8, self._rng).tolist()
        return [each for each in dict.fromkeys(numbers) if type.min <= each <= type.max]

    @cached_property
    def _seeds(self) -> list[Case]:
        """The different calls that are known to fit the op's layout."""
        made = cases.make_cases(self._op, self._reference, self._settings, (24,), 0)
        known = (each for each in (*self._examples, *made) if each.nbytes < _WORK)
        return [*{(each.shapes, repr(each.parameters)): each for each in known}.values()]

    @staticmethod
    def _places(case: Case) -> list[tuple[int, int]]:
        return [(k, axis) for k, shape in enumerate(case.shapes) for axis in range(len(shape))]

    def shapes(self) -> Iterator[Case]:
        """Yields known calls with other extents, other numbers of axes, and other parameters."""
        rng, seeds = self._rng, self._seeds
        if not seeds:
            return
        sizes = (each for each in self._sizes if each >= _EVERY_NUMBER - 1)
        extents = [*range(_EVERY_NUMBER), *_straddling(sizes, _WORK)]
        calls = [
            x for extent, seed in zip(extents, cycle(seeds)) for x in self._resized(seed, extent)
        ]
        small = [x for x in calls if 8 < sum(map(math.prod, x.shapes)) < 2000] or seeds
        for seed, front in product(seeds[:4], ((1,), (3,), (2, 2))):
            calls.append(replace(seed, shapes=tuple(front + each for each in seed.shapes)))
        calls += (replace(x, shapes=tuple(each[1:] for each in x.shapes)) for x in seeds)
        textured = [(each, 0) for each in calls]
        for values, longest in self._parameters({}):
            seed = small[rng.integers(len(small))]
            if all(math.prod(each) <= longest for each in seed.shapes):
                textured.append((replace(seed, parameters={**seed.parameters, **values}), 0))
        for k in [*range(1, len(TEXTURES))] * 4:
            textured += ((each[rng.integers(len(each))], k) for each in (small, calls))
        for case, texture in textured:
            yield from self._filled(case, texture)

    def _resized(self, seed: Case, extent: int) -> Iterator[Case]:
        """Yields the call with this extent on each axis in turn, or on all those that must agree.

        Where it can, it also changes the other axes, so that their remainders meet.
        """
        places, seen = self._places(seed), set()
        for place in places[:6]:
            if changed := self._with_extent(seed, place, extent):
                other = places[self._rng.integers(len(places))]
                if changed.shapes[other[0]][other[1]] != extent:
                    wide = int(self._rng.choice([3, 5, 17, 40, 70]))
                    changed = self._with_extent(changed, other, wide) or changed
                if changed.shapes not in seen:
                    seen.add(changed.shapes)
                    yield changed

    def _with_extent(
        self, case: Case, place: tuple[int, int], extent: int, most: int = _WORK // 4
    ) -> Case | None:
        old, (_, axis) = case.shapes[place[0]][place[1]], place
        back = axis - len(case.shapes[place[0]])
        groups = (
            lambda k, at, shape: (k, at) == place,
            lambda k, at, shape: at - len(shape) == back and shape[at] == old,
            lambda k, at, shape: shape[at] == old,
        )
        for is_changed in groups:
            shapes = tuple(
                tuple(extent if is_changed(k, at, shape) else e for at, e in enumerate(shape))
                for k, shape in enumerate(case.shapes)
            )
            if self._has_a_layout(changed := replace(case, shapes=shapes), most):
                return changed
        return None

    def _has_a_layout(self, case: Case, most: int) -> bool:
        try:
            shapes: list[Shape] = [*case.shapes, *case.result_shapes(self._op).values()]
        except VyreError:
            return False
        return sum(map(math.prod, shapes)) <= most

    def _filled(self, case: Case, texture: int, most: int = _WORK // 4) -> Iterator[Case]:
        """Random floats overflow whatever sums them, so the plainest texture has moderate ones."""
        if not self._has_a_layout(case, most):
            return
        is_float = any(type.floating for type in self._types)
        columns = self._columns([*map(math.prod, case.shapes)], texture or MODERATE * is_float)
        arrays = [*map(np.reshape, columns, case.shapes)]
        made = cases.shaped_cases(
            self._op, self._reference, case, arrays, self._rng, both=bool(texture)
        )
        yield from unless_it_fails(islice(made, 2 if texture else 1))
