"""A tile product is the product of the matrices that its lanes hold, on every backend."""

import numpy as np
import pytest
from llvmlite import binding

import vyre
from tests.support.arrays import random_array, same
from tests.support.specs import faults, load, one_pass
from vyre.backends.cpu import CpuBackend, machine
from vyre.codegen import cuda, llvm

# x holds 16 rows and then 8 columns for each team, each of 8 words, and then the 16 x 8 totals.
TILES = """
def main():
    start, g, t = global_id // 32 * 320, local_id % 32 // 4, local_id % 4
    a = [W(x[start + (g + 8 * (k % 2)) * 8 + t + 4 * (k // 2)]) for k in unroll(4)]
    b = [W(x[start + 128 + g * 8 + t + 4 * k]) for k in unroll(2)]
    cells = [start + 192 + (g + 8 * (k // 2)) * 8 + 2 * t + k % 2 for k in unroll(4)]
    totals = group_product(a, b, [W(x[at]) for at in cells])
    for k in unroll(4):
        y[cells[k]] = U32(totals[k])"""
WORDS = """
def main():
    at = 3 * global_id
    y[at] = U32(dot_bytes(W(x[at]), W(x[at + 1]), W(x[at + 2])))"""
each_sign = pytest.mark.parametrize(("word", "byte"), [("U32", np.uint8), ("I32", np.int8)])


def op_of(folder, kernel, word):
    return load(folder, one_pass(f"W = {word}\n{kernel}", "workgroup_size = 64"))


def words(rows, width):
    x = random_array(np.uint32, (rows, width)).copy()
    x[0], x[1], x[2] = 0xFFFFFFFF, 0x80808080, 0x7F7F7F7F
    return x


@each_sign
def test_a_team_multiplies_a_tile(backend, tmp_path, word, byte):
    x = words(6, 320)
    lines = x[:, :192].view(byte).reshape(6, 24, 32).astype(np.int64)
    expected = x[:, 192:] + (lines[:, :16] @ lines[:, 16:].mT).reshape(6, 128).astype(np.uint32)
    same(op_of(tmp_path, TILES, word)(x)[:, 192:], expected)


@each_sign
@pytest.mark.parametrize("level", [None, *machine.levels()])
def test_each_instruction_set_adds_the_same_four_products(tmp_path, word, byte, level):
    x = words(200, 3)
    a, b = (x[:, k : k + 1].copy().view(byte).astype(np.int64) for k in range(2))
    with vyre.use(CpuBackend(level=level)):
        found = op_of(tmp_path, WORDS, word)(x)
    same(found[:, 0], x[:, 2] + (a * b).sum(1).astype(np.uint32))


@pytest.mark.parametrize(
    ("triple", "cpu", "extension", "word", "instruction"),
    [
        ("aarch64", "neoverse-n1", "dotprod", "U32", "udot"),
        ("aarch64", "neoverse-n1", "dotprod", "I32", "sdot"),
        ("x86_64", "alderlake", "avxvnni", "I32", "vpdpbusd"),
        ("x86_64", "znver4", "avx512vnni", "U32", "vpdpbusd"),
    ],
)
def test_a_cpu_gets_its_own_instruction(tmp_path, triple, cpu, extension, word, instruction):
    program = llvm.legal(op_of(tmp_path, WORDS, word).program())
    module = binding.parse_assembly(llvm.lower(program, "main", {extension}).text)
    target = machine._target(machine.Machine(f"{triple}-unknown-linux-gnu", cpu))
    assert f"{instruction}\t" in target.emit_assembly(module)


@pytest.mark.parametrize(
    ("target", "shape"), [("compute_90", b"m16n8k32"), ("compute_75", b"m8n8k16")]
)
def test_cuda_gets_the_tensor_cores(tmp_path, target, shape):
    compiler = pytest.importorskip("vyre.backends.cuda.compiler", exc_type=ModuleNotFoundError)
    text = cuda.lower(op_of(tmp_path, TILES, "I32").program()).text
    assert b"mma.sync.aligned." + shape + b".row.col.s32.s8.s8" in compiler.compiled(
        "x", text, target
    )


@pytest.mark.parametrize(
    ("line", "id"),
    [
        ("group_product((1, 2), (3, 4), (0, 0, 0, 0))", "type-mismatch"),
        ("group_product((U64(x[0]), 2, 3, 4), (3, 4), (0, 0, 0, 0))", "type-mismatch"),
        ("y[0] = sum(x[0])", "type-mismatch"),
        ("y[0] = pow(2, -1, 4)", "type-mismatch"),
        ("y[0] = pow(x[0], 2, 5)", "not-constant"),
    ],
)
def test_a_misused_function_is_a_fault(tmp_path, line, id):
    assert [each.id for each in faults(tmp_path, one_pass(f"def main():\n    {line}"))] == [id]
