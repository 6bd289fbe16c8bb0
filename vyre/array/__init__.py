"""Array, with its operators and indexing, and `vyre.compile`."""

from vyre.array.array import Array, asarray, domain, from_dlpack, unpickled

__all__ = ["Array", "asarray", "domain", "from_dlpack", "unpickled"]
