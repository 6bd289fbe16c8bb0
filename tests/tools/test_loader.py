"""The loader takes what the format allows, and reports everything else at its line."""

import json

import jsonschema
import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from tests.support.specs import elementwise, faults, load, one_pass, write
from tests.support.sweeps import examples
from vyre.errors import Rejected
from vyre.resources import SPECS
from vyre.spec.definition import Law
from vyre.spec.documents.positions import Positions
from vyre_conform.laws.archetypes import ARCHETYPES
from vyre_conform.laws.formulas import LAWS
from vyre_tools.generator.literals import literal
from vyre_tools.loader import SCHEMA, load_catalog

XOR = """\
schema_version = 1
id = "primitive.bitwise.xor"
archetype = "binary-bitwise"
display_name = "Bitwise XOR"
summary = "Per-bit exclusive OR of two unsigned integer inputs."
category = "C"
laws = ["Commutative", "Associative", "SelfInverse", "LeftIdentity", "RightIdentity"]
equivalence_classes = ["zero", "max_value", "alternating_bits"]
workgroup_size = [64, 1, 1]
tags = ["bitwise"]

[intrinsic]
wgsl = " ^ "
spirv = "OpBitwiseXor"
cuda = " ^ "
metal = " ^ "

[signature]
inputs = ["U32", "U32"]
output = "U32"
"""
PATH = "primitive/bitwise/xor/spec.toml"
SUMMARY = "Per-bit exclusive OR"


def alone(root, text):
    write(root, text, PATH)
    (spec,) = load_catalog(root).specs()
    return spec


def rejection(root, text):
    with pytest.raises(Rejected) as caught:
        alone(root, text)
    return caught.value.faults


def test_a_spec_with_only_an_intrinsic_runs_and_gets_its_law_parameters(tmp_path, backend):
    spec = alone(tmp_path, XOR)
    assert spec(0b1100, 0b1010) == 0b0110
    assert spec.laws[2:] == tuple(
        Law(name, element=0) for name in ("SelfInverse", "LeftIdentity", "RightIdentity")
    )
    assert "@workgroup_size(64)" in spec.wgsl()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    clean = elementwise("def f(a, b):\n    return a + b  # é", extra='summary = "Café."')
    expected = literal(load(tmp_path, clean))
    assert literal(load(tmp_path, clean.replace("\n", line_end).encode(encoding))) == expected


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("bitwise.xor", "bitwise.x\u043er", 2, r"x\u043er"),
        ("bitwise.xor", "bitwise." + "x" * 111, 2, "128 characters"),
        ("bitwise.xor", "bitwise.xor\\n", 2, "lower-case ASCII"),
        ("primitive.bitwise.xor", "../../xor", 2, "lower-case ASCII"),
        ("bitwise.xor", "bitwise.nor", 2, "belongs in"),
        *(
            (SUMMARY, f"a {text} b", 5, "plain text")
            for text in ("<", ">", "`", "data:", "JavaScript:")
        ),
        ("Bitwise XOR", "\\u001b[31m", 4, r"\x1b"),
        ("Bitwise XOR", "a\u202eb", 4, r"\u202e"),
        ("binary-bitwise", "binary-bitwize", 3, "did you mean 'binary-bitwise'"),
        ('"Associative"', '"associative"', 7, "did you mean 'Associative'"),
        ('["U32", "U32"]', '["U32"]', 19, "takes 2 inputs"),
        ('["U32", "U32"]', '["U32", "u32"]', 19, "did you mean 'U32'"),
        ('output = "U32"', 'output = "U23"', 20, "no type 'U23'"),
        ('output = "U32"', "", 18, "has no 'output'"),
        ("version = 1", "version = 2", 1, "use one of 1"),
        ("version = 1", "version = 1.0", 1, "an integer"),
        ("tags", "tag", 10, "did you mean 'tags'"),
        ("metal =", "tags =", 16, "move it above"),
        ("metal", "mettle", 16, "is not a key"),
        ('category = "C"\n', "", 1, "has no 'category'"),
        ('"C"', '"B"', 6, "forbidden"),
        ('"C"', '"A"', 12, "no intrinsic"),
        (
            ', "Associative", "SelfInverse", "LeftIdentity", "RightIdentity"',
            "",
            7,
            "at least 2 laws",
        ),
        ('"Associative"', '"Involution"', 7, "with 1 inputs"),
        ('"Associative"', '"Absorbing"', 7, "no element was found"),
        ('"Associative"', '{ name = "Commutative", element = 1 }', 7, "has no element"),
        ('wgsl = " ^ "', 'wgsl = "a ^ b; evil()"', 13, "one operator"),
        ('wgsl = " ^ "', 'wgsl = "dot"', 13, "knows no WGSL 'dot'"),
        ("[64, 1, 1]", "[0, 1, 1]", 9, "at least 1"),
        ("[64, 1, 1]", "[64, 64, 1]", 9, "4096 invocations"),
        ("[signature]", "[signature", 18, "not TOML"),
        ('["bitwise"]', "[" * 40 + "]" * 40, 1, "nest deeper"),
    ],
)
def test_a_rejection_gives_file_line_cause_and_fix(tmp_path, old, new, line, words):
    assert old in XOR
    found = [str(fault) for fault in rejection(tmp_path, XOR.replace(old, new, 1))]
    place = f"{tmp_path / PATH}:{line}:"
    assert any(text.startswith(place) and words in text and " Fix: " in text for text in found), (
        found
    )


def test_all_of_a_files_faults_come_together(tmp_path):
    text = elementwise("a + c", extra='summary = "<b>"\nlawz = 1').replace("[]", '["Nice"]', 1)
    assert [fault.at.line for fault in faults(tmp_path, text)] == [4, 7, 9, 10]


def test_a_fault_in_the_passes_does_not_hide_those_of_the_signature(tmp_path):
    text = (
        one_pass("def main():\n    pass").replace('"U32" }]', '"U31" }]').replace("groups", "grups")
    )
    assert {fault.id for fault in faults(tmp_path, text)} >= {
        "unknown-type",
        "unknown-key",
        "schema",
    }


def test_every_file_is_reported_and_a_dependent_is_not_blamed(tmp_path):
    write(tmp_path, elementwise("a").replace("lab.op", "lab.broken") + "[", "lab/broken/spec.toml")
    write(tmp_path, b"summary = '\xe9'", "lab/latin/spec.toml")
    found = faults(tmp_path, elementwise("lab.broken(a, b)", extra='dependencies = ["lab.broken"]'))
    assert [fault.id for fault in found] == ["toml", "unreadable"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (elementwise("a", extra='dependencies = ["tensor.addd"]'), "did you mean 'tensor.add'"),
        (elementwise("lab.op(a, b)", extra='dependencies = ["lab.op"]'), "depends on itself"),
        (elementwise("a", extra='helpers = ["crcc"]'), "did you mean 'crc'"),
        (elementwise("a", extra='python_name = "class"'), "cannot be called"),
        (elementwise("a", extra="[parameters]\na = { default = true }"), "'a' is taken"),
        (
            elementwise("a", extra='[parameters]\nhow = { choices = ["x"], default = "y" }'),
            "cannot be 'y'",
        ),
        (
            one_pass("def main():\n    pass", tables='[window]\nsplit = ["x"]'),
            "only what the last window",
        ),
        (one_pass("def main():\n    pass", groups="x[0]"), "not known before"),
        (one_pass("def mains():\n    pass"), "did you mean 'mains'"),
    ],
    ids=lambda value: value[:24],
)
def test_a_rejection_of_the_added_keys(tmp_path, text, words):
    assert words in str(faults(tmp_path, text)[0])


def test_a_primitive_cannot_depend_upward(tmp_path):
    text = elementwise("a", extra='dependencies = ["tensor.add"]').replace("lab.op", "primitive.op")
    assert [fault.id for fault in faults(tmp_path, text, "primitive/op/spec.toml")] == [
        "upward-dependency"
    ]


def test_two_ops_cannot_share_a_python_name(tmp_path):
    write(tmp_path, elementwise("a"))
    found = faults(
        tmp_path, elementwise("b", extra='version = 2\npython_name = "op"'), "lab/op/v2/spec.toml"
    )
    assert {fault.id for fault in found} == {"repeated-name"}


def test_bounds_and_partner_ops_are_inferred(tmp_path):
    text = elementwise("a & b & 255").replace(
        "[]", '["Bounded", "Absorbing", "DistributiveOver"]', 1
    )
    bounded, absorbing, distributive = load(tmp_path, text).laws
    assert (bounded.low, bounded.high, absorbing.element) == (0, 255, 0)
    assert distributive.op in ("lab.op", "primitive.bitwise.and")


def test_a_place_inside_a_string_with_escapes(tmp_path):
    text = elementwise("").replace("'''\n\n'''", '"def f(a, b):\\n\\treturn \\u0061 + oops"')
    (fault,) = faults(tmp_path, text)
    assert text.splitlines()[fault.at.line - 1][fault.at.column - 1 :] == 'oops"'


def test_positions_finds_every_key_of_every_spec():
    def keys(value, path=()):
        items = (
            value.items()
            if isinstance(value, dict)
            else enumerate(value)
            if isinstance(value, list)
            else ()
        )
        for key, item in items:
            yield from [(*path, key)] * isinstance(key, str)
            yield from keys(item, (*path, key))

    for file in SPECS.rglob("spec.toml"):
        text = file.read_text()
        positions = Positions(text)
        for path in keys(tomli.loads(text)):
            assert path[-1] in text.splitlines()[positions.of(path)[0] - 1], (file, path)


def test_the_schema_is_one_that_editors_can_use_and_agrees_with_the_code():
    schema = json.loads(SCHEMA.read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["properties"]["archetype"]["enum"] == list(ARCHETYPES)
    assert schema["$defs"]["lawName"]["enum"] == list(LAWS)


CONVERT = (SPECS / "tensor/convert/spec.toml").read_text().replace("tensor.convert", "lab.op")
PIECES = ['"', "[", "]", "=", "\n", "1", "x", ".", "(", ",", " ", "-", "true", "{}", "T", "#"]


@examples(300)
@given(st.integers(0, len(CONVERT)), st.integers(0, 12), st.sampled_from(["", *PIECES]))
def test_a_damaged_spec_loads_or_is_rejected_within_the_file(tmp_path_factory, at, cut, piece):
    text = CONVERT[:at] + piece + CONVERT[at + cut :]
    try:
        lines = [len(load(tmp_path_factory.mktemp("spec"), text).inputs)]
    except Rejected as error:
        lines = [fault.at.line for fault in error.faults]
    assert all(1 <= line <= text.count("\n") + 1 for line in lines)


def test_a_law_that_cannot_hold_is_reported_beside_other_faults(tmp_path):
    text = elementwise("a - b + 1", extra="sumary = 1").replace("[]", '["Identity"]', 1)
    assert [fault.id for fault in faults(tmp_path, text)] == ["law", "unknown-key"]
