"""print and assert work on the interpreter, and are nothing on any other backend."""

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from tests.support.specs import elementwise, faults, load, one_pass
from vyre import ir, ops
from vyre.backends.reference.checking import CheckingBackend, Hazard

SHARE = """\
def share(a, b):
    assert b != 0, f"nobody shares {a}"
    print("share of", a)
    return a // b
"""
IN_A_PASS = """\
def main():
    if global_id < len(x):
        for k in range(2):
            print(k, x[global_id])
        assert x[global_id] < 50
    y[global_id] = x[global_id]"""


def u32(*values):
    return np.array(values, np.uint32)


def printed(capsys):
    return [line.partition(", ")[2] for line in capsys.readouterr().out.splitlines()]


def test_an_elementwise_kernel_prints_for_each_element_in_order(tmp_path, reference, capsys):
    op = load(tmp_path, elementwise(SHARE))
    same(op(u32(9, 8, 7, 6, 5), 2), u32(4, 4, 3, 3, 2))
    lines = [f"lab.op@1, line 3 of kernel, element {k}: share of {9 - k}\n" for k in range(5)]
    assert capsys.readouterr().out == "".join(lines)


def test_a_pass_prints_for_each_invocation_that_gets_there(tmp_path, reference, capsys):
    load(tmp_path, one_pass(IN_A_PASS))(u32(7, 9))
    assert printed(capsys) == [
        f"line 4 of kernel, invocation {lane} of main: {k} {value}"
        for lane, value in enumerate((7, 9))
        for k in range(2)
    ]


def test_the_first_hundred_lines_are_printed_and_the_rest_counted(tmp_path, reference, capsys):
    load(tmp_path, elementwise(SHARE))(np.arange(200_000, dtype=np.uint32), 1)
    *lines, note = capsys.readouterr().out.splitlines()
    assert [int(line.split()[-1]) for line in lines] == [*range(100)]
    assert "199,900 more" in note


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("-I64(a), a > 2, F32(a) / 10, F16(a), BF16(a)", "-3 True 0.3 3.0 3"),
        ("(a, (b,), 1 << 70), T, True, 0.5", f"(3, (255,), {1 << 70}) U32 True 0.5"),
        ('f"{a=} {b:#06x} {F64(a):.2f} {(a, 10):x} {{}}"', "a=3 0x00ff 3.00 (3, a) {}"),
        ("Vec2U32(a, b), [a + k for k in unroll(2)]", "(3, 255) (3, 4)"),
        ("", ""),
    ],
)
def test_values_are_shown_as_python_shows_them(tmp_path, reference, capsys, arguments, text):
    kernel = f"T = U32\ndef f(a, b):\n    print({arguments})\n    return a"
    load(tmp_path, elementwise(kernel))(3, 255)
    assert printed(capsys) == [f"line 3 of kernel, element 0: {text}"]


def test_a_failed_assertion_names_its_line_element_and_message(tmp_path, reference):
    with pytest.raises(vyre.VyreError) as caught:
        load(tmp_path, elementwise(SHARE))(u32(1, 2, 3, 4, 5, 6), u32(1, 1, 1, 1, 1, 0))
    assert str(caught.value).startswith(
        "lab.op@1, line 2 of kernel, element 5: `assert b != 0` fails: nobody shares 6. Fix: "
    )


def test_what_was_printed_before_a_failed_assertion_is_shown(tmp_path, reference, capsys):
    with pytest.raises(vyre.VyreError, match=r"invocation 1 of main: `assert x\[global_id\] < 50`"):
        load(tmp_path, one_pass(IN_A_PASS))(u32(7, 50))
    assert len(printed(capsys)) == 4


@pytest.mark.parametrize(
    "result",
    [
        "share(a, b) if b else 0",
        "0 if b == 0 else pair(a, b)[1]",
        "(share(a, b) if a else 0) if b else 0",
        "a // b if b != 0 and share(a, b) > 0 else 0",
        "0 if b == 0 or share(a, b) == 0 else a // b",
    ],
)
def test_what_python_would_skip_is_silent(tmp_path, reference, capsys, result):
    pair = "def pair(a, b):\n    assert b\n    return a, share(a, b)\n"
    op = load(tmp_path, elementwise(SHARE + pair + result))
    same(op(u32(8, 5, 6), u32(2, 0, 3)), u32(4, 0, 2))
    assert [line.split()[-1] for line in printed(capsys)] == ["8", "6"]


def test_a_call_asserts_once_however_its_value_is_used(tmp_path, reference, capsys):
    kernel = SHARE + "def f(a, b):\n    share(1, b)\n    return ceil_div(share(a, b), 2)"
    assert load(tmp_path, elementwise(kernel))(9, 3) == 2
    assert [line.split()[-1] for line in printed(capsys)] == ["1", "9"]


def test_a_fused_chain_asserts_only_for_real_elements(tmp_path, reference, capsys):
    op, x = load(tmp_path, elementwise(SHARE)), vyre.asarray(u32(1, 2, 3, 4, 5))
    for function in (lambda x: op(x + 6, x) ^ 1, lambda x: ops.collection.reduce(op(x + 6, x))):
        compiled = vyre.compile(function)
        assert "step 2" not in compiled.plan(x).explain()
        assert compiled(x).tolist() == function(x).tolist()
        assert len(printed(capsys)) == 10
        with pytest.raises(vyre.VyreError, match=r"lab\.op@1, line 2 of kernel, element 0"):
            compiled(x - 1)


def test_an_op_that_has_an_estimate_is_silent_past_the_end_too(tmp_path, reference, capsys):
    kernel = "def f(a):\n    assert a != 0\n    print(a)\n    return a + a"
    variant = '[[variants]]\nname = "quick"\nrequires = ["f64"]\nkernel = """def f(a):\n'
    variant += '    assert a != 0\n    return F32.nan"""'
    op = load(tmp_path, elementwise(kernel, ["F32"], "F32", variant))
    for name in (None, "quick"):
        reference.dispatch(op.program(variant=name), [np.float32([1, 2])], vyre.DispatchConfig())
        assert printed(capsys) == [f"line 3 of kernel, element {k}: {k + 1.0}" for k in (0, 1)]


def test_the_checking_mode_asserts_and_does_not_print(tmp_path, capsys):
    program = ir.from_wire(ir.to_wire(load(tmp_path, one_pass(IN_A_PASS)).program()))
    with pytest.raises(Hazard, match="invocation 1 of main") as caught:
        CheckingBackend().dispatch(program, [u32(7, 50).tobytes()], vyre.DispatchConfig())
    assert caught.value.kind == "assert"
    assert not capsys.readouterr().out


def test_a_device_neither_prints_nor_asserts(tmp_path, device, capsys):
    same(load(tmp_path, elementwise(SHARE))(u32(8, 5), u32(2, 0)), u32(4, 0))
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "spec",
    [
        elementwise(SHARE + "share(a, b) + 1 if b else share(b, a)"),
        one_pass(IN_A_PASS.replace("print(k,", "y[k] = k\n            print(bisect(x, 0, 9, k),")),
    ],
    ids=["elementwise", "pass"],
)
def test_the_shader_is_that_of_the_kernel_without_them(tmp_path, spec):
    lines = [
        line for line in spec.splitlines() if not line.lstrip().startswith(("print", "assert"))
    ]
    assert load(tmp_path / "a", spec).wgsl() == load(tmp_path / "b", "\n".join(lines)).wgsl()


def test_what_an_operand_writes_to_a_private_array_is_undone(tmp_path, reference):
    kernel = """own = private(U32, 1)
def bump():
    own[0] += 1
    return own[0]
def main():
    assert bump() == 1
    y[global_id] = bump()"""
    assert load(tmp_path, one_pass(kernel))(u32(0)).tolist() == [1]


def test_a_kernel_may_still_have_its_own_function_called_print(tmp_path, reference):
    kernel = "def print(k):\n    y[global_id] = k\ndef main():\n    print(4)"
    assert load(tmp_path, one_pass(kernel))(u32(0)).tolist() == [4]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("print(x)", "a buffer cannot be shown"),
        ("print(1, end='')", "no keywords"),
        ("print('a\\nb')", "control character"),
        ("print(f'{x[0]:.2s}')", "no format"),
        ("print(f'{x[0]:999999}')", "no format"),
        ("print(f'{x[0]:{local_id}}')", "a format is plain text"),
        ("k = print(1)", "print gives no value"),
        ("print(group_sum(1))", "statement of its own"),
        ("assert atomic_add(y, 0, 1) < 9", "statement of its own"),
        ("assert (x[0] < 9, 1)", "a tuple of 2 is not a number"),
        ("assert missing", "'missing' is not defined"),
    ],
)
def test_a_mistake_is_reported_at_its_line(tmp_path, line, words):
    (fault,) = faults(tmp_path, one_pass(f"def main():\n    {line}"))
    assert fault.at.line == 8
    assert words in str(fault)


def test_an_assertion_can_call_a_function_that_has_a_local_array(tmp_path, backend):
    kernel = """def slot(a):
    w = private(U32, 4)
    w[a] += 1
    assert w[a] == 1
    return w[0]
def f(a, b):
    assert a >= 4 or slot(a) == U32(a == 0)
    return slot(a) + b if a < 4 else 9"""
    same(load(tmp_path, elementwise(kernel))(u32(0, 1, 0, 7, 3), 2), u32(3, 2, 3, 9, 2))
