"""One expression gives NumPy's values, type and shape under NumPy and under `vyre.numpy`."""

import inspect
import re
import warnings
from pathlib import Path

import numpy
import pytest

import vyre
import vyre.numpy
from tests.support.specs import ROOT

RNG = numpy.random.default_rng(0)
GIVEN = {
    "v": RNG.normal(size=7),
    "m": RNG.normal(size=(4, 7)),
    "t": RNG.normal(size=(2, 3, 4)),
    "f": RNG.normal(size=(4, 7)).astype("float32"),
    "k": numpy.array([3, 0, 3, 1, 6, 3, 0]),
    "z": RNG.normal(size=7) + 1j * RNG.normal(size=7),
    "n": numpy.array([[1, numpy.nan, 3, -2], [numpy.nan, 5, numpy.nan, 1], [2, 2, 0.5, 7]]),
    "odd": numpy.array([numpy.inf, -numpy.inf, numpy.nan, 1, 1e-9, 0]),
}


def lines_of(name):
    return Path(__file__).with_name(name).read_text().splitlines()


CASES = lines_of("expressions.txt")
FILES = "".join(lines_of("test_files.py"))


def evaluated(case, np, convert):
    """Runs the statements before the last semicolon, and returns the expression after it."""
    names = {"np": np} | {name: convert(each) for name, each in GIVEN.items()}
    statements, _, expression = case.rpartition("; ")
    exec(statements, names)
    return eval(expression, names)


def expected(case):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return evaluated(case, numpy, numpy.copy)


def assert_agrees(ours, theirs):
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_agrees(*pair)
    elif isinstance(theirs, numpy.ndarray | numpy.generic):
        assert type(ours) is vyre.Array
        assert vyre.numpy.isscalar(ours) == isinstance(theirs, numpy.generic)
        tolerance = 8 * numpy.finfo(theirs.dtype).eps if theirs.dtype.kind in "fc" else 0
        numpy.testing.assert_allclose(ours.numpy(), theirs, tolerance, tolerance, strict=True)
    else:
        assert ours == theirs


@pytest.mark.parametrize("case", CASES)
def test_an_expression_gives_what_numpy_gives(reference, case):
    assert_agrees(evaluated(case, vyre.numpy, vyre.asarray), expected(case))


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [each for each in CASES if not re.search(r"np.asarray\((m|least)", each)]
)
def test_numpys_own_functions_agree_on_arrays(reference, case):
    """They must reach vyre's functions or download. Its asarray copies an Array."""
    if re.search(r"out=|\.at\(", case):
        with pytest.raises(ValueError, match="NumPy cannot write"):
            evaluated(case, numpy, vyre.asarray)
        return
    ours, theirs = evaluated(case, numpy, vyre.asarray), expected(case)
    for a, b in zip(
        *(x if isinstance(x, tuple | list) else [x] for x in (ours, theirs)), strict=True
    ):
        if isinstance(b, numpy.ndarray | numpy.generic):
            assert_agrees(vyre.asarray(a)[()], b[()])


def test_each_name_is_numpys_and_takes_its_arguments_in_numpys_order():
    for name in vyre.numpy.__all__:
        ours, theirs = getattr(vyre.numpy, name), getattr(numpy, name)
        if isinstance(theirs, numpy.ufunc) and hasattr(ours, "nin"):
            assert ours.nin == theirs.nin
        elif inspect.isfunction(ours) and ours.__module__.startswith("vyre.numpy"):
            assert re.search(rf"np\.{name}\b", "".join(CASES) + FILES), name
            own, usual = (inspect.signature(each).parameters for each in (ours, theirs))
            if not any(
                each.kind is each.VAR_POSITIONAL for each in usual.values()
            ) and name not in ("arange", "errstate"):
                for mine, other in zip(own.values(), usual.values(), strict=False):
                    by_place = (
                        mine.kind is mine.POSITIONAL_ONLY or other.kind is other.POSITIONAL_ONLY
                    )
                    is_named = mine.kind is mine.KEYWORD_ONLY and (
                        mine.name in usual or name == "pad"
                    )
                    assert (
                        mine.name == other.name
                        or by_place
                        or is_named
                        or mine.kind is mine.VAR_KEYWORD
                    ), (name, mine)


def test_the_manual_lists_every_name():
    listed = {*re.findall(r"\w+", (ROOT / "docs/reference-numpy.md").read_text())}
    assert {*vyre.numpy.__all__} - listed == set()


@pytest.mark.parametrize("case", lines_of("refused.txt"))
def test_what_vyre_lacks_or_numpy_refuses_is_an_error_with_a_fix(reference, case):
    with pytest.raises(vyre.VyreError, match="Fix: "):
        evaluated(f"import vyre as xp; {case}", vyre.numpy, vyre.asarray)


def test_each_attribute_of_an_ndarray_is_there_or_says_what_to_do():
    public = {name for name in dir(numpy.ndarray) if not name.startswith("_")}
    assert public - {*dir(vyre.Array)} <= {"itemset", "newbyteorder", "ptp", "tostring"}


@pytest.mark.parametrize(
    "function",
    [
        lambda np, x: np.median(x, 0) + np.percentile(x, 30, axis=0),
        lambda np, x: np.einsum("ij,kj->ik", x, x).trace() * np.linalg.norm(np.pad(x, 1, "edge")),
        lambda np, x: np.add(x, x.round(1), out=x.copy()),
    ],
)
def test_a_compiled_function_gives_the_same_bits(reference, function):
    x, compiled = vyre.asarray(GIVEN["m"]), vyre.compile(lambda x: function(vyre.numpy, x))
    assert compiled(x).tobytes() == function(vyre.numpy, x).tobytes()
    assert compiled.plan(x)


@pytest.mark.parametrize("call", [lambda f: f, vyre.compile])
def test_an_in_place_operator_changes_an_array_and_leaves_a_scalar(reference, call):
    @call
    def increased(t):
        t += 1
        return t

    @call
    def twice(x):
        first = total = x.sum()
        total += first
        return first, total

    scalar, array = vyre.asarray([2]).sum(), vyre.asarray(2)
    assert [increased(scalar).item(), increased(array).item()] == [3, 3]
    assert [scalar.item(), array.item()] == [2, 3]
    assert [*map(int, twice(vyre.asarray([2])))] == [2, 4]


def test_a_compiled_function_tells_scalars_from_arrays_as_the_eager_one_does(reference):
    def function(t):
        view = t[None]
        view += 1
        return t.copy(), t.astype(float), t + 1, vyre.zeros(()), vyre.numpy.sum([]), view

    def observed(call):
        given = vyre.asarray([2]).sum(), vyre.asarray(2), vyre.asarray([2])[0, ...]
        return [(vyre.numpy.isscalar(x), repr(x)) for t in given * 2 for x in (*call(t), t)]

    assert observed(compiled := vyre.compile(function)) == observed(function)
    assert compiled.plan(vyre.asarray(2))
    assert vyre.compile(vyre.numpy.sum)([]).dtype == numpy.float64


def test_a_compiled_function_writes_through_a_diagonal(reference):
    @vyre.compile
    def cleared(x):
        vyre.numpy.fill_diagonal(x[:, 1:], 0)
        return x.diagonal(1), x.trace()

    for turned in (lambda x: x, lambda x: x.T):
        ours, theirs = vyre.asarray(GIVEN["m"]), GIVEN["m"].copy()
        diagonal, trace = cleared(turned(ours))
        numpy.fill_diagonal(turned(theirs)[:, 1:], 0)
        assert_agrees(trace, theirs.trace())
        ours += 1
        assert_agrees((ours, diagonal), (theirs + 1, turned(theirs + 1).diagonal(1)))


def test_a_scalar_is_written_by_index_as_the_standard_allows(reference):
    total = vyre.asarray([2, 3]).sum()
    total[total > 0] = 1
    assert total.item() == 1
