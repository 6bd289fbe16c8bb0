"""What kernel text means, and how its faults are reported."""

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from tests.support.specs import elementwise, faults, load, one_pass, write
from vyre.ir import Loop, Type
from vyre.ir.tree import all_nodes
from vyre_conform.cases import witnesses

SWAP = """
def f(a, b):
    a, b = b, a
    return a - b"""
PAIR = """
def two(x):
    return x + 1, x * 2
def f(a, b):
    p, q = two(a)
    r, s = two(b)
    return p * s - q * r"""
EARLY = """
def f(a, b):
    for i in range(3):
        if a > b:
            return I32(i)
        a += 1
    return -1"""
SNAPSHOT = """
def f(a, b):
    kept = (a, b)
    a += 1
    return kept[0] + a"""


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("a // b", lambda a, b: a // b if b else 0),
        ("a % b", lambda a, b: a % b if b else 0),
        ("div(a, b)", lambda a, b: int(a / b) if b else 0),
        ("mod(a, b)", lambda a, b: a - b * int(a / b) if b else 0),
        ("a << b", lambda a, b: a << b % 32),
        ("a >> U32(b)", lambda a, b: a >> b % 32),
        ("a & ~3 | 1 << 4", lambda a, b: a & ~3 | 16),
        ("-3 < a <= b", lambda a, b: -3 < a <= b),
        ("a > 0 and b > 0 or not a", lambda a, b: (a > 0 and b > 0) or not a),
        ("min(a, b, 7) + max(1, 2)", lambda a, b: min(a, b, 7) + 2),
        ("I32(mul_wide(U32(a), U32(b)) >> 32)", lambda a, b: a % 2**32 * (b % 2**32) >> 32),
        ("    (a +\n     b)", lambda a, b: a + b),
        ("rotl(a, b)", lambda a, b: a % 2**32 * (2**32 + 1) << b % 32 >> 32),
        ("rotr(a, 33)", lambda a, b: a % 2**32 * (2**32 + 1) >> 1),
        ("I32(rotl(0x80000001, 1) >> 1) + I32(rotr(1, 1) >> 31)", lambda a, b: 2),
        ("I32((1 << U64(a)) >> 32)", lambda a, b: 1 << a % 64 >> 32),
        ("def mod(a, b):\n    return a\na % b", lambda a, b: a % b if b else 0),
        (SWAP, lambda a, b: b - a),
        (PAIR, lambda a, b: (a + 1) * 2 * b - 2 * a * (b + 1)),
        (
            EARLY,
            lambda a, b: next((i for i in range(3) if Type.I32.wrap(a + i) > b), -1),
        ),
        (SNAPSHOT, lambda a, b: 2 * a + 1),
    ],
)
def test_a_kernel_means_what_python_does(tmp_path, reference, kernel, expected):
    op = load(tmp_path, elementwise(kernel, ["I32", "I32"], "I32"))
    a, b = witnesses.operands([Type.I32] * 2, 200)
    wanted = [Type.I32.wrap(expected(*pair)) for pair in zip(a.tolist(), b.tolist(), strict=True)]
    assert op(a, b).tolist() == wanted


@pytest.mark.parametrize(
    ("kernel", "type", "a", "expected"),
    [
        ("mod(a, 3)", "I32", -7, -1),
        ("mod(a - 10, a)", "I32", 3, -1),
        ("div(U32(7), 0) + a // 0 + a % 0", "U32", 7, 0),
        ("U32(0xFFFFFFFF) << 1", "U32", 0, 0xFFFFFFFE),
        ("a << 32", "U32", 5, 5),
        ("a ^ I32.min", "I32", 1, -2147483647),
        ("div(I32.min, a)", "I32", -1, -2147483648),
        ("abs(a)", "U32", 0xFFFFFFFF, 0xFFFFFFFF),
    ],
)
def test_values_that_drivers_get_wrong(tmp_path, backend, kernel, type, a, expected):
    assert load(tmp_path, elementwise(kernel, [type], type))(a) == expected


@pytest.mark.parametrize(("type", "precision"), [("F32", 24), ("BF16", 8)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_wide_bare_number_is_rounded_to_a_float_once(tmp_path, reference, type, precision, sign):
    half = 1 << (60 - precision)
    for past, rounded in [(half - 1, 0), (half, 0), (half + 1, 2 * half), (3 * half - 1, 2 * half)]:
        op = load(tmp_path, elementwise(f"I64({type}({sign * (2**60 + past)}))", ["U32"], "I64"))
        assert op(0) == sign * (2**60 + rounded)


def test_effects_happen_in_pythons_order_and_only_where_python_has_them(tmp_path, backend):
    kernel = """
def main():
    first = y[global_id] + atomic_add(y, global_id, 5) * 10 + y[global_id] * 100
    odd = x[global_id] % 2 == 1 and atomic_add(y, global_id, 1) > 0
    y[global_id] = first + y[global_id] + (atomic_add(y, global_id, 9) * 1000 if odd else 0)"""
    assert load(tmp_path, one_pass(kernel))([2, 3]).tolist() == [505, 6506]


def test_fresh_memory_and_variables_are_zero_and_out_of_bounds_is_harmless(tmp_path, backend):
    kernel = """
tile = shared(U32, 300)
own = private(U32, 2)
def main():
    found = tile[local_id] + tile[x[global_id]] + own[x[global_id]]
    found += load(x, 1 << 31, 8)[1] + x[len(x)] + y[global_id]
    for _ in range(3):
        fresh = 0
        fresh += 1
        found += fresh
    barrier()
    tile[local_id], own[0], y[len(y)] = 77, 77, 77
    y[global_id] = found + atomic_add(y, U32.max, 1)"""
    op = load(tmp_path, one_pass(kernel))
    for _ in range(2):
        same(op(np.arange(5001, dtype=np.uint32) ** 3), np.full(5001, 3, np.uint32))


def test_names_that_wgsl_or_the_frame_use_are_free_for_kernels(tmp_path, backend):
    kernel = """
def select(let, params):
    vec4 = let + params
    __x = vec4 * 2
    return __x if let else vec4
select(a, b) + select(b, a)"""
    assert load(tmp_path, elementwise(kernel))(0, 3) == 9


def test_an_op_calls_ops_by_their_python_path(tmp_path, reference):
    kernel = "primitive.math.clamp_packed(a, b) + tensor.astype(tensor.neg(I32(a)), dtype=U32)"
    needs = 'dependencies = ["primitive.math.clamp@1", "tensor.neg", "tensor.astype"]'
    assert load(tmp_path, elementwise(kernel, extra=needs))(9, 0x50002) == 2**32 - 2


@pytest.mark.parametrize(
    ("kernel", "id", "line", "column", "words"),
    [
        ("a + c", "unknown-variable", 7, 5, "'c' is not defined"),
        ("popcont(a)", "unknown-variable", 7, 1, "did you mean 'popcount'"),
        ("u32(a)", "unknown-variable", 7, 1, "did you mean 'U32'"),
        ("a + sin(b)", "unknown-variable", 7, 5, "call the op primitive.float.f32_sin or"),
        ("F80(a)", "unknown-variable", 7, 1, "use one of the types U8, I8, U16, I16, U32, I32"),
        ("lgamma(a)", "unknown-variable", 7, 1, "table of built-in functions"),
        ("a +* b", "syntax", 7, 4, "Python's syntax"),
        ("a / b", "type-mismatch", 7, 1, "use //"),
        ("a + 1j", "syntax", 7, 5, "no 1j"),
        ("a + 1.5", "type-mismatch", 7, 1, "F32 where U32"),
        ("a + 'x'", "syntax", 7, 5, "no 'x'"),
        ("__import__('os')", "unknown-variable", 7, 1, "not defined"),
        ("(lambda: a)()", "syntax", 7, 2, "no lambda"),
        ("a + I32(b)", "type-mismatch", 7, 1, "convert it with U32"),
        ("a + -1", "type-mismatch", 7, 1, "-1 is no U32"),
        ("a + (1 << 99999999999)", "type-mismatch", 7, 6, "out of range"),
        ("a and b", "type-mismatch", 7, 1, "compare it with 0"),
        ("U32(Vec2U32(a, b))", "bad-cast", 7, 1, "no cast from Vec2U32 to U32"),
        ("U32(F32(a) + 16777217)", "type-mismatch", 7, 5, "16777217 is no F32"),
        ("a + local_id", "unknown-variable", 7, 5, "elementwise kernel cannot"),
        ("primitive.math.gcd(a, b)", "undeclared-dependency", 7, 1, "dependencies"),
        ("min(a)", "bad-call", 7, 1, "got 1"),
        ("import os\na", "syntax", 7, 1, "top level"),
        ("def f(a):\n    return a", "bad-call", 7, 1, "takes 1"),
        ("def f(a, b):\n    return f(a, b)", "call-depth", 8, 12, "recursive"),
        ("def f(a, b):\n    while a:\n        pass\n    return a", "syntax", 8, 5, "has a bound"),
        ("def f(a, b):\n    if a:\n        return b", "missing-return", 7, 1, "every path"),
        (
            "def f(a, b):\n    if a:\n        c = b\n    return c",
            "unknown-variable",
            10,
            12,
            "block",
        ),
        (
            "def f(a, b):\n    for i in range(a):\n        i = 1\n    return a",
            "fixed-variable",
            9,
            9,
            "loop",
        ),
        (
            "def f(a, b):\n    for i in unroll(a):\n        pass\n    return a",
            "not-constant",
            8,
            5,
            "compile-time",
        ),
        (
            "def f(a, b):\n    for i in unroll(2):\n        break\n    return a",
            "stray-break",
            9,
            9,
            "range",
        ),
        ("def f(a, a):\n    return a", "repeated-name", 7, 1, "repeats"),
        ("N = N + 1\na + N", "unknown-variable", 7, 5, "'N'"),
    ],
)
def test_a_fault_is_reported_once_at_its_place(tmp_path, kernel, id, line, column, words):
    (fault,) = faults(tmp_path, elementwise(kernel))
    assert (fault.id, fault.at.line, fault.at.column) == (id, line, column)
    assert words in str(fault)


@pytest.mark.parametrize(
    ("body", "id", "line"),
    [
        ("if local_id == 0:\n        barrier()", "divergent-barrier", 9),
        ("if x[global_id]:\n        return\n    y[0] = group_sum(1)", "divergent-barrier", 10),
        ("x[0] = 1", "read-only", 8),
        ("y[0] = group_sum(1, width=3)", "bad-width", None),
        ("tile = shared(U32, 4)", "syntax", 8),
        ("x = 1", "shadowing", 8),
    ],
)
def test_a_fault_of_a_pass(tmp_path, body, id, line):
    (fault,) = faults(tmp_path, one_pass(f"def main():\n    {body}"))
    assert fault.id == id
    assert line in (None, fault.at.line)


def test_every_faulty_statement_is_reported_and_none_that_only_follows(tmp_path):
    kernel = "def f(a, b):\n    c = a + oops\n    d = c + 1\n    e = b + 0.5\n    return d + e"
    assert [fault.at.line for fault in faults(tmp_path, elementwise(kernel))] == [8, 10]


def test_a_fault_in_one_type_says_which(tmp_path):
    text = elementwise("popcount(a)", ["T"], "T", 'types = { T = ["U32", "I32"] }')
    (fault,) = faults(tmp_path, text)
    assert "with T = I32" in fault.problem


def test_a_fault_in_a_shared_helper_points_into_its_file(tmp_path):
    helper = write(
        tmp_path, "kernel = '''\ndef twice(x):\n    return x + y\n'''", "helpers/lab.toml"
    )
    (fault,) = faults(tmp_path, elementwise("twice(a)", extra='helpers = ["lab"]'))
    assert str(fault.at) == f"{helper}:3:16"


@pytest.mark.parametrize(
    "kernel",
    [
        "a" + " + b" * 5000,
        "(" * 300 + "a" + ")" * 300,
        "def f(a, b):\n    for i in unroll(4000):\n"
        "        for j in unroll(4000):\n            pass\n    return a",
    ],
    ids=["long", "deep", "unrolled"],
)
def test_an_enormous_kernel_is_refused(tmp_path, kernel):
    assert {fault.id for fault in faults(tmp_path, elementwise(kernel))} <= {
        "syntax",
        "too-deep",
        "too-large",
    }


def test_a_fault_that_takes_two_settings_is_found(tmp_path):
    extra = 'types = { T = ["U32", "I32"] }\nparameters = { count = { default = false } }'
    (fault,) = faults(tmp_path, elementwise("popcount(a) if count else a", ["T"], "T", extra))
    assert "with T = I32 and count = True" in fault.problem


def test_a_constant_is_set_only_to_an_integer_or_a_table(tmp_path):
    op = load(tmp_path, elementwise("a + N + TABLE[b]", extra="constants = { N = 3, TABLE = [1] }"))
    assert op.program(N=4, TABLE=(5, 6)) != op.program()
    for value in ("4", 1.5, None, 1 << 20000, (1, "2"), (-1,), (1 << 32,)):
        for name in ("N", "TABLE"):
            with pytest.raises(vyre.VyreError, match=f"{name} of lab.op is given no constant"):
                op.program(**{name: value})


def test_a_kernel_cannot_redefine_a_buffer(tmp_path):
    (fault,) = faults(tmp_path, one_pass("y = shared(U32, 4)\ndef main():\n    y[0] = 1"))
    assert (fault.id, fault.at.line) == ("repeated-name", 7)


def test_the_flag_of_a_repeat_is_one_word(tmp_path):
    text = one_pass("def main():\n    pass") + '[[passes]]\nrepeat = 2\nagain = "y"\n'
    (fault,) = faults(tmp_path, text + 'passes = [{ clear = "y" }]')
    assert "not one word" in fault.problem


@pytest.mark.parametrize("id", ["primitive.bitwise.not", "collection.scan"])
def test_an_op_as_a_pass_refuses_a_buffer_of_another_length(tmp_path, backend, id):
    text = one_pass("def main():\n    pass", f'dependencies = ["{id}"]')
    text += f'[[passes]]\nop = "{id}"\ninputs = ["x"]\noutputs = ["y"]'
    op = load(tmp_path, text.replace('like = "x"', "length = 3"))
    same(op([1, 2, 3]), vyre.ops.get(id, version=1)(np.uint32([1, 2, 3])))
    with pytest.raises(vyre.VyreError, match="y does not have the length"):
        op([1, 2])


def test_a_restriction_refuses_a_call_and_may_not_refuse_the_defaults(tmp_path, reference):
    def spec(condition):
        table = (
            f"[[restrictions]]\ncondition = '{condition}'\nproblem = 'too wide'\nfix = 'narrow it'"
        )
        return elementwise("a", ["T"], "T", f"types = {{ T = ['U32', 'U64'] }}\n{table}")

    op = load(tmp_path, spec("T.size == 4"))
    assert op(np.uint32(7)) == 7
    with pytest.raises(vyre.VyreError, match="too wide"):
        op(np.uint64(7))
    assert [each.id for each in faults(tmp_path, spec("T.size == 8"))] == ["restriction"]
    assert [(each.id, each.at.line) for each in faults(tmp_path, spec("len(a) > 0"))] == [
        ("unknown-variable", 11)
    ]


@pytest.mark.parametrize(("count", "loops"), [(4, 0), (5, 1)])
def test_unroll_becomes_a_loop_past_its_limit(tmp_path, reference, count, loops):
    kernel = (
        f"def f(a, b):\n    for k in unroll({count}, up_to=4):\n        a += b * k\n    return a"
    )
    op = load(tmp_path, elementwise(kernel))
    assert op(1, 10) == 1 + 10 * sum(range(count))
    assert sum(isinstance(node, Loop) for node in all_nodes(op.program())) == loops
