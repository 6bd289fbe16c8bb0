"""Calling an op: from its arguments to a node of a graph, or to a plan that runs at once."""
