"""Dawn, the WebGPU of Chrome, gives the goldens on a device with default limits."""

from dataclasses import replace

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.dawn_backend import DawnBackend
from vyre import ops
from vyre.backends.protocol import WEBGPU_DEFAULTS
from vyre.backends.watchdog import Pace
from vyre.ir import Type
from vyre.plan.launches import ALIGNMENT
from vyre_conform.cases import Case, dispatch, goldens, specialisations
from vyre_conform.cases.domains import with_domains
from vyre_conform.library import STANDARD
from vyre_conform.parity import check_goldens
from vyre_conform.subject import Subject
from vyre_ops._catalog import CATALOG


@pytest.mark.slow
@pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label)
def test_dawn_gives_every_golden(op):
    with DawnBackend() as dawn:
        parity = check_goldens(dawn, Subject(op, STANDARD), specialisations(op, exhaustive=True))
    assert (parity.declined, parity.mismatches) == (None, [])
    assert parity.goldens == len(goldens.load(op, STANDARD))


@pytest.fixture(scope="module")
def dawn():
    with DawnBackend() as backend:
        yield backend


def test_the_device_has_the_limits_that_vyre_takes_for_the_defaults(dawn):
    limits = dawn.device["limits"]
    assert dawn.device["features"] == ["core-features-and-limits"]
    assert limits["maxStorageBufferBindingSize"] == WEBGPU_DEFAULTS.binding_bytes
    assert limits["maxStorageBuffersPerShaderStage"] == WEBGPU_DEFAULTS.buffers + 1
    assert limits["maxComputeWorkgroupStorageSize"] == WEBGPU_DEFAULTS.workgroup_bytes
    assert limits["maxComputeInvocationsPerWorkgroup"] == WEBGPU_DEFAULTS.workgroup_size
    assert limits["minStorageBufferOffsetAlignment"] == ALIGNMENT


def test_the_device_refuses_a_pass_that_is_over_them(dawn):
    op = ops.get("collection.reduce")
    case = Case(op.settle({"T": Type.F32}), (bytes(1 << 16),))
    with pytest.raises(AssertionError, match=r"workgroup storage \(18432 bytes\)"):
        dispatch(dawn, op, op.program(**case.settings), case)


@pytest.mark.slow_for("collection.reduce", "compression.lz4_size")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("primitive.math.div", {}),
        ("tensor.exp", {}),
        ("collection.reduce", {"T": Type.F32}),
        ("collection.merge_pairs", {}),
        ("compression.lz4_size", {"batched": True}),
    ],
)
def test_dawn_gives_a_sample_of_the_goldens(dawn, name, settings):
    op = ops.get(name)
    parity = check_goldens(dawn, Subject(op, STANDARD), [op.settle(settings)])
    assert (parity.declined, parity.mismatches) == (None, [])
    assert parity.goldens


@pytest.mark.slow
def test_dawn_runs_fused_views_and_pages_in_slices(dawn, monkeypatch):
    monkeypatch.setattr(dawn, "limits", replace(WEBGPU_DEFAULTS, binding_bytes=1 << 16))
    monkeypatch.setattr(dawn, "pace", Pace(1 << 16))
    table, before = random_array(np.uint32, 50_000), dawn.dispatches
    x = (table[:6000] % 50_000).reshape(60, 100)

    def look_up(table, x):
        return table[x[::-1] // 2 + x // 2]

    with vyre.use(dawn):
        found = vyre.compile(look_up)(vyre.asarray(table), vyre.asarray(x))
        same(found.numpy(), look_up(table, x))
    assert dawn.dispatches > before + 6
