from vyre_conform.floats import canonical


def reference(a):
    return canonical(a * 2)
