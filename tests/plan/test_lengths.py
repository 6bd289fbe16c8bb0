"""Results whose length the data decide."""

import base64
import zlib

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.launches import launches, narrow_reference
from tests.support.specs import load, one_pass
from vyre import ops

CONTENT = random_array(np.uint8, 3000).tobytes()


@pytest.fixture
def reads(lavapipe, monkeypatch):
    """The size of each copy to the host."""
    sizes, read = [], lavapipe.read
    monkeypatch.setattr(
        lavapipe, "read", lambda view, into: sizes.append(view.nbytes) or read(view, into)
    )
    return sizes


def test_only_the_length_comes_to_the_host_and_only_when_it_is_needed(reads):
    decoded = ops.decode.base64(vyre.asarray(base64.b64encode(CONTENT)))
    assert reads == []
    assert ops.hash.crc32(decoded).item() == zlib.crc32(CONTENT)
    assert (decoded.shape, max(reads) <= 16) == ((3000,), True)


def test_a_failure_is_raised_by_every_read_that_depends_on_it_and_by_the_length(backend):
    decoded = ops.decode.hex(vyre.asarray(b"41 4x"))
    crc = ops.hash.crc32(decoded)
    for read in (crc.item, decoded.numpy, lambda: len(decoded)):
        with pytest.raises(vyre.DataError, match="offset 4"):
            read()


def test_a_compiled_function_takes_a_new_length_at_each_call(backend):
    @vyre.compile
    def odd_squares(x):
        kept = ops.collection.filter(x, x & 1)
        return ops.collection.sort(kept * kept + 1), ops.collection.reduce(kept ^ 3)

    for seed in range(3):
        x = random_array(np.uint32, 1000, seed) & np.uint32(0xFFFE + bool(seed))
        ordered, total = odd_squares(vyre.asarray(x))
        same(ordered, np.sort(x[x & 1 == 1] ** 2 + 1))
        assert total.item() == np.sum(x[x & 1 == 1] ^ 3, dtype=np.uint32)
    assert "U32[?] = collection.sort" in odd_squares.plan(x).explain()
    assert "2 ops fused" in odd_squares.plan(x).explain()


def test_a_compiled_function_gives_host_values_of_the_ops_kinds(reference):
    decode = vyre.compile(lambda text, at: ops.decode.hex(text, errors="mask", offsets=at))
    decoded, starts, valid = decode(b"41zz42", [0, 2, 4, 6])
    assert (decoded, starts.tolist(), valid.tolist()) == (b"AB", [0, 1, 1, 2], [True, False, True])
    with pytest.raises(vyre.VyreError, match="the data decide"):
        vyre.compile(lambda text: len(ops.decode.hex(text)))(b"41")


def repeated(key):
    kernel = "def main():\n    for i in range(local_id, x[0], group_size):\n        y[i] = i"
    kernel += "\n    if local_id == 0:\n        resize(y, x[0])"
    return one_pass(kernel, groups="1").replace('like = "x"', f"{key} = 10")


def test_an_estimate_that_is_too_small_costs_a_second_run(tmp_path, backend):
    count_to = load(tmp_path, repeated("estimate"))
    assert [count_to([count]).tolist() for count in (3, 999)] == [[0, 1, 2], list(range(999))]


@pytest.mark.parametrize(("last_line", "expected"), [("pass", [7] * 3), ("resize(y, 2)", [7] * 2)])
def test_lengths_come_with_the_last_flag_unless_a_later_pass_changes_them(
    tmp_path, lavapipe, monkeypatch, last_line, expected
):
    kernel = "def count():\n    if local_id == 0:\n        resize(y, x[0])\n"
    kernel += f"def main():\n    y[global_id] = 7\n    if local_id == 0:\n        {last_line}"
    tables = """[buffers]
is_unfinished = { type = "U32", length = 1 }
[[passes]]
repeat = 2
again = "is_unfinished"
passes = [{ kernel = "count", groups = 1 }]"""
    fill = load(tmp_path, one_pass(kernel, tables=tables).replace('like = "x"', "estimate = 10"))
    fill(three := vyre.asarray([3], "uint32")).numpy()
    waits, wait = [], lavapipe._queue.wait
    monkeypatch.setattr(lavapipe._queue, "wait", lambda *x: waits.append(x) or wait(*x))
    assert len(filled := fill(three)) == len(expected)
    assert len(waits) == (1 if last_line == "pass" else 2)
    assert filled.tolist() == expected


def test_a_window_does_not_take_the_room_that_the_whole_call_asked_for():
    table = np.uint32([1] * 256 + [258, 256 + 2**31, 1, 0, 1])  # Every byte is a match.
    with vyre.use(narrow_reference(16)), launches() as launched:
        rows = ops.match.dfa_scan(vyre.asarray(bytes(1000)), table).numpy()
    assert rows.tolist() == [[0, at, at + 1] for at in range(1000)]
    # The shortest window has 256 rows of 24 bytes, which take two pages. The whole call's take six.
    plain = len(ops.get("match.dfa_scan").program().outputs)
    assert max(len(program.outputs) for program in launched) == plain + 1


def test_a_capacity_that_is_too_small_is_an_error_and_no_short_result(tmp_path, backend):
    count_to = load(tmp_path, repeated("capacity"))
    for _ in range(3):
        with pytest.raises(vyre.VyreError, match="past its capacity"):
            count_to([11])


def test_an_unknown_extent_stays_unknown_on_any_axis(reference):
    def spread(x, y):
        return ops.collection.filter(x, x > 1) + y + 1

    x, y = np.uint32([1, 2, 3]), np.uint32([[1], [2], [3]])
    assert vyre.compile(lambda *args: ops.collection.filter(spread(*args), [1] * 6))(
        x, y
    ).tolist() == [4, 5, 5, 6, 6, 7]
    with pytest.raises(vyre.VyreError, match="the data decide"):
        vyre.compile(lambda *args: spread(*args).size)(x, y)


def test_bad_data_is_blamed_before_the_shape_that_it_gives(reference):
    def xor(text, other):
        return ops.decode.hex(text) ^ other

    for run in (xor, vyre.compile(xor)):
        with pytest.raises(vyre.DataError, match="offset 4"):
            run(vyre.asarray(b"4142zz43"), vyre.asarray(b"abcd"))


def test_a_parameter_may_be_one_value_on_the_device(reference):
    x = vyre.asarray([0, 2, 2])
    assert ops.collection.bincount(x, ops.collection.reduce(x, "max") + 1).numpy().tolist() == [
        1,
        0,
        2,
    ]


def test_an_error_is_raised_though_its_elements_are_broadcast_to_none(reference):
    function = vyre.compile(lambda v: v[v == 1] ** -v[v == 1] + v[v > 9])
    with pytest.raises(vyre.DataError, match="negative"):
        function(vyre.asarray(np.arange(6))).numpy()
