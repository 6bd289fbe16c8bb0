"""Every exact elementwise op equals NumPy, on every backend."""

import numpy as np
import pytest

import vyre
from tests.conftest import SMALL_BINDING
from tests.support.arrays import around, random_array, same, same_bits
from vyre import ops
from vyre.frontend.settings import output_types
from vyre.ir import Type
from vyre.ir.types import type_of
from vyre_conform import cases
from vyre_conform.cases import witnesses
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference

SPECS = {spec.path: spec for spec in ops.specs()}
ELEMENTWISE = [
    path
    for path, spec in SPECS.items()
    if spec.elementwise
    and not (spec.parameters or spec.variants)
    and find_reference(spec, STANDARD)
]
CASES = [
    pytest.param(path, Type(type), id=f"{path}-{type}")
    for path in ELEMENTWISE
    for type in SPECS[path].choices(SPECS[path].inputs[-1].type)
]
TYPES = [Type(name) for name in ops.get("tensor.convert").types["T"]]
TILE = 4 * 256


def operands(spec, type, *more):
    types = cases.input_types(spec, spec.settle(dict.fromkeys(spec.types, type)))
    return witnesses.operands(types, *more)


def expect(path, args):
    spec = SPECS[path]
    settings = spec.settle(dict.fromkeys(spec.types, type_of(args[-1].dtype)))
    case = cases.Case(settings, ()).holding(args)
    (result,) = cases.expect(spec, find_reference(spec, STANDARD), case)
    return np.frombuffer(result, output_types(spec, settings)[0].dtype)


@pytest.mark.sampled
@pytest.mark.parametrize(("path", "type"), CASES)
def test_equals_numpy_around_a_tile_and_past_a_binding(windowed, path, type):
    spec = SPECS[path]
    args = operands(spec, type, SMALL_BINDING // type.size + 5, spec.boundary_values)
    expected = expect(path, args)
    same_bits(spec(*args), expected)
    for size in around(4, TILE):
        last = slice(len(expected) - size, None)
        same_bits(spec(*(arg[last] for arg in args)), expected[last])


@pytest.mark.slow
@pytest.mark.parametrize(("path", "type"), [c for c in CASES if SPECS[c.values[0]].inputs[1:]])
def test_a_constant_operand_gives_what_data_gives(backend, path, type):
    spec = SPECS[path]
    args = operands(spec, type, 100)
    for value in witnesses.numbers(type, (0, -1, type.bits, 1 << type.bits - 1)):
        compiled = vyre.compile(lambda *data, value=value: spec(*data, value))
        same_bits(compiled(*args[:-1]), expect(path, [*args[:-1], np.full_like(args[-1], value)]))


@pytest.mark.sampled
@pytest.mark.parametrize("target", TYPES)
@pytest.mark.parametrize("source", TYPES)
def test_astype_wraps_like_numpy_and_convert_refuses_to(windowed, source, target):
    (values,) = witnesses.operands([source], SMALL_BINDING // 8 + 5)
    same(ops.tensor.astype(values, target.dtype), values.astype(target.dtype))
    fits = np.array([target.min <= value <= target.max for value in values.tolist()])
    same(ops.tensor.convert(values[fits], target.dtype), values[fits].astype(target.dtype))
    if not fits.all():
        with pytest.raises(vyre.DataError) as caught:
            ops.tensor.convert(values, target.dtype)
        assert caught.value.offset == fits.argmin()


def test_the_last_element_is_right_beyond_65535_workgroups_of_64(backend):
    a, b = random_array(np.uint32, (2, 4_194_241))
    same(ops.primitive.math.add(a, b), a + b)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [each for each in ELEMENTWISE if {"U32"} <= {*SPECS[each].choices(SPECS[each].inputs[0].type)}],
)
def test_equals_numpy_past_the_backends_own_binding(device_to_outgrow, path):
    # A prime period keeps the reference small, and still shows a misplaced window.
    spec, period = SPECS[path], 1_000_003
    args = [arg[:period] for arg in witnesses.operands([Type.U32] * len(spec.inputs), period)]
    rows = device_to_outgrow.limits.binding_bytes // 4 // period + 1
    column = vyre.asarray(np.zeros((rows, 1), np.uint32))
    differs = spec(*(vyre.asarray(arg) | column for arg in args)) != vyre.asarray(
        expect(path, args)
    )
    assert differs.shape == (rows, period)
    assert not differs.numpy().any()


def test_layer_one_is_complete_and_both_versions_have_their_names():
    assert len([path for path in ELEMENTWISE if path.startswith("primitive.")]) >= 32 + 10 + 4
    for id in ("math.clamp", "compare.select", "bitwise.extract_bits", "bitwise.insert_bits"):
        plain, packed = ops.get(f"primitive.{id}"), ops.get(f"primitive.{id}", version=1)
        assert (plain.version, plain.path) == (2, f"primitive.{id}")
        assert packed.path == f"primitive.{id}_packed"


def test_a_deprecated_function_warns_and_works(reference):
    with pytest.warns(DeprecationWarning, match=r"Use clamp\(x, lo, hi\)"):
        assert ops.primitive.math.clamp_packed(9, 0x00050002) == 7
