"""A call on Arrays that is like an earlier one goes straight to its launch.

Binding takes far longer than a small kernel does. Only calls that are one plain launch are kept.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vyre.backends import selection
from vyre.backends.protocol import DispatchConfig, Limits, View
from vyre.calls.resident import Resident
from vyre.errors import TooLarge
from vyre.ir import Program
from vyre.plan.graph import Meta, Node
from vyre.plan.steps import Step
from vyre.runtime.launch import launched, output_bytes
from vyre.runtime.storage import ALIGNMENT, Data, Storage
from vyre.spec.definition import Definition, Port

_REMEMBERED = 4096
_PLAIN = (int, bool, str, type(None))

_Signature = tuple[object, ...] | None


class _Repeat(NamedTuple):
    program: Program
    config: DispatchConfig
    limits: Limits
    sizes: tuple[int, ...]
    results: tuple[Meta, ...]
    ports: tuple[Port, ...]
    kind: type[Resident]


_repeats: dict[_Signature, _Repeat] = {}


def signature(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> _Signature:
    """All that counts of a call, short of its Arrays' contents; or None, if more would."""
    if named and any(isinstance(each, Resident) for each in named.values()):
        return None
    parts: list[object] = [op, *named]
    for arg in (*args, *named.values()):
        if isinstance(arg, Resident):
            parts += type(arg), arg._declared
        elif type(arg) in _PLAIN or (type(arg) is tuple and {*map(type, arg)} <= {int}):
            parts += type(arg), arg
        elif type(arg) is float:
            parts += float, arg.hex()
        elif type(arg) is type and (arg in (int, bool, float) or issubclass(arg, np.generic)):
            parts += type, arg
        else:
            return None
    return tuple(parts)


def remember(
    signature: _Signature,
    args: Sequence[object],
    step: Step,
    data: Mapping[Node, Data | int],
    limits: Limits,
    kind: type[Resident],
) -> None:
    """Keeps a call that has run, if its operands were its Arrays as they are, or numbers."""
    arrays = [arg for arg in args if isinstance(arg, Resident)]
    stored = [each for each in data.values() if not isinstance(each, int)]
    program, call = step.program, step.calls[0]
    if (
        signature is None
        or program.failures
        or program.counted
        or not arrays
        or not all(each._declared.known for each in arrays)
        or [id(each._source) for each in arrays] != [*map(id, stored)]
    ):
        return
    parameters = step.given(data)[0] | step.position(0, step.count)
    try:
        sizes = output_bytes(
            program, tuple(x.nbytes for x in stored), parameters | step.scalars_unset, limits
        )
    except TooLarge:
        return
    if len(_repeats) >= _REMEMBERED:
        _repeats.clear()
    config, ports = DispatchConfig(parameters), call.op.outputs_for(dict(call.settings))
    _repeats[signature] = _Repeat(program, config, limits, sizes, call.results, ports, kind)


def replay(
    signature: _Signature, args: Sequence[object]
) -> tuple[list[Resident], tuple[Port, ...]] | None:
    """The results and their ports, if the call is known and each Array is one sound view."""
    if (repeat := _repeats.get(signature)) is None:
        return None
    backend, views = selection.chosen(), list[View]()
    for arg in args:
        if isinstance(arg, Resident):
            source = arg._source
            if not isinstance(source, Storage) or source.checks:
                return None
            backend, (view, *more) = backend or source.backend, source.pieces
            if source.backend is not backend or more or view.offset % ALIGNMENT:
                return None
            views.append(view)
    if backend is None or backend.limits is not repeat.limits:
        return None
    made = launched(backend, repeat.program, views, repeat.config, repeat.sizes)
    pairs = zip(repeat.results, made, strict=False)
    return [repeat.kind(meta, Storage(backend, [view])) for meta, view in pairs], repeat.ports
