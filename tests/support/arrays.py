"""Seeded data, and comparing it strictly."""

import numpy as np


def random_array(dtype, shape, seed=0):
    count = int(np.prod(shape))
    if dtype == np.bool:
        return random_array(np.uint8, shape, seed) > 127
    words = np.random.default_rng(seed).integers(
        0, 1 << 64, count * np.dtype(dtype).itemsize // 16 * 2 + 2, np.uint64
    )
    return words.view(dtype)[:count].reshape(shape)


def same(actual, expected):
    """The same values, shape and type."""
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def around(*sizes):
    """0, 1, and one below, at and above each size."""
    return sorted({0, 1, *(size + step for size in sizes for step in (-1, 0, 1))})


def same_bits(actual, expected):
    """Stricter than `same` for floats: the sign of a zero counts, and so does a NaN's payload."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.dtype == expected.dtype
    for ours, theirs in ((actual.real, expected.real), (actual.imag, expected.imag)):
        same(ours.view(f"u{ours.itemsize}"), theirs.view(f"u{ours.itemsize}"))
