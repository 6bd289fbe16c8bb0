"""Runs a schema's mutants on cases: on the backend cpu, and on the checking interpreter."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import vyre
from vyre.backends.reference.checking import CheckingBackend, Hazard
from vyre.errors import VyreError
from vyre.ir import Program
from vyre.ir.reports import meaningful
from vyre.spec.definition import BATCHED, MORE, Definition
from vyre_conform.cases import Case, dispatch_with_room
from vyre_conform.mutation.mutants import Mutant
from vyre_conform.mutation.schemata import Schema
from vyre_conform.search.budget import Budgeted, OverBudget

_UNTRACED = 40
"""Most mutants die within this many calls, too soon for it to pay to see which calls reach them."""


@dataclass(frozen=True, eq=False)
class Call:
    """One dispatch of a case, with what the original gives and the steps that it takes."""

    case: Case
    inputs: list[bytes]
    config: vyre.DispatchConfig
    outputs: dict[str, bytes]
    steps: int


class Runner:
    """Holds a schema's machine code, so that each mutant costs only its dispatches."""

    def __init__(self, op: Definition, schema: Schema) -> None:
        self.op, self.schema, self._backend = op, schema, Budgeted()
        self._traces: dict[Call, bytes] = {}

    def calls(self, cases: Iterable[Case]) -> list[Call]:
        """Returns the calls of some cases, shortest first: whole, and as two successive windows."""
        found: list[Call] = []
        for case in sorted(cases, key=lambda case: case.nbytes):
            with suppress(VyreError, OverBudget):
                found += self._calls(case)
        return found

    def _calls(self, case: Case) -> Iterator[Call]:
        op, program = self.op, self.schema.program
        carries = {} if op.window is None else op.window.carry
        yield (last := self._call(case, case.operands(op), case.config(op, program)))
        if case.settings.get(BATCHED):
            return
        (first, second), config = _windows(op, last.inputs, program), last.config
        if MORE in config.parameters:
            more = vyre.DispatchConfig({**config.parameters, MORE: 1})
            yield (last := self._call(case, first, more))
        if carries and last.outputs.keys() >= {*carries.values()}:
            second += (last.outputs[carries[b.name]] for b in program.inputs[1 + len(first) :])
            yield self._call(case, second, config)

    def _call(self, case: Case, inputs: list[bytes], config: vyre.DispatchConfig) -> Call:
        given = [self.schema.selector(None), *inputs]
        config, outputs = dispatch_with_room(self._backend, self.schema.program, given, config)
        return Call(case, inputs, config, outputs, self._backend.spent)

    def killer(self, mutant: Mutant, calls: list[Call]) -> Call | None:
        """Returns a call in which a mutant gives other outputs, or runs on and on.

        That call moves to the front, since it is likely to kill the next mutant too.
        """
        for k, call in enumerate(calls):
            is_worth_it = k < _UNTRACED or self._reaches(call, mutant)
            if is_worth_it and self.outputs(mutant, call) != call.outputs:
                calls.insert(0, calls.pop(k))
                return call
        return None

    @cached_property
    def _tracing(self) -> tuple[Program, dict[int, list[int]]]:
        return self.schema.tracing()

    def _reaches(self, call: Call, mutant: Mutant) -> bool:
        """Returns whether the original comes to a mutant's place. Until then they do the same."""
        program, blocks = self._tracing
        if call not in self._traces:
            try:
                flags = self._backend.dispatch(program, call.inputs, call.config)[0]
            except OverBudget:
                return True
            self._traces[call] = flags[::4]
        return any(map(self._traces[call].__getitem__, blocks[self.schema.numbers[mutant]]))

    def outputs(self, mutant: Mutant, call: Call) -> dict[str, bytes] | None:
        """Returns what a mutant gives, or None if it goes over its budget of steps."""
        return self._outputs(
            self.schema.program, [self.schema.selector(mutant), *call.inputs], call
        )

    def _outputs(
        self, program: Program, inputs: list[bytes], call: Call
    ) -> dict[str, bytes] | None:
        try:
            return meaningful(
                program, self._backend.within(call.steps, program, inputs, call.config)
            )
        except OverBudget:
            return None

    @cached_property
    def original(self) -> Program:
        """The program with no mutant."""
        return self.schema.alone(None)

    def differs_alone(self, mutant: Mutant, calls: Sequence[Call]) -> bool:
        """Returns whether a mutant's own program gives other outputs.

        In a schema, invocations still wait for each other where a barrier has been dropped.
        """
        program = self.schema.alone(mutant)
        return any(self._outputs(program, each.inputs, each) != each.outputs for each in calls)

    def has_hazard(self, mutant: Mutant, calls: Sequence[Call]) -> bool:
        """Returns whether a mutant races, or depends on the order or the garbage that it meets."""
        program, backend = self.schema.alone(mutant), CheckingBackend()
        try:
            return any(
                meaningful(program, backend.once(program, x.inputs, x.config)) != x.outputs
                for x in calls
            )
        except Hazard:
            return True


def _windows(op: Definition, inputs: list[bytes], schema: Program) -> list[list[bytes]]:
    """Returns two windows: the inputs twice or, if a layout fixes the total size, their halves."""
    first, second = [*inputs], [*inputs]
    for k, buffer in enumerate(schema.inputs[1:]):
        if op.shaped and op.window and buffer.name in op.window.split:
            half = len(inputs[k]) // buffer.type.size // 2 * buffer.type.size
            first[k], second[k] = inputs[k][:half], inputs[k][half:]
    return [first, second]
