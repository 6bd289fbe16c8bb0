"""The backends that tests run on. With CI=true, a missing software adapter fails the test."""

import gc
import os
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import vyre
from tests.support import sweeps
from vyre.backends import selection
from vyre.backends.reference import ReferenceBackend
from vyre.backends.wgpu import WgpuBackend
from vyre.backends.wgpu.discovery import INSTALL_DRIVERS, adapters

TESTS = Path(__file__).parent
# Workers and child processes share what vyre and Mesa compile, and `make check` shares it too. Mesa
# reads this variable when the adapters are first listed, so it is set on import.
os.environ["XDG_CACHE_HOME"] = str(TESTS.parent / ".cache")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "full", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.register_profile("sampled", settings.get_profile("full"), max_examples=30)
settings.load_profile("sampled")

SMALL_BINDING = 1 << 16
OF_LOWERING = ("backends", "codegen", "ir")
QUICK_ON = {
    "cpu": (*OF_LOWERING, "formats", "test_language_model.py"),
    "opengl": (
        *OF_LOWERING,
        "conform",
        "frontend",
        "ops/test_elementwise.py",
        "ops/test_floats.py",
    ),
}
"""The tests that `make test` runs on these devices too. The rest differ only in their kernels."""
OF_KERNELS = ("formats", "ops")
"""The tests of kernels. A wrong kernel fails on lavapipe just as it does on the interpreter."""
KINDS = {
    "lavapipe": lambda adapter: adapter.api == "Vulkan" and "gpu" not in adapter.features,
    "opengl": lambda adapter: adapter.api == "OpenGL",
    "gpu": lambda adapter: adapter.api != "OpenGL" and "gpu" in adapter.features,
}


def adapter_number(kind):
    return next((str(adapter.number) for adapter in adapters() if KINDS[kind](adapter)), None)


WGPU = ["lavapipe", "opengl", "gpu"] if adapter_number("gpu") else ["lavapipe", "opengl"]
ADAPTERS = [*WGPU, "cuda"] if selection.adapters("cuda") else WGPU
DEVICES = [*ADAPTERS, "cpu"]


@cache
def open_backend(kind, binding_bytes=None, features=None):
    if kind == "reference":
        return ReferenceBackend(binding_bytes) if binding_bytes else ReferenceBackend()
    if kind == "cpu":
        from vyre.backends.cpu import CpuBackend

        return CpuBackend(binding_bytes=binding_bytes) if binding_bytes else CpuBackend()
    if kind == "cuda":
        from vyre.backends.cuda import CudaBackend

        return CudaBackend(binding_bytes=binding_bytes)
    if (number := adapter_number(kind)) is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing(f"there is no {kind} adapter. Fix: {INSTALL_DRIVERS}")
    return WgpuBackend(number, binding_bytes=binding_bytes, features=features)


@cache
def with_small_bindings(kind):
    """Returns a backend with small bindings. A device's shares the programs of `open_backend`."""
    if kind == "reference":
        return open_backend(kind, SMALL_BINDING)
    narrow = copy(open_backend(kind))
    narrow.limits = replace(narrow.limits, binding_bytes=SMALL_BINDING)
    return narrow


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    paths = {kind: [TESTS / name for name in names] for kind, names in QUICK_ON.items()}
    sweeps.mark_slow_cases(items)
    sweeps.mark_repetitions(items, DEVICES, paths)
    if adapter_number("lavapipe"):
        sweeps.mark_interpreted_twins([x for x in items if x.path.parent.name in OF_KERNELS])


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True, scope="module")
def short_collections():
    """Compiled programs are millions of small objects, which each full collection would walk."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    """pytest collects several times as it ends, and xdist interrupts a worker that lingers."""
    gc.freeze()


@pytest.fixture(params=["reference", *DEVICES])
def backend(request):
    """Each backend in turn, as the current one."""
    with vyre.use(open_backend(request.param)) as backend:
        yield backend


@pytest.fixture(params=DEVICES)
def device(request):
    """Each backend but the interpreter in turn, as the current backend."""
    with vyre.use(open_backend(request.param)) as backend:
        yield backend


@pytest.fixture(params=DEVICES)
def device_to_outgrow(request):
    """The same, for tests past one binding. That of cpu is lowered, or they would take 15 GB."""
    lowered = [128 << 20] * (request.param == "cpu")
    with vyre.use(open_backend(request.param, *lowered)) as backend:
        yield backend


@pytest.fixture(params=ADAPTERS)
def adapter_device(request):
    """The same, for each adapter of wgpu and of cuda."""
    with vyre.use(open_backend(request.param)) as backend:
        yield backend


@pytest.fixture(params=WGPU)
def wgpu_device(request):
    """The same, for wgpu alone."""
    with vyre.use(open_backend(request.param)) as backend:
        yield backend


@pytest.fixture(params=WGPU)
def plain_device(request):
    """The same, with none of its optional features."""
    with vyre.use(open_backend(request.param, features=())) as backend:
        yield backend


@pytest.fixture(params=["reference", *DEVICES])
def windowed(request):
    """Each backend in turn, with bindings so small that modest arrays take several."""
    with vyre.use(with_small_bindings(request.param)) as backend:
        yield backend


@pytest.fixture
def reference():
    with vyre.use(open_backend("reference")) as backend:
        yield backend


@pytest.fixture
def lavapipe():
    with vyre.use(open_backend("lavapipe")) as backend:
        yield backend


@pytest.fixture(autouse=True, scope="session")
def own_configuration(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield
