"""The cases reach each equivalence class and boundary value that the spec names."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from vyre_conform.cases import input_types, specialisations
from vyre_conform.subject import Subject

_CLASSES: dict[str, Callable[[Any, int], Any]] = {
    "empty": lambda x, ones: len(x) == 0,
    "zero": lambda x, ones: x == 0,
    "one": lambda x, ones: x == 1,
    "max_value": lambda x, ones: x == ones,
    "sign_bit": lambda x, ones: x == ones // 2 + 1,
    "single_bit": lambda x, ones: np.bitwise_count(x) == 1,
    "alternating_bits": lambda x, ones: (x == ones // 3) | (x == ones // 3 * 2),
}
"""Which elements are in each class, given their bits and the value of all ones."""


def run(subject: Subject) -> Iterator[str]:
    op = subject.op
    arrays = [array.ravel() for case in subject.cases() for array in case.arrays(op)]
    bits = [array.view(f"u{array.real.itemsize}") for array in arrays]
    for name in op.equivalence_classes:
        if name not in _CLASSES:
            yield f"names the class {name}, which is none of {', '.join(_CLASSES)}"
        elif not any(np.any(_CLASSES[name](each, np.iinfo(each.dtype).max)) for each in bits):
            yield f"has no case in the class {name}"
    types = {
        type for each in specialisations(op, exhaustive=False) for type in input_types(op, each)
    }
    for value in op.boundary_values:
        whole = isinstance(value, int)
        if not any(x.part.floating or (whole and x.min <= value <= x.max) for x in types):
            yield f"has the boundary value {value}, which fits no input"
