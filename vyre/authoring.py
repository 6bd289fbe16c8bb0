"""What generated packages import. A pack that an earlier vyre generated keeps working with it."""

from vyre.calls.host_values import ArrayT, Host, Number, Operand, Real, TypeLike
from vyre.calls.op_spec import OpSpec
from vyre.ir import Failure
from vyre.spec.catalog import Catalog
from vyre.spec.definition import (
    ClearPass,
    Contracts,
    Example,
    KernelPass,
    Law,
    OpPass,
    Parameter,
    Port,
    Precondition,
    RepeatPass,
    Variant,
    Window,
)
from vyre.spec.domains import DomainSpec

__all__ = [
    "ArrayT",
    "Catalog",
    "ClearPass",
    "Contracts",
    "DomainSpec",
    "Example",
    "Failure",
    "Host",
    "KernelPass",
    "Law",
    "Number",
    "OpPass",
    "OpSpec",
    "Operand",
    "Parameter",
    "Port",
    "Precondition",
    "Real",
    "RepeatPass",
    "TypeLike",
    "Variant",
    "Window",
]
