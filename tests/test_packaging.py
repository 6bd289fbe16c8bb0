"""The sdist, the wheel that is built from it, and its page on an index."""

import ast
import os
import re
import tarfile
import zipfile
import zlib
from email import message_from_string

import pytest
from readme_renderer.markdown import render

from tests.support.specs import ROOT, python
from vyre.export.folder import module

PROJECT_FILE = re.compile(
    r"(?<![\w./-])(?:(?:conform|docs|examples|specs|templates|tests|tools|vyre)/[\w./-]*\.\w+)"
)
OF_A_CHECKOUT = {"vyre_tools/append_only.py", "vyre_tools/cli/choosing.py"}
"""These read a repository, and name its files by their places there."""


def built(kind, source, folder):
    done = python("-m", "hatchling", "build", "-t", kind, "-d", folder / kind, cwd=source)
    assert done.returncode == 0, done.stderr
    (made,) = (folder / kind).iterdir()
    return made


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The unpacked sdist."""
    folder = tmp_path_factory.mktemp("sdist")
    with tarfile.open(built("sdist", ROOT, folder)) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.glob("vyre-*"))


@pytest.fixture(scope="module")
def site(source, tmp_path_factory):
    """The unpacked wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    with zipfile.ZipFile(built("wheel", source, folder)) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def run(site, tmp_path):
    environment = os.environ | {"VYRE_BACKEND": "reference", "PYTHONPATH": str(site)}

    def output(*args):
        done = python(*args, cwd=tmp_path, env=environment)
        return done.stdout + done.stderr

    return output


def test_the_sdist_holds_what_the_tests_need_and_nothing_that_they_leave(source):
    assert all((source / name).exists() for name in ("LICENSE", "Makefile", "RELEASE", "tests"))
    left = ("__pycache__", "node_modules", "lavapipe", ".*_cache", ".cache")
    assert [path for name in left for path in source.rglob(name)] == []


def test_the_wheel_holds_only_vyre_names_and_all_that_its_commands_need(site, run):
    assert all(path.name.startswith("vyre") for path in site.iterdir())
    (licence,) = site.glob("*.dist-info/licenses/LICENSE")
    assert run("-c", "from vyre.resources import SPECS; print(SPECS)") == f"{site / 'vyre/specs'}\n"
    checksum = zlib.crc32(licence.read_bytes())
    assert run("-m", "vyre_tools", "run", "hash.crc32", licence) == f"{checksum}\n"
    run("-m", "vyre_tools", "new", "my.op", "--archetype", "ternary", "--specs", "specs")
    run("-m", "vyre_tools", "generate", "--specs", "specs", "--out", "my_ops")
    assert run("-c", "import my_ops; print(my_ops.my.op(1, 2, 4))") == "7\n"


def test_the_wheel_exports_a_function(run, tmp_path):
    script = "import sys, vyre; vyre.compile(lambda x: x + 1).export(sys.argv[1], vyre.arange(3))"
    run("-c", script, tmp_path / "f")
    assert (tmp_path / "f/index.mjs").read_text("utf-8") == module()


def test_the_manual_is_installed(site, run):
    assert run("-m", "vyre_tools", "manual", "ir") == (ROOT / "docs/ir.md").read_text()
    assert f"{site / 'vyre/docs/cli.md'}\n" in run("-m", "vyre_tools", "manual")
    assert run("-m", "vyre_tools", "manual", "changelog") == (ROOT / "CHANGELOG.md").read_text()
    assert "Fix: did you mean 'arrays'" in run("-m", "vyre_tools", "manual", "array")
    assert str(site / "vyre/docs/backends.md") in run("-c", "import vyre; vyre.use(7)")


def test_the_fix_for_a_missing_extra_needs_no_clone(run):
    said = run("-c", "from vyre.errors import install; print(install('dask'))")
    assert re.search(r'`pip install "distributed[^"]+" "locket[^"]+"`', said)


def test_the_index_page_has_no_dead_link_and_names_files_that_are_installed(site):
    (metadata,) = site.glob("*.dist-info/METADATA")
    page = render(message_from_string(metadata.read_text()).get_payload())
    links = re.findall(r'(?:href|src)="([^"#][^"]*)"', page)
    assert [link for link in links if not link.startswith("https://")] == []
    named = re.findall(r"\(<code>([^<]+)</code>\)", page)
    linked = re.findall(r"\]\((?!http)([^)#]+)", (ROOT / "README.md").read_text())
    assert {*named} >= {*linked} >= {"docs/arrays.md"}
    assert [name for name in linked if not (site / "vyre" / name).exists()] == []


def test_no_message_names_a_file_that_a_user_cannot_open(site):
    """A path of the project means nothing from a user's folder, so a message uses `manual`."""
    pages, paths = set(), []
    for path in site.rglob("*.py"):
        name, text = path.relative_to(site).as_posix(), path.read_text()
        pages.update(re.findall(r"\bmanual\([\"'](\w+)", text))
        if PROJECT_FILE.search(text) and name not in OF_A_CHECKOUT and "/examples/" not in name:
            nodes = [*ast.walk(ast.parse(text))]
            docstrings = {each.value for each in nodes if isinstance(each, ast.Expr)}
            strings = (x for x in nodes if isinstance(x, ast.Constant) and x not in docstrings)
            paths += ((name, x.value) for x in strings if PROJECT_FILE.search(str(x.value)))
    assert paths == []
    assert pages
    assert [page for page in pages if not (site / f"vyre/docs/{page}.md").is_file()] == []


def test_each_file_that_a_schema_a_template_or_a_spec_names_is_installed(site):
    texts = [x for x in (site / "vyre").rglob("*") if x.suffix in (".json", ".j2", ".toml")]
    named = {name for path in texts for name in PROJECT_FILE.findall(path.read_text())}
    assert "docs/specs.md" in named
    assert [x for x in named if not ((site / x).exists() or (site / "vyre" / x).exists())] == []
