"""Asks Dawn, the compiler of Chrome, about shaders. With CI=true, its absence fails the test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from vyre.codegen import wgsl

FOLDER = Path(__file__).parents[1] / "dawn"
DRIVERS = FOLDER / "lavapipe/share/vulkan/icd.d"
ENABLE_SUBGROUPS = "enable subgroups;\n"
"""Standard WGSL requires this directive, and wgpu refuses it, so the lowering leaves it out."""


def _missing(what):
    missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    missing(f"{what} is not installed. Fix: make dawn")


def _require_dawn():
    if not (shutil.which("node") and (FOLDER / "node_modules/webgpu").is_dir()):
        _missing("Node.js or its package webgpu")


def environment():
    """The variables of a child process in which Dawn runs shaders, on a recent lavapipe."""
    _require_dawn()
    if not (drivers := [*DRIVERS.glob("lvp_icd*.json")]):
        _missing("The lavapipe that Dawn needs")
    return os.environ | dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(drivers[0]))


def complaints(shaders):
    """The errors and warnings of each shader that has any, under the key that it has there."""
    _require_dawn()
    texts = list(dict.fromkeys(shaders.values()))
    assert texts
    done = subprocess.run(
        ["node", FOLDER / "validate.mjs"],
        input=json.dumps(texts),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    reports = dict(zip(texts, json.loads(done.stdout.splitlines()[-1]), strict=True))
    return {key: reports[text] for key, text in shaders.items() if reports[text]}


def standard_forms(programs):
    """The shader of each program with no feature, and with subgroups if it then uses them."""
    shaders = {}
    for key, program in programs.items():
        shaders[key, "no feature"] = text = wgsl.lower(program).text
        if "var<workgroup>" in text:
            shaders[key, "subgroups"] = ENABLE_SUBGROUPS + wgsl.lower(program, ["subgroups"]).text
    return shaders
