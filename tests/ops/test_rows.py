"""Every way in which a GPU with fast F64 may normalise a row gives the reference's bits."""

import numpy as np
import pytest

import vyre
import vyre_ops
from vyre.backends import selection
from vyre.backends.reference.checking import CheckingBackend
from vyre.ir import Type
from vyre_conform import cases
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference

slow = pytest.mark.slow
OPS = ["softmax", "layer_norm", *(pytest.param(x, marks=slow) for x in ("log_softmax", "rms_norm"))]
EXTENTS = {
    "8 a lane": [1, 3, 5, 15, 17, 31],
    "8 a lane, aligned": [4, 8, 16, 32],
    "16 a lane": [33, 63, 65, 127],
    "16 a lane, aligned": [36, 128],
    "32 a lane": [129, 255, 257, 583, 1025, 2049, 8191],
    "32 a lane, aligned": [132, 1024, 1028, 8192],
    "64 a lane": [8193, 16_383],
    "64 a lane, aligned": [8196, 16_384],
    "too long to hold": [16_385, 20_000],
}
NEAR_TIES = [1.19354677, 2.39281201, 6.90847301, 14.9511089, 32.9661789, 63.3367653, 90.193161]
"""Distances from the greatest element at which the estimate of a power rounds the wrong way."""


def check(name, x, backend=None, others=None):
    op, rng = vyre_ops.get(f"tensor.{name}"), np.random.default_rng(1)
    others = others or [rng.standard_normal(x.shape[1], "f") for _ in op.inputs[1:]]
    arrays = [x, *others[: len(op.inputs) - 1]]
    settings = op.settle({"T": Type.F32})
    shapes, program = tuple(x.shape for x in arrays), op.program(variant="pairs", **settings)
    case = cases.Case(settings, (), cases.complete_parameters(op, {}), shapes).holding(arrays)
    config = vyre.DispatchConfig(case.config(op, program).parameters)
    backend = backend or selection.resolve("cpu")
    result, *_ = backend.dispatch(program, case.buffers(op, program), config)
    (expected,) = cases.expect(op, find_reference(op, STANDARD), case)
    ours, theirs = (np.frombuffer(each, np.uint32).reshape(x.shape) for each in (result, expected))
    np.testing.assert_array_equal(ours, theirs)


@np.errstate(over="ignore")
def hard_rows(extent):
    """Ordinary rows, and one of each kind that leaves the short way or comes near to that."""
    rng = np.random.default_rng(extent)
    x = rng.standard_normal((13, extent), "f")
    x[1, (extent + 1) // 2 :] = -np.inf
    x[2] *= 30
    x[3] *= np.exp(rng.standard_normal(extent) * 8)
    x[3, extent // 2 : extent // 2 * 2] = -x[3, : extent // 2]
    x[4] *= 1e-41
    x[5] = np.clip(x[5], -3, 3) * 1e38
    x[6, -1], x[7, 0], x[8, extent // 2], x[9] = -np.nan, np.nan, np.inf, -np.inf
    x[10], x[11] = -0.0, np.abs(x[11]) * -1e-3 - 1
    return x


@pytest.mark.slow
@pytest.mark.parametrize("kind", EXTENTS)
@pytest.mark.parametrize("name", OPS)
def test_rows_of_each_length(name, kind):
    for extent in EXTENTS[kind]:
        check(name, hard_rows(extent))


@pytest.mark.parametrize("name", ["layer_norm", pytest.param("rms_norm", marks=slow)])
def test_the_hardware_normalises_no_subnormal_or_zero_wrongly(name):
    """The interpreter flushes subnormals, as a device may."""
    rng = np.random.default_rng(0)
    sizes = np.float32([1, 1, 1, 1, 1, 1, 0, -0.0, 1e-41, 1e-36, 1e-20, 1e37])
    x, weight, bias = (rng.standard_normal((k, 36), "f") for k in (24, 1, 1))
    x[:12] *= sizes[:, None]
    x[12:] *= rng.choice(sizes[:-1], (12, 36))
    x[-1] = 3
    others = [each[0] * rng.choice(sizes, 36) for each in (weight, bias)]
    check(name, x, selection.resolve("reference"), others)


def test_a_subnormal_bias_breaks_the_tie_of_a_scaled_element():
    x = np.float32([[3, -3] * 3 + [1, -1] * 5]) * 2**20
    weight = 1 + np.arange(1, 32, 2, dtype="f") * 2**-23
    for bias in (1e-42, -1e-42):
        check("layer_norm", x, selection.resolve("reference"), [weight, np.full(16, bias, "f")])


@pytest.mark.slow
def test_a_tiny_term_breaks_the_tie_of_a_sum():
    x = np.full((200, 129), -np.inf, "f")
    x[:, 5], x[:, 77], x[::2, 128] = 0, np.random.default_rng(0).uniform(-0.6, 0, 200), -90
    check("softmax", x)


@pytest.mark.slow
def test_a_tiny_element_breaks_the_tie_of_a_mean():
    x = np.zeros((200, 130), "f")
    x[:, 5], x[:, 77] = 130, 130 * 2.0**-24 * (2 * np.arange(200) + 1)
    x[:, 129] = np.resize([1e-30, 0, -1e-30], 200)
    check("layer_norm", x)


@pytest.mark.parametrize("extent", [129, pytest.param(16_385, marks=slow)])
def test_a_power_that_is_near_a_tie(extent):
    x = np.full((len(NEAR_TIES), extent), -np.inf, "f")
    x[:, 0] = 0
    for row, gap in enumerate(NEAR_TIES):
        x[row, [1 + 9 * row, -1]] = -gap
    check("softmax", x)


@slow
@pytest.mark.parametrize("name", ["softmax", "layer_norm"])
def test_the_subgroups_of_a_team_do_not_race(name):
    for extent in (1025, 2052):
        check(name, hard_rows(extent)[:7], CheckingBackend())
