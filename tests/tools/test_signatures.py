"""Ops with no input, outputs with a row for each record, and examples with rows of bytes."""

from itertools import pairwise

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.specs import HEAD, faults, load, one_pass, python, write

SQUARES = f"""{HEAD}archetype = "collection"
kernel = "def main():\\n    y[global_id] = dtype(global_id) * dtype(global_id)"
[signature]
inputs = []
output = {{ name = "y", type = "dtype", length = "n" }}
[parameters]
n = {{ type = "U32" }}
dtype = {{ types = ["U32", "I64"], default = "U32" }}
[[passes]]
kernel = "main"
groups = "ceil_div(n, group_size)"
[[examples]]
inputs = []
parameters = {{ n = 4 }}
output = [0, 1, 4, 9]
"""
EYE = f"""{HEAD}archetype = "tensor"
kernel = "def main():\\n    y[global_id, global_id] = 1"
[signature]
inputs = []
output = {{ name = "y", type = "U32", shape = "shape" }}
[parameters]
shape = {{ shaping = "integers" }}
[[passes]]
kernel = "main"
groups = "ceil_div(y.shape[0], group_size)"
[[examples]]
inputs = []
parameters = {{ shape = [2, 3] }}
output = [[1, 0, 0], [0, 1, 0]]
"""
ENDS = f"""{HEAD}archetype = "collection"
helpers = ["records"]
kernel = '''
def main():
    start, stop = span(global_id)
    if start < stop:
        ends[global_id, 0], ends[global_id, 1] = data[start], data[stop - 1]
        ends[global_id, 2] = stop - start
'''
window.records = true
[signature]
inputs = [{{ name = "data", type = "Bytes" }}, {{ name = "offsets", type = "I64", cuts = "data" }}]
output = {{ name = "ends", type = "Bytes", per_record = true, columns = 3 }}
[[passes]]
helper = "records"
[[passes]]
kernel = "main"
groups = "ceil_div(RECORDS, group_size)"
[[examples]]
inputs = ["abcd"]
output = [97, 100, 4]
[[examples]]
inputs = ["abcd", [0, 0, 3]]
output = [[0, 0, 0], "ac\\u0003"]
"""
FLIP = f"""{HEAD}archetype = "tensor"
kernel = '''
def main():
    i, j = global_id // x.shape[1], global_id % x.shape[1]
    y[j, i] = x[i, j]
'''
[signature]
inputs = [{{ name = "x", type = "Bytes" }}]
output = {{ name = "y", type = "Bytes", shape = "x.shape[::-1]" }}
[[passes]]
kernel = "main"
groups = "ceil_div(len(x), group_size)"
[[examples]]
inputs = [[[1, 2, 3], [4, 5, 6]]]
output = [[1, 4], [2, 5], [3, 6]]
[[examples]]
inputs = [["abc", "def"]]
output = ["ad", "be", "cf"]
"""
PACK = {
    "squares": (SQUARES, "def reference(n, dtype):\n    return np.arange(n) ** 2"),
    "eye": (EYE, "def reference(shape):\n    return np.eye(*shape)"),
    "ends": (ENDS, "def reference(x):\n    return [x[0], x[-1], len(x)] if len(x) else [0] * 3"),
    "flip": (FLIP, "def reference(x):\n    return x.T"),
}


def ends(record):
    return [record[0], record[-1], len(record) % 256] if record else [0, 0, 0]


def test_an_op_with_no_input_takes_its_length_from_a_parameter(tmp_path, backend):
    op = load(tmp_path, SQUARES)
    for n in (0, 1, 1000):
        same(op(n), np.arange(n, dtype=np.uint32) ** 2)


def test_an_op_with_no_input_takes_its_shape_from_a_layout(tmp_path, windowed):
    same(load(tmp_path, EYE)((150, 131)), np.eye(150, 131, dtype=np.uint32))


def test_an_op_with_no_input_is_a_step_of_a_compiled_function(tmp_path, reference):
    op, x = load(tmp_path, SQUARES), vyre.asarray(np.arange(5))
    shifted = vyre.compile(lambda x: x + op(len(x), dtype=np.int64))
    assert "t0: I64[5] = lab.op(dtype=I64, n=5)" in shifted.plan(x).explain()
    assert shifted(x).tolist() == [0, 2, 6, 12, 20]
    for n in (3, 4, 3):
        same(vyre.compile(op)(n), op(n))
        same(vyre.compile(lambda n=n: op(n)[1:] * 2)(), op(n)[1:] * 2)


def test_an_op_with_no_input_runs_as_a_pass_of_another(tmp_path, reference):
    write(tmp_path, SQUARES.replace("lab.op", "lab.first"), "lab/first/spec.toml")
    spec = one_pass("def main():\n    y[global_id] += x[global_id]", "dependencies = ['lab.first']")
    first = 'op = "lab.first"\ninputs = []\noutputs = ["y"]\nparameters = { n = "len(x)" }\n'
    op = load(tmp_path, spec.replace("[[passes]]", f"[[passes]]\n{first}[[passes]]"))
    assert op([5, 5, 5]).tolist() == [5, 6, 9]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (
            f"{HEAD}archetype = 'tensor'\nkernel = '1'\nsignature = {{inputs=[], output='U32'}}",
            "needs an input",
        ),
        (SQUARES.replace("laws = []", "laws = ['Deterministic']"), "no input has no laws"),
        (SQUARES.replace('"collection"', '"tokenize-bytes"'), "takes Bytes first"),
        (SQUARES.replace("[signature]", "behaviour = 'view'\n[signature]"), "nothing to view"),
        (SQUARES.replace("[signature]", "contracts = {}\n[signature]"), "in no domain"),
        (EYE.replace("[signature]", "window.axes = '[(0,)]'\n[signature]"), "cannot be cut"),
        (ENDS.replace("per_record = true, ", ""), "make it per_record"),
        (FLIP.replace('"def"]', '"de"]'), "the rows of x differ"),
        (FLIP.replace("[4, 5, 6]", "[4, 5, 256]"), "from 0 to 255"),
    ],
    ids=lambda each: each if len(each) < 40 else "",
)
def test_a_mistake_in_such_a_spec_is_reported(tmp_path, spec, words):
    assert any(words in str(fault) for fault in faults(tmp_path, spec))


def test_one_record_gives_one_row_and_a_batch_one_for_each(tmp_path, backend):
    op = load(tmp_path, ENDS)
    assert op(b"abcd") == b"ad\4"
    assert op(vyre.asarray(np.uint8([1, 2]))).shape == (3,)
    same(op(b"abcd", offsets=[0, 0, 3]), np.uint8([[0, 0, 0], [97, 99, 3]]))
    assert op(b"abcd", offsets=[2]).shape == (0, 3)


def test_a_compiled_function_gives_the_same_rows(tmp_path, reference):
    op, offsets = load(tmp_path, ENDS), np.array([0, 1, 4])
    assert vyre.compile(op)(b"abcd") == b"ad\4"
    lengths = vyre.compile(lambda data, offsets: op(data, offsets=offsets)[:, 2])
    assert lengths(b"abcd", offsets).tolist() == [1, 3]


def test_rows_are_joined_when_a_batch_is_cut_between_records(tmp_path, windowed):
    data = random_array(np.uint8, 300_000).tobytes()
    offsets = [3, 10, 10, 50_000, 99_000, 200_001, *range(200_010, 300_000, 7)]
    expected = [ends(data[start:stop]) for start, stop in pairwise(offsets)]
    assert load(tmp_path, ENDS)(data, offsets=offsets).tolist() == expected


def test_only_the_listed_workgroup_sizes_are_compiled(tmp_path):
    kernel = "def main():\n    y[global_id] = group_sum(x[global_id], width=128)"
    assert load(tmp_path / "a", one_pass(kernel, "workgroup_sizes = [256]")).sizes_of(None) == (
        256,
    )
    (fault,) = faults(tmp_path / "b", one_pass(kernel))
    assert "in workgroups of 64, a size that `workgroup_sizes` can rule out" in fault.problem


@pytest.fixture
def pack(tmp_path, vyre_command):
    for name, (spec, reference) in PACK.items():
        write(tmp_path, spec.replace("lab.op", f"lab.{name}"), f"specs/lab/{name}/spec.toml")
        write(tmp_path, f"import numpy as np\n{reference}", f"references/lab/{name}.py")
    assert vyre_command("generate", "--specs", "specs", "--out", "shapely_ops").status == 0
    return tmp_path


def test_such_ops_are_generated_frozen_and_pass_their_tests(pack, vyre_command, monkeypatch):
    frozen = vyre_command("freeze", "--specs", "specs")
    assert frozen.status == 0, frozen.err
    assert len([*pack.glob("goldens/*/v1/*.json")]) == len(PACK)
    monkeypatch.setenv("VYRE_BACKEND", "reference")
    tested = python("-m", "pytest", "-q", "shapely_ops", cwd=pack)
    assert "4 passed" in tested.stdout, tested.stdout
    assert "flip(np.uint8([[97, 98, 99]," in (pack / "shapely_ops/lab/_flip_v1.py").read_text()


def test_the_command_runs_an_op_with_no_input(pack, vyre_command):
    run = ("run", "--specs", "specs", "--backend", "reference")
    assert vyre_command(*run, "lab.squares", "-p", "n=3").out == "0\n1\n4\n"
    assert "got 0 input files" in vyre_command(*run, "lab.flip").err
