"""The software arithmetic of `vyre.frontend.arithmetic`, and its proofs."""
