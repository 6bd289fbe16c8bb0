"""Backends, which run programs: their protocols, the built-in ones, and selecting one."""
