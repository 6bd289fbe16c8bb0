"""Two parties multiply matrices that neither of them sees, with Beaver's triples modulo 2^64.

A secret is split into two shares that add up to it, and each share alone is uniformly random. The
arithmetic must wrap exactly, so floats cannot do it. All three roles run in this one process.
"""

import secrets

import numpy as np

import vyre

Shares = tuple[vyre.Array, vyre.Array]


def noise(rows: int, columns: int) -> vyre.Array:
    """A uniformly random matrix."""
    words = np.frombuffer(secrets.token_bytes(8 * rows * columns), np.int64)
    return vyre.asarray(words.reshape(rows, columns))


def split(secret: vyre.Array) -> Shares:
    """A share for each party."""
    mask = noise(*secret.shape)
    return mask, secret - mask


def multiply(x: Shares, y: Shares) -> Shares:
    """Shares of x @ y."""
    # A dealer, who sees no data, hands out shares of random a and b, and of their product.
    whole_a, whole_b = noise(*x[0].shape), noise(*y[0].shape)
    a, b, c = split(whole_a), split(whole_b), split(whole_a @ whole_b)
    # The parties publish x - a and y - b, which say nothing of x and y.
    d = (x[0] - a[0]) + (x[1] - a[1])
    e = (y[0] - b[0]) + (y[1] - b[1])
    return c[0] + d @ (b[0] + e) + a[0] @ e, c[1] + d @ b[1] + a[1] @ e


if __name__ == "__main__":
    x, y = np.random.default_rng(0).integers(-1000, 1000, (2, 96, 96))
    first, second = multiply(split(vyre.asarray(x)), split(vyre.asarray(y)))
    print("a share:    ", first[0, :3].numpy())
    print("the product:", (first + second)[0, :3].numpy())
    assert np.array_equal(first + second, x @ y)
