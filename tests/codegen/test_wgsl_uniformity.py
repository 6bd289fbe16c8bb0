"""Only the collectives that steer a barrier use a uniform load, and it changes no result."""

import random
import re
import textwrap

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array, same
from tests.support.dawn import complaints, standard_forms
from tests.support.specs import load, one_pass
from vyre import ir, ops
from vyre.ir import nodes as n
from vyre.ir.operators import apply, u32
from vyre_conform.programs.random_control_flow import random_control_flow

HELPERS = """
def meet(trips):
    for i in range(trips):
        barrier()

def pick(lane):
    if len(x) == 1:
        return 0
    return group_broadcast(x[local_id], lane)

def first(one, other):
    if len(x) == 1:
        return 0
    return one
"""

STEERING = {
    "y[0] = a + b; barrier()": "",
    "if a:\n    y[0] = b\nbarrier()": "",
    "barrier()\nif a:\n    return\ny[0] = b": "",
    "for i in range(9):\n    y[i] = b\n    if a:\n        break\nbarrier()": "",
    "if len(x):\n    if a:\n        return\nelse:\n    barrier()\ny[0] = b": "",
    "if a:\n    barrier()\ny[0] = b": "sum",
    "if a:\n    y[0] = group_or(b)": "sum",
    "if x[a]:\n    return\nbarrier(); y[0] = b": "sum",
    "for i in range(9):\n    barrier()\n    if b == i:\n        break\ny[0] = a": "min",
    "for i in range(a):\n    if b == i:\n        return\nbarrier()": "min sum",
    "c = 0\nif b:\n    c = 1\nmeet(c); y[0] = a": "min",
    "meet(first(a, b))": "sum",
    "meet(pick(a)); y[0] = b": "broadcast",
}
"""Statements that follow `a = group_sum(...)` and `b = group_min(...)`, and what steers in them."""


def op_with(folder, body, size=64):
    kernel = f"{HELPERS}\ndef main():\n{textwrap.indent(body, '    ')}"
    return load(folder, one_pass(kernel, f"workgroup_size = {size}"))


def steering_op(folder, body):
    return op_with(folder, f"a = group_sum(local_id)\nb = group_min(x[local_id])\n{body}")


def uniform_collectives(text):
    return " ".join(sorted(re.findall(r"fn group_uniform_([a-z]+)", text)))


@pytest.mark.parametrize(("body", "steering"), STEERING.items())
def test_only_a_collective_that_steers_synchronisation_is_loaded_uniformly(
    tmp_path, body, steering
):
    assert uniform_collectives(steering_op(tmp_path, body).wgsl()) == steering


def test_dawn_accepts_each_way_of_steering(tmp_path):
    programs = {body: steering_op(tmp_path, body).program() for body in STEERING}
    assert complaints(standard_forms(programs)) == {}


@pytest.mark.parametrize("name", ["collection.reduce", "collection.scan", "tensor.matmul"])
def test_an_op_that_steers_by_no_collective_has_no_uniform_load(name):
    assert "workgroupUniformLoad" not in ops.get(name).wgsl(features=["subgroups"])


def test_a_function_may_steer_in_one_call_and_broadcast_from_any_lane_in_another(
    tmp_path, wgpu_device
):
    op = op_with(tmp_path, "meet(pick(3) & 3)\ny[global_id] = pick(63 - local_id)")
    x = random_array(np.uint32, 64)
    same(op(x), x[::-1])
    assert complaints(standard_forms({"op": op.program()})) == {}


@pytest.mark.parametrize("size", [1, 8, 32, 128, 1024])
@pytest.mark.parametrize("features", [(), None], ids=["no feature", "all features"])
def test_a_fold_that_steers_covers_the_whole_workgroup(tmp_path, size, features):
    body = """
total = group_sum(U64(x[global_id]))
meet(U32(total) & 1)
y[global_id] = U32(total >> 16)"""
    op, x = op_with(tmp_path, body, size), random_array(np.uint32, 2 * size)
    assert uniform_collectives(op.wgsl()) == "sum"
    totals = x.reshape(2, size).sum(axis=1, dtype=np.uint64)
    with vyre.use(open_backend("lavapipe", features=features)):
        same(op(x), np.repeat(totals >> 16, size).astype(np.uint32))


@pytest.mark.slow_for("opengl")
@pytest.mark.parametrize("count", [5, pytest.param(150, marks=pytest.mark.slow)])
def test_random_control_flow_gives_the_results_of_the_interpreter(device, count):
    for seed in range(count):
        case = random_control_flow(random.Random(seed))
        call = (case.program, case.inputs, case.config)
        assert device.dispatch(*call) == open_backend("reference").dispatch(*call), seed


def test_code_after_a_branch_that_always_returns_is_left_out(wgpu_device):
    lane, word = n.Id("local_id"), ir.Type.U32
    branch = n.If(apply("lt", lane, u32(1)), (n.Return(u32(7)),), (n.Return(lane),))
    function = n.Function("f", (), word, (branch, n.Store("y", lane, u32(9), word)))
    body = (n.Let("v", n.Call("f", (), word)), n.Store("y", lane, n.Var("v", word), word))
    output = n.Buffer("y", word, n.Role.OUTPUT, u32(2))
    program = n.Program("p", (output,), (n.Pass("main", 2, u32(1), body),), functions=(function,))
    (result,) = wgpu_device.dispatch(program, [], vyre.DispatchConfig({}))
    assert np.frombuffer(result, np.uint32).tolist() == [7, 1]
    assert complaints(standard_forms({"p": program})) == {}
