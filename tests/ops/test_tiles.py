"""Every way in which a GPU may take a product or a sum gives the reference's bits."""

import numpy as np
import pytest

import vyre
import vyre_ops
from vyre.backends import selection
from vyre.ir.types import type_of
from vyre_conform import cases
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference

SHAPES = (64, 64, 1), (32, 32, 4), (8, 32, 8), (32, 8, 8), (8, 8, 16), (1, 1, 128)
RNG = np.random.default_rng(0)
WIDE = (RNG.standard_normal((3, 5000)) * np.exp(RNG.standard_normal((3, 5000)) * 14)).astype("f")
LINES = {
    "short": RNG.standard_normal((300, 7), "f"),
    "split": RNG.standard_normal((2, 20_000), "f"),
    "across": RNG.standard_normal((3, 100, 70), "f"),
    "cancelling": np.hstack([WIDE, -WIDE, np.full((3, 1), 1e-30, "f")]),
    "in blocks": RNG.standard_normal((70, 44), "f"),
    "split and ragged": RNG.standard_normal((2, 20_001), "f"),
    "ties and limits": np.float32(
        [
            [1, 2**-24, 1e-30],
            [1, 2**-24, 0],
            [3, 3 * 2**-24, 0],
            [np.inf, 1, 2],
            [np.inf, -np.inf, 1],
            [1e38, 3e38, -3e38],
            [-1e-45, 0, 0],
            [-0.0, -0.0, -0.0],
        ]
    ),
}


def check(name, variant, arrays, named, forced=(), on="cpu"):
    op, backend = vyre_ops.get(f"tensor.{name}"), selection.resolve(on)
    settings = op.settle({"T": type_of(arrays[0].dtype)})
    shapes, program = tuple(x.shape for x in arrays), op.program(variant=variant, **settings)
    case = cases.Case(settings, (), cases.complete_parameters(op, named), shapes).holding(arrays)
    config = vyre.DispatchConfig({**case.config(op, program).parameters, **dict(forced)})
    result, *_ = backend.dispatch(program, case.buffers(op, program), config)
    assert (result,) == cases.expect(op, find_reference(op, STANDARD), case)


@pytest.mark.slow_for("2")
@pytest.mark.parametrize(
    "tiling", [pytest.param(k, marks=[pytest.mark.slow] * (k > 2)) for k in range(1, 7)]
)
def test_a_product_in_each_tile(tiling):
    height, width, runs = SHAPES[tiling - 1]
    for rows, depth, columns, flips, scale in (
        (height + 3, 300, 37, False, 1),
        (3, 16_500, 2, True, 1e-20),
    ):
        a, b = (RNG.standard_normal(x, "f") * scale for x in ((2, rows, depth), (depth, columns)))
        for by_runs in (0, 1):
            spans = -(-depth // (128 * (runs if by_runs else 128)))
            forced = {"tiling": tiling, "by_runs": by_runs, "tile_spans": spans}
            # Unless it is transposed, the stack is the rows of one matrix.
            tall = rows if flips else 2 * rows
            forced |= {"tiles_down": -(-tall // height), "tiles_over": -(-columns // width)}
            named = {"transpose_a": flips, "transpose_b": flips}
            check("matmul", "fused", [x.mT if flips else x for x in (a, b)], named, forced)


def test_a_product_in_patches():
    forced = {"tiling": 7, "by_runs": 0, "tiles_down": 2, "tiles_over": 3}
    for depth, scale in ((128, 1), (3, 1e-20)):
        a, b = (RNG.standard_normal(x, "f") * scale for x in ((90, 7, depth), (90, depth, 10)))
        check("matmul", "fused", [a, b], {}, forced)


@pytest.mark.slow
@pytest.mark.parametrize("runs", [1, 2, 4])
def test_a_product_in_each_part_of_a_square(runs):
    for rows, depth, columns, scale in ((131, 680, 67, 1), (33, 16_500, 32, 1e-20)):
        a, b = (RNG.standard_normal(x, "f") * scale for x in ((2, rows, depth), (columns, depth)))
        check("matmul", "fused", [a, b], {"transpose_b": True}, {"tiling": 0, "part_runs": runs})


@pytest.mark.parametrize("side", [0, 1])
def test_one_tiny_factor_in_the_last_slab_keeps_a_panel_from_the_hardware(side):
    """The interpreter flushes subnormals, as a device may."""
    tiny, usual = np.zeros((130, 20), "f"), RNG.standard_normal((32, 20), "f")
    tiny[-1, -1] = 2**-140
    operands = [tiny, usual][:: -1 if side else 1]
    forced = {"tiling": 0, "part_runs": 1}
    check("matmul", "fused", operands, {"transpose_b": True}, forced, on="reference")


@pytest.mark.slow
@pytest.mark.parametrize("runs", [2, 4])
@pytest.mark.parametrize(("variant", "dtype"), [("tiles", "i4"), ("tiles", "u8"), ("doubles", "d")])
def test_other_types_in_each_part_of_a_square(variant, dtype, runs):
    a, b = (RNG.integers(0, 2**63, x).astype(dtype) for x in ((67, 680), (680, 35)))
    check("matmul", variant, [a, b], {}, {"tiling": 0, "part_runs": runs})


@pytest.mark.slow_for("mean")
@pytest.mark.parametrize("lines", LINES)
@pytest.mark.parametrize("name", ["mean", pytest.param("softmax", marks=pytest.mark.slow)])
def test_an_exact_sum_in_pairs(name, lines):
    check(name, "pairs", [LINES[lines]], {"axis": 1})


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "any", "all", "argmax", "prod"])
def test_all_of_a_transposed_operand_is_reduced_to_what_its_copy_gives(reference, name):
    host = RNG.uniform(0.5, 1.7, (2, 9, 7)).astype("f")
    view, copy = vyre.asarray(host).mT, vyre.asarray(host.mT.copy())
    ours, theirs = (getattr(vyre, name)(x, keepdims=True).numpy() for x in (view, copy))
    assert (ours.shape, ours.tobytes()) == (theirs.shape, theirs.tobytes())


def test_an_operand_that_is_read_as_it_lies_is_still_transposed(reference):
    host = RNG.integers(0, 9, (40, 30))
    x, function = vyre.asarray(host), vyre.compile(lambda x: (x.T @ x, x @ x.T, x.T.sum(0)))
    for ours, theirs in zip(function(x), (host.T @ host, host @ host.T, host.sum(1)), strict=True):
        assert ours.tolist() == theirs.tolist()
