"""Exact rational arithmetic."""

from vyre_conform.floats import exact_fma

reference = exact_fma
