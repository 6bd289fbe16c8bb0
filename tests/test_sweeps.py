"""`make test` leaves out only the cases that repeat others, and `make test-full` runs them."""

from itertools import product

from tests.support.specs import ROOT, python
from tests.support.sweeps import covering

CONFTEST = """
import pytest
from tests.support.sweeps import mark_interpreted_twins, mark_repetitions

@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    mark_repetitions(items, ["lavapipe", "opengl"], {"opengl": []})
    mark_interpreted_twins(items)
"""
TESTS = """
import pytest

@pytest.mark.sampled
@pytest.mark.parametrize("op", "abc")
@pytest.mark.parametrize("type", "xy")
@pytest.mark.parametrize("kind", ["reference", "lavapipe", "opengl"])
def test_it(kind, type, op): ...
"""


def test_a_covering_grows_with_the_longest_axis_and_not_with_the_product():
    sets = {f"{op} {type}": {op, type} for op, type in product(range(40), "abcdefghijklmn")}
    chosen = covering(sets)
    assert len(chosen) == 40
    assert set().union(*map(sets.get, chosen)) == {*range(40), *"abcdefghijklmn"}


def test_every_value_reaches_a_device_and_every_combination_runs_once(tmp_path):
    (tmp_path / "conftest.py").write_text(f"import sys; sys.path.append({str(ROOT)!r})\n{CONFTEST}")
    (tmp_path / "test_it.py").write_text(TESTS)
    listed = python("-m", "pytest", "--collect-only", "-qm", "not slow", cwd=tmp_path).stdout
    cases = [line[:-1].split("[")[1].split("-") for line in listed.split() if "::test_it[" in line]
    on_devices = [each for each in cases if each[0] != "reference"]
    assert sorted(each[1:] for each in cases) == [[*each] for each in product("xy", "abc")]
    assert len(on_devices) == 3
    assert {value for each in on_devices for value in each} == {"lavapipe", *"abcxy"}
