"""The manual's examples run, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
import zlib
from pathlib import Path

import lz4.block
import numpy as np
import pytest
import typer
import yaml

from tests.support.arrays import random_array
from tests.support.specs import ROOT, blocks, elementwise, faults, load, one_pass, python, write
from vyre import VyreError, ops
from vyre.engines import RuleSet, scan_files
from vyre_conform.library import Library
from vyre_conform.meanings.verdicts import judge_meaning
from vyre_conform.rules import rules_for
from vyre_conform.testing import OpTests
from vyre_tools import cli
from vyre_tools.reference import PAGES as REFERENCES
from vyre_tools.reference import render

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
ON_REFERENCE = os.environ | {"VYRE_BACKEND": "reference"}


def block(page, language, words):
    (text,) = (each for each in blocks(ROOT / page, language) if words in each)
    return text


def run_block(page, words, folder, before=""):
    script = before + block(page, "sh", words)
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
    if page.name in ("README.md", "tensors.md"):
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
        text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, (page, path, anchor)


def test_the_manuals_reference_agrees_with_its_op(tmp_path, reference):
    (file := tmp_path / "avg_floor.py").write_text(*blocks(ROOT / "docs/conformance.md", "py"))
    a, b = random_array(np.uint32, (2, 100))
    expected = runpy.run_path(file)["reference"](a, b)
    assert ops.primitive.math.avg_floor(a, b).tolist() == expected.tolist()


def test_every_command_in_the_manual_has_those_options():
    commands = typer.main.get_command(cli._app([])).commands
    scripts = "".join(script for page in PAGES for script in blocks(page, "sh"))
    lines = re.findall(r"^vyre ([^>|\n]*)", scripts, re.MULTILINE)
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


@pytest.mark.parametrize(
    ("page", "language", "words", "id"),
    [
        ("README.md", "toml", "avg_floor", "primitive/math/avg_floor"),
        ("docs/specs.md", "text", "replaced_by", "collection/gather"),
        ("docs/specs.md", "text", "GREATEST", "tensor/max"),
    ],
)
def test_the_manuals_excerpts_are_those_of_the_standard_specs(page, language, words, id):
    shown = tomllib.loads(block(page, language, words))
    spec = tomllib.loads((ROOT / "specs" / id / "spec.toml").read_text())
    assert all(law in spec["laws"] for law in shown.pop("laws", ()))
    assert shown == {key: spec[key] for key in shown}


def test_the_manuals_hooks_tell_a_spec_what_it_lacks(tmp_path):
    kernel = "kernel = '''\ndef last():\n    return fetch(POSITIONS - 1)\n'''\n"
    write(tmp_path, kernel + block("docs/specs.md", "text", "[hooks]"), "helpers/ends.toml")
    spec = elementwise("POSITIONS = 2\na + b + last()", extra="helpers = ['ends']")
    (fault,) = faults(tmp_path, spec)
    assert "value at a position" in fault.problem + fault.fix


def test_the_manuals_kernel_prints_what_it_says_and_asserts(tmp_path, reference, capsys):
    kernel = block("docs/kernels.md", "text", "def reduce_once")
    spec = elementwise(kernel, ["U32"], extra="constants = { Q = 3 }")
    op = load(tmp_path, spec.replace("lab.op", "team.reduce_once"), "team/reduce_once/spec.toml")
    assert op(5) == 2
    assert capsys.readouterr().out == block("docs/kernels.md", "text", "element 0")
    with pytest.raises(VyreError, match="6 needs two subtractions"):
        op(6)


def test_the_manuals_private_array_holds_a_schedule(tmp_path, reference):
    kernel = """
words = private(U32, (1, 16))
def sigma0(v):
    return v >> 3
def sigma1(v):
    return v >> 10
def main():
    for k in range(16):
        words[0, k] = x[k]
    w = schedule(0)
    y[global_id] = w[global_id]
"""
    op = load(tmp_path, one_pass(block("docs/kernels.md", "text", "def schedule") + kernel))
    w = random_array(np.uint32, 16).tolist()
    for t in range(16, 64):
        w.append((w[t - 16] + (w[t - 15] >> 3) + w[t - 7] + (w[t - 2] >> 10)) % 2**32)
    assert op(w[:16] + [0] * 48).tolist() == w


def test_the_manuals_kernel_is_refuted_in_the_words_that_it_shows(tmp_path, reference):
    spec = block("docs/proofs.md", "toml", "mul_mod").replace("rest - P if rest >= P else ", "")
    op = load(tmp_path, spec, "team/mul_mod/spec.toml")
    shown = block("docs/proofs.md", "text", "differs")
    assert judge_meaning(op, op.settle({})).problem == shown.strip()


def test_the_manuals_waiver_names_a_line_of_its_op(tmp_path):
    spec = block("docs/specs.md", "toml", "tile_offsets")
    op = load(tmp_path / "specs", spec, "team/tile_offsets/spec.toml")
    write(tmp_path, block("docs/conformance.md", "text", "[[survivors]]"), "rules/waiver.toml")
    (waiver,) = rules_for(op, Library.beside(tmp_path / "specs")).waivers
    assert waiver.line in op.kernel


def test_the_manuals_rules_of_gitleaks_extend_a_file(tmp_path, reference, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "[[rules]]\nid = 'generic-api-key'\nregex = 'key'\n", "gitleaks.toml")
    rules = write(tmp_path, block("docs/gitleaks.md", "toml", "shop-token"), ".gitleaks.toml")
    for path in ("tests/fixtures/a", "tests/b"):
        write(tmp_path, f"key = shop_{'0123456789abcdef' * 2}\n", path)
    found = scan_files(RuleSet.load(rules), "tests")
    assert [(each.path, each.rule.id) for each in found] == [("tests/b", "shop-token")]


def test_the_manuals_hooks_exist_and_take_those_arguments():
    commands = typer.main.get_command(cli._app([])).commands
    known = {x["id"]: x for x in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
    configurations = [yaml.safe_load(text) for page in PAGES for text in blocks(page, "yaml")]
    hooks = [hook for each in configurations for repo in each["repos"] for hook in repo["hooks"]]
    assert hooks
    for hook in (known[each["id"]] | each for each in hooks):
        _, name, *arguments = [*hook["entry"].split(), *hook["args"]]
        assert not commands[name].make_context(name, arguments).args


@pytest.mark.slow
def test_the_manuals_certificates_are_made_signed_and_tabulated(tmp_path):
    before = """set -e; export HOME=$PWD; rm -rf .ssh; mkdir .ssh
    ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519
    echo "ada@example.org $(cat .ssh/id_ed25519.pub)" > allowed_signers
    vyre() {
        if [ "$1" = certify ]; then set -- "$@" --strength fast --ops primitive.bitwise.xor; fi
        if [ "$1" = matrix ]; then cp gpu.json other.json; fi
        command vyre "$@"
    }
    """
    assert run_block("docs/certificates.md", "--html", tmp_path, before).returncode == 0
    signed = run_block("docs/certificates.md", "--sign ", tmp_path, before)
    assert signed.returncode == 0
    assert "signature: good, by ada@example.org" in signed.stdout


@pytest.mark.slow
def test_the_manuals_backend_is_registered_and_certified(tmp_path):
    project = tomllib.loads(block("docs/backends.md", "toml", "entry-points"))["project"]
    ((group, entries),) = project["entry-points"].items()
    write(tmp_path, f"[{group}]\nmine = {entries['mine']}\n", "mine-1.dist-info/entry_points.txt")
    write(tmp_path, "Name: mine\nVersion: 1\n", "mine-1.dist-info/METADATA")
    module = block("docs/backends.md", "python", "class Logging") + "MyBackend = Logging\n"
    write(tmp_path, module, "my_package.py")
    before = 'export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"\n'
    done = run_block("docs/backends.md", "vyre certify", tmp_path, before)
    assert done.returncode == 0
    assert "logging 1.0" in done.stdout


@pytest.mark.slow
def test_the_manuals_erasure_code_rebuilds_its_file(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    photo = write(tmp_path, data := random_array(np.uint8, 5000).tobytes(), "photo.jpg")
    before = """set -e
    python() { if [ "$2" = decode ]; then rm photo.jpg; fi; command python "$@"; }
    """
    assert run_block("docs/domains.md", "erasure_coding", tmp_path, before).returncode == 0
    assert photo.read_bytes() == data
