"""Matching literals and regexes: from patterns to automata, and running those over the data."""
