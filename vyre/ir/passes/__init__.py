"""Rewrites of a program, each in a file of its own."""
