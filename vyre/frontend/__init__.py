"""The kernel language: from an op's definition to an IR program. docs/kernels.md describes it."""
