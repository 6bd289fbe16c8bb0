"""Subgroups of any size and layout give the same results, or else are not used."""

from dataclasses import replace

import numpy as np
import pytest

import vyre
from tests.support import dawn
from tests.support.arrays import same
from tests.support.specs import load, one_pass, python
from tests.support.sweeps import slow
from vyre import cache, ops
from vyre.backends.wgpu import WgpuBackend
from vyre.codegen import wgsl

COLLECTIVES = """
def main():
    v = x[global_id]
    teams = group_sum(v, 4) + 3 * group_broadcast(v, 1, 16) + 5 * group_scan(v, 64)
    ranks = group_rank(v, 2, 8) + 7 * group_rank(v, 2, 32)
    y[global_id] = teams + ranks + group_max(v)"""
X = np.uint32(np.arange(512) ** 2 % 1009)
INDEX = "@builtin(local_invocation_index) local_id"
SIZE = "@builtin(subgroup_size) vy_subgroup_size"
LAYOUTS = {
    "lanes out of order": (INDEX, "local_id = vy_real ^ 1u"),
    "lanes from several runs": (INDEX, "local_id = vy_real ^ (vy_real % 2u * 32u)"),
    "partly filled": (SIZE, "vy_subgroup_size = 128u"),
    "larger than reported": (SIZE, "vy_subgroup_size = vy_real / 2u"),
}
"""How a shader on lavapipe is changed, so that it meets the subgroups of some other driver."""


def expected(op):
    with vyre.use("reference"):
        return op(X)


def with_layout(monkeypatch, lavapipe, builtin, instead):
    lower = wgsl.lower

    def changed(*args, **options):
        shader = lower(*args, **options)
        if builtin in shader.text:
            text = shader.text.replace(builtin, builtin.split()[0] + " vy_real")
            shader = replace(shader, text=text.replace("\n) {\n", f"\n) {{\n    let {instead};\n"))
        return shader

    monkeypatch.setattr(wgsl, "lower", changed)
    monkeypatch.setattr(cache, "remembered_object", lambda kind, key, compute: compute())
    backend = WgpuBackend(str(lavapipe.adapter.number))
    backend.limits = replace(backend.limits, features=backend.limits.features | {"gpu"})
    return backend


def variant_of_sort():
    plan = vyre.compile(lambda x: ops.collection.sort(x)).plan(X)
    return plan._report()["steps"][0]["variant"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_subgroups_that_do_not_suit_are_not_used(lavapipe, monkeypatch, tmp_path, layout):
    op = load(tmp_path, one_pass(COLLECTIVES))
    with vyre.use(with_layout(monkeypatch, lavapipe, *LAYOUTS[layout])):
        assert variant_of_sort() == "ranked"
        same(op(X), expected(op))
        assert variant_of_sort() is None


def test_a_variant_that_is_already_planned_runs_without_them(lavapipe, monkeypatch):
    with vyre.use(with_layout(monkeypatch, lavapipe, *LAYOUTS["partly filled"])) as backend:
        same(ops.collection.scan(X, dtype=np.uint32), np.cumsum(X, dtype=np.uint32))
    assert "subgroups" not in backend.limits.features


@pytest.mark.parametrize(("size", "suits"), [(4, True), slow(16, True), (32, False)])
def test_a_driver_with_subgroups_of_another_size(tmp_path, size, suits):
    """A variable sets the bits of lavapipe's subgroups. It fills only 16 lanes of a larger one."""
    op = load(tmp_path, one_pass(COLLECTIVES))
    script = f"""
import pathlib, numpy, vyre, vyre_ops._catalog, vyre_tools.loader
op = vyre_tools.loader.load_catalog(pathlib.Path("."), vyre_ops._catalog.CATALOG).specs()[-1]
with vyre.use("wgpu", "llvmpipe Vulkan") as backend:
    print(op(numpy.uint32({X.tolist()})).tolist(), "subgroups" in backend.limits.features)"""
    # Mesa's cache does not tell the sizes apart.
    variables = {"LP_NATIVE_VECTOR_WIDTH": str(32 * size), "MESA_SHADER_CACHE_DISABLE": "true"}
    done = python("-c", script, cwd=tmp_path, env=dawn.environment() | variables)
    assert done.stdout == f"{expected(op).tolist()} {suits}\n", done.stderr
