"""Parity finds faulty backends, and the real faults of drivers once our workarounds are off."""

import re
from dataclasses import replace

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.specs import load, one_pass, write
from vyre import cache, files, ops
from vyre.backends.wgpu import WgpuBackend
from vyre.codegen import wgsl
from vyre.codegen.wgsl import spellings as wgsl_spellings
from vyre.ir import Type, tree
from vyre_conform import cases
from vyre_conform.cases import goldens
from vyre_conform.library import STANDARD, Library
from vyre_conform.parity import check_parity, check_sample, sampled_settings
from vyre_conform.programs import probes
from vyre_conform.subject import Subject


class Faulty:
    id, version = "faulty", "1"

    def __init__(self, wrong):
        self.wrong = wrong

    def dispatch(self, program, inputs, config):
        first, *rest = open_backend("reference").dispatch(program, inputs, config)
        words = np.frombuffer(first, np.uint32).copy()
        words ^= np.uint32(self.wrong(program, np.frombuffer(inputs[0], np.uint32)))
        return [words.tobytes(), *rest]


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda program, a: np.arange(len(a)) == 1000, "at result[1000]"),
        (lambda program, a: a == 0xFFFFFFFF, "for (4294967295, "),
        (lambda program, a: tree.passes(program)[0].group_size == 1, "in workgroups of 1"),
        (lambda program, a: len(program.inputs) == 1, "the last a constant"),
    ],
)
def test_a_planted_fault_is_found(wrong, words):
    (mismatch,) = check_parity(
        Faulty(wrong), Subject(ops.get("primitive.math.add"), STANDARD)
    ).mismatches
    assert words in mismatch.message


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda program, a: np.arange(len(a)) == 1000, "at result[1000]"),
        (lambda program, a: tree.passes(program)[0].group_size in (1, 64), "in workgroups of"),
        (lambda program, a: len(program.inputs) == 1, "the last a constant"),
    ],
)
def test_a_sample_finds_each_kind_of_fault(wrong, words):
    parity = check_sample(Faulty(wrong), Subject(ops.get("primitive.math.add"), STANDARD))
    assert words in parity.mismatches[0].message


def test_a_sample_finds_a_wrong_kernel_in_a_type_that_the_backend_does_not_get():
    op = ops.get("tensor.add")
    sampled = [each["T"] for each in sampled_settings(op)]
    type = next(each for each in (Type.I32, Type.I64) if each not in sampled)
    wrong = replace(op, kernel=f"a - b if T == {type} else domain.add(a, b)")
    (mismatch,) = check_sample(open_backend("reference"), Subject(wrong, STANDARD)).mismatches
    assert (mismatch.check, mismatch.case.settings["T"]) == ("golden", type)


def test_the_covering_settings_reach_every_choice_and_are_few():
    op = ops.get("collection.reduce")
    everywhere, chosen = cases.specialisations(op, exhaustive=True), cases.covering_settings(op)
    choices = {item for each in everywhere for item in each.items()}
    assert {item for each in chosen for item in each.items()} == choices
    assert len(chosen) <= len(choices) < len(everywhere)
    assert cases.covering_settings(op, len(everywhere)) == everywhere


def test_the_case_of_a_mismatch_reproduces_it():
    op, faulty = ops.get("primitive.math.add"), Faulty(lambda program, a: a == 0xFFFFFFFF)
    (mismatch,) = check_parity(faulty, Subject(op, STANDARD)).mismatches
    right, wrong = (
        cases.dispatch(b, op, op.program(), mismatch.case)
        for b in (open_backend("reference"), faulty)
    )
    assert right != wrong


@pytest.mark.parametrize(
    ("type", "name", "naive", "id"),
    [
        (Type.U32, "div", "{0} / {1}", "primitive.math.div"),
        (Type.I32, "mod", "{0} % {1}", "tensor.mod"),
    ],
)
def test_the_drivers_own_division_fails(monkeypatch, type, name, naive, id):
    adapter = str(open_backend("opengl").adapter.number)
    monkeypatch.setitem(wgsl_spellings._OPERATORS[type], name, naive)
    op, backend = ops.get(id), WgpuBackend(adapter, features=())
    settings = op.settle(dict.fromkeys(op.types, type))
    assert check_parity(backend, Subject(op, STANDARD), everywhere=[settings]).mismatches


def test_every_standard_op_that_has_goldens_has_a_reference_that_imports_no_kernel():
    for file in STANDARD.references.rglob("*.py"):
        assert "import vyre\n" not in file.read_text()
        assert "from vyre " not in file.read_text()
    frozen = [op for op in vyre.ops.specs() if (STANDARD.goldens / op.id).exists()]
    assert all(
        STANDARD.references.joinpath(*op.path.split(".")).with_suffix(".py").exists()
        for op in frozen
    )
    assert len(frozen) >= 71


def without(monkeypatch, kind, pattern, replacement=""):
    """A backend whose shaders lack one of the lowering's workarounds, and are not kept on disk."""
    lower = wgsl.lower

    def stripped(*args, **options):
        shader = lower(*args, **options)
        return replace(shader, text=re.sub(pattern, replacement, shader.text))

    monkeypatch.setattr(wgsl, "lower", stripped)
    monkeypatch.setattr(cache, "remembered_object", lambda kind, key, compute: compute())
    return WgpuBackend(str(open_backend(kind).adapter.number))


def test_workgroup_memory_that_is_not_cleared_is_found(monkeypatch):
    assert probes.memory_is_as_specified(open_backend("lavapipe"))
    assert not probes.memory_is_as_specified(
        without(monkeypatch, "lavapipe", r"\w+\[vy_cell\] = .*")
    )


def test_a_shift_by_a_constant_that_is_not_masked_is_found(monkeypatch):
    backend = without(monkeypatch, "lavapipe", r"<< 0u", "<< 32u")
    parity = check_parity(backend, Subject(ops.get("primitive.bitwise.shl"), STANDARD))
    assert "refused the shader" in parity.declined


def test_a_loop_that_mesa_cuts_short_in_silence_is_found(monkeypatch, tmp_path):
    kernel = "def main():\n    for i in range(len(x)):\n        y[i] = x[i] + 1"
    op = load(tmp_path / "specs", one_pass(kernel, "workgroup_size = 1", groups="1"))
    write(tmp_path, "def reference(x):\n    return x + 1", "references/lab/op.py")
    library = Library.beside(tmp_path / "specs")
    files.write(goldens.missing_files(op, library))
    backend = without(monkeypatch, "lavapipe", r"vy_trips != params.loop_probe", "false")
    (mismatch,) = check_parity(backend, Subject(op, library)).mismatches
    assert "at y[65535], for (65536 elements" in mismatch.message


def test_a_bool_byte_other_than_0_or_1_converts_to_1(lavapipe):
    op = ops.get("tensor.convert")
    case = cases.Case(op.settle({"T": Type.BOOL, "dtype": Type.BOOL}), (b"\0\7\1\x80",))
    assert cases.expect(op, Subject(op, STANDARD).reference, case) == (b"\0\1\1\1",)
    assert cases.dispatch(lavapipe, op, op.program(**case.settings), case) == (b"\0\1\1\1",)
