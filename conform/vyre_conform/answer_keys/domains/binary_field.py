"""Long multiplication and division of polynomials, in Python's integers."""


def element(x: int, polynomial: int) -> int:
    rest = abs(x)
    while rest.bit_length() >= polynomial.bit_length():
        rest ^= polynomial << rest.bit_length() - polynomial.bit_length()
    return rest


def add(a: int, b: int, polynomial: int) -> int:
    return a ^ b


def sub(a: int, b: int, polynomial: int) -> int:
    return a ^ b


def neg(a: int, polynomial: int) -> int:
    return a


def mul(a: int, b: int, polynomial: int) -> int:
    product = 0
    while b:
        lowest = b & -b
        product, b = product ^ a * lowest, b ^ lowest
    return element(product, polynomial)


def div(a: int, b: int, polynomial: int) -> int:
    # Euclid's algorithm from the high end. Each remainder is b times the factor beside it.
    (rest, factor), (other, other_factor) = (b, 1), (polynomial, 0)
    while rest > 1:
        if rest.bit_length() < other.bit_length():
            rest, factor, other, other_factor = other, other_factor, rest, factor
        shift = rest.bit_length() - other.bit_length()
        rest, factor = rest ^ other << shift, factor ^ other_factor << shift
    return mul(a, factor, polynomial) if b else 0
