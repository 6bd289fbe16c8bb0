"""The generator's floats are NumPy's, and its other draws have their distributions."""

import numpy as np
import pytest
from scipy import stats

import vyre
from vyre.random import Generator

KEY = (1 << 100) + 12345


def test_random_is_numpys_philox_through_a_sequence_of_draws(device):
    ours, theirs = Generator(KEY), np.random.Generator(np.random.Philox(key=KEY))
    for shape, dtype in zip((5, 3, (2, 3), 0, 4, 1, 1001), "dfdfffd", strict=True):
        assert bytes(ours.random(shape, dtype)) == theirs.random(shape, dtype).tobytes()


def draws(rng):
    return rng.integers(-3, 4, 4000), rng.normal(2, 3, 4000, "float32"), rng.permutation(4000)


def test_the_other_draws_have_their_distributions():
    integers, normal, order = (each.numpy() for each in draws(Generator(KEY)))
    values, counts = np.unique(integers, return_counts=True)
    assert values.tolist() == [*range(-3, 4)]
    assert stats.chisquare(counts).pvalue > 0.01
    assert stats.kstest(normal, stats.norm(2, 3).cdf).pvalue > 0.01
    assert sorted(order) == [*range(4000)]
    assert stats.spearmanr(order, range(4000)).pvalue > 0.01


def test_the_other_draws_are_the_same_on_every_device(lavapipe):
    with vyre.use("cpu"):
        expected = [*map(bytes, draws(Generator(KEY)))]
    assert [*map(bytes, draws(Generator(KEY)))] == expected


def test_an_integer_is_the_range_scaled_by_a_fraction_of_128_bits():
    low, count = -(1 << 62), 3 << 62
    words = np.random.Philox(key=KEY).random_raw(200).reshape(-1, 2).tolist()
    expected = [low + ((high << 64 | fine) * count >> 128) for high, fine in words]
    assert Generator(KEY).integers(low, low + count, size=100).tolist() == expected


def test_each_call_of_a_compiled_function_draws_anew():
    rng, plain = Generator(1), Generator(1)
    noisy = vyre.compile(lambda x: x + rng.random(x.shape))
    for _ in range(3):
        assert noisy(vyre.zeros(3)).tolist() == plain.random(3).tolist()


@pytest.mark.parametrize(
    "call",
    [lambda: Generator(-1), lambda: Generator(1).integers(3, 3), lambda: Generator(1).random(-1)],
)
def test_a_bad_argument_is_refused(call):
    with pytest.raises(ValueError, match="Fix: "):
        call()


def test_uniform_draws_are_numpys(reference):
    ours, theirs = vyre.random.Generator(3), np.random.Generator(np.random.Philox(key=3))
    for arguments in ((), (-2, 0.3, (2, 5)), ([0, 1], 7.1)):
        assert ours.uniform(*arguments).tolist() == np.asarray(theirs.uniform(*arguments)).tolist()


def test_exponentials_choices_and_shuffles_have_their_distributions(reference):
    rng, count = vyre.random.Generator(4), 4000
    assert stats.kstest(rng.exponential(3, count).numpy(), "expon", (0, 3)).pvalue > 0.01
    assert stats.kstest(rng.standard_normal(count).numpy(), "norm").pvalue > 0.01
    picked = rng.choice([5, 6, 7, 8], count, p=[0.1, 0, 0.6, 0.3]).numpy()
    values, counts = np.unique(picked, return_counts=True)
    assert values.tolist() == [5, 7, 8]
    assert stats.chisquare(counts, np.array([0.1, 0.6, 0.3]) * count).pvalue > 0.01
    assert {*rng.choice(3, (5, 10)).numpy().flat} == {0, 1, 2}
    assert sorted(rng.choice(9, 9, replace=False).tolist()) == [*range(9)]
    rng.shuffle(x := vyre.arange(20))
    assert x.tolist() != sorted(x.tolist()) == [*range(20)]


@pytest.mark.parametrize(
    "named", [{"p": [0.5, 0.6]}, {"p": [2, -1]}, {"p": [1]}, {"size": 3, "replace": False}]
)
def test_an_impossible_choice_is_refused(reference, named):
    with pytest.raises(ValueError, match="Fix: "):
        vyre.random.Generator(0).choice(2, **named)
