"""Ordinary bugs that no fixed list of cases shows are found, and reported with a small case."""

import numpy as np
import pytest

from tests.conftest import open_backend
from tests.support.specs import HEAD, elementwise, load, one_pass, write
from vyre import files
from vyre_conform.cases import goldens, kernel_numbers
from vyre_conform.library import Library
from vyre_conform.parity import check_cases, check_parity
from vyre_conform.search import screening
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
PAIR = SEEDED.replace("{ seed", "{ step = { type = 'U32', default = 0 }, seed")
LIMITED = '[[requirements]]\ncondition = "seed <= 200"\nproblem = "it is large"\nfix = "lower it"'
BOTH_LIMITED = LIMITED.replace("seed <= 200", "seed > 0")
ESCAPES = f"""{HEAD}archetype = "hash-bytes-to-u32"
kernel = '''
def main():
    if data[global_id] == 92:
        if data[global_id + 1] != 120 or data[global_id + 2] < 200:
            fail(BAD, global_id)
        atomic_add(escapes, 0, 1)
'''
errors.BAD = {{ problem = "an escape is bad", fix = "correct it" }}
passes = [{{ kernel = "main", groups = "ceil_div(len(data), group_size)" }}]
examples = [{{ inputs = [[1, 92, 120, 255]], output = 1 }}]
[signature]
inputs = [{{ name = "data", type = "Bytes" }}]
output = {{ name = "escapes", type = "U32" }}
"""
UNESCAPED = """from vyre_conform import Refused
def reference(data):
    padded, (starts,) = np.append(data, [0, 0]), (data == 92).nonzero()
    last = padded[starts + 2]
    bad = starts[(padded[starts + 1] != 120) | (last < 200) | (last == 237)]
    return Refused(int(bad[0])) if len(bad) else len(starts)"""
DECIMAL = f"""{HEAD}archetype = "collection"
kernel = '''
def main():
    total = U64(0)
    for i in range(min(len(data), 11)):
        total = 10 * total + U64(data[i] - 48) if data[i] - 48 < 10 else 1 << 40
    if len(data) - 1 > 9 or total > 1 << 31:
        fail(BAD, 0)
    value[0] = U8(total)
'''
workgroup_size = 1
workgroup_sizes = [1]
errors.BAD = {{ problem = "it is no number", fix = "correct it" }}
passes = [{{ kernel = "main", groups = "1" }}]
examples = [{{ inputs = ["12"], output = [12] }}]
[signature]
inputs = [{{ name = "data", type = "Bytes" }}]
output = {{ name = "value", type = "U8", length = "1" }}
"""
INTEGER = """from vyre_conform import Refused
def reference(data):
    fits = (text := data.tobytes()).isdigit() and len(text) <= 10 and int(text) < 2**31
    return int(text) % 256 if fits else Refused(0)"""
SEARCH = f"""{HEAD}archetype = "collection"
kernel = '''
def main():
    hit = global_id + len(needle) <= len(text) and local_id + len(needle) < group_size + 19
    for k in range(len(needle)):
        hit = hit and text[global_id + k] == needle[k]
    y[global_id] = U8(hit)
'''
requirements = [{{ condition = "len(needle) <= 20", problem = "it is long", fix = "cut it" }}]
passes = [{{ kernel = "main", groups = "ceil_div(len(text), group_size)" }}]
[signature]
inputs = [{{ name = "text", type = "U32" }}, {{ name = "needle", type = "U32" }}]
output = {{ name = "y", type = "U8", like = "text" }}
"""
FOUND = """def reference(text, needle):
    return [text[k : k + 20].tobytes().startswith(needle.tobytes()) for k in range(len(text))]"""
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
    "a requirement's limit": (
        one_pass(COPY + " + U32(U8(seed + 56)) // 2", SEEDED, LIMITED),
        "def reference(x, seed):\n    return x + (seed + 56) // 2",
        "with seed = 200",
    ),
    "the greatest remainder": (
        one_pass("def main():\n    y[global_id] = (x[global_id] + 7654321) % 1000003 + 1"),
        "def reference(x):\n    return ((x + np.uint32(7654321)).astype(int) + 1) % 1000003",
        "gives 1000003 instead of 0",
    ),
    "a check that a parser lacks": (ESCAPES, UNESCAPED, "(3 elements: [92, 120, 237])"),
    "a numeral": (DECIMAL, INTEGER, f"(10 elements: {[*b'2147483648']})"),
    "the longest needle": (SEARCH, FOUND, "gives 0 instead of 1"),
}
SCREENED = {
    "a large parameter in an index": (
        one_pass("def main():\n    y[global_id] = x[global_id + seed * 3 % 7]", SEEDED),
        "def reference(x, seed):\n    return np.append(x, [0] * 7)[seed * 3 % 7 :][: len(x)]",
        "with seed = 14",
    ),
    "two parameters at once": (
        one_pass(COPY + " + (seed - 1 + step) // 2", PAIR, BOTH_LIMITED),
        "def reference(x, seed, step):\n    return x + np.uint32((seed - 1 + step) // 2)",
        "with step = ",
    ),
    "a long input": (
        one_pass(COPY + " + global_id * 1000 // 999"),
        "def reference(x):\n    return x + np.arange(len(x)) * 1000 // 999",
        "at y[4294968]",
    ),
}


@pytest.fixture
def subject_of(tmp_path):
    def make(spec, reference):
        write(tmp_path, f"import numpy as np\n{reference}", "references/lab/op.py")
        op, library = load(tmp_path / "specs", spec), Library.beside(tmp_path / "specs")
        files.write(goldens.missing_files(op, library))
        return with_reaching_cases(Subject(op, library))

    return make


@pytest.fixture
def mismatches(subject_of):
    def check(spec, reference):
        subject = subject_of(spec, reference)
        found = check_parity(open_backend("cpu"), subject, swept=subject.forms).mismatches
        return [each.message for each in found]

    return check


@pytest.mark.parametrize(("spec", "reference", "words"), BUGS.values(), ids=BUGS)
def test_a_bug_is_found_and_shrunk(mismatches, spec, reference, words):
    (message,) = mismatches(spec, reference)
    assert words in message


@pytest.mark.slow_for("a long input")
@pytest.mark.parametrize(("spec", "reference", "words"), SCREENED.values(), ids=SCREENED)
def test_the_screening_finds_what_the_sweeps_leave(subject_of, monkeypatch, spec, reference, words):
    monkeypatch.setattr(screening, "process_time", lambda: 0)
    subject = subject_of(spec, reference)
    (found,) = check_cases(open_backend("cpu"), subject, screening.screen(subject)).mismatches
    assert words in found.message


@pytest.mark.parametrize("tables", ["", LIMITED.replace("seed <= 200", "len(x) <= 4")])
def test_a_parameter_that_bounds_a_loop_stays_small_in_the_screening(subject_of, tables):
    kernel = "def main():\n    for _ in range(seed):\n        y[global_id] += x[global_id]"
    reference = "def reference(x, seed):\n    return sum((x for _ in range(seed)), 0 * x)"
    assert screening.screen(subject_of(one_pass(kernel, SEEDED, tables), reference), 0.3) == []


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
