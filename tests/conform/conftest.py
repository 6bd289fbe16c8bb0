import pytest

from vyre_conform import certification


@pytest.fixture
def few_witnesses(monkeypatch):
    """A standard certificate takes 1,000 witnesses and one random program."""
    monkeypatch.setitem(certification.STRENGTHS, "standard", certification.Strength(1000, 1, True))
