"""Texts with a few slips in them."""

import re

from hypothesis import strategies as st


@st.composite
def damaged(draw, texts, pieces=()):
    """One of the texts, with some tokens dropped, or replaced by its own or by these."""
    tokens = re.findall(r"\w+|\s+|.", draw(st.sampled_from(texts)))
    others = st.sampled_from(["", *pieces, *sorted({*tokens})])
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(tokens) - 1))
        tokens[at] = draw(others) + (tokens[at] if draw(st.booleans()) else "")
    return "".join(tokens)
