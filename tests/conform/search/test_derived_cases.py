"""Ordinary bugs that no fixed list of cases shows are found, and reported with a small case."""

import numpy as np
import pytest

from tests.conftest import open_backend
from tests.support.specs import HEAD, elementwise, load, one_pass, write
from vyre import files
from vyre_conform.cases import goldens, kernel_numbers
from vyre_conform.library import Library
from vyre_conform.parity import check_parity
from vyre_conform.search.coverage import with_reaching_cases
from vyre_conform.subject import Subject

BLOCKS = f"""{HEAD}archetype = "hash-bytes-to-u32"
kernel = "def main():\\n    blocks[0] = (len(data) + 9) // 64 + 1"
workgroup_size = 1
workgroup_sizes = [1]
[signature]
inputs = [{{ name = "data", type = "Bytes" }}]
output = {{ name = "blocks", type = "U32" }}
[[passes]]
kernel = "main"
groups = "1"
"""
GENERATOR = f"""{HEAD}archetype = "collection"
kernel = "def main():\\n    y[global_id] = 3 * local_id"
parameters = {{ n = {{ type = "U32" }} }}
examples = [{{ inputs = [], parameters = {{ n = 4 }}, output = [0, 3, 6, 9] }}]
signature = {{ inputs = [], output = {{ name = "y", type = "U32", length = "n" }} }}
passes = [{{ kernel = "main", groups = "ceil_div(n, group_size)" }}]
"""
TRANSPOSE = f"""{HEAD}archetype = "tensor"
layout = '''
require(x.ndim == 2, "x is no matrix", "pass one")
side = x.shape[0]
'''
kernel = "def main():\\n    y[global_id] = x[global_id % side * side + global_id // side]"
examples = [{{ inputs = [[[1, 2], [3, 4]]], output = [[1, 3], [2, 4]] }}]
passes = [{{ kernel = "main", groups = "ceil_div(len(y), group_size)" }}]
[signature]
inputs = [{{ name = "x", type = "U32" }}]
output = {{ name = "y", type = "U32", shape = "x.shape[::-1]" }}
"""
COPY = "def main():\n    y[global_id] = x[global_id]"
SAME = "def reference(x):\n    return x"
SEEDED = "parameters = { seed = { type = 'U32', default = 1 } }"
BUGS = {
    "a remainder": (
        BLOCKS,
        "def reference(data):\n    return -(-(len(data) + 9) // 64)",
        "for (55 elements, all zero)",
    ),
    "a size parameter": (
        GENERATOR,
        "def reference(n):\n    return 3 * np.arange(n)",
        "with n = 257",
    ),
    "a large parameter": (
        one_pass(COPY + " + seed * 3 // 2", SEEDED),
        "def reference(x, seed):\n    return x + np.uint64(seed * 3 // 2)",
        "(1 elements: [0]), with seed = 1431",
    ),
    "a shape": (TRANSPOSE, "def reference(x):\n    return x.T", "for (2 x 1 elements: [[0], [1]])"),
    "a whole tile": (
        one_pass(COPY + " if global_id < len(x) - U32(len(x) % 777 == 0) else 0"),
        SAME,
        "for (777 elements)",
    ),
    "sorted data": (
        one_pass(COPY + " + U32(" + " and ".join(f"x[{k}] < x[{k + 1}]" for k in range(20)) + ")"),
        SAME,
        "for (21 elements)",
    ),
    "a rare branch": (
        elementwise("0 if a + 0x1234567 == b ^ 0x0F0F3333 else a"),
        "def reference(a, b):\n    return a",
        "gives 0 instead of",
    ),
    "a rare branch of a pass": (
        one_pass(COPY + " if x[global_id] + 0x1234567 != 0x7654321 else 0"),
        SAME,
        f"(1 elements: [{0x7654321 - 0x1234567}])",
    ),
}


@pytest.fixture
def mismatches(tmp_path):
    def check(spec, reference):
        write(tmp_path, f"import numpy as np\n{reference}", "references/lab/op.py")
        op, library = load(tmp_path / "specs", spec), Library.beside(tmp_path / "specs")
        files.write(goldens.missing_files(op, library))
        subject = with_reaching_cases(Subject(op, library))
        found = check_parity(open_backend("cpu"), subject, swept=[op.settle({})]).mismatches
        return [each.message for each in found]

    return check


@pytest.mark.parametrize(("spec", "reference", "words"), BUGS.values(), ids=BUGS)
def test_a_bug_is_found_and_shrunk(mismatches, spec, reference, words):
    (message,) = mismatches(spec, reference)
    assert words in message


@pytest.mark.parametrize("valid", ["", "\ndef valid(x):\n    return None"])
def test_lengths_that_an_op_refuses_are_left_out(mismatches, valid):
    whole = '[[requirements]]\ncondition = "len(x) % 4 == 0"\nproblem = "it is ragged"\nfix = "pad"'
    assert mismatches(one_pass(COPY, tables=whole), SAME + valid) == []
    assert mismatches(one_pass(COPY + " + U32(len(x) == 92)", tables=whole), SAME + valid) != []


def test_a_parameter_that_the_reference_fails_on_is_left_out(mismatches):
    spec = one_pass(COPY + " + 100 // seed", SEEDED)
    assert mismatches(spec, "def reference(x, seed):\n    return x + 100 // seed") == []


def test_only_the_listed_workgroup_sizes_are_tried(mismatches):
    kernel = "def main():\n    y[global_id] = x[group_id * 256 + local_id]"
    assert mismatches(one_pass(kernel, "workgroup_sizes = [256]"), SAME) == []


def test_a_parameter_that_bounds_a_loop_is_known_as_a_size(tmp_path):
    kernel = """def rounds(value, count):
    for _ in range(count):
        value += seed
    return value
def main():
    y[global_id] = rounds(x[global_id], 2 * n)"""
    extra = SEEDED.replace("{ seed", "{ n = { type = 'U32', default = 1 }, seed")
    program = load(tmp_path, one_pass(kernel, extra)).program()
    assert kernel_numbers.sizing_parameters(program) == {"n"}
    assert np.isin([1, 2, 3], kernel_numbers.values(program)).all()
