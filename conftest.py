"""What the generated tests need in this repository. The others have tests/conftest.py."""

import pytest

import vyre
from vyre.backends import selection


@pytest.fixture(autouse=True)
def shaders_in_generated_tests(request):
    """They use the current backend. With no GPU that would be cpu, and no shader would run."""
    is_generated = request.path.is_relative_to(request.config.rootpath / "generated")
    if is_generated and not selection.is_asked_for() and selection.adapters("wgpu"):
        with vyre.use("cuda" if selection.adapters("cuda") else "wgpu"):
            yield
    else:
        yield
