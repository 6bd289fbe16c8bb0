"""The manual's examples run, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import lz4.block
import numpy as np
import pytest
import typer

from tests.support.arrays import random_array
from tests.support.specs import ROOT, blocks, load, python, write
from vyre import ops
from vyre_conform.library import Library
from vyre_conform.testing import OpTests
from vyre_tools import cli
from vyre_tools.reference import PAGES as REFERENCES
from vyre_tools.reference import render

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
ON_REFERENCE = os.environ | {"VYRE_BACKEND": "reference"}


def run_block(page, words, folder):
    (script,) = (each for each in blocks(ROOT / page, "sh") if words in each)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=ON_REFERENCE | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert "Fix:" not in done.stderr
    return done


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_the_manuals_python_runs(page, tmp_path):
    (script := tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    done = python(script, cwd=tmp_path, env=ON_REFERENCE)
    assert done.returncode == 0, done.stderr
    if page.name == "README.md":
        assert [done.stdout] == blocks(page, "text")


def test_the_manuals_specs_load_and_give_their_examples(tmp_path, reference):
    specs = [text for page in PAGES for text in blocks(page, "toml") if "[[examples]]" in text]
    assert specs
    for number, text in enumerate(specs):
        id = re.search(r'^id = "(.*)"', text, re.MULTILINE)[1]
        spec = load(tmp_path / str(number), text, id.replace(".", "/") + "/spec.toml")
        type(
            "Tests", (OpTests,), {"spec": spec, "library": Library.beside(tmp_path / "specs")}
        )().test_keeps_to_its_spec()


@pytest.mark.parametrize("name", REFERENCES)
def test_the_reference_is_that_of_the_docstrings(name):
    page = (ROOT / "docs" / name).read_text()
    assert page == render(name), f"docs/{name} is out of date. Fix: run make reference"
    assert "|  |" not in page, "a public name has no docstring"


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


def test_the_manuals_reference_agrees_with_its_op(tmp_path, reference):
    (file := tmp_path / "avg_floor.py").write_text(*blocks(ROOT / "docs/conformance.md", "py"))
    a, b = random_array(np.uint32, (2, 100))
    expected = runpy.run_path(file)["reference"](a, b)
    assert ops.primitive.math.avg_floor(a, b).tolist() == expected.tolist()


def test_every_command_in_the_manual_has_those_options():
    commands = typer.main.get_command(cli._app([])).commands
    scripts = "".join(script for page in PAGES for script in blocks(page, "sh"))
    lines = re.findall(r"^vyre ([^>\n]*)", scripts, re.MULTILINE)
    assert lines
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        assert not commands[name].make_context(name, arguments).args


def test_the_manuals_scans_find_what_is_planted(tmp_path):
    folder = tmp_path / "project"
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("*.py*"))
    (folder / "rules.toml").write_text(blocks(ROOT / "docs/patterns.md", "toml")[0])
    (folder / "indicators.txt").write_text("evil.example\n")
    (folder / "logs").mkdir()
    (folder / "logs/a").write_text(f"GET evil.example\nghp_{'a1B2' * 9}\n")
    (folder / "loader").write_bytes(b"MZ\0\0\0\0\0SECRET")
    done = run_block("docs/scan.md", "--redact", folder)
    assert done.stdout.startswith("logs/a:1:5:evil.example:evil.example\n./logs/a:2:1:")
    assert "ghp_" not in done.stdout
    assert '"rule": "packed-loader"' in (folder / "known.jsonl").read_text()


def test_the_manuals_runs_read_and_write_their_files(tmp_path):
    plain = bytes(range(256)) * 256
    (tmp_path / "image.iso").write_bytes(plain)
    (tmp_path / "block.bin").write_bytes(lz4.block.compress(plain, store_size=False))
    np.save(tmp_path / "counts.npy", np.array([3, 4, 5], np.uint32))
    assert run_block("docs/cli.md", "vyre run", tmp_path).stdout == f"{zlib.crc32(plain)}\n"
    assert (tmp_path / "plain.bin").read_bytes() == plain
    assert np.load(tmp_path / "offsets.npy").tolist() == [0, 3, 7]


def test_the_tutorials_op_is_generated_checked_and_caught_when_wrong(tmp_path):
    (spec,) = blocks(ROOT / "docs/tutorial.md", "toml")
    write(tmp_path / "specs", spec, "lab/distance/spec.toml")
    done = run_block("docs/tutorial.md", "vyre generate", tmp_path)
    assert done.returncode == 0, done.stdout
    assert "\n[2 5]\n" in done.stdout
    wrong = spec.replace("max(a, b) - min(a, b)", "a - b")
    write(tmp_path / "specs", wrong, "lab/distance/spec.toml")
    assert python("-m", "vyre_tools", "check", "--specs", "specs", cwd=tmp_path).returncode == 1


@pytest.mark.slow
def test_the_tutorials_certificate_is_made_and_verified(tmp_path):
    assert run_block("docs/tutorial.md", "vyre certify", tmp_path).returncode == 0


def test_the_manuals_pack_is_made_used_and_tested(tmp_path):
    done = run_block("docs/cli.md", "vyre new", tmp_path)
    assert done.returncode == 0, done.stdout
    assert "\n6\n" in done.stdout
