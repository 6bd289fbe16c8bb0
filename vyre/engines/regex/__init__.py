"""Matching literals and regexes: compiling patterns to automata, and running those on the data."""
