"""Exports functions, and runs them in Node.js on Dawn, beside the same calls in Python."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import vyre
from tests.support import dawn
from vyre.array.compiler import exporting
from vyre.backends.protocol import WEBGPU_DEFAULTS

PRELUDE = """
import assert from "node:assert/strict";
import { create } from "webgpu";
globalThis.gpu = create(["backend=vulkan"]);
const newDevice = async () => (await gpu.requestAdapter()).requestDevice();
const device = await newDevice();
"""


@dataclass
class Case:
    """The first call gives the example arguments. Unless it `only_fails`, one gives results."""

    function: Any
    calls: list[tuple]
    binding_bytes: int = WEBGPU_DEFAULTS.binding_bytes
    only_fails: bool = False


def case(function, *arguments, also=(), **options):
    return Case(function, [arguments, *also], **options)


def typed_array(dtype):
    """The name of the class that docs/export.md gives for a dtype."""
    size = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    if dtype.kind in "fc" and size > 2:
        return f"Float{8 * size}Array"
    return f"{'Big' * (size == 8)}{'Int' if dtype.kind == 'i' else 'Uint'}{8 * size}Array"


def node(*args, stdin=None):
    done = subprocess.run(
        ["node", *args],
        cwd=dawn.FOLDER,
        # Mesa then compiles a shader in two thirds of the time.
        env=dawn.environment() | {"GALLIVM_PERF": "nopt"},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=3000,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_script(folder, script):
    """Runs JavaScript that has `assert`, a `device`, and all that a folder's module exports."""
    url = json.dumps((folder / "index.mjs").as_uri())
    imports = f"import {{ load, DataError, VyreError }} from {url};"
    return node("--input-type=module", "-e", f"{imports}{PRELUDE}{script}\nprocess.exit(0);")


def differences(cases, root):
    """For each case in which JavaScript and Python differ in bytes or in errors: both outcomes."""
    jobs, wanted = [], []
    for number, each in enumerate(cases.values()):
        folder, calls = root / str(number), [[*map(_as_array, call)] for call in each.calls]
        limits = replace(WEBGPU_DEFAULTS, binding_bytes=each.binding_bytes)
        exporting.export(each.function, folder, (*map(vyre.asarray, calls[0]),), {}, limits)
        wanted.append([_in_python(each.function, call) for call in calls])
        assert each.only_fails != any(isinstance(x, list) for x in wanted[-1]), wanted[-1]
        files = [
            [_stored(x, root / f"{number}-in-{k}-{j}") for j, x in enumerate(call)]
            for k, call in enumerate(calls)
        ]
        jobs.append({"folder": str(folder), "calls": files})
    outcomes = json.loads(node("exports.mjs", stdin=json.dumps(jobs)).splitlines()[-1])
    return {
        (name, k): (f"{got!r:.600}", f"{expected!r:.600}")
        for name, ours, theirs in zip(cases, outcomes, wanted, strict=True)
        for k, (outcome, expected) in enumerate(zip(ours, theirs, strict=True))
        if (got := outcome.get("error") or [*map(_loaded, outcome["results"])]) != expected
    }


def _as_array(value):
    return np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)


def _stored(array, path):
    path.write_bytes(array.tobytes())
    return {"array": typed_array(array.dtype), "file": str(path)}


def _loaded(result):
    return result["array"], Path(result["file"]).read_bytes()


def _in_python(function, call):
    try:
        returned = vyre.compile(function)(*map(vyre.asarray, call))
        arrays = [each.numpy() for each in _leaves(returned)]
    except vyre.DataError as error:
        places = {"offset": error.offset, "record": error.record}
        return {"name": "DataError", "message": str(error), **places}
    except vyre.VyreError as error:
        return {"name": "VyreError", "message": str(error)}
    return [(typed_array(each.dtype), each.tobytes()) for each in arrays]


def _leaves(value):
    if isinstance(value, dict | tuple | list):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for each in items for leaf in _leaves(each)]
    return [value]
