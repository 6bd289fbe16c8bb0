"""Judges a kernel against its meaning: on witnesses first, and then for all operands with Z3."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from vyre.frontend.settings import output_types
from vyre.ir.types import Lanes
from vyre.spec.definition import Definition, Setting
from vyre_conform.cases import input_types, witnesses
from vyre_conform.cases.domains import as_operands
from vyre_conform.laws.verdicts import can_prove
from vyre_conform.meanings.evaluation import evaluate
from vyre_conform.meanings.preconditions import accepted, kernel_of, preconditions
from vyre_conform.meanings.reading import formula_of, meaning_settings

SECONDS = 12.0
"""Z3's time for one op. Its settings share that equally."""
WITNESSES = 16_384
_MAX_WORK = 20_000_000
"""Operations on Python's integers. A meaning that takes very many gets fewer witnesses."""
_MAX_EDGES = 12


@dataclass(frozen=True)
class MeaningVerdict:
    """What is known of an op's meaning under one choice of settings."""

    settings: Mapping[str, Setting]
    status: Literal["proved", "tested", "refuted"]
    witnesses: int
    """How many operands that meet the preconditions were tried."""
    counterexample: tuple[int, ...] = ()
    """The shrunk operands that refute it."""
    problem: str = ""
    """For a refutation, what kernel and meaning give, in words that follow the op's name."""
    fix: str = ""


def judge_meaning(
    op: Definition,
    settings: Mapping[str, Setting],
    *,
    prove: bool = True,
    seconds: float | None = None,
    seed: int = 0,
) -> MeaningVerdict:
    """Compares an op's kernel with its meaning, wherever the operands meet the preconditions.

    The meaning is proved only if Z3 shows that no operands refute it. With no Z3, without `prove`,
    or after `seconds`, it is tested. Raises VyreError unless `has_meaning(op, settings)`.
    """
    seconds = SECONDS / max(len(meaning_settings(op)), 1) if seconds is None else seconds
    comparison = _Comparison(op, settings)
    operands = comparison.witnesses(seed)
    tried = len(operands[0])
    if (wrong := comparison.differs(operands)).any():
        return comparison.refuted([int(each[wrong.argmax()]) for each in operands], tried)
    verdict = MeaningVerdict(settings, "tested", tried)
    if not (prove and can_prove()):
        return verdict
    from vyre_conform.meanings import proofs

    claim = proofs.Claim(comparison.kernel, comparison.formula, preconditions(op, settings))
    answer = proofs.prove(claim, comparison.refutes, seconds)
    if isinstance(answer, tuple):
        return comparison.refuted(answer, tried)
    return replace(verdict, status="proved") if answer else verdict


class _Comparison:
    """Runs an op's kernel on the interpreter, beside its meaning."""

    def __init__(self, op: Definition, settings: Mapping[str, Setting]) -> None:
        self._op, self._settings, self._types = op, settings, input_types(op, settings)
        self.formula, self.kernel = formula_of(op, settings), kernel_of(op, settings)

    def witnesses(self, seed: int) -> list[Lanes]:
        """Returns operands that meet the preconditions, with some at the meaning's constants."""
        op, constants = self._op, {each.low for each in self.formula.steps if each.is_constant}
        edges = [edge for each in sorted(constants, reverse=True) for edge in (each - 1, each)]
        extra = [*dict.fromkeys((*op.boundary_values, *edges[:_MAX_EDGES]))]
        arrays = as_operands(op, witnesses.operands(self._types, WITNESSES, extra, seed))
        allowed = accepted(op, self._settings, arrays)
        work = sum(1 + x.bits**3 // 4096 * (x.op == "pow_mod") for x in self.formula.steps)
        return [each[allowed][:: 1 + work * int(allowed.sum()) // _MAX_WORK] for each in arrays]

    def differs(self, arrays: Sequence[Lanes]) -> Lanes:
        """Returns whether each element refutes the meaning."""
        wrong = self.kernel.run(arrays).astype(object) != evaluate(self.formula, arrays)
        return np.asarray(
            wrong & accepted(self._op, self._settings, arrays) if wrong.any() else wrong
        )

    def refutes(self, operands: Sequence[int]) -> bool:
        """Returns whether one set of operands does."""
        return bool(self.differs(self._arrays([operands]))[0])

    def refuted(self, found: Sequence[int], tried: int) -> MeaningVerdict:
        """Returns the verdict for operands that refute the meaning."""
        op, operands = self._op, self._shrunk(tuple(found))
        arrays, (type,) = self._arrays([operands]), output_types(op, self._settings)
        given, meant = int(self.kernel.run(arrays)[0]), int(evaluate(self.formula, arrays)[0])
        named: list[tuple[str, Setting]] = [*zip(op.arguments, operands, strict=False)]
        named += [x for x in self._settings.items() if not (op.requirements and x[0] == "errors")]
        where = ", ".join(f"{name} = {value}" for name, value in named)
        problem = f"differs from its meaning at {where}: the kernel gives {given}"
        problem += f", and the meaning {meant}"
        fix = "correct the kernel, or else the meaning"
        if not type.min <= meant <= type.max:
            problem += f", which does not fit {type}"
            fix = "if the result should wrap, put the meaning in wrap(), or reduce it with %"
        return MeaningVerdict(self._settings, "refuted", tried, operands, problem, fix)

    def _arrays(self, rows: Sequence[Sequence[int]]) -> list[Lanes]:
        columns = zip(*rows, strict=True)
        return [np.array(x, type.dtype) for x, type in zip(columns, self._types, strict=True)]

    def _shrunk(self, operands: tuple[int, ...]) -> tuple[int, ...]:
        """Moves one operand at a time towards zero, for as long as the operands still refute."""
        while rows := [
            (*operands[:k], nearer, *operands[k + 1 :])
            for k, value in enumerate(operands)
            for nearer in _nearer_zero(value)
        ]:
            if not (wrong := self.differs(self._arrays(rows))).any():
                break
            operands = rows[wrong.argmax()]
        return operands


def _nearer_zero(value: int) -> list[int]:
    """Returns smaller values, the smallest first. Each is tiny, halved, or has one bit cleared."""
    size, sign = abs(value), -1 if value < 0 else 1
    sizes = {*range(4), size // 2, *(size & ~(1 << bit) for bit in range(size.bit_length()))}
    return [sign * each for each in sorted(sizes) if each < size]
