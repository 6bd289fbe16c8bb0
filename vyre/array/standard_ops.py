"""The standard ops, as Array's methods call them."""

from functools import cache
from typing import Any

from vyre.calls.calling import queue
from vyre.calls.op_spec import OpSpec


@cache
def standard_op(id: str) -> OpSpec:
    """Returns the op that has this id's plain name."""
    # Loaded late, so that `vyre generate` can run while the generated package is missing.
    import vyre_ops

    return vyre_ops.get(id)


@cache
def tensor_op(name: str) -> OpSpec:
    """Returns an op of `ops.tensor`."""
    return standard_op(f"tensor.{name}")


def call_tensor_op(name: str, *args: object) -> Any:
    """Calls an op of `ops.tensor` that has an Array among its operands, and returns an Array."""
    return queue(tensor_op(name), args, {})[0]
