"""The backends that tests run on. With CI=true, a missing software adapter fails the test."""

import os
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

import vyre
from vyre.backends import selection
from vyre.backends.reference import ReferenceBackend
from vyre.backends.wgpu import WgpuBackend
from vyre.backends.wgpu.discovery import INSTALL_DRIVERS, adapters

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

SMALL_BINDING = 1 << 16
KINDS = {
    "lavapipe": lambda adapter: adapter.api == "Vulkan" and "gpu" not in adapter.features,
    "opengl": lambda adapter: adapter.api == "OpenGL",
    "gpu": lambda adapter: adapter.api != "OpenGL" and "gpu" in adapter.features,
}


def adapter_number(kind):
    return next((str(adapter.number) for adapter in adapters() if KINDS[kind](adapter)), None)


WGPU = ["lavapipe", "opengl", "gpu"] if adapter_number("gpu") else ["lavapipe", "opengl"]
DEVICES = [*WGPU, "cuda"] if selection.adapters("cuda") else WGPU


@cache
def open_backend(kind, binding_bytes=None, features=None):
    if kind == "reference":
        return ReferenceBackend(binding_bytes) if binding_bytes else ReferenceBackend()
    if kind == "cuda":
        from vyre.backends.cuda import CudaBackend

        return CudaBackend(binding_bytes=binding_bytes)
    if (number := adapter_number(kind)) is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing(f"there is no {kind} adapter. Fix: {INSTALL_DRIVERS}")
    return WgpuBackend(number, binding_bytes=binding_bytes, features=features)


@pytest.fixture(params=["reference", *DEVICES])
def backend(request):
    """Each backend in turn, as the current one."""
    with vyre.use(open_backend(request.param)) as backend:
        yield backend


@pytest.fixture(params=DEVICES)
def device(request):
    """Each adapter of wgpu and of cuda in turn, as the current backend."""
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
    with vyre.use(open_backend(request.param, SMALL_BINDING)) as backend:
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
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield
