"""Each function of one F32 is correctly rounded on all 2^32 inputs, on every GPU backend.

CuPy's doubles decide nearly every result, and MPFR those that are near a tie. The backends are
compared by the CRC of each batch of results, which spares the transfers.
"""

import numpy as np
import pytest

import vyre
from tests.conftest import DEVICES, open_backend
from vyre import DispatchConfig, ops
from vyre.backends.protocol import View
from vyre.ir import Type
from vyre.plan.graph import Meta
from vyre.runtime.storage import Storage
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not {"gpu", "cuda"} <= {*DEVICES}, reason="it takes days without a GPU"),
]

BATCH = 1 << 28
FIRSTS = range(0, 1 << 32, BATCH)
IN_DOUBLES = {
    **{
        name: f"{name}(x)"
        for name in """exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh
        asinh acosh atanh erf rsqrt""".split()
    },
    "sigmoid": "1 / (1 + exp(-x))",
    # Below 2^-35 only the sign of x decides how the result rounds. Minus infinity gives -0.
    "gelu": "isnan(x) ? x : fmax(x, -99.0) * normcdf(copysign(fmax(fabs(x), 0x1p-35), x))",
}


def expected_bits(cupy, op, formula, first):
    """Returns the bits of the results for a batch of inputs."""
    bracket = cupy.ElementwiseKernel(
        "uint32 first",
        "uint32 bits, bool near_a_tie",
        f"""// The conversions are in PTX, because CuPy compiles with subnormals flushed.
        double x; float low, high;
        asm("cvt.f64.f32 %0, %1;" : "=d"(x) : "f"(__uint_as_float(first + i)));
        double y = {formula};
        asm("cvt.rn.f32.f64 %0, %1;" : "=f"(low) : "d"(y * (1 - 0x1p-44)));
        asm("cvt.rn.f32.f64 %0, %1;" : "=f"(high) : "d"(y * (1 + 0x1p-44)));
        bits = isnan(y) ? 0x7FC00000 : __float_as_uint(low);
        near_a_tie = !isnan(y) && bits != __float_as_uint(high);""",
    )
    bits, near_a_tie = bracket(np.uint32(first), size=BATCH)
    hard = cupy.flatnonzero(near_a_tie).get()
    named = dict.fromkeys((each.name for each in op.parameters), True)
    operands = (hard + first).astype(np.uint32).view(np.float32)
    bits[hard] = cupy.asarray(find_reference(op, STANDARD).compute(operands, **named).view("u4"))
    return bits


def crc_of(backend, view):
    with vyre.use(backend):
        bytes_ = vyre.Array(Meta(Type.U8, (view.nbytes,)), Storage(backend, [view]))
        return ops.hash.crc32(bytes_).item()


class Sweep:
    """One backend's memory, with a batch of floats in `x`. Their bits count up."""

    def __init__(self, backend):
        self.backend = backend
        self.x, self.y, self.step = (View(backend.allocate(4 * BATCH), 0, 4 * BATCH) for _ in "xys")
        backend.write(self.x, np.arange(BATCH, dtype=np.uint32).data.cast("B"))
        backend.write(self.step, np.full(BATCH, BATCH, np.uint32).data.cast("B"))

    def crcs(self, program):
        """Returns that of the results of each batch. `x` ends as it began."""
        found, add = [], ops.get("primitive.math.add").program()
        for _ in FIRSTS:
            self.backend.launch(program, [self.x], [self.y], DispatchConfig())
            found.append(crc_of(self.backend, self.y))
            self.backend.launch(add, [self.x, self.step], [self.y], DispatchConfig())
            self.x, self.y = self.y, self.x
        return found


@pytest.fixture(scope="module")
def sweeps():
    """Each backend with its estimates and without, and wgpu also with no optional features."""
    cuda, wgpu = Sweep(open_backend("cuda")), Sweep(open_backend("gpu"))
    both = [(each, variant) for each in (cuda, wgpu) for variant in ("estimate", None)]
    return [*both, (Sweep(open_backend("gpu", features=())), None)]


@pytest.mark.parametrize("name", IN_DOUBLES)
def test_a_function_is_correctly_rounded_on_every_input(sweeps, name):
    cupy, op = pytest.importorskip("cupy"), ops.get(f"tensor.{name}")
    with vyre.use(open_backend("cuda")):
        batches = (expected_bits(cupy, op, IN_DOUBLES[name], first) for first in FIRSTS)
        expected = [ops.hash.crc32(vyre.asarray(x.view(np.uint8))).item() for x in batches]
    for sweep, variant in sweeps:
        found = sweep.crcs(op.program(variant=variant))
        assert found == expected, (sweep.backend, variant)
