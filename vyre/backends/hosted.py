"""Gives a plain Backend the resident interface, by keeping its arrays in host memory."""

import traceback
from collections.abc import Sequence
from pathlib import Path

from vyre.backends.protocol import Backend, DispatchConfig, Limits, View
from vyre.errors import VyreError, out_of_memory
from vyre.ir import Program

_BYTES = (bytes, bytearray, memoryview)


class Hosted:
    """A ResidentBackend whose every launch is a `dispatch` of the backend that it wraps."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.id, self.version = backend.id, backend.version
        self.limits: Limits = getattr(backend, "limits", Limits())

    def __str__(self) -> str:
        return self.id

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """Calls the wrapped backend's `dispatch`."""
        return self.backend.dispatch(program, inputs, config)

    def allocate(self, nbytes: int) -> bytearray:
        """Allocates host memory."""
        try:
            return bytearray(nbytes)
        except MemoryError:
            raise out_of_memory(f"the host refused {nbytes:,} bytes") from None

    def write(self, view: View, data: memoryview) -> None:
        """Fills a view."""
        _bytes(view)[:] = data

    def read(self, view: View, into: memoryview) -> None:
        """Copies a view."""
        into[:] = _bytes(view)

    def launch(
        self,
        program: Program,
        inputs: Sequence[View],
        outputs: Sequence[View],
        config: DispatchConfig,
    ) -> None:
        """Dispatches at once, checks the sizes of the results, and writes them to the outputs."""
        data, sizes = [bytes(_bytes(view)) for view in inputs], [view.nbytes for view in outputs]
        results = dispatched(self.backend, program, data, config, sizes)
        for view, result in zip(outputs, results, strict=True):
            self.write(view, memoryview(result))

    def synchronize(self) -> None:
        """Returns at once, since every launch is synchronous."""


def dispatched(
    backend: Backend,
    program: Program,
    inputs: Sequence[bytes],
    config: DispatchConfig,
    sizes: Sequence[int],
) -> list[bytes]:
    """Returns the outputs of a backend's `dispatch`. Raises VyreError unless they have `sizes`."""
    try:
        results = backend.dispatch(program, inputs, config)
    except VyreError:
        raise
    except MemoryError as error:
        raise out_of_memory(f"{backend.id} has no room for {program.name}") from error
    except Exception as error:
        raise VyreError(f"{backend.id} raises {described(error)}", "correct the backend") from error
    fix = "make its dispatch return a list, with the bytes of each of program.outputs"
    if not isinstance(results, list | tuple) or not all(isinstance(x, _BYTES) for x in results):
        raise VyreError(f"{backend.id} returned {results!r:.80} for {program.name}", fix)
    outputs = [*map(bytes, results)]
    if (found := [*map(len, outputs)]) != [*sizes]:
        raise VyreError(f"{backend.id} returned {found} bytes for {program.name}, not {sizes}", fix)
    return outputs


def described(error: Exception) -> str:
    """Returns an exception's text, with the file and line that raised it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{error!r:.300} at {Path(frame.filename).name}:{frame.lineno}"


def as_given(backend: Backend) -> Backend:
    """Returns the backend that the user passed, without the Hosted wrapper."""
    return backend.backend if isinstance(backend, Hosted) else backend


def _bytes(view: View) -> memoryview:
    return memoryview(view.memory)[view.offset : view.offset + view.nbytes]
