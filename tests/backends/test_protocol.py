"""Choosing a backend, and what a backend from another package needs to be."""

import os
import time

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array, same
from tests.support.specs import python
from vyre import ir, ops

CRC = """
import vyre
x = vyre.asarray(b"123456789")
print(vyre.ops.hash.crc32(x).item(), x.backend.id)"""
NO_DRIVER = {
    "CUDA_VISIBLE_DEVICES": "",
    "VK_DRIVER_FILES": "none",
    "VK_ICD_FILENAMES": "none",
    "__EGL_VENDOR_LIBRARY_FILENAMES": "none",
}


def environment(**variables):
    return {k: v for k, v in os.environ.items() if not k.startswith(("VYRE_", "XDG_"))} | variables


class Outside:
    id, version = "outside", "1"

    def __init__(self, spoil=lambda outputs: outputs):
        self.spoil = spoil

    def dispatch(self, program, inputs, config):
        assert all(type(data) is bytes for data in inputs)
        copy = ir.from_wire(ir.to_wire(program))
        return self.spoil(open_backend("reference").dispatch(copy, inputs, config))


def test_dispatch_alone_is_enough_to_run_ops():
    outside, x = Outside(), random_array(np.int64, 1000)
    with vyre.use(outside) as entered:
        resident = vyre.asarray(x)
    assert entered is resident.backend is outside
    with vyre.use(outside):
        same(ops.collection.scan(resident * 3), np.cumsum(x * 3))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda outputs: [b""], r"returned \[0\] bytes"),
        (lambda outputs: None, "returned None"),
        (lambda outputs: outputs[0], "returned b"),
        (lambda outputs: outputs[1], r"raises IndexError.* at test_protocol.py:\d+"),
    ],
)
def test_a_faulty_dispatch_is_an_error(spoil, words):
    with vyre.use(Outside(spoil)), pytest.raises(vyre.VyreError, match=words):
        ops.hash.crc32(b"x")


@pytest.mark.parametrize(
    ("members", "wrong"),
    [({"id": None}, "id"), ({"limits": {}}, "limits"), ({"launch": id}, "limits")],
)
def test_an_incomplete_backend_is_told_what_it_lacks(members, wrong):
    with pytest.raises(vyre.VyreError, match=f"its {wrong} is no"):
        vyre.use(type("Partial", (Outside,), members)())


def test_limits_take_any_set_of_known_features():
    assert hash(vyre.Limits(features={"int64"})) == hash(vyre.Limits(features=["int64"]))
    for wrong in ({"features": "int64"}, {"features": {"subgroup"}}, {"binding_bytes": 1e6}):
        with pytest.raises(vyre.VyreError):
            vyre.Limits(**wrong)


def test_a_choice_can_be_entered_again():
    outside = Outside()
    choice = vyre.use(outside)
    with choice, vyre.use("reference"):
        with choice:
            assert vyre.asarray([1]).backend is outside
        assert vyre.asarray([1]).backend.id == "reference"


def test_a_backend_registers_through_an_entry_point(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from vyre.backends.reference import ReferenceBackend\n"
        "class Mine(ReferenceBackend): id = 'mine'"
    )
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[vyre.backends]\nmine = mine:Mine\n")
    done = python("-c", CRC, cwd=tmp_path, env=environment(VYRE_BACKEND="mine"))
    assert done.stdout == "3421780262 mine\n"


def test_a_cpu_that_llvm_is_not_used_for_gets_the_interpreter_and_a_warning():
    unknown = "from vyre.backends.cpu import machine; machine.ARCHITECTURES.clear()\n"
    done = python("-c", unknown + CRC, env=environment(**NO_DRIVER))
    assert done.stdout == "3421780262 reference\n"
    assert done.stderr == "vyre found no GPU and runs on reference\n"


def test_with_no_driver_the_default_is_cpu_and_the_others_are_errors():
    done = python("-c", CRC, env=environment(**NO_DRIVER))
    assert done.stdout == "3421780262 cpu\n"
    assert done.stderr == ""
    asked = python("-c", CRC, env=environment(**NO_DRIVER, VYRE_BACKEND="wgpu"))
    assert "finds no adapter. Fix: " in asked.stderr
    asked = python("-c", CRC, env=environment(**NO_DRIVER, VYRE_BACKEND="cuda"))
    assert "cuda finds no GPU" in asked.stderr


def test_without_its_extra_cuda_is_an_error_and_never_the_default():
    hidden = "import sys; sys.modules['cuda'] = None"
    assert python("-c", hidden + CRC, env=environment()).stdout.split()[1] != "cuda"
    asked = python("-c", hidden + CRC, env=environment(VYRE_BACKEND="cuda"))
    assert "Fix: install vyre's extra `cuda`" in asked.stderr


def test_an_adapter_that_was_asked_for_opens_in_silence(adapter_device):
    asked = {
        "VYRE_ADAPTER": str(adapter_device.adapter.number),
        "VYRE_BACKEND": "cuda" * (adapter_device.id == "cuda"),
    }
    done = python("-c", CRC, env=environment(**asked))
    assert (done.stdout, done.stderr) == (f"3421780262 {adapter_device.id}\n", "")


def test_importing_loads_no_driver_template_or_op():
    done = python("-c", "import sys, vyre; print({'wgpu', 'jinja2', 'vyre_ops'} & {*sys.modules})")
    assert done.stdout == "set()\n"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["refrence"], "did you mean 'reference'"),
        (["wgpu", "no such card"], "no adapter"),
        (["reference", "0"], "only the backends cuda and wgpu"),
        ([time], "is not a backend"),
    ],
)
def test_what_was_asked_for_is_used_or_fails(args, words):
    with pytest.raises(vyre.VyreError, match=words):
        vyre.use(*args)


def test_an_array_of_another_backend_is_moved_only_on_request(reference):
    x = vyre.asarray([1, 2])
    with vyre.use(Outside()) as outside:
        with pytest.raises(vyre.VyreError, match=r"vyre\.asarray"):
            x + 1
        assert (vyre.asarray(x) + 1).backend is outside


@pytest.mark.parametrize(
    ("inputs", "parameters", "words"),
    [
        ([b"1234"], {}, "given 1 inputs"),
        ([b"123", b""], {}, "has 3 bytes"),
        ([b"", b""], {"n": 1}, "parameters"),
    ],
)
def test_dispatch_checks_its_arguments(backend, inputs, parameters, words):
    with pytest.raises(vyre.VyreError, match=words):
        backend.dispatch(
            ops.get("primitive.math.add").program(), inputs, vyre.DispatchConfig(parameters)
        )


def test_dispatch_refuses_an_invalid_program(backend):
    program = ir.Program("p", (), (ir.Pass("main", 1, ir.Literal(1, ir.Type.U32), (ir.Break(),)),))
    with pytest.raises(vyre.VyreError, match="stray-break"):
        backend.dispatch(program, [], vyre.DispatchConfig())
