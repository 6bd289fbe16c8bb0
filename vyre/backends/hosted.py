"""Gives a plain Backend the resident interface, by keeping its arrays in host memory."""

from collections.abc import Sequence

from vyre.backends.protocol import Backend, DispatchConfig, Limits, View
from vyre.errors import VyreError
from vyre.ir import Program


class Hosted:
    """A ResidentBackend whose every launch is a `dispatch` of the backend that it wraps."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.id, self.version, self.dispatch = backend.id, backend.version, backend.dispatch
        self.limits: Limits = getattr(backend, "limits", Limits())

    def __str__(self) -> str:
        return self.id

    def allocate(self, nbytes: int) -> bytearray:
        """Host memory."""
        return bytearray(nbytes)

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
        """Dispatches at once, and holds the results to their sizes."""
        results = self.dispatch(program, [bytes(_bytes(view)) for view in inputs], config)
        sizes, expected = [len(result) for result in results], [view.nbytes for view in outputs]
        if sizes != expected:
            problem = f"{self.id} returned {sizes} bytes for {program.name}, not {expected}"
            raise VyreError(problem, "make its dispatch return each of program.outputs whole")
        for view, result in zip(outputs, results, strict=True):
            self.write(view, memoryview(result))

    def synchronize(self) -> None:
        """Returns at once: no launch outlasts its call."""


def as_given(backend: Backend) -> Backend:
    """The backend that a user named, without the wrapper."""
    return backend.backend if isinstance(backend, Hosted) else backend


def _bytes(view: View) -> memoryview:
    return memoryview(view.memory)[view.offset : view.offset + view.nbytes]
