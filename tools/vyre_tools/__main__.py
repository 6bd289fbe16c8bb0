"""Lets `python -m vyre_tools` stand for the `vyre` command."""

from vyre_tools.cli import main

main()
