"""What a release promises of vyre's Python interface: its modules, members and signatures."""

import dataclasses
import enum
import inspect
from collections.abc import Callable
from typing import Any

from vyre.array.methods import LACKING

MODULES = ("vyre", "vyre.engines", "vyre.formats", "vyre.ir", "vyre.random", "vyre_conform")
"""Each name in the `__all__` of these is public."""

_NOT_CONSTRUCTED = {
    "Array",
    "Compiled",
    "Domain",
    "Finding",
    "OpSpec",
    "Plan",
    "Rejected",
    "RuleSet",
}
_INTERNAL = {
    "Array": " ".join(LACKING),
    "Buffer": "fixed_bytes",
    "Finding": "character head old_fingerprints omitted",
}
"""The members that only vyre's own packages use."""
_ONLY = {
    "OpSpec": "archetype category deprecated description id inputs key laws outputs parameters "
    "program python_name summary tags types ulp version wgsl",
    "Type": "dtype floating max min signed size",
}
"""The public members of the classes that have mostly others."""


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Returns a signature without annotations, or defaults whose text depends on the machine."""

    def shown(parameter: inspect.Parameter) -> inspect.Parameter:
        default = parameter.default
        is_plain = " at 0x" not in repr(default) and "/" not in repr(default)
        return parameter.replace(annotation=parameter.empty, default=default if is_plain else ...)

    return inspect.Signature([*map(shown, inspect.signature(function).parameters.values())])


def is_constructed(kind: type) -> bool:
    """Returns whether users call a class, so that its signature is public too."""
    has_own = dataclasses.is_dataclass(kind) or inspect.isfunction(kind.__init__)  # type: ignore[misc]
    is_hidden = kind.__name__ in _NOT_CONSTRUCTED or issubclass(kind, enum.Enum)
    return has_own and not (is_hidden or inspect.isabstract(kind))


def members(kind: type) -> dict[str, Any]:
    """Returns a class's public members by name, without those of a base that is not vyre's."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("vyre")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    names = {*_ONLY[kind.__name__].split()} if kind.__name__ in _ONLY else names
    names |= {*kind.__members__} if issubclass(kind, enum.Enum) else set()
    names -= {*_INTERNAL.get(kind.__name__, "").split()}
    return {name: getattr(kind, name, None) for name in sorted(names) if not name.startswith("_")}
