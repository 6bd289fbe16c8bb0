"""What the optimiser removes. test_random_programs.py shows that it keeps every result."""

from collections import Counter

import pytest

from tests.support.specs import load, one_pass
from vyre import ir
from vyre.ir.tree import all_nodes


@pytest.fixture
def census(tmp_path):
    def count(*lines, helpers=""):
        kernel = f"{helpers}\ndef main():\n" + "".join(f"    {line}\n" for line in lines)
        program = ir.optimise(load(tmp_path, one_pass(kernel)).program())
        assert ir.validate(program) == []
        return Counter(getattr(node, "op", type(node).__name__) for node in all_nodes(program))

    return count


def test_a_call_with_constants_is_inlined_and_folded(census):
    found = census("y[0] = square(U32(7)) + x[0] * 0", helpers="def square(v):\n    return v * v")
    assert found == {"Store": 1, "Literal": 2}


def test_a_small_helper_is_inlined_and_a_large_one_is_kept(census):
    helpers = "def small(v):\n    return v * v\ndef large(v):\n    return v" + " * 3 ^ v" * 9
    found = census("y[0] = small(x[0]) + small(x[1]) + large(x[0]) + large(x[1])", helpers=helpers)
    assert found["Call"] == 2


def test_common_subexpressions_are_computed_once(census):
    found = census("y[0] = (x[local_id] * 5) ^ (5 * x[local_id] >> 3)", "y[1] = x[local_id] * 5")
    assert (found["mul"], found["Load"]) == (1, 1)


def test_loads_of_memory_that_changes_are_not_shared(census):
    assert census("before = y[0]", "y[0] = 1", "y[1] = y[0] + before")["Load"] == 2


def test_dead_code_goes_and_effects_stay(census):
    found = census(
        "unused = x[0] * 3", "for i in range(9):", "    unused2 = i", "old = atomic_or(y, 0, 1)"
    )
    assert found == {"Effect": 1, "or": 1, "Literal": 2}
