"""Asks Dawn, the compiler of Chrome, about shaders. With CI=true, its absence fails the test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from vyre.codegen import wgsl

FOLDER = Path(__file__).parents[1] / "dawn"
ENABLE_SUBGROUPS = "enable subgroups;\n"
"""Standard WGSL requires this directive, and wgpu refuses it, so the lowering leaves it out."""


def complaints(shaders):
    """The errors and warnings of each shader that has any, under the key that it has there."""
    if not (shutil.which("node") and (FOLDER / "node_modules/webgpu").is_dir()):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("Node.js or its package webgpu is not installed. Fix: make dawn")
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
