"""Algebraic laws: their formulas, and how they are tested, proved and inferred."""
