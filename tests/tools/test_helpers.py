"""Helpers with buffers and passes, and the keys for batches and windows."""

import pytest

from tests.support.specs import faults, load, one_pass, write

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
        ("[[passes]]", '[[passes]]\nhelper = "records"\n[[passes]]', "no helper with passes"),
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
