"""Specs written on the spot."""

import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from vyre.errors import Rejected
from vyre_ops._catalog import CATALOG
from vyre_tools.loader import load_catalog

ROOT = Path(__file__).parents[2]
HEAD = 'schema_version = 1\nid = "lab.op"\ncategory = "A"\nlaws = []\n'


def blocks(page, language):
    """Returns a page's fenced blocks in one language, also those that a list indents."""
    fenced = re.findall(rf"(?ms)^( *)```{language}\n(.*?)^\1```", page.read_text())
    return [dedent(text) for _, text in fenced]


def write(root, text, path="lab/op/spec.toml"):
    file = root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def load(root, text, path="lab/op/spec.toml"):
    write(root, text, path)
    return load_catalog(root, CATALOG).specs()[-1]


def faults(root, text, path="lab/op/spec.toml"):
    with pytest.raises(Rejected) as caught:
        load(root, text, path)
    assert all(" Fix: " in line for line in str(caught.value).splitlines())
    return caught.value.faults


def elementwise(kernel, inputs=("U32", "U32"), output="U32", extra=""):
    """The kernel starts on line 7."""
    signature = f'[signature]\ninputs = {list(inputs)}\noutput = "{output}"\n'
    return f"{HEAD}archetype = 'elementwise'\nkernel = '''\n{kernel}\n'''\n{extra}\n{signature}"


def one_pass(kernel, extra="", tables="", groups="ceil_div(len(x), group_size)"):
    """An op from x to y, whose pass is the function `main`. The kernel starts on line 7."""
    return f"""{HEAD}archetype = 'collection'
kernel = '''
{kernel}
'''
{extra}
[signature]
inputs = [{{ name = "x", type = "U32" }}]
output = {{ name = "y", type = "U32", like = "x" }}
{tables}
[[passes]]
kernel = "main"
groups = "{groups}"
"""


def python(*args, cwd=None, env=None, stdin=None, timeout=300):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(
        command, cwd=cwd, env=env, input=stdin, capture_output=True, text=True, timeout=timeout
    )
