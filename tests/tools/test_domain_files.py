"""A new domain is one file."""

import json
from pathlib import Path

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.specs import ROOT, blocks, python, write
from vyre import ops
from vyre.errors import Rejected
from vyre_ops._catalog import CATALOG
from vyre_tools.loader import load_catalog

FILE = "domains/bottleneck.toml"
(BOTTLENECK,) = blocks(ROOT / "docs/domains.md", "toml")


def domain_from(root, text):
    write(root, text, FILE)
    return load_catalog(root, CATALOG).domain("bottleneck", top=250)


def test_it_gets_elementwise_ops_reductions_and_matmul(tmp_path, backend):
    given = random_array(np.uint8, (40, 40)).astype(np.uint32)
    x, a = vyre.asarray(given, domain=domain_from(tmp_path, BOTTLENECK)), given.clip(max=250)
    same((x + x.T * 7).numpy(), np.maximum(a, a.T.clip(max=7)))
    same(ops.tensor.sum(x, 0).numpy(), a.max(0))
    same(ops.tensor.prod(x[:, :0], 1).numpy(), np.full(40, 250, np.uint32))
    same((x @ x).numpy(), np.minimum(a[:, :, None], a).max(1))


def test_it_gets_only_the_ops_whose_contracts_it_meets(tmp_path, reference):
    domain = domain_from(tmp_path, BOTTLENECK.replace('"Absorbing", ', ""))
    x = vyre.asarray(np.ones((2, 2), np.uint32), domain=domain)
    with pytest.raises(vyre.VyreError, match=r"requires mul\.Absorbing, which bottleneck"):
        x @ x


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ('"Identity"]', '"Identity", "SelfInverse"]', 20, "SelfInverse.* a = 1"),
        ("return min(a, b)", "return a & b", 21, "mul of bottleneck.* breaks the law"),
        ("return max(a, b)", "return a + b", 8, "which is not an element"),
        ("return max(a, b)", "return max(a, c)", 13, "'c'"),
        ("def mul", "def times", 8, "no function mul"),
        ('"Identity"]', '"Bounded"]', 20, "can have no Bounded"),
        ("0, top", "0, tip", 7, "tip"),
        ("ZERO, ONE = 0, top", "ZERO = 0", 6, "ONE"),
        ('"bottleneck"', '"padic"', 2, "is taken"),
    ],
)
def test_a_false_law_or_another_fault_is_reported_at_its_line(tmp_path, old, new, line, words):
    with pytest.raises(Rejected, match=words) as caught:
        domain_from(tmp_path, BOTTLENECK.replace(old, new))
    assert caught.value.faults[0].at.line == line


@pytest.mark.slow
def test_a_pack_exports_it_and_the_matrix_grows(tmp_path, vyre_command):
    write(tmp_path / "specs", BOTTLENECK, FILE)
    assert vyre_command("generate", "--specs", "specs", "--out", "my_ops").status == 0
    use = "print((vyre.asarray([3, 20], 'uint32', my_ops.domain('bottleneck', top=9)) + 5).numpy())"
    assert python("-c", f"import vyre, my_ops; {use}", cwd=tmp_path).stdout == "[5 9]\n"
    rows = json.loads(vyre_command("matrix", "--specs", "specs", "--json").out)
    assert {row["type"] for row in rows} == {"bottleneck"}
    assert {"tensor.matmul@1", "tensor.slice@1"} <= {row["op"] for row in rows}
    assert "tensor.sub@1" not in {row["op"] for row in rows}
    assert vyre_command("matrix", "--specs", "specs", "--check").status == 1
    Path("specs", FILE).write_text(BOTTLENECK.replace("max(a, b)", "a"))
    assert vyre_command("generate", "--specs", "specs", "--out", "my_ops").status == 1
