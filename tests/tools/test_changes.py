"""vyre changes and vyre check --changed, on a pack in a repository of its own."""

import json
import os
import shutil
import sys
from pathlib import Path
from textwrap import indent

import pytest
from markdown_it import MarkdownIt

from tests.support.repositories import commit, edit, git
from tests.support.specs import ROOT, elementwise, python

PACK = ("--specs", "specs")
CHECK = ("check", "--changed", *PACK, "--backend", "reference")
BASE, USER, ALONE = (Path(f"specs/lab/{name}/spec.toml") for name in ("base", "user", "alone"))
EVERY_OP = {"base", "user", "top", "alone"}


def spec(name, kernel, extra=""):
    example = "examples = [{ inputs = [0, 0], output = 0 }]\n"
    return elementwise(kernel, extra=example + extra).replace("lab.op", f"lab.{name}")


FILES = {
    "specs/helpers/inner.toml": "kernel = '''\ndef both(a, b):\n    return a & b\n'''",
    "specs/helpers/outer.toml": 'helpers = ["inner"]',
    BASE: spec("base", "both(a, b)", 'helpers = ["outer"]\nsummary = "Both."'),
    USER: spec("user", "lab.base(a, b)", 'dependencies = ["lab.base"]'),
    "specs/lab/top/spec.toml": spec("top", "lab.user(a, b)", 'dependencies = ["lab.user"]'),
    ALONE: spec("alone", "a | b"),
    "references/lab/base.py": "def reference(a, b):\n    return a & b\n",
    "rules/r.toml": 'op = ["lab.user"]\nwitnesses = [[1, 2]]',
    "goldens/lab.top/v1/cases.json": "{}",
}


@pytest.fixture
def pack(vyre_command, file):
    for path, text in FILES.items():
        file(path, text)
    git("init", "-q", "-b", "main")
    commit()
    return vyre_command


def concerned(command, *args):
    outcome = command("changes", *args, "--json", *PACK)
    assert outcome.status == 0, outcome.err
    labels = json.loads(outcome.out)["ops"]
    return {label.removeprefix("lab.").removesuffix("@1") for label in labels}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (BASE, "both(a, b)", "both(b, a)", {"base", "user", "top"}),
        (BASE, "Both.", "The bits of both.", {"base"}),
        (BASE, "laws", "# A comment.\nlaws", set()),
        (USER, "(a, b)", "(b, a)", {"user", "top"}),
        ("specs/helpers/inner.toml", "a & b", "b & a", {"base", "user", "top"}),
        ("references/lab/base.py", "a & b", "b & a", {"base"}),
        ("references/_shared.py", None, "ONE = 1", EVERY_OP),
        ("rules/r.toml", "[1, 2]", "[1, 3]", {"user"}),
        ("rules/r.toml", '"lab.user"', '"lab.user", "lab.top"', {"top"}),
        ("rules/r.toml", "[[1, 2]]", None, {"user"}),
        ("rules/r.toml", "lab.user", "lab.usr", EVERY_OP),
        ("rules/r.toml", "]]", "", EVERY_OP),
        ("goldens/lab.top/v1/cases.json", "{}", None, {"top"}),
        ("goldens/lab.alone/v1/cases.json", None, "{}", {"alone"}),
        ("specs/lab/new/spec.toml", None, spec("new", "a ^ b"), {"new"}),
        (ALONE, "a | b", None, set()),
        ("README.md", None, "Ours.", set()),
    ],
)
def test_a_change_concerns_the_ops_that_it_reaches(pack, file, path, old, new, expected):
    if new is None:
        Path(path).unlink()
    elif old is None:
        file(path, new)
    else:
        edit(path, old, new)
    assert concerned(pack) == expected


def test_an_op_concerns_those_whose_laws_name_it(pack, file):
    law = 'laws = [{ name = "DistributiveOver", op = "lab.alone" }]'
    edit(USER, "laws = []", law)
    file("rules/law.toml", f'op = "lab.base"\n{law}')
    commit()
    edit(ALONE, "a | b", "b | a")
    assert concerned(pack) == {"alone", "base", "user"}


def test_a_replaced_version_changes_with_its_successor(pack, file):
    newer = ALONE.read_text().replace("laws", 'version = 2\npython_name = "alone"\nlaws')
    file("specs/lab/alone/v2/spec.toml", newer)
    file(ALONE, 'schema_version = 1\nid = "lab.alone"\nreplaced_by = { version = 2 }')
    commit()
    file("rules/new.toml", 'op = "lab.alone@2"')
    assert concerned(pack) == {"alone", "alone@2"}


def test_a_domain_concerns_the_forms_in_it(pack, file):
    domain = "specs/domains/bottleneck.toml"
    file(domain, (ROOT / "tests/stored/v1/pack" / domain).read_text())
    forms = concerned(pack)
    assert "tensor.add@1 over bottleneck(top=100)" in forms
    assert all(" over bottleneck(" in label for label in forms)
    assert "`add.Commutative`" in pack("changes", *PACK).out
    commit()
    file("goldens/tensor.add/v1/bottleneck-100/U32.json", "{}")
    assert concerned(pack) == {"tensor.add@1 over bottleneck(top=100)"}
    file("references/domains/bottleneck.py", "")
    assert concerned(pack) == forms


def test_only_the_branchs_own_changes_count_whether_committed_staged_or_not(pack, file):
    git("branch", "topic")
    edit(BASE, "both(a, b)", "both(b, a)")
    commit()
    git("switch", "-q", "topic")
    edit(ALONE, "a | b", "b | a")
    commit()
    edit("rules/r.toml", "2", "3")
    git("add", ".")
    edit("goldens/lab.top/v1/cases.json", "{}", "[]")
    assert concerned(pack, "main") == {"alone", "user", "top"}
    assert concerned(pack) == {"user", "top"}


def test_everything_is_new_until_the_first_commit(pack):
    shutil.rmtree(".git")
    assert concerned(pack) == EVERY_OP
    git("init", "-q")
    git("add", "specs")
    assert concerned(pack) == EVERY_OP


def test_a_hook_in_a_linked_worktree_finds_a_pack_in_a_folder(pack, monkeypatch):
    Path("pack").mkdir()
    git("mv", "specs", "references", "pack")
    commit()
    edit("pack" / ALONE, "a | b", "b | a")
    monkeypatch.setenv("GIT_DIR", str(Path(".git").resolve()))
    found = json.loads(pack("changes", "--specs", "pack/specs", "--json").out)
    assert found["files"] == [{"path": ALONE.as_posix(), "kind": "op", "status": "changed"}]


def test_check_takes_what_changed_and_the_files_that_it_is_given(pack):
    def checked(*args):
        return [report["op"] for report in json.loads(pack(*CHECK, "--json", *args).out)]

    unchanged = pack(*CHECK)
    assert (unchanged.status, unchanged.out.startswith("nothing changed")) == (0, True)
    assert checked(ALONE) == ["lab.alone@1"]
    edit(ALONE, "a | b", "a | b | 1")
    assert checked("lab.user") == []
    commit()
    assert checked() == []
    assert pack(*CHECK, "--base", "HEAD~").status == 1


@pytest.mark.parametrize("args", [("--base", "nonesuch"), ("--specs", "typo"), ("lab.typo",)])
def test_a_mistake_does_not_pass_for_no_change(pack, args):
    outcome = pack(*CHECK, *args)
    assert (outcome.status, " Fix: " in outcome.err) == (2, True)


def test_the_summary_names_laws_meanings_and_answer_keys(pack, file):
    assert pack("changes", *PACK).out.endswith("\n\nNothing changed.\n")
    edit(BASE, "laws = []", 'laws = ["Idempotent"]')
    commit()
    edit(BASE, '["Idempotent"]', '[{ name = "Absorbing", element = 0 }]\nmeaning = "a & b"')
    edit("rules/r.toml", "[1, 2]", "[1, 2], [3, 4]")
    edit("goldens/lab.top/v1/cases.json", "{}", "[]")
    file("specs/helpers/spare.toml", "")
    Path("references/lab/base.py").unlink()
    ALONE.unlink()
    assert [line for line in pack("changes", *PACK).out.splitlines()[1:] if line] == [
        "### Ops",
        "- Removed `lab.alone@1`",
        "  - Examples removed: 1",
        "- Changed `lab.base@1`, in `laws`, `meaning`",
        '  - Laws added: `{ name = "Absorbing", element = 0 }`',
        "  - Laws removed: `Idempotent`",
        "  - Meaning added: `a & b`",
        "### Helpers",
        "- Added `spare`",
        "### References",
        "- Removed `lab/base.py`",
        "### Rules",
        "- Changed `r.toml`, in `witnesses`",
        "  - Witnesses added: 1",
        "### Goldens",
        "- **Changed** in `lab.top/v1`: `cases.json`",
        "### Ops to check",
        "- `lab.base@1`, because of `references/lab/base.py`, `specs/lab/base/spec.toml`",
        "- `lab.top@1`, because of `goldens/lab.top/v1`, `specs/lab/base/spec.toml`",
        "- `lab.user@1`, because of `rules/r.toml`, `specs/lab/base/spec.toml`",
    ]


def test_what_a_file_says_stays_text_in_the_summary(pack, file):
    text = "`` <b>x</b> [y](z) *w* @all\n\n# Title `"
    file("rules/`<i>\n# v.toml", f'op = "lab.user"\nlaws = [{json.dumps(text)}]')
    page = MarkdownIt().render(pack("changes", *PACK).out)
    assert "<code>`` &lt;b&gt;x&lt;/b&gt; [y](z) *w* @all # Title `</code>" in page
    assert not [tag for tag in ("<b>", "<i>", "<a ", "<em>", "<h1>") if tag in page]


@pytest.mark.slow
def test_the_hook_checks_what_is_staged_and_with_all_files_everything(pack, file, tmp_path_factory):
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text().replace(": python", ": system")
    hooks = hooks.replace("entry: vyre", f"entry: {sys.executable} -m vyre_tools")
    file(".pre-commit-config.yaml", "repos:\n- repo: local\n  hooks:\n" + indent(hooks, "  "))
    commit()
    variables = {
        "VYRE_BACKEND": "reference",
        "PRE_COMMIT_HOME": str(tmp_path_factory.mktemp("home")),
    }

    def hook(*args):
        command = ("-m", "pre_commit", "run", "vyre-check", "--verbose", *args)
        printed = python(*command, env=os.environ | variables).stdout
        return {name for name in EVERY_OP if f"lab.{name}@1" in printed}

    assert hook("--all-files") == EVERY_OP
    git("rm", "-q", "rules/r.toml")
    assert hook() == {"user"}
