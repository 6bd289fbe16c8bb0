"""Gates, which check an op itself and not a backend. Every file in this package is one.

A gate defines `run(subject)`, which yields a message for each fault, to follow the op's name.
"""

import inspect
import pkgutil
from importlib import import_module

from vyre.errors import VyreError
from vyre_conform.subject import Subject


def run_gates(subject: Subject) -> dict[str, list[str]]:
    """Returns the faults that each gate finds, by the gate's name."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return {name: _faults(name, subject) for name in names}


def _faults(name: str, subject: Subject) -> list[str]:
    gate = import_module(f"{__name__}.{name}")
    if not inspect.isgeneratorfunction(getattr(gate, "run", None)):
        raise VyreError(
            f"{gate.__file__} is not a gate", "define run(subject), and yield each fault"
        )
    return list(gate.run(subject))
