"""The `vyre` command: the spec loader, the generator and the benchmark."""
