import pytest

from vyre_conform.certification import grading


@pytest.fixture
def few_witnesses(monkeypatch):
    """A standard certificate takes 1,000 witnesses and one random program."""
    monkeypatch.setitem(grading.STRENGTHS, "standard", grading.Strength(1000, 1, True))
