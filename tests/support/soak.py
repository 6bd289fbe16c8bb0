"""Scripts that press on memory. Each runs in a process of its own, on the default backend."""

import mmap
import resource
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

import vyre
from vyre import ops
from vyre.engines import Matcher


def memory():
    """The bytes that the process has mapped, and those of them that are resident."""
    return [int(n) * mmap.PAGESIZE for n in Path("/proc/self/statm").read_text().split()[:2]]


@vyre.compile
def fused(x):
    return ops.collection.reduce(x * 3 ^ x)


def mixed_calls(rng, matcher, lengths):
    """Ten calls of one length: from the host and resident, eager and compiled, good and bad."""
    host = rng.integers(0, 1000, rng.integers(1, lengths) * 5, np.uint32)
    x = vyre.asarray(host)
    y = (x + x ^ 5) >> 1
    assert fused(y).item() == (lambda v: (v * 3 ^ v).sum(dtype=np.uint32))((host * 2 ^ 5) >> 1)
    kept = ops.collection.filter(ops.collection.scan(x), x < 500)
    assert kept.size == (host < 500).sum()
    assert ops.hash.crc32(host.tobytes()) == zlib.crc32(host)
    if host[0] % 16:
        with suppress(vyre.DataError):
            ops.decode.hex(host.tobytes())
    else:
        assert len(matcher.find(b"a key " * host[0])) == host[0]


def soak(calls):
    """Prints the resident bytes after each tenth of the calls.

    A tenth has as many turns as there are lengths, so the caches of plans are full by half way.
    """
    rng, matcher = np.random.default_rng(0), Matcher(["key"])
    for _ in range(10):
        for _ in range(calls // 100):
            mixed_calls(rng, matcher, calls // 100)
        print(memory()[1], flush=True)


def exhaust(room):
    """Fills the device twice over. With `room`, it has only that many bytes of address space."""
    count = room // 40 if room else 1 << 24
    x = vyre.asarray(np.arange(count, dtype=np.uint32))
    assert ops.collection.reduce(x + 1, "max").item() == count
    if room:
        resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + room,) * 2)
    for _ in range(2):
        held = []
        try:
            while True:
                held.append(x + 1)
        except vyre.VyreError as error:
            print(len(held), error)
        held.clear()
        assert ops.collection.reduce(x + 1, "max").item() == count


if __name__ == "__main__":
    {"soak": soak, "exhaust": exhaust}[sys.argv[1]](int(sys.argv[2]))
