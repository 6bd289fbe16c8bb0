"""Helpers with buffers and passes, and the keys for batches and windows."""

import ast
import tomllib
from functools import cache

import pytest

import vyre
from tests.support.specs import ROOT, faults, load, one_pass, write
from vyre_ops._catalog import CATALOG
from vyre_tools.generator import Target, render
from vyre_tools.loader import load_catalog

COPY = "def main():\n    y[global_id] = doubled[global_id]"
DOUBLING = """constants = { FACTOR = 2 }
kernel = '''
def double():
    doubled[global_id] = FACTOR * x[global_id]
'''
buffers = { doubled = { type = "U32", length = "len(x)" } }
passes = [{ kernel = "double", groups = "ceil_div(len(x), group_size)" }]
"""
OFFSETS = '{ name = "x", type = "U32" }, { name = "offsets", type = "I64", cuts = "x" }'


def using(extra="", when="True"):
    tables = f'[[passes]]\nhelper = "lab"\nwhen = "{when}"'
    return one_pass(COPY, f'helpers = ["lab"]\n{extra}', tables)


@pytest.mark.parametrize(
    ("text", "result"),
    [(using(), 10), (using("constants = { FACTOR = 3 }"), 15), (using(when="FACTOR > 2"), 0)],
)
def test_a_spec_runs_a_helpers_passes_and_may_override_its_tables(
    tmp_path, reference, text, result
):
    write(tmp_path, DOUBLING, "helpers/lab.toml")
    assert load(tmp_path, text)([5]).tolist() == [result]


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ('"len(x)"', '"len(z)"', "6:53", "'z' is not defined"),
        ('"double", g', '"triple", g', "7:23", "'triple' is not defined"),
        ("buffers", "bufers", "6:1", "did you mean 'buffers'"),
        ("constants", 'helpers = ["lab"]\nconstants', "1:12", "uses itself"),
    ],
)
def test_a_fault_in_a_helper_is_reported_there(tmp_path, old, new, place, words):
    helper = write(tmp_path, DOUBLING.replace(old, new), "helpers/lab.toml")
    fault = faults(tmp_path, using())[0]
    assert (str(fault.at), words in str(fault)) == (f"{helper}:{place}", True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('like = "x"', 'like = "x", capacity = 3', "both like and capacity"),
        ('like = "x"', "per_record = true", "the op has none"),
        ('like = "x"', "columns = 2", "columns and no length"),
        ('{ name = "x", type = "U32" }', OFFSETS.replace("I64", "U32"), "last input"),
        (
            '{ name = "x", type = "U32" }',
            OFFSETS.replace('cuts = "x"', 'cuts = "z"'),
            "no input 'z'",
        ),
        ("[[passes]]", "[window]\nrecords = true\n[[passes]]", "no records"),
        ("[[passes]]", '[window]\nsplit = ["x", "y"]\nruns = ["y"]\n[[passes]]', "go together"),
        ("[[passes]]", '[[passes]]\nhelper = "records"\n[[passes]]', "not a helper with passes"),
        ("pass\n", "resize(y, 0)\n", "fixed length"),
        ("pass\n", "leave(x, 0)\n", "no window cuts"),
    ],
)
def test_keys_that_do_not_fit_together(tmp_path, old, new, words):
    text = one_pass("def main():\n    pass")
    assert any(words in str(fault) for fault in faults(tmp_path, text.replace(old, new)))


def test_bytes_literals_membership_and_numbered_names(tmp_path, backend):
    kernel = """
NONE, SIGN, PAIR = unroll(3)
def main():
    value = x[global_id]
    y[global_id] = SIGN if value in b"+-" else NONE if value not in (b"ab", 7) else PAIR"""
    assert load(tmp_path, one_pass(kernel))([45, 0x6261, 7, 97]).tolist() == [1, 2, 2, 0]


def test_two_helpers_may_not_define_one_constant(tmp_path):
    write(tmp_path, DOUBLING, "helpers/lab.toml")
    write(tmp_path, "constants = { FACTOR = 3 }", "helpers/other.toml")
    (fault,) = faults(tmp_path, using().replace('["lab"]', '["lab", "other"]'))
    assert "lab and other both define FACTOR" in fault.problem


@pytest.mark.parametrize("declarer", ["lab", "inner"])
def test_a_spec_that_lacks_a_hook_is_told_what_it_is_for(tmp_path, declarer):
    text = DOUBLING.replace("FACTOR * x[global_id]", "scaled(x[global_id])")
    texts = {"lab": f'helpers = ["inner"]\n{text}', "inner": "constants = { OTHER = 1 }\n"}
    texts[declarer] += '[hooks]\n"scaled(value)" = "What becomes of an element."\n'
    for name, text in texts.items():
        write(tmp_path, text, f"helpers/{name}.toml")
    (fault,) = faults(tmp_path, using())
    assert fault.at.origin == str(tmp_path / "lab/op/spec.toml")
    assert fault.problem == f"the helper {declarer} needs scaled(value)"
    assert fault.fix == "define it. What becomes of an element"


@cache
def parsed(text):
    return ast.parse(text).body


def defined_in(*texts):
    nodes = [node for text in texts for node in parsed(text)]
    targets = [
        x for node in nodes if isinstance(node, ast.Assign) for x in ast.walk(node.targets[0])
    ]
    return {getattr(node, "name", None) or getattr(node, "id", None) for node in nodes + targets}


@cache
def used_in(*texts):
    used = set()
    for nodes in (list(ast.walk(node)) for text in texts for node in parsed(text)):
        names = [node for node in nodes if isinstance(node, ast.Name)]
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        used |= {node.id for node in names} - local
    return used


def test_each_standard_helper_declares_what_it_takes_from_the_text_of_a_spec():
    files = {p.stem: tomllib.loads(p.read_text()) for p in (ROOT / "specs/helpers").glob("*.toml")}

    def hooks_of(name):
        own = {hook.partition("(")[0] for hook in files[name].get("hooks", ())}
        return own.union(*map(hooks_of, files[name].get("helpers", ())))

    checked = set()
    for op in vyre.ops.specs():
        given = defined_in(op.kernel, op.layout)
        for name in {*op.helpers, *op.helper_layouts}:
            texts = [files[name].get(key, "") for key in ("kernel", "layout")]
            hooks = hooks_of(name)
            shared = defined_in(*op.helpers.values(), *op.helper_layouts.values())
            assert (used_in(*texts) - shared) & given <= hooks, (op.key, name)
            checked |= hooks
    assert "fetch" in checked


def test_a_package_holds_a_helpers_text_once_and_as_it_was_written(tmp_path):
    line = f'    # A "quoted" word, on a line that is {"very " * 20}long.\n'
    write(
        tmp_path, DOUBLING.replace("def double():\n", f"def double():\n{line}"), "helpers/lab.toml"
    )
    write(tmp_path, using())
    write(tmp_path, using().replace("lab.op", "lab.other"), "lab/other/spec.toml")
    files = render(load_catalog(tmp_path, CATALOG), Target.of_pack(tmp_path, tmp_path / "out"))
    holders = [path.name for path, text in files.items() if f"def double():\n{line}" in text]
    assert holders == ["_lab.py"]
