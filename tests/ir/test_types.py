"""The table of types agrees with NumPy, and whatever lists types agrees with the table."""

import json
from itertools import product

import ml_dtypes
import numpy as np
import pytest

from vyre.ir.types import ELEMENTS, FLOATS, INTEGERS, NUMBERS, TABLE, TYPE_NAMED, Type, promote
from vyre.resources import TEMPLATES

SCHEMAS = TEMPLATES.parent / "specs/schema"


def test_every_type_has_one_row_of_numpys_size():
    assert list(Type) == list(TABLE)
    assert [type.size for type in Type] == [type.dtype.itemsize for type in Type]


def test_the_limits_are_numpys():
    for type in INTEGERS:
        assert (type.min, type.max) == (np.iinfo(type.dtype).min, np.iinfo(type.dtype).max)
    for type in FLOATS:
        info = ml_dtypes.finfo(type.dtype)
        assert (type.fraction_bits, type.exponent_bits) == (info.nmant, info.nexp)
        assert type.bias == info.maxexp - 1


def test_promotion_is_numpys():
    numpys_own = [type for type in TYPE_NAMED.values() if not type.extends_numpy]
    for a, b in product(numpys_own, repeat=2):
        assert promote(a, b).dtype == np.result_type(a.dtype, b.dtype), (a, b)


@pytest.mark.parametrize(
    ("other", "common"),
    [("Bool", "BF16"), ("I8", "BF16"), ("I16", "F32"), ("F16", "F32"), ("U32", "F64")],
)
def test_bfloat16_promotes_as_float16_does(other, common):
    assert promote(Type.BF16, Type(other)) == common


def lists_of_types(schema):
    """Each `enum` of a schema that names U32, as a set."""
    if isinstance(schema, dict) and "U32" in schema.get("enum", ()):
        yield {*schema["enum"]}
    elif isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from lists_of_types(part)


@pytest.mark.parametrize(
    ("name", "expected"), [("spec", [NUMBERS, ELEMENTS]), ("domain", [INTEGERS])]
)
def test_the_schemas_list_the_tables_types(name, expected):
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    assert [*lists_of_types(schema)] == [*map(set, expected)]
