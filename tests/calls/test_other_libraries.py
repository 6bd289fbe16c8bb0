"""What other libraries hand to vyre, and what they take from it, is never misread."""

import base64
import math
import runpy
import zlib

import numpy as np
import pyarrow as pa
import pytest
import scipy.linalg
import scipy.signal

import vyre
from tests.support.specs import ROOT
from vyre import ops
from vyre.engines import Matcher

WITH_A_NULL = pa.array([1.0, None], pa.float32())


@pytest.mark.parametrize(
    "column",
    [
        WITH_A_NULL,
        pa.array([1, None]),
        pa.array([True, None]),
        pa.chunked_array([WITH_A_NULL]),
        pa.DictionaryArray.from_arrays([0, 1], WITH_A_NULL),
        pa.table({"a": WITH_A_NULL}),
        [WITH_A_NULL],
        [np.ma.array([1, 2], mask=[0, 1])],
    ],
    ids=lambda column: type(column).__name__,
)
def test_nulls_are_named(reference, column):
    for read in (vyre.asarray, ops.tensor.sum, lambda other: vyre.asarray([1.0, 2.0]) + other):
        with pytest.raises(vyre.VyreError, match=r"has 1 null, .* Fix: fill or drop"):
            read(column)


def test_a_nan_is_no_null_and_a_slice_may_leave_the_nulls_out(reference):
    assert math.isnan(ops.tensor.sum(pa.array([1.0, math.nan], pa.float32())))
    assert ops.tensor.sum(WITH_A_NULL.slice(0, 1)) == 1


def test_a_buffer_is_read_by_its_length_and_not_by_a_stale_shape(reference):
    buffer = pa.compress(b"hello world" * 100)
    data = buffer.to_pybytes()
    for given in (buffer, memoryview(buffer)):
        assert ops.hash.crc32(given) == zlib.crc32(data)
        assert bytes(vyre.asarray(given)) == data
    assert Matcher(regexes=[rb"(?s)."]).find(buffer)[-1, 2] == len(data)


@pytest.mark.parametrize(
    "layout", [pa.binary(), pa.large_binary(), pa.string(), pa.large_string(), pa.binary_view()]
)
def test_the_arrow_example_reads_every_layout(reference, layout):
    checksums = runpy.run_path(ROOT / "examples/arrow_column.py")["checksums"]
    rows = [b"skipped", base64.b64encode(b"123456789"), b"not base64!", None, b"QQ=="]
    column, expected = pa.array(rows, layout), [zlib.crc32(b"123456789"), None, None, 0xD3D99E8B]
    assert checksums(column.slice(1)).to_pylist() == expected
    assert checksums(pa.chunked_array([column[1:3], column[3:]])).to_pylist() == expected


@pytest.mark.parametrize(
    "compute",
    [
        np.sum,
        np.exp,
        np.asarray,
        np.from_dlpack,
        scipy.linalg.norm,
        lambda x: scipy.signal.convolve(x, x),
        lambda x: np.polynomial.polynomial.polymul(x, x),
        lambda x: np.polynomial.Polynomial(x)(2),
        lambda x: math.sqrt(x[0]),
        lambda x: vyre.asarray([x[0], x[1]]),
    ],
)
def test_no_library_computes_with_the_integers_of_a_field(reference, compute):
    x = vyre.asarray([3, 4], domain=vyre.domain("finite_field", p=7))
    with pytest.raises(vyre.VyreError, match=r"plain integers, and not in finite_field\(p=7\)"):
        compute(x)
    assert x.numpy().tolist() == [3, 4]
