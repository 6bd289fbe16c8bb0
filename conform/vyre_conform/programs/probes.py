"""Small programs that each test one guarantee of the IR on a backend."""

import numpy as np

import vyre
from vyre.ir.types import Lanes
from vyre.spec.definition import KernelPass, Port

_LANES = 64 * 256


def _run(backend: vyre.Backend, kernel: str, x: Lanes) -> Lanes:
    probe = vyre.OpSpec(
        id="conform.probe",
        python_name="probe",
        archetype="collection",
        category="A",
        inputs=(Port("x", "U32"),),
        outputs=(Port("y", "U32", like="x"),),
        kernel=kernel,
        passes=(KernelPass("main", "ceil_div(len(x), group_size)"),),
    )
    (output,) = backend.dispatch(
        probe.program(), [x.astype(np.uint32).tobytes()], vyre.DispatchConfig()
    )
    return np.frombuffer(output, np.uint32)


def atomics_are_consistent(backend: vyre.Backend) -> bool:
    """Returns whether all invocations of many workgroups get distinct values from one counter."""
    kernel = "def main():\n    atomic_add(y, 1 + atomic_add(y, 0, 1), 1)"
    tickets = _run(backend, kernel, np.zeros(_LANES))
    return bool(tickets[0] == _LANES and (tickets[1:] == 1).all())


def barriers_publish_writes(backend: vyre.Backend) -> bool:
    """Returns whether writes to workgroup memory and to storage are visible after a barrier."""
    kernel = """
tile = shared(U32, group_size)
def main():
    tile[local_id] = x[global_id]
    barrier()
    y[global_id] = tile[local_id ^ 255]
    barrier()
    crossed = y[global_id ^ 128]
    barrier()
    y[global_id] = crossed"""
    x = np.arange(_LANES)
    return np.array_equal(_run(backend, kernel, x), x ^ 127)


def memory_is_as_specified(backend: vyre.Backend) -> bool:
    """Returns whether fresh and out-of-bounds memory read as zero, whatever ran before."""
    kernel = """
tile = shared(U32, group_size)
own = private(U32, 2)
def main():
    found = tile[local_id] | own[local_id] | y[global_id] | x[len(x) + local_id] | tile[x[0]]
    found |= load(x, len(x) // 4, 4)[3] | atomic_add(y, len(y), 1)
    barrier()
    tile[local_id], own[0], y[len(y) + local_id] = U32.max, U32.max, U32.max
    y[global_id] = ~found"""
    sizes = (_LANES, _LANES - 1, _LANES - 2)
    return all(
        (_run(backend, kernel, np.full(size, 2**32 - 1)) == 2**32 - 1).all() for size in sizes
    )
