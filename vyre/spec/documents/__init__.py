"""Reads hand-written TOML files in any encoding, validates them, and reports faults by line."""
