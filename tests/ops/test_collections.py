"""collection.reduce, collection.scan and hash.crc32 equal NumPy and zlib, on every backend."""

import zlib

import numpy as np
import pytest

import vyre
from tests.conftest import SMALL_BINDING
from tests.support.arrays import around, random_array, same
from vyre import ops
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference

INTEGERS = [np.uint32, np.int32, np.uint64, np.int64]
REDUCTIONS = ["sum", "and", "or", "xor", "min", "max", "count"]
REDUCE, SCAN, CRC32 = map(ops.get, ("collection.reduce", "collection.scan", "hash.crc32"))


def reduced(x, op, dtype=None):
    default = x.sum().dtype if op == "sum" else x.dtype
    result = find_reference(REDUCE, STANDARD).compute(x, op, dtype or default, "ignore")
    return np.int64(result) if op == "count" else result


def scanned(x, exclusive=False, dtype=None):
    compute = find_reference(SCAN, STANDARD).compute
    return compute(x.ravel(), exclusive, dtype or x.sum().dtype, exact=True)


def telling(dtype, size, op):
    """Values whose last one decides the result, and among which a stray zero would show."""
    x = random_array(dtype, size, seed=size)
    x = {"min": x >> 1 & np.iinfo(dtype).max | 64, "and": x | 7, "or": x & ~dtype(7)}.get(
        op, x
    ).copy()
    if op == "max" and np.iinfo(dtype).min:
        x |= np.iinfo(dtype).min
    x[:-1:3] *= op != "count"
    x[-1:] = {"min": 5, "and": 5, "or": 5}.get(op, x[-1:])
    return x


def tile(spec, variant=None, **settings):
    """The elements that one workgroup takes: the most for which there is only one."""
    program = spec.program(variant=variant, **settings)
    size = program.inputs[0].type.size

    def groups(count):
        lengths = vyre.ir.measure(program, [count * size], {})
        return [count for _, count in vyre.ir.dispatches(program, lengths, bool)]

    return next(1 << k for k in range(30) if groups((1 << k) + 1) != groups(1))


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("op", REDUCTIONS)
def test_reduce_around_each_tile(backend, dtype, op):
    size = tile(REDUCE, T=vyre.asarray(dtype(0))._meta.type)
    for count in around(4, size // 4, size, 2 * size):
        x = telling(dtype, count, op)
        same(ops.collection.reduce(vyre.asarray(x), op, errors="ignore"), reduced(x, op))


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reduce_past_a_binding(windowed, op):
    for count in around(SMALL_BINDING // 4, SMALL_BINDING // 2):
        x = telling(np.int32, count, op)
        errors = "raise" if count else "ignore"
        assert ops.collection.reduce(x, op, errors=errors) == reduced(x, op)


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("exclusive", [False, True])
def test_scan_around_each_tile(backend, dtype, exclusive):
    type = vyre.asarray(dtype(0))._meta.type
    tiles = [tile(SCAN, variant, T=type, dtype=type) for variant in (None, "look_back")]
    for count in around(4, 128, *tiles, 300_000):
        x = random_array(dtype, count, seed=count)
        same(ops.collection.scan(x, exclusive, dtype), scanned(x, exclusive, dtype))


@pytest.mark.sampled
@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_sums_wrap_in_dtype_past_a_binding(windowed, source, dtype):
    for count in around(SMALL_BINDING // 8, SMALL_BINDING // 2):
        x = random_array(source, count, seed=count)
        elements = vyre.asarray(x)
        if np.dtype(dtype).itemsize < x.itemsize:
            for function in (ops.collection.scan, ops.collection.reduce):
                with pytest.raises(vyre.VyreError, match=r"narrower.*astype"):
                    function(elements, dtype=dtype)
            elements = elements.astype(dtype)
        same(ops.collection.scan(elements, dtype=dtype), scanned(x, dtype=dtype))
        same(ops.collection.reduce(elements, dtype=dtype), reduced(x, "sum", dtype))


@pytest.mark.parametrize("dtype", [np.uint32, np.int32, np.int8])
def test_a_wide_sum_of_a_types_extremes_loses_no_carry(reference, dtype):
    limits, count = np.iinfo(dtype), 40_000
    for value in (limits.min, limits.max):
        x = np.full(count, value, dtype)
        assert ops.collection.reduce(x) == count * value
        assert ops.collection.reduce(x, dtype=np.uint64) == count * value % 2**64
        same(ops.tensor.sum(x.reshape(2, -1), axis=1), [count // 2 * np.sum(x[0])] * 2)


def test_scan_flattens_and_reduce_takes_everything(reference):
    x = random_array(np.int32, (3, 4, 5))
    same(ops.collection.scan(x), scanned(x))
    assert ops.collection.reduce(x.T, "max") == x.max()


@pytest.mark.sampled
@pytest.mark.parametrize(("patience", "ahead"), [(0, 448), (64, 448), (0, 3), (64, 3)])
@pytest.mark.parametrize("type", [vyre.ir.Type.U32, vyre.ir.Type.I64])
def test_the_look_back_scan_with_a_carry(backend, type, patience, ahead):
    program = SCAN.program(
        variant="look_back",
        workgroup_size=64,
        T=type,
        dtype=type,
        ROWS=2,
        PATIENCE=patience,
        AHEAD=ahead,
    )
    for count in (0, 1, 513, 100_001):
        x, carry = random_array(type.dtype, count), random_array(type.dtype, 1, seed=1)
        sums, total = backend.dispatch(
            program, [x.tobytes(), carry.tobytes()], vyre.DispatchConfig()
        )
        expected = scanned(np.concatenate([carry, x]), dtype=type.dtype)
        assert (sums, total) == (expected[1:].tobytes(), expected[-1:].tobytes())


def test_crc32_around_each_tile(backend):
    data = random_array(np.uint8, 2 * tile(CRC32) + 1).tobytes()
    for size in (*around(4, 16, 4096, 16384, tile(CRC32)), 100_000, len(data)):
        assert ops.hash.crc32(data[:size]) == zlib.crc32(data[:size]), size


def test_crc32_past_a_binding(windowed):
    for size in around(SMALL_BINDING, 2 * SMALL_BINDING):
        data = random_array(np.uint8, size)
        assert ops.hash.crc32(data) == ops.hash.crc32(vyre.asarray(data)).item() == zlib.crc32(data)


def test_crc32_counts_zeros_and_ignores_what_a_reused_buffer_held(backend):
    ops.hash.crc32(b"\xff" * 256)
    assert [ops.hash.crc32(bytes(size)) for size in range(9)] == [
        zlib.crc32(bytes(size)) for size in range(9)
    ]


@pytest.mark.parametrize("spec", [REDUCE, SCAN, CRC32], ids=lambda spec: spec.id)
def test_results_do_not_depend_on_the_workgroup_size(backend, spec):
    data, config = random_array(np.uint8, 600_000).tobytes(), vyre.DispatchConfig()
    expected = backend.dispatch(spec.program(), [data], config)
    for size in spec.workgroup_sizes:
        assert backend.dispatch(spec.program(workgroup_size=size), [data], config) == expected


@pytest.mark.slow
def test_past_the_backends_own_binding(device_to_outgrow):
    x = random_array(np.uint32, device_to_outgrow.limits.binding_bytes // 4 + 100_003)
    resident = vyre.asarray(x)
    assert ops.hash.crc32(x.view(np.uint8)[:-1]) == zlib.crc32(x.view(np.uint8)[:-1])
    for op in REDUCTIONS:
        same(ops.collection.reduce(resident, op), reduced(x, op))
    assert np.array_equal(ops.collection.scan(resident), scanned(x))
    assert np.array_equal(ops.tensor.convert(resident, np.int64).astype(np.uint32), x)


@pytest.mark.parametrize(("op", "identity"), [("min", 2**63 - 1), ("max", -(2**63))])
def test_an_extreme_of_no_elements_is_an_error_unless_that_is_ignored(reference, op, identity):
    with pytest.raises(vyre.DataError, match=r"need an element.*Fix: "):
        ops.collection.reduce([], op)
    with pytest.raises(vyre.DataError, match="segment 1"):
        ops.collection.reduce([4, 5], op, offsets=[0, 1, 1, 2])
    ignored = ops.collection.reduce([4, 5], op, errors="ignore", offsets=[0, 1, 1, 2])
    same(ignored, [4, identity, 5])
