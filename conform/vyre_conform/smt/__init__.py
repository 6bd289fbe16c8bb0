"""The IR as Z3 terms, for proofs about an op's kernel."""
