"""The project as its users meet it: the demo and the examples."""

import os
import subprocess

import pytest

from tests.support.specs import ROOT, python

ON_REFERENCE = os.environ | {"VYRE_BACKEND": "reference"}


def test_the_demo_agrees_with_zlib_and_numpy():
    done = python(ROOT / "examples/demo.py", env=ON_REFERENCE)
    assert done.returncode == 0
    assert "on reference" in done.stdout
    assert done.stdout.count(" same\n") == 6


def test_the_arrow_example_decodes_and_hashes_a_column():
    done = python(ROOT / "examples/arrow_column.py", env=ON_REFERENCE)
    assert done.stdout == "[3421780262, None, None, 0]\n", done.stderr


def test_the_secret_sharing_example_gives_the_product(lavapipe):
    done = python(ROOT / "examples/secret_sharing.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_dataflow_example_finds_tainted_imports_in_the_standard_library(lavapipe):
    done = python(ROOT / "examples/tainted_imports.py")
    assert "asyncio reaches subprocess in 1\n" in done.stdout, done.stderr
    assert "\njson reaches" not in done.stdout


@pytest.mark.slow
def test_the_chaotic_example_ends_on_one_hash_and_numpy_on_another(lavapipe):
    def ending(library, backend):
        environment = os.environ | {"VYRE_BACKEND": backend}
        done = python(ROOT / "examples/n_bodies.py", library, "100", env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()[-1]

    assert ending("vyre", "cpu") == ending("vyre", "wgpu") != ending("numpy", "cpu")


def test_no_source_file_is_over_500_lines():
    listed = subprocess.check_output(["git", "ls-files", "-z", ":!generated"], cwd=ROOT, text=True)
    files = [ROOT / name for name in listed.split("\0") if (ROOT / name).is_file()]
    assert [file for file in files if file.read_bytes().count(b"\n") > 500] == []
