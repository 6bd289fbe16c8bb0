"""The error for a name of NumPy's that vyre lacks."""

from vyre.errors import LacksName

_ON_THE_HOST = (
    "write it with the functions that vyre.numpy has; or call NumPy's on the host, whose rounding "
    "may differ from one machine to another"
)
_FIXES = {
    "random": "draw from vyre.random.Generator(seed); or, for NumPy's own numbers, draw with NumPy "
    "and pass each draw to asarray()",
    "r_": "use concatenate()",
    "c_": "use column_stack()",
    "mgrid": "use meshgrid()",
    "testing": "import it from NumPy, which takes Arrays too",
    "vectorize": "write the function over whole arrays, with where() for its branches",
    **dict.fromkeys(
        "load loadtxt genfromtxt fromfile frombuffer".split(),
        "call NumPy's, and pass the result to asarray()",
    ),
    **dict.fromkeys(
        "save savez savez_compressed savetxt set_printoptions".split(),
        "call NumPy's, which applies to Arrays too",
    ),
    "seterr": "leave it out: vyre never warns about a float",
    "lib": "for windows of k elements, write x[arange(len(x) - k + 1)[:, None] + arange(k)]",
}


def missing(name: str) -> AttributeError:
    """Returns the error for a name below `vyre.numpy`."""
    return LacksName(f"vyre.numpy has no {name}", _FIXES.get(name, _ON_THE_HOST))
