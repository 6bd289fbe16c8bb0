"""Moving an op's name to its next version, as the authors of a pack would."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.specs import ROOT, elementwise, faults, load, python, write

PACK = ("--specs", "specs")
OLD, NEW = "specs/lab/op/spec.toml", "specs/lab/op/v2/spec.toml"
EXAMPLE = "examples = [{ inputs = [1, 3], output = 4294967294 }]\n"
RELEASED = EXAMPLE + elementwise("a - b")
NEWER = (
    'version = 2\npython_name = "op"\n'
    + elementwise("a - b if wraps or a > b else 0")
    + "[parameters]\nwraps = { default = false }\n"
)
HEAD = f'schema_version = 1\nid = "lab.op"\n{EXAMPLE}'
REPLACED = HEAD + "replaced_by = { version = 2, arguments = { wraps = true } }\n"
REFERENCE = """import numpy as np

def reference(a, b, wraps=True):
    return a - b if wraps else np.where(a > b, a - b, 0)
"""


@pytest.fixture
def moved(vyre_command, tmp_path):
    """A pack that released version 1, with goldens, and has replaced it since."""
    write(tmp_path, RELEASED, OLD)
    write(tmp_path, REFERENCE, "references/lab/op.py")
    write(tmp_path, "1.0", "RELEASE")
    assert vyre_command("freeze", *PACK).status == 0
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"]):
        subprocess.check_call(["git", *identity, *command])
    write(tmp_path, REPLACED, OLD)
    write(tmp_path, NEWER, NEW)
    return vyre_command


def test_the_name_moves_and_the_old_version_gives_its_goldens(moved):
    assert moved("freeze", *PACK).status == 0
    assert moved("generate", *PACK, "--out", "my_ops").status == 0
    script = "import my_ops as m; print(m.lab.__all__, m.lab.op(1, 3), m.get('lab.op', 1)(1, 3))"
    assert python("-c", script).stdout == "['op'] 0 4294967294\n"
    assert not Path("my_ops/lab/_op_v1.wgsl").exists()
    assert "Replaced by version 2." in moved("show", "lab.op@1", *PACK).out
    check = ("check", "lab.op@1", *PACK, "--backend", "reference")
    assert moved(*check).status == 0
    write(Path(), REPLACED.replace("true", "false"), OLD)
    assert moved(*check).status != 0


@pytest.mark.parametrize(
    ("changelog", "status"),
    [
        (None, 1),
        ("- `lab.op` no longer wraps.", 1),
        ("- `lab.op` no longer wraps.\n- `lab.other` is gone. To upgrade, stop calling it.", 1),
        ("- `lab.op2` no longer wraps. To upgrade, pass `wraps=True`.", 1),
        ("- `lab.op` no longer wraps.\n  To upgrade, pass `wraps=True`.", 0),
    ],
)
def test_append_only_wants_the_op_and_its_upgrade_step_in_the_changelog(moved, changelog, status):
    if changelog:
        write(Path(), changelog, "CHANGELOG.md")
    outcome = moved("append-only", *PACK)
    assert (outcome.status, "has moved to version 2" in outcome.err) == (status, bool(status))


def test_append_only_still_holds_the_old_version_to_its_interface(moved):
    write(Path(), "`lab.op` has moved. To upgrade, pass `wraps=True`.", "CHANGELOG.md")
    write(Path(), NEWER.replace('output = "U32"', 'output = "U64"'), NEW)
    assert "the outputs of lab.op@1 have changed" in moved("append-only", *PACK).err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (REPLACED + 'kernel = "a"', "a replaced version has no kernel of its own"),
        (REPLACED.replace("version = 2", "version = 3"), "there is no later version 3"),
        (REPLACED.replace("wraps", "warps"), "did you mean 'wraps'"),
        (REPLACED.replace("true", '"yes"'), "wraps of lab.op@2 cannot be 'yes'"),
    ],
)
def test_a_replacement_that_does_not_fit_is_a_fault(tmp_path, text, words):
    write(tmp_path, NEWER, "lab/op/v2/spec.toml")
    (fault,) = faults(tmp_path, text)
    assert words in str(fault)


def test_an_id_with_no_version_keeps_its_meaning_in_a_spec(tmp_path, reference, vyre_command):
    uses = 'dependencies = ["primitive.float.f32_lt"]'
    text = elementwise("primitive.float.f32_lt(a, b) + 1", ["F32", "F32"], extra=uses)
    assert load(tmp_path / "specs", text)(1.0, 2.0) == 2
    outcome = vyre_command("generate", *PACK, "--out", "my_ops")
    assert (outcome.status, "means primitive.float.f32_lt@1 here" in outcome.err) == (0, True)


def test_a_domain_with_no_reference_is_checked_where_it_can_be(vyre_command):
    shutil.copytree(ROOT / "tests/stored/v1/pack/specs/domains", "specs/domains")
    for ids, status in ((["tensor.sum", "tensor.mul"], 0), (["tensor.sum"], 2)):
        outcome = vyre_command("check", *ids, *PACK, "--backend", "reference")
        assert (outcome.status, "tensor.mul@1" in outcome.out) == (status, status == 0)
        assert "tensor.sum cannot be checked in bottleneck" in outcome.err


def test_a_packs_domain_needs_no_goldens_for_ops_that_are_newer_than_its_own(vyre_command):
    shutil.copytree(ROOT / "tests/stored/v1/pack/specs/domains", "specs/domains")
    arithmetic = {"element(x": "min(x, top)", "add(a, b": "max(a, b)", "mul(a, b": "min(a, b)"}
    functions = (f"def {head}, top):\n    return {body}\n" for head, body in arithmetic.items())
    write(Path(), "ONE = 100\n" + "".join(functions), "references/domains/bottleneck.py")
    check = ("check", "tensor.mul", *PACK, "--backend", "reference")
    assert "lacks goldens" in vyre_command(*check).err
    assert vyre_command("freeze", "tensor.add", *PACK).status == 0
    assert "lacks goldens" not in vyre_command(*check).err
