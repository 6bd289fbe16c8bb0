"""What ops take from the host, and what they refuse."""

import array
import mmap
import pickle
import zlib

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.specs import load, one_pass
from vyre import ops
from vyre.ir import Type

pytestmark = pytest.mark.usefixtures("reference")
xor = ops.primitive.bitwise.xor
GRID = random_array(np.uint32, (4, 6))


@pytest.mark.parametrize(
    "value",
    [
        GRID,
        GRID.T,
        GRID[::-1, ::2],
        GRID[:0],
        GRID.astype(">u4"),
        GRID.astype(np.int64),
        GRID.astype(np.uint16),
        GRID > 1 << 31,
        GRID.tolist(),
        np.broadcast_to(GRID[0], (2, 6)),
        np.frombuffer(b"\0" + GRID.tobytes(), np.uint32, offset=1),
        array.array("I", [1, 2]),
        range(3),
        (1, 2),
        [],
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_layout_and_any_type_that_fits(value):
    same(xor(value, 5), np.asarray(value).astype(np.uint32) ^ 5)
    same(xor(vyre.asarray(value), 5), np.asarray(value).astype(np.uint32) ^ 5)


def test_scalars_give_python_values():
    results = (
        xor(6, np.uint32(3)),
        ops.tensor.lt(1, 2),
        ops.tensor.sub(1, 2),
        ops.tensor.add(2**63, 1),
    )
    assert [(type(value), value) for value in results] == [
        (int, 5),
        (bool, True),
        (int, -1),
        (int, 2**63 + 1),
    ]


def test_every_kind_of_bytes():
    data = bytes(range(256))
    with mmap.mmap(-1, len(data)) as mapped:
        mapped.write(data)
        signed = np.frombuffer(data, np.int8)
        forms = [bytearray(data), memoryview(data).cast("I"), mapped, signed.reshape(16, 16)]
        assert [ops.hash.crc32(form) for form in forms] == [zlib.crc32(data)] * 4
    assert ops.hash.crc32(memoryview(data)[::2]) == zlib.crc32(data[::2])
    assert ops.hash.crc32(vyre.asarray(signed)).item() == zlib.crc32(data)


def test_signed_bytes_keep_their_sign_on_the_device():
    values = np.array([-128, -1, 127], np.int8)
    same(vyre.asarray(values, np.int8).astype("int8"), values)
    same(vyre.asarray(values).astype(np.int64), values.astype(np.int64))
    same(vyre.asarray(values).astype(np.uint8), values.astype(np.uint8))
    assert ops.collection.reduce(vyre.asarray(values)).item() == ops.collection.reduce(values) == -2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: xor(-1, 0), "a of primitive.bitwise.xor holds -1"),
        (lambda: xor(0, [1, 2**32]), "holds 4294967296"),
        (lambda: xor(0, 2**40), "does not fit U32"),
        (lambda: xor(0, 2**80), "an integer of over 64 bits"),
        (lambda: ops.tensor.add([-1, 2**63], 0), "does not fit"),
        (lambda: ops.collection.sort([2**63, -1]), "holds -1 and 9223372036854775808"),
        (lambda: xor(0.5, 0), "float64"),
        (lambda: vyre.asarray(np.ones(2), np.int32), "pass integers"),
        (lambda: xor(vyre.asarray(np.ones(2, np.float32)), 0), "astype"),
        (lambda: xor(vyre.asarray([5, -1]), 0).numpy(), "does not fit .* at offset 1"),
        (lambda: xor(None, 0), "NoneType"),
        (lambda: xor([[1], [2, 3]], 0), "not an array"),
        (lambda: xor(np.ma.array([1], mask=True), 0), "masked"),
        (lambda: xor([1, 2], [1, 2, 3]), r"\(2,\) and \(3,\)"),
        (lambda: ops.tensor.xor(np.uint64([1]), np.int8([2])), "int8 and uint64"),
        (lambda: ops.tensor.add(np.uint8([1]), 256), "256, which does not fit U8"),
        (lambda: ops.hash.crc32("text"), r"encode\(\)"),
        (lambda: ops.hash.crc32(GRID), "bytes are needed"),
        (lambda: ops.hash.crc32(7), "bytes are needed"),
        (lambda: ops.collection.reduce(GRID, "mx"), "did you mean 'max'"),
        (lambda: ops.collection.reduce(GRID, dtype=np.bool), "cannot be bool"),
        (lambda: ops.collection.scan(GRID, exclusive="yes"), "False, True"),
        (lambda: ops.get("collection.scan")(GRID, exclusiv=True), "did you mean 'exclusive'"),
        (lambda: ops.get("hash.crc32")(), "do not match"),
        (lambda: ops.get("hash.crc23"), "did you mean 'hash.crc32'"),
        (lambda: ops.get("hash.crc32", version=2), "no version"),
    ],
)
def test_a_refusal_says_why_and_what_to_do(call, words):
    with pytest.raises(vyre.VyreError, match=words + r".*") as caught:
        call()
    assert " Fix: " in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_vyre_ops_is_the_generated_package():
    from vyre.ops.hash import crc32

    import vyre_ops

    assert ops is vyre_ops
    assert crc32 is vyre_ops.hash.crc32


@pytest.mark.parametrize(
    ("type", "past"),
    [(Type.F32, 3.4028236e38), (Type.F32, 2**128), (Type.F64, 2**1024)],
    ids=["F32", "F32 as an integer", "F64"],
)
def test_a_float_parameter_must_be_finite_once_it_is_rounded(tmp_path, type, past):
    kernel = "def main():\n    y[global_id] = U32(limit > 0)"
    op = load(tmp_path, one_pass(kernel, f'parameters.limit.type = "{type}"'))
    assert op([0], limit=np.finfo(type.dtype).max).tolist() == [1]
    for limit in (past, -past, np.inf, np.nan):
        with pytest.raises(vyre.VyreError, match="pass a finite number"):
            op([0], limit=limit)
