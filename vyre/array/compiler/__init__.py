"""vyre.compile: traces a function of ops into a graph, and runs that graph as a fused plan."""

from vyre.array.compiler.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
