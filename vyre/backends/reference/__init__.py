"""The `reference` backend: the IR interpreted on NumPy. It needs no driver."""

from collections.abc import Sequence

from vyre._version import __version__
from vyre.backends.protocol import DispatchConfig, Limits
from vyre.backends.reference.debugging import Printout
from vyre.backends.reference.interpreter import Batch, Dispatch
from vyre.backends.reference.memory import Memory
from vyre.ir import Clear, Program, dispatches, measure
from vyre.ir.validator import require_valid


class ReferenceBackend:
    """Runs a program exactly as it is given: nothing is optimised first."""

    id = "reference"
    version = __version__
    unwritten = 0xA5
    """Fills memory that a program promises to write first, so that a broken promise shows."""

    def __init__(self, binding_bytes: int = 128 << 20) -> None:
        self.limits = Limits(binding_bytes, buffers=16)

    def __str__(self) -> str:
        return self.id

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """The contents of the program's outputs."""
        require_valid(program)
        values = measure(program, [memoryview(data).nbytes for data in inputs], config.parameters)
        given = {buffer.name: data for buffer, data in zip(program.inputs, inputs, strict=False)}
        storage = {
            buffer.name: Memory(
                buffer, values[buffer.name], self.unwritten, given.get(buffer.name, buffer.data)
            )
            for buffer in program.buffers
            if not buffer.role.local
        }
        for step in dispatches(program, values, lambda flag: storage[flag].raised()):
            if isinstance(step, Clear):
                storage[step.buffer].clear()
            else:
                self._run(Dispatch(program, *step, values, storage, self.unwritten))
        return [storage[buffer.name].contents() for buffer in program.outputs]

    def _run(self, dispatch: Dispatch) -> None:
        printout = Printout()
        try:
            for groups in dispatch.batches(dispatch.group_count):
                Batch(dispatch, groups, printout).run()
        finally:
            printout.write()
