"""The wire format is canonical, and damage gives an error and nothing worse."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.support.sweeps import examples
from vyre import ir

BLOB = ir.to_wire(vyre.ops.get("tensor.convert").program())


def test_the_layout_is_as_documented():
    tiny = ir.Program("p", (), (ir.Pass("m", 200, ir.Literal(1, ir.Type.U32), (ir.Barrier(),)),))
    expected = "56595245 0100  01000000 70  00000000  01000000 50 01000000 6d 02c800"
    expected += " 10 0101 03000000 553332  01000000 37" + " 00000000" * 6
    assert ir.to_wire(tiny) == bytes.fromhex(expected)


def test_a_decoded_program_runs(backend):
    copy = ir.from_wire(ir.to_wire(vyre.ops.get("hash.crc32").program()))
    assert backend.dispatch(copy, [b"123456789"], vyre.DispatchConfig()) == [
        bytes.fromhex("2639f4cb")
    ]


@pytest.mark.parametrize(
    ("blob", "words"),
    [
        (b"", "ends early"),
        (b"PK\3\4" + BLOB[4:], "no wire program"),
        (BLOB[:4] + b"\2\0" + BLOB[6:], "version is 2"),
        (BLOB + b"\0", "follow its end"),
        (BLOB[:6] + b"\0\0\0\0\xff\xff\xff\xff", "cannot hold 4,294,967,295"),
        (BLOB[:6] + bytes(8) + b"\1\0\0\0\x7f", "tag 0x7f"),
        (BLOB[:6] + bytes(8) + b"\1\0\0\0\x50\0\0\0\0\2\1\0", "shortest form"),
        (BLOB[:6] + bytes(8) + b"\1\0\0\0\x50\0\0\0\0\1\1" + b"\x15\0\0\0\0" * 5000, "deeper"),
        (BLOB[:6] + bytes(64 << 20), "at most 67,108,864"),
        ("VYRE", "not str"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(blob, words):
    with pytest.raises(vyre.VyreError, match=words):
        ir.from_wire(blob)


@examples(500)
@given(st.integers(0, len(BLOB) - 1), st.binary(max_size=3), st.integers(0, 3))
def test_damage_is_refused_or_decodes_to_a_program_of_those_very_bytes(at, inserted, removed):
    blob = BLOB[:at] + inserted + BLOB[at + removed :]
    try:
        program = ir.from_wire(blob)
    except vyre.VyreError:
        return
    assert ir.to_wire(program) == blob
    assert ir.validate(program) == []
