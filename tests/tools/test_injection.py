"""Whatever text a spec holds, in any key, it stays text in all that is made from the spec."""

import ast
import io
import json
import re
import tokenize

import pytest
import tomli

from tests.support.specs import write
from vyre.codegen import cuda
from vyre.errors import Rejected
from vyre_ops._catalog import CATALOG
from vyre_tools.generator import Target, render
from vyre_tools.loader import load_catalog

SPEC = """
schema_version = 1
id = "lab.op"
python_name = "op"
archetype = "collection"
category = "A"
display_name = "Op"
summary = "An op."
description = "More."
deprecated = "Use another."
ulp = 1
ulp_of = "the input"
tags = ["tag"]
equivalence_classes = ["zero"]
laws = []
kernel = "def main():\\n    y[0] = x[0] + n\\n    if x[0] == 0:\\n        fail(BAD, 0)  # why"
signature = { inputs = [{ name = "x", type = "Bytes" }], output = { name = "y", type = "U32 # t" } }
parameters = { n = { type = "U32", default = 1 }, mode = { choices = ["on"], default = "on" } }
errors = { BAD = { problem = "bad", fix = "mend it" } }
requirements = [{ condition = "len(x) > 0 # c", problem = "empty", fix = "fill it" }]
restrictions = [{ condition = "mode.on # c", problem = "off", fix = "turn it on" }]
passes = [{ kernel = "main # k", groups = "1 # g", when = "True # w" }]
variants = [{ name = "fast", requires = ["gpu"], kernel = "# v" }]
examples = [{ inputs = ["text"], output = 117, parameters = { mode = "on" } }]
"""
ATTACKS = [
    '"""; pwned = """',
    "'''; pwned = '''",
    '\\"); pwned("',
    "\\\npwned",
    "\rpwned",
    "\N{LINE SEPARATOR}pwned",
    " */ pwned /*",
    " {{ pwned }} {0.pwned}",
    " | [pwned](x) ![pwned](x) <pwned>",
    "\n\n# pwned",
    "/../../pwned",
]


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {as_toml(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def poisoned(value, attack):
    """Each copy of the value that has the attack after one of its strings or keys."""
    if isinstance(value, str):
        yield value + attack
    elif isinstance(value, list):
        for k, item in enumerate(value):
            yield from ([*value[:k], each, *value[k + 1 :]] for each in poisoned(item, attack))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: each} for each in poisoned(item, attack))
            yield {k + attack if k == key else k: v for k, v in value.items()}


def code_of(name, text):
    """What a reader of the file would take for more than text."""
    if name.endswith(".py"):
        ast.parse(text)
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        return " ".join(token.string for token in tokens if token.type != tokenize.STRING)
    if name.endswith(".md"):
        return " ".join(re.findall(r"(?<!\\)[\[<]pwned|^[^|\n]*pwned", text, re.MULTILINE))
    return text


@pytest.mark.parametrize("attack", ATTACKS, ids=ascii)
def test_no_text_becomes_code_or_a_path(tmp_path, attack):
    target, accepted = Target.of_pack(tmp_path / "specs", tmp_path / "out"), 0
    for tables in [tomli.loads(SPEC), *poisoned(tomli.loads(SPEC), attack)]:
        text = "".join(f"{json.dumps(key)} = {as_toml(value)}\n" for key, value in tables.items())
        write(tmp_path / "specs", text)
        try:
            catalog = load_catalog(tmp_path / "specs", CATALOG)
        except Rejected:
            continue
        accepted += 1
        files = render(catalog, target)
        files[target.package / "op.cu"] = cuda.lower(catalog.specs()[0].program()).text
        for path, made in files.items():
            assert target.package in path.resolve().parents
            assert "pwned" not in code_of(path.name, made), (path.name, text)
    assert accepted > 1
