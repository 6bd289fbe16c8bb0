"""The error for a name of NumPy's that vyre lacks."""

from vyre.errors import LacksName

_ON_THE_HOST = (
    "write it with the functions that vyre.numpy has; or call NumPy's on the host, whose rounding "
    "may differ from one machine to another"
)
_FIXES = {
    "random": "draw from vyre.random.Generator(seed); or, for NumPy's own numbers, draw with NumPy "
    "and pass each draw to array()",
    "cbrt": "write copysign(abs(x) ** (1 / 3), x)",
    "histogram2d": "digitize() each coordinate, and count the pairs with add.at()",
    "insert": "concatenate() the part before, the new values and the part after",
    "polyfit": "write the formula: the slope of a line is cov(x, y)[0, 1] / var(x, ddof=1)",
    **dict.fromkeys(("place", "put", "putmask"), "assign to an index, as in x[mask] = values"),
    "testing": "import it from NumPy, which takes Arrays too",
    "vectorize": "write the function over whole arrays, with where() for its branches",
    **dict.fromkeys(
        ("genfromtxt", "fromfile", "frombuffer"), "call NumPy's, and pass the result to array()"
    ),
    "seterr": "leave it out: vyre never warns about a float",
    "lib": "for windows of k elements, write x[arange(len(x) - k + 1)[:, None] + arange(k)]",
}


def missing(name: str) -> AttributeError:
    """Returns the error for a name below `vyre.numpy`."""
    return LacksName(f"vyre.numpy has no {name}", _FIXES.get(name, _ON_THE_HOST))
