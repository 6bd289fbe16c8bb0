"""An op's `meaning`: reading it, computing it, and proving the kernel equal to it."""
