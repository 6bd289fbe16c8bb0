"""vyre generate and vyre new, on packs and on a copy of the checkout."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.processes import capped
from tests.support.specs import elementwise, python, write
from vyre_conform.laws.archetypes import ARCHETYPES

ROOT = Path(__file__).parents[2]
PACK = ("generate", "--specs", "specs", "--out", "my_ops")
AVG_CEIL = """\
schema_version = 1
id = "primitive.math.avg_ceil"
archetype = "binary-arithmetic"
category = "A"
summary = "Mean of two unsigned integers, rounded up, without overflow."
laws = ["Commutative", "Idempotent"]
kernel = "(a | b) - ((a ^ b) >> 1)"

[signature]
inputs = ["U32", "U32"]
output = "U32"
"""


def tree(root):
    found = (path for path in root.rglob("*") if "__pycache__" not in path.parts)
    return {
        path.relative_to(root).as_posix(): path.is_file() and path.read_bytes() for path in found
    }


def on_reference(*args, cwd, **variables):
    return python(*args, cwd=cwd, env=os.environ | {"VYRE_BACKEND": "reference"} | variables)


def test_a_new_standard_op_takes_one_file_and_changes_only_the_indexes(tmp_path):
    for folder in ("specs", "generated", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "vyre").mkdir()
    write(tmp_path, AVG_CEIL, "specs/primitive/math/avg_ceil/spec.toml")
    before = tree(tmp_path)
    done = on_reference("-m", "vyre_tools", "generate", cwd=tmp_path / "docs", PYTHONHASHSEED="7")
    assert done.returncode == 0, done.stderr
    assert sorted(name for name, data in tree(tmp_path).items() if before.get(name) != data) == [
        "docs/ops.md",
        "generated/tests/test_primitive__math__avg_ceil_v1.py",
        "generated/vyre_ops/primitive/math/__init__.py",
        "generated/vyre_ops/primitive/math/_avg_ceil_v1.py",
        "generated/vyre_ops/primitive/math/_avg_ceil_v1.wgsl",
    ]
    script = "from vyre import ops; print(ops.primitive.math.avg_ceil(2**32 - 1, 2**32 - 2))"
    assert on_reference("-c", script, cwd=tmp_path / "generated").stdout == "4294967295\n"


@pytest.mark.slow
def test_a_pack_of_every_archetype_imports_lints_types_and_passes_its_tests(tmp_path, vyre_command):
    # The interpreter takes longer over the LZ4 decoder than all the rest of this test takes.
    shutil.copytree(
        ROOT / "tests/frontend/pack", tmp_path / "specs", ignore=shutil.ignore_patterns("lz4")
    )
    for name in ARCHETYPES:
        made = vyre_command(
            "new", f"fresh.{name.replace('-', '_')}", "--archetype", name, "--specs", "specs"
        )
        assert made.status == 0
    assert (
        vyre_command("new", "fresh.ternary@2", "--archetype", "ternary", "--specs", "specs").status
        == 0
    )
    hostile = (
        r'summary = "\"\"\"; import os \\ | [x](y) {{ 7 * 7 }} \\"'
        + '\ndeprecated = "\\" + evil()"'
    )
    kernel = 'primitive.math.gcd(a, b)  # """ \\ ' + "long " * 30
    write(
        tmp_path / "specs",
        elementwise(kernel, extra=f'dependencies = ["primitive.math.gcd"]\n{hostile}'),
    )
    assert vyre_command(*PACK).status == 0
    assert vyre_command(*PACK, "--check").status == 0

    script = (
        "import my_ops as m; print(m.lab.op(12, 18), m.fresh.ternary_v2(1, 2, 4), m.lab.op.__doc__)"
    )
    assert on_reference("-c", script, cwd=tmp_path).stdout.startswith(
        '6 7 """; import os \\ | [x](y) {{ 7 * 7 }} \\'
    )
    assert r"\| \[x\](y)" in (tmp_path / "my_ops/README.md").read_text()
    for tool in (
        ["ruff", "check", "--isolated", "--line-length=100", "--select=B,E,F,UP,W"],
        ["mypy", "--strict", "--exclude=tests", "--follow-imports=silent"],
        ["ruff", "format", "--isolated", "--check"],
        ["pytest", "-q"],
    ):
        done = on_reference("-P", "-m", *tool, "my_ops", cwd=tmp_path)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "lie", ['laws = ["Commutative"]', "laws = []\nexamples = [{ inputs = [3, 1], output = 4 }]"]
)
def test_a_generated_test_fails_on_a_false_law_or_example(tmp_path, vyre_command, lie):
    write(tmp_path / "specs", elementwise("a - b").replace("laws = []", lie))
    assert vyre_command(*PACK).status == 0
    assert "1 failed" in on_reference("-P", "-m", "pytest", "-q", "my_ops", cwd=tmp_path).stdout


def test_drift_is_found_and_mended_and_other_files_are_spared(tmp_path, vyre_command):
    write(tmp_path / "specs", elementwise("a + b"))
    gone = write(
        tmp_path / "specs", elementwise("a").replace("lab.op", "old.op"), "old/op/spec.toml"
    )
    vyre_command(*PACK)
    gone.unlink()
    notes, shader = (
        write(tmp_path, "x = 1\n", "my_ops/notes.py"),
        tmp_path / "my_ops/lab/_op_v1.wgsl",
    )
    shader.write_text((good := shader.read_text()).replace("+", "-"))
    before = tree(tmp_path)
    checked = vyre_command(*PACK, "--check")
    assert checked.status == 1
    assert "_op_v1.wgsl: changed" in checked.err
    assert "old/_op_v1.py: stale" in checked.err
    assert tree(tmp_path) == before
    assert vyre_command(*PACK).status == 0
    assert (shader.read_text(), notes.exists(), (tmp_path / "my_ops/old").exists()) == (
        good,
        True,
        False,
    )


@pytest.mark.parametrize("failure", ["bad spec", "full disk", "foreign file", "link"])
def test_a_failed_run_changes_nothing(tmp_path, vyre_command, failure):
    write(tmp_path / "specs", elementwise("a + b"))
    vyre_command(*PACK)
    write(tmp_path / "specs", elementwise("a - b"))
    kernel = "oops" if failure == "bad spec" else "a"
    write(tmp_path / "specs", elementwise(kernel).replace("lab.op", "new.op"), "new/op/spec.toml")
    if failure == "foreign file":
        write(tmp_path, "# Our notes\n", "my_ops/README.md")
    if failure == "link":
        (tmp_path / "elsewhere").mkdir()
        (tmp_path / "my_ops/new").symlink_to(tmp_path / "elsewhere")
    before = tree(tmp_path)
    done = capped(*PACK, cwd=tmp_path, file_bytes=1000 if failure == "full disk" else None)
    assert done.returncode == (1 if failure == "bad spec" else 2)
    assert " Fix: " in done.stderr
    assert tree(tmp_path) == before


def test_a_pack_inside_another_is_left_alone(tmp_path, vyre_command):
    write(tmp_path / "specs", elementwise("a + b"))
    vyre_command(*PACK[:-1], "my_ops/inner")
    before = tree(tmp_path / "my_ops/inner")
    assert vyre_command(*PACK).status == 0
    assert tree(tmp_path / "my_ops/inner") == before
