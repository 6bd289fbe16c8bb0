"""A valid program in the form that is kept on disk. Its bodies are read only if they are needed.

With its compiled passes on disk too, a call needs no more of a program than its outline.
"""

import hashlib
import pickle
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from typing import Any

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.needs import Needs, needs_of
from vyre.ir.passes.chains import widest_loads
from vyre.ir.validator import require_valid
from vyre.ir.wire import to_wire

_BODIES = ("steps", "functions")


class Sealed(n.Program):
    """A program that is known by its `digest`. `dataclasses.replace` gives a plain Program."""

    is_known_valid = True
    digest: bytes
    outline: n.Program
    widest_loads: dict[str, int]
    needs: dict[str, Needs]
    _pickled: bytes

    def __new__(cls, *args: Any, **named: Any) -> Any:
        """Returns a plain Program. `seal` makes one of these."""
        return n.Program(*args, **named)

    @cached_property
    def _bodies(self) -> tuple[Any, Any]:
        bodies: tuple[Any, Any] = pickle.loads(self._pickled)
        return bodies

    @cached_property
    def steps(self) -> tuple[n.Step, ...]:
        """As in Program."""
        return tuple(self._bodies[0])

    @cached_property
    def functions(self) -> tuple[n.Function, ...]:
        """As in Program."""
        return tuple(self._bodies[1])

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sealed) and self.digest == other.digest

    def __reduce__(self) -> tuple[Any, ...]:
        return _sealed, (self.digest, self.outline, self.widest_loads, self.needs, self._pickled)


def _sealed(
    digest: bytes,
    outline: n.Program,
    loads: dict[str, int],
    needs: dict[str, Needs],
    pickled: bytes,
) -> Sealed:
    made = object.__new__(Sealed)
    shown = {x.name: getattr(outline, x.name) for x in fields(outline) if x.name not in _BODIES}
    vars(made).update(shown, digest=digest, outline=outline, widest_loads=loads)
    vars(made).update(needs=needs, _pickled=pickled)
    return made


def seal(program: n.Program, key: bytes) -> Sealed:
    """Returns a program sealed. `key` must tell it from every other. Raises if it is not valid."""
    bodies = require_valid(program).steps, program.functions
    digest = hashlib.sha256(key).digest()
    summary = outline_of(program), widest_loads(program), needs_of(program)
    made = _sealed(digest, *summary, pickle.dumps(bodies))
    vars(made)["_bodies"] = bodies
    return made


def outline_of(program: n.Program) -> n.Program:
    """Returns a program without its functions and the bodies of its passes, for its sizes."""
    if isinstance(program, Sealed):
        return program.outline
    return replace(with_one_pass(program, None), functions=())


def with_one_pass(program: n.Program, name: str | None) -> n.Program:
    """Returns a program whose other passes are empty, so that compiling them takes no time."""
    steps = tree.map_passes(program.steps, lambda x: x if x.name == name else replace(x, body=()))
    return replace(program, steps=steps)


@lru_cache(64)
def digest_of(program: n.Program) -> bytes:
    """Returns a hash that tells a valid program from every other."""
    if isinstance(program, Sealed):
        return program.digest
    return hashlib.sha256(to_wire(program)).digest()
