"""Checks that an op obeys a law: on witnesses on the current backend, then for all inputs with
Z3.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import chain, islice
from typing import Literal

import numpy as np

import vyre
from vyre.backends import selection
from vyre.ir import Type
from vyre.ir.types import INTEGERS, Lanes
from vyre.spec.definition import Definition, Law, Setting
from vyre_conform.cases import input_types, make_cases, specialisations, witnesses
from vyre_conform.cases.domains import embedded
from vyre_conform.laws.formulas import (
    LAWS,
    describe,
    evaluate,
    function,
    operand_types,
    parameters_of,
)
from vyre_conform.library import STANDARD, Library
from vyre_conform.reference import find_reference

_BATCH = 1 << 20


@dataclass(frozen=True)
class Verdict:
    """What is known of one law, in one choice of types."""

    law: Law
    settings: Mapping[str, Setting]
    status: Literal["proved", "tested", "refuted"]
    witnesses: int
    counterexample: tuple[int, ...] = ()
    """The shrunk operands that refute the law, as literals. It is empty for an op with passes."""


def can_prove() -> bool:
    """Returns whether the extra `prove` is installed."""
    return find_spec("z3") is not None


def judge(
    op: Definition,
    law: Law,
    settings: Mapping[str, Setting],
    count: int,
    *,
    prove: bool = True,
    seed: int = 0,
    library: Library = STANDARD,
) -> Verdict:
    """Tests a law on boundary values, all bytes and `count` random witnesses, and tries a proof.

    For an op with passes, each element of a valid case counts as one witness.
    """
    types, tried = operand_types(op, settings), 0
    on_device = 0
    if LAWS[law.name].provable and _suits_the_device(op, types):
        on_device = max(count - _BATCH, 0)
    batches: Iterator[list[Lanes]]
    if op.elementwise:
        on_the_host = _batches(op, types, count - on_device, seed)
        batches = chain(on_the_host, _suspects(op, law, settings, on_device, seed))
    else:
        batches = _buffers(op, library, settings, count, seed)
    for batch in batches:
        holds = evaluate(op, law, settings, batch)
        tried += max(map(len, batch))
        if holds.all():
            continue
        verdict = Verdict(law, settings, "refuted", tried)
        if not op.elementwise or len(holds) != len(batch[0]):
            return verdict
        at = int(holds.argmin())
        found = [
            int.from_bytes(c[at].tobytes(), "little", signed=t.signed)
            for c, t in zip(batch, types, strict=True)
        ]
        return _refuted(op, verdict, found)
    verdict = Verdict(law, settings, "tested", tried + on_device)
    return proved(op, verdict) if prove else verdict


def proved(op: Definition, verdict: Verdict) -> Verdict:
    """Tries to prove a law that has passed its tests, and returns the updated verdict."""
    provable = op.elementwise and LAWS[verdict.law.name].provable
    if verdict.status != "tested" or not provable or not can_prove():
        return verdict
    from vyre_conform.laws import proofs

    answer = proofs.prove(op, verdict.law, verdict.settings)
    if isinstance(answer, tuple):
        with vyre.use("reference"):
            return _refuted(op, verdict, list(answer))
    return replace(verdict, status="proved") if answer else verdict


def claims(
    op: Definition, added: Sequence[Law] = ()
) -> Iterator[tuple[Law, Mapping[str, Setting]]]:
    """Yields each of an op's laws with each choice of settings for which it must hold."""
    laws = dict.fromkeys((*op.laws, *added))
    return ((law, settings) for law in laws for settings in settings_of(op, law))


def settings_of(op: Definition, law: Law, *, few: bool = False) -> list[dict[str, Setting]]:
    """Returns the settings that a law covers. With `few`, or with passes, one changes at a time."""
    everywhere = specialisations(op, exhaustive=op.elementwise and not few)
    return [each for each in everywhere if law.covers(input_types(op, each)[0])]


def refutation(op: Definition, verdict: Verdict) -> str:
    """Describes a refuted law, in words that follow the op's name."""
    operands = map(Type.number, operand_types(op, verdict.settings), verdict.counterexample)
    named = (*zip("abcd", operands, strict=False), *verdict.settings.items())
    return f"breaks the law {describe(verdict.law)}" + "".join(f", {k} = {v}" for k, v in named)


def _refuted(op: Definition, verdict: Verdict, found: list[int]) -> Verdict:
    types = operand_types(op, verdict.settings)

    def fails(values: Sequence[int]) -> bool:
        args = [type.lanes(value) for type, value in zip(types, values, strict=True)]
        return not evaluate(op, verdict.law, verdict.settings, args).all()

    shrunk = _shrink(found, types, fails)[: LAWS[verdict.law.name].variables(op)]
    shrunk = [embedded(op, types[0].lanes(x)).item() for x in shrunk] if op.domain else shrunk
    return replace(verdict, status="refuted", counterexample=tuple(shrunk))


def _suits_the_device(op: Definition, types: Sequence[Type]) -> bool:
    plain = op.elementwise and not op.domain and {*types} <= {*INTEGERS}
    return plain and "gpu" in selection.current().limits.features


def _suspects(
    op: Definition, law: Law, settings: Mapping[str, Setting], count: int, seed: int
) -> Iterator[list[Lanes]]:
    """Makes and checks `count` witnesses on the device, and yields any batch in which one fails.

    Each batch is the same random arrays under another bijection, shifted down by random counts.
    """
    if not count:
        return
    rng, types = np.random.default_rng(seed + 1), operand_types(op, settings)
    bases = [vyre.asarray(np.frombuffer(rng.bytes(_BATCH * t.size), t.dtype)) for t in types]
    shifts = [
        vyre.asarray((rng.integers(0, t.bits, _BATCH) * rng.integers(0, 2, _BATCH)).astype(t.dtype))
        for t in types
    ]
    holds, parameters = LAWS[law.name].holds, parameters_of(op, law, settings, bases)
    for _ in range(0, count, _BATCH):
        keys = [np.frombuffer(rng.bytes(2 * t.size), t.dtype) for t in types]
        args = [
            (base ^ key[0]) * (key[1] | 1) >> shift
            for base, key, shift in zip(bases, keys, shifts, strict=True)
        ]
        if vyre.ops.collection.reduce(~holds(function(op, settings), parameters, *args), "count"):
            yield [each.numpy() for each in args]


def _batches(op: Definition, types: Sequence[Type], count: int, seed: int) -> Iterator[list[Lanes]]:
    yield witnesses.operands(types, 0, op.boundary_values, seed)
    rng = np.random.default_rng(seed)
    # Every pair of bytes for the first two operands, and random bytes for the others.
    small = [*np.divmod(np.arange(1 << 16), 256), *rng.integers(0, 256, (len(types) - 2, 1 << 16))]
    yield [column.astype(type.dtype) for column, type in zip(small, types, strict=True)]
    for done in range(0, count, _BATCH):
        yield [witnesses.random(type, min(_BATCH, count - done), rng) for type in types]


def _buffers(
    op: Definition, library: Library, settings: Mapping[str, Setting], count: int, seed: int
) -> Iterator[list[Lanes]]:
    reference = find_reference(op, library)
    for done in range(0, count, _BATCH):
        made = make_cases(op, reference, settings, [min(_BATCH, count - done)], seed + done)
        for case in [*islice(made, 2 if reference and reference.valid else 1)][-1:]:
            yield case.arrays(op)


def _shrink(
    values: list[int], types: Sequence[Type], fails: Callable[[Sequence[int]], bool]
) -> list[int]:
    """Moves each operand towards zero, by halves and by single bits, while the law still fails."""
    for k, type in enumerate(types):
        while True:
            value, sign = abs(values[k]), -1 if values[k] < 0 else 1
            nearer = [0, 1, value // 2, *(value & ~(1 << bit) for bit in range(type.bits)[::-1])]
            tries = (
                [*values[:k], sign * each, *values[k + 1 :]] for each in nearer if each < value
            )
            if (better := next(filter(fails, tries), None)) is None:
                break
            values = better
    return values
