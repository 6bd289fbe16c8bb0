"""Each version of Python stores small numbers in its own way."""

from vyre.array.compiler.bytecode import mentions


def test_every_number_in_a_function_and_in_its_nested_code_is_a_literal():
    def function(x):
        return x // 7 + x * -1 + 0.5 + sum(x + 1000 for _ in x) + (lambda: 3)()

    assert {7, -1, 0.5, 1000, 3} <= set(mentions(function.__code__).literals)
