"""Holding an op to a law: on witnesses on the current backend, then for all inputs with Z3."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

import numpy as np

from vyre.ir import Type
from vyre.ir.types import Lanes
from vyre.lang.definition import Definition, Law, Setting
from vyre_conform import witnesses
from vyre_conform.laws import LAWS, evaluate, operand_types

_BATCH = 1 << 20


@dataclass(frozen=True)
class Verdict:
    """What is known of one law, in one choice of types."""

    law: Law
    settings: Mapping[str, Setting]
    status: Literal["proved", "tested", "refuted"]
    witnesses: int
    counterexample: tuple[int, ...] = ()
    """The operands that the law mentions, shrunk. An op on whole buffers has none."""


def can_prove() -> bool:
    """Whether the extra `prove` is installed."""
    return find_spec("z3") is not None


def judge(
    op: Definition,
    law: Law,
    settings: Mapping[str, Setting],
    count: int,
    *,
    prove: bool = True,
    seed: int = 0,
) -> Verdict:
    """Tries the boundary values, all bytes, `count` random witnesses and then a proof."""
    types, tried = operand_types(op, settings), 0

    def fails(values: Sequence[int]) -> bool:
        return not evaluate(
            op, law, settings, [t.lanes(v) for t, v in zip(types, values, strict=True)]
        ).all()

    def refuted(values: Sequence[int]) -> Verdict:
        shrunk = _shrink(list(values), types, fails)[: LAWS[law.name].variables(op)]
        return Verdict(law, settings, "refuted", tried, tuple(shrunk))

    for batch in _batches(op, types, count, seed):
        holds = evaluate(op, law, settings, batch)
        tried += len(batch[0])
        if holds.all():
            continue
        if not op.elementwise or len(holds) != len(batch[0]):
            return Verdict(law, settings, "refuted", tried)
        at = int(holds.argmin())
        return refuted(
            [
                int.from_bytes(c[at].tobytes(), "little", signed=t.signed)
                for c, t in zip(batch, types, strict=True)
            ]
        )
    if not (prove and op.elementwise and LAWS[law.name].provable and can_prove()):
        return Verdict(law, settings, "tested", tried)
    from vyre_conform import proofs

    answer = proofs.prove(op, law, settings)
    if isinstance(answer, tuple):
        return refuted(answer)
    return Verdict(law, settings, "proved" if answer else "tested", tried)


def _batches(op: Definition, types: Sequence[Type], count: int, seed: int) -> Iterator[list[Lanes]]:
    yield witnesses.operands(types, 0, op.boundary_values, seed)
    rng = np.random.default_rng(seed)
    # Every pair of bytes for the first two operands, and random bytes for the others.
    small = [*np.divmod(np.arange(1 << 16), 256), *rng.integers(0, 256, (len(types) - 2, 1 << 16))]
    yield [column.astype(type.dtype) for column, type in zip(small, types, strict=True)]
    for done in range(0, count, _BATCH):
        yield [witnesses.random(type, min(_BATCH, count - done), rng) for type in types]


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
