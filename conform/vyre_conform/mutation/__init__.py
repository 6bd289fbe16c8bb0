"""Mutation testing: small changes to a kernel, which the op's cases must detect."""
