"""What a pack has from the start: specs with examples, a hook that wants them, and a project."""

import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.repositories import git
from tests.support.specs import elementwise, python
from vyre_conform.cases.examples import wrong_examples
from vyre_conform.laws.archetypes import ARCHETYPES
from vyre_tools.cli.choosing import catalog_of

GENERATE = ("generate", "--specs", "specs", "--out")
SPEC, PROJECT = "specs/lab/op/spec.toml", Path("pyproject.toml")


def test_a_new_spec_of_each_archetype_gives_its_example(vyre_command, reference):
    for name in ARCHETYPES:
        vyre_command("new", f"a.{name.replace('-', '_')}", "--archetype", name, "--specs", "specs")
    found = [(len(op.examples), [*wrong_examples(op)]) for op in catalog_of(Path("specs")).specs()]
    assert found == [(1, [])] * len(ARCHETYPES)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (SPEC, elementwise("a ^ b", extra="examples = [{ inputs = [1, 3], output = 2 }]")),
        (SPEC, elementwise("a ^ b", extra='meaning = "a ^ b"')),
        ("references/lab/op.py", "def reference(a, b):\n    return a ^ b\n"),
    ],
    ids=["example", "meaning", "reference"],
)
def test_the_hook_refuses_an_op_until_something_says_what_it_gives(vyre_command, file, path, text):
    file(SPEC, elementwise("a ^ b"))
    git("init", "-q")

    def hook():
        assert vyre_command(*GENERATE, "my_ops").status == 0
        git("add", ".")
        return vyre_command(*GENERATE, "my_ops", "--staged")

    refused = hook()
    assert (refused.status, refused.err.startswith(f"{SPEC}:1:1: lab.op@1 has no")) == (1, True)
    file(path, text)
    assert hook().status == 0


@pytest.mark.parametrize("out", ["my_ops", "src/my_ops"])
def test_a_new_pack_builds_with_its_shaders_and_without_its_answer_keys(vyre_command, file, out):
    file(SPEC, elementwise("a ^ b"))
    for name in ("references/lab/op.py", "goldens/lab.op/v1/cases.json", "rules/r.toml"):
        file(name, "")
    file(".gitignore", "my_ops/\n")
    vyre_command(*GENERATE, out)
    built = python("-m", "hatchling", "build")
    assert built.returncode == 0, built.stderr
    modules = ("__init__.py", "_catalog.py", "lab/__init__.py", "lab/_op_v1.py")
    shipped = {*modules, "lab/_op_v1.wgsl", "py.typed", "README.md"}
    with zipfile.ZipFile(*Path("dist").glob("*.whl")) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        assert names == {f"my_ops/{name}" for name in shipped}
        assert b"Requires-Dist: vyre>=" in wheel.read("my_ops-0.1.0.dist-info/METADATA")
    with tarfile.open(*Path("dist").glob("*.tar.gz")) as source:
        names = {name.partition("/")[2] for name in source.getnames() if name.count("/") > 1}
        assert names == {f"{out}/{name}" for name in shipped}


def test_the_project_file_is_written_once_and_is_no_drift(vyre_command, file):
    file(SPEC, elementwise("a ^ b"))
    vyre_command(*GENERATE, "my_ops", "--check")
    assert not PROJECT.exists()
    assert "pyproject.toml lets pip install" in vyre_command(*GENERATE, "my_ops").out
    PROJECT.unlink()
    assert vyre_command(*GENERATE, "my_ops", "--check").status == 0
    assert vyre_command(*GENERATE, "my_ops").out == "1 ops: up to date\n"


@pytest.mark.parametrize(
    ("own", "out"),
    [
        ("pyproject.toml", "my_ops"),
        ("pyproject.toml", "lib/python/my_ops"),
        ("setup.py", "src/my_ops"),
        ("ours/__init__.py", "ours/my_ops"),
    ],
)
def test_an_existing_project_is_left_alone(vyre_command, file, own, out):
    file(SPEC, elementwise("a ^ b"))
    file(own, "# Ours\n")
    assert vyre_command(*GENERATE, out).status == 0
    assert {path.read_text() for path in (Path(own), *Path().rglob(PROJECT.name))} == {"# Ours\n"}
