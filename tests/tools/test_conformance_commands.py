"""check, infer, freeze and append-only, on a pack, as its authors would use them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.repositories import edit, git
from tests.support.specs import elementwise, one_pass, python, write
from vyre import ops

PACK = ("--specs", "specs")
CHECK = ("check", *PACK, "--backend", "reference")
SPEC = elementwise("a + b", ["T", "T"], "T", 'types = { T = ["U32"] }')
FILE, GOLDEN = Path("specs/lab/op/spec.toml"), Path("goldens/lab.op/v1/U32.json")
RULE, API = Path("rules/regression.toml"), Path("tests/public_api.txt")


@pytest.fixture
def pack(tmp_path, vyre_command):
    write(tmp_path / "specs", SPEC)
    write(tmp_path, "def reference(a, b):\n    return a + b\n", "references/lab/op.py")
    assert vyre_command("freeze", *PACK).status == 0
    return vyre_command


def test_an_op_without_a_reference_says_so_and_gets_no_goldens(tmp_path, vyre_command):
    write(tmp_path / "specs", SPEC)
    assert "has no example, no reference and no meaning" in vyre_command(*CHECK).err
    edit(FILE, "types", "examples = [{ inputs = [1, 2], output = 3 }]\ntypes")
    assert "once it has a reference" in vyre_command("freeze", *PACK).err
    assert not Path("goldens").exists()
    (report,) = json.loads(vyre_command(*CHECK, "--json").out)
    assert (report["oracle"], report["failures"]) == ("interpreter", [])


def test_a_reference_with_numpys_nans_is_told_so_before_it_is_frozen(tmp_path, vyre_command):
    write(tmp_path / "specs", elementwise("a * b", ["F32", "F32"], "F32"))
    write(tmp_path, "def reference(a, b):\n    return a * b\n", "references/lab/op.py")
    said = vyre_command(*CHECK).err
    assert ("floats.canonical" in said, "vyre freeze" in said) == (True, False)
    edit("references/lab/op.py", "a * b", "canonical(a * b)")
    edit("references/lab/op.py", "def ", "from vyre_conform.floats import canonical\ndef ")
    said = vyre_command(*CHECK).err
    assert ("floats.canonical" in said, "vyre freeze" in said) == (False, True)


def test_a_check_that_would_leave_out_the_pack_is_refused(pack):
    outcome = pack("check")
    assert (outcome.status, "pass --specs" in outcome.err) == (2, True)


def test_freezing_again_only_adds(pack):
    before = GOLDEN.read_bytes()
    edit(FILE, '["U32"]', '["U32", "I64"]')
    assert "vyre freeze" in pack(*CHECK).err
    assert pack("freeze", *PACK).out == "wrote 1 files of goldens\n"
    assert GOLDEN.read_bytes() == before
    assert pack(*CHECK).status == 0


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        (FILE, "a + b", "a | b", "instead of"),
        (FILE, "a + b", "a | b", "of goldens/lab.op/v1/U32.json. Fix: correct the kernel"),
        (FILE, "types", "examples = [{ inputs = [1, 2], output = 7 }]\ntypes", "its example 1"),
        (FILE, "laws = []", 'laws = ["Idempotent"]', 'breaks the law "Idempotent", a = 1'),
        (Path("references/lab/op.py"), "a + b", "a ^ b", "has a reference that gives"),
        (GOLDEN, '"outputs": ["', '"outputs": ["00', "does not match its SHA-256"),
        (GOLDEN, "]}\n", "", "is damaged"),
        (GOLDEN, "]}\n", "", "Fix: restore the golden"),
    ],
)
def test_check_catches_a_change(pack, path, old, new, words):
    edit(path, old, new)
    outcome = pack(*CHECK)
    assert outcome.status == 1
    assert words in outcome.err


def test_an_error_that_stops_a_check_names_the_op(tmp_path, vyre_command):
    scan = """
[buffers]
half = { type = "U32", length = "len(x) // 2" }
[[passes]]
op = "collection.scan"
inputs = ["x"]
outputs = ["half"]"""
    kernel = "def main():\n    y[global_id] = half[global_id]"
    write(tmp_path / "specs", one_pass(kernel, 'dependencies = ["collection.scan"]', scan))
    outcome = vyre_command(*CHECK)
    assert outcome.status == 2
    assert "in lab.op@1, half does not have the length" in outcome.err


def test_a_packs_generated_test_uses_its_goldens(pack, tmp_path):
    edit(FILE, "a + b", "a | b")
    pack("generate", *PACK, "--out", "my_ops")
    assert "1 failed" in python("-m", "pytest", "-q", cwd=tmp_path / "my_ops").stdout


def test_what_infer_prints_can_be_pasted(pack):
    printed = pack("infer", "lab.op", *PACK).out
    assert '{ name = "Identity", element = 0 },  # proved' in printed
    edit(FILE, "laws = []", printed)
    assert pack(*CHECK).status == 0


@pytest.mark.parametrize("laws", ["", "laws = []", 'laws = ["Absorbing", "Involution"]'])
def test_infer_needs_no_law_though_the_archetype_does(tmp_path, vyre_command, laws):
    spec = elementwise("a ^ b").replace("'elementwise'", "'binary-bitwise'")
    write(tmp_path / "specs", spec.replace("laws = []", laws))
    assert vyre_command("ops", *PACK).status == 2
    assert '"Commutative",  # proved' in vyre_command("infer", "lab.op", *PACK).out
    edit(FILE, "a ^ b", "a ^ c")
    refused = vyre_command("infer", "lab.op", *PACK)
    assert (refused.status, refused.err.count("Fix: ")) == (2, 1)


def test_infer_hides_prints_and_reports_a_failed_assertion(tmp_path, vyre_command):
    write(tmp_path / "specs", elementwise("def op(a, b):\n    print(a)\n    return a | b"))
    lines = vyre_command("infer", "lab.op", *PACK).out.splitlines()
    assert '    "Commutative",  # proved' in lines
    assert not any("element 0" in each for each in lines)
    edit(FILE, "print(a)", "assert a != 3")
    refused = vyre_command("infer", "lab.op", *PACK)
    assert (refused.status, "a != 3" in refused.err) == (2, True)


def test_a_long_input_that_fails_is_saved(tmp_path, vyre_command):
    kernel = "def main():\n    y[global_id] = x[global_id] + U32(len(x) == 77)"
    write(tmp_path / "specs", one_pass(kernel))
    write(tmp_path, "def reference(x):\n    return x", "references/lab/op.py")
    vyre_command("freeze", *PACK)
    (name,) = re.findall(r"The inputs are in (\S+npz)", vyre_command(*CHECK).err)
    with np.load(name) as saved:
        assert saved["arr_0"].shape == (77,)
    Path(name).unlink()


def test_infer_says_when_an_op_has_too_few_laws_for_its_archetype(tmp_path, vyre_command):
    spec = elementwise("a ^ U32(b)", ["U32", "U64"]).replace("'elementwise'", "'binary-bitwise'")
    write(tmp_path / "specs", spec)
    assert "# binary-bitwise needs at least 2" in vyre_command("infer", "lab.op", *PACK).out


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda: edit(FILE, "a + b", "b + a"), 0),
        (lambda: edit(FILE, '["U32"]', '["U32", "I64"]'), 0),
        (lambda: edit(FILE, "types", "parameters = { fast = { default = false } }\ntypes"), 0),
        (lambda: edit(FILE, "types", "parameters = { fast = {} }\ntypes"), 1),
        (lambda: edit(FILE, '["U32"]', '["I64", "U32"]'), 1),
        (lambda: edit(FILE, 'output = "T"', 'output = "U64"'), 1),
        (lambda: edit(FILE, "types", 'python_name = "plus"\ntypes'), 1),
        (lambda: edit(FILE, "types", "ulp = 2\ntypes"), 1),
        (lambda: edit(FILE, "types", "former_ulp = 2\ntypes"), 1),
        (lambda: edit(API, "b=1)", "b=1, c=2)"), 0),
        (lambda: edit(API, "a, b=1", "b=1, a"), 1),
        (FILE.unlink, 1),
        (lambda: edit(GOLDEN, "0", "1"), 1),
        (GOLDEN.unlink, 1),
        (lambda: edit(RULE, "[[1, 2]]", "[[0, 0], [1, 2]]"), 0),
        (lambda: edit(RULE, "[[1, 2]]", "[[1, 3]]"), 1),
        (lambda: edit(RULE, "lab.op", "lab.other"), 1),
        (lambda: RULE.rename(RULE.with_name("renamed.toml")), 0),
        (RULE.unlink, 1),
    ],
)
def test_append_only(pack, change, status):
    write(Path(), 'op = "lab.op"\nwitnesses = [[1, 2]]', RULE)
    write(Path(), "lab.f(a, b=1)\n", API)
    assert "nothing has been released" in pack("append-only", *PACK).out
    git("init", "-q")
    for version in ("", "1.0"):
        assert "nothing has been released" in pack("append-only", *PACK).out
        Path("RELEASE" if version else "NOTES").write_text(version)
        git("add", ".")
        git("commit", "-qm", "Release")
    change()
    assert pack("append-only", "HEAD", *PACK).status == status
    Path("RELEASE").write_text("1.1")
    git("add", ".")
    git("commit", "-qm", "Change")
    assert pack("append-only", *PACK).status == status
    assert pack("append-only", "no-such-commit", *PACK).status == 2


def test_certify_verify_and_matrix(pack):
    made = pack(
        "certify",
        *PACK,
        "--backend",
        "reference",
        "--strength",
        "fast",
        "-o",
        "c.json",
        "--html",
        "c.html",
    )
    assert (made.status, "would be L4" in made.out) == (0, True)
    assert "lab.op@1" in Path("c.html").read_text()
    assert pack("verify-cert", "c.json", *PACK).status == 0
    assert pack("matrix", "c.json", "--check", *PACK).status == 0
    edit(FILE, '["U32"]', '["U32", "I64"]')
    assert pack("matrix", "c.json", "--check", *PACK).status == 1
    rows = json.loads(pack("matrix", "c.json", *PACK, "--json").out)
    assert [(row["type"], row["evidence"]) for row in rows] == [
        ("U32", "outdated"),
        ("I64", "no evidence"),
    ]
    edit(Path("c.json"), '"level": null', '"level": "L4"')
    verdict = pack("verify-cert", "c.json", *PACK, "--json")
    assert (
        verdict.status,
        json.loads(verdict.out)["intact"],
        json.loads(verdict.out)["current"],
    ) == (1, False, False)
    assert pack("verify-cert", GOLDEN, *PACK).status == 2


def test_a_certificate_of_no_op_says_so_and_does_not_verify(vyre_command):
    declining = ("--backend", "tests.support.faulty:Declining", "--ops", "primitive.math.add")
    made = vyre_command("certify", *declining, "--strength", "fast", "-o", "c.json")
    assert (made.status, "ran none of these ops. Fix: " in made.out) == (1, True)
    verified = vyre_command("verify-cert", "c.json", "--json")
    assert (verified.status, "records a failure" in verified.err) == (1, True)
    verdicts = json.loads(verified.out)
    assert [verdicts[key] for key in ("passed", "intact", "current")] == [False, True, True]


@pytest.mark.parametrize(
    ("body", "status"),
    [("input.data[2u * index] ^ input.data[2u * index + 1u]", 0), ("0u", 1), ("nonsense", 2)],
)
def test_a_hand_written_kernel(vyre_command, lavapipe, body, status):
    Path("k.wgsl").write_text(f"fn vyre_op(index: u32, input_len: u32) -> u32 {{ return {body}; }}")
    outcome = vyre_command(
        "check", "primitive.bitwise.xor", "--wgsl", "k.wgsl", "--adapter", lavapipe.adapter.number
    )
    assert outcome.status == status


def test_an_op_for_which_no_case_can_be_made_does_not_pass(tmp_path, vyre_command):
    kernel = "def main():\n    y[global_id] = x[global_id] + n"
    write(tmp_path / "specs", one_pass(kernel, 'parameters = { n = { type = "U32" } }'))
    outcome = vyre_command(*CHECK)
    assert outcome.status == 2
    assert "add [[examples]]" in outcome.err


def test_a_kernel_that_needs_one_workgroup_size_fails_though_it_lists_no_other(
    tmp_path, vyre_command
):
    write(
        tmp_path / "specs", one_pass("def main():\n    y[global_id] = x[group_id * 256 + local_id]")
    )
    write(tmp_path, "def reference(x):\n    return x\n", "references/lab/op.py")
    vyre_command("freeze", *PACK)
    assert "in workgroups of 64" in vyre_command(*CHECK).err


def test_check_takes_an_importable_backend(pack):
    assert pack("check", *PACK, "--backend", "vyre.backends.reference:ReferenceBackend").status == 0
    assert "does not load" in pack("check", *PACK, "--backend", "vyre.backends:Nothing").err


def test_a_record_of_proofs_holds_only_for_its_kernel(pack):
    edit(FILE, "laws = []", 'laws = ["Commutative"]')
    assert pack("prove", *PACK).out.startswith("wrote 1 records")
    assert pack("prove", "--check", *PACK).status == 0
    edit(FILE, "a + b", "a - b")
    assert pack("prove", "--check", *PACK).status == 1


@pytest.mark.slow
def test_all_that_the_standard_specs_record_as_proved_is_proved():
    assert python("-m", "vyre_tools", "prove", "--check", "*").stdout == "up to date\n"


@pytest.mark.slow
def test_every_row_of_the_matrix_has_goldens(vyre_command):
    rows = json.loads(vyre_command("matrix", "--json").out)
    assert {row["op"] for row in rows} == {op.key for op in ops.specs()}
    assert {"finite_field", "padic", "tropical"} <= {row["type"] for row in rows}
    assert [row for row in rows if not row["goldens"]] == []


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("", "", 0),
        ("output = 3", "output = 4", 1),
        ('"lab.op"\nw', '["lab.op", "lab.other"]\nw', 0),
    ],
)
def test_released_examples_and_witnesses_stay(pack, old, new, status):
    edit(FILE, "types", "examples = [{ inputs = [1, 2], output = 3 }]\ntypes")
    write(Path(), 'op = "lab.op"\nwitnesses = [[nan, 1]]', RULE)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Release")
    for path in (FILE, RULE):
        path.write_text(path.read_text().replace(old, new) + "\n# Touched.\n")
    assert pack("append-only", "HEAD", *PACK).status == status


def test_an_example_that_the_kernel_and_the_reference_contradict_is_not_frozen(
    tmp_path, vyre_command
):
    write(tmp_path / "specs", "examples = [{ inputs = [1, 3], output = 5 }]\n" + SPEC)
    write(tmp_path, "def reference(a, b):\n    return a + b\n", "references/lab/op.py")
    assert "gives 4 instead of 5 for its example 1" in vyre_command("freeze", *PACK).err
    assert not Path("goldens").exists()


def test_a_reference_that_contradicts_an_example_is_not_frozen(tmp_path, vyre_command):
    write(tmp_path / "specs", "examples = [{ inputs = [1, 3], output = 4 }]\n" + SPEC)
    write(tmp_path, "def reference(a, b):\n    return a | b\n", "references/lab/op.py")
    assert "the reference of lab.op@1 gives 3 instead of 4" in vyre_command("freeze", *PACK).err
    assert not Path("goldens").exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("rules/r.TOML", "breaks the law"),
        ("rules/r.toml.txt", "breaks the law"),
        ("Rules/r.toml", "call it rules"),
        ("specs/lab/other.toml", "does not read a file of this name"),
        ("specs/domains/x.TOML", "does not read a file of this name"),
        ("references/lab/Op.py", "did you mean 'lab/op.py'"),
    ],
)
def test_a_misnamed_file_is_read_or_reported(pack, name, words):
    write(Path(), 'op = "lab.op"\nlaws = ["Idempotent"]', name)
    assert words in pack(*CHECK).err


def test_the_rule_for_a_survivor_needs_only_its_reason(tmp_path, vyre_command):
    kernel = "def main():\n    if local_id == 0:\n        y[0] = x[0]"
    example = "examples = [{ inputs = [[7, 8]], output = [7, 0] }]"
    write(tmp_path / "specs", one_pass(kernel, example, groups="1"))
    assert "- if local_id == 0:\n+ if local_id == 1:\nFix: " in vyre_command(*CHECK).err
    rule = json.loads(vyre_command(*CHECK, "--json").out)[0]["rule"]
    write(tmp_path, rule, RULE)
    assert "reason cannot be" in vyre_command(*CHECK).err
    write(tmp_path, rule.replace('""', '"Any lane may write it."'), RULE)
    assert vyre_command(*CHECK).status == 0


def test_a_new_version_starts_as_the_last_and_both_run(pack):
    edit(FILE, "types", 'deprecated = "Use op_v2."\ntypes')
    second = Path(pack("new", "lab.op@2", *PACK).out.strip())
    edit(second, "a + b", "a * b")
    assert "Deprecated" not in pack("show", "lab.op@2", *PACK).out
    write(Path(), (5).to_bytes(4, "little"), "five")
    runs = [pack("run", id, "five", "five", *PACK).out for id in ("lab.op", "lab.op_v2")]
    assert runs == ["10\n", "25\n"]


def test_the_hook_passes_only_when_all_that_it_generated_is_staged(pack):
    hook = ("generate", "--staged", *PACK, "--out", "my_ops")
    git("init", "-q")
    for _ in range(2):
        git("add", "specs")
        refused = pack(*hook)
        assert (refused.status, "Fix: run `git add specs my_ops`" in refused.err) == (1, True)
        git("add", "my_ops")
        assert pack(*hook).status == 0
        edit(FILE, "a + b", "a + b + 1")


@pytest.mark.parametrize(("widens", "status"), [("false", 0), ("true", 1)])
def test_an_output_may_take_a_dtype_whose_default_is_its_released_type(pack, widens, status):
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Release")
    dtype = f'dtype = {{ types = ["U32", "U64"], default = "T", widens = {widens} }}'
    edit(FILE, 'output = "T"', f'output = "dtype"\n\n[parameters]\n{dtype}')
    assert pack("append-only", "HEAD", *PACK).status == status
