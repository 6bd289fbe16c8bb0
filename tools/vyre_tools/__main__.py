"""Makes `python -m vyre_tools` run the `vyre` command."""

from vyre_tools.cli import main

main()
