"""Sweeps that `make test` samples, and that `make test-full` runs whole."""

import pytest
from hypothesis import settings


def examples(count):
    """Makes Hypothesis try this many examples in its profile "full", and 30% of them otherwise."""
    return settings(max_examples=max(count * settings().max_examples // 100, 10))


def slow(*values, **options):
    """Returns parameters of a test that only `make test-full` runs."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)
