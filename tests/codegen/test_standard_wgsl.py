"""Dawn, the compiler of Chrome, accepts what the WGSL lowering writes."""

import random
import re

import numpy as np
import pytest

import vyre
from tests.support.dawn import ENABLE_SUBGROUPS, complaints, standard_forms
from tests.support.specs import ROOT
from tests.support.sweeps import MOST_PROGRAMS, slow
from vyre import ops
from vyre.backends.reference import ReferenceBackend
from vyre.codegen import wgsl
from vyre.codegen.templates import environment
from vyre.frontend.settings import variants_for
from vyre_conform.cases import covering_settings
from vyre_conform.cases.domains import with_domains
from vyre_conform.programs.random_control_flow import random_control_flow
from vyre_conform.programs.random_programs import random_case
from vyre_ops._catalog import CATALOG


class Recording:
    """Runs programs on the interpreter, and keeps them."""

    id, version = "recording", "1"

    def __init__(self):
        self.programs = []

    def dispatch(self, program, inputs, config):
        self.programs.append(program)
        return ReferenceBackend().dispatch(program, inputs, config)


def test_dawn_accepts_the_committed_shaders():
    paths = sorted((ROOT / "generated").rglob("*.wgsl"))
    assert len(paths) == sum(not op.replaced_by for op in CATALOG.specs())
    assert complaints({path: path.read_text() for path in paths}) == {}


def test_dawn_rejects_shaders_that_lack_what_makes_them_standard():
    program = ops.get("graph.bfs").program()
    plain, subgroups = wgsl.lower(program).text, wgsl.lower(program, ["subgroups"]).text
    found = complaints(
        {
            "unchanged": plain,
            "plain load": plain.replace("workgroupUniformLoad(&", "("),
            "private id": plain.replace("let group_id", "group_id") + "var<private> group_id: u32;",
            "no directive": subgroups,
            "directive": ENABLE_SUBGROUPS + subgroups,
        }
    )
    assert found.keys() == {"plain load", "private id", "no directive"}
    assert "uniform control flow" in found["plain load"]
    assert "uniform control flow" in found["private id"]
    assert "subgroups" in found["no directive"]


def test_dawn_accepts_the_variants_of_scan_and_sort_for_gpus():
    programs = {
        "scan": ops.get("collection.scan").program(variant="look_back"),
        "sort": ops.get("collection.sort").program(variant="ranked"),
    }
    assert complaints(standard_forms(programs)) == {}


@pytest.mark.slow
@pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label)
def test_dawn_accepts_an_op_in_every_variant_and_type(op):
    programs = {
        (str(settings), variant): op.program(variant=variant, **settings)
        for settings in covering_settings(op, MOST_PROGRAMS)
        for variant in (None, *(each.name for each in variants_for(op, settings)))
    }
    assert complaints(standard_forms(programs)) == {}


@pytest.mark.parametrize("count", [10, slow(300)])
def test_dawn_accepts_random_programs(count):
    programs = {seed: random_case(random.Random(seed)).program for seed in range(count)}
    assert complaints(standard_forms(programs)) == {}


@pytest.mark.slow
@pytest.mark.parametrize("count", [60, 1000])
def test_dawn_accepts_random_control_flow_around_barriers(count):
    programs = {seed: random_control_flow(random.Random(seed)).program for seed in range(count)}
    shaders = standard_forms(programs)
    assert complaints(shaders) == {}
    for hard_case in ("group_uniform_broadcast", "group_uniform_sum", "fn uniform_inner"):
        assert any(hard_case in text for text in shaders.values())


def test_dawn_accepts_fused_chains():
    functions = [
        lambda x, y: (x * y + x) * y - 1,
        lambda x, y: (x[:, None] - y) * 3,
        lambda x, y: ops.collection.reduce(x * y + x),
        lambda x, y: ops.collection.reduce(x[:, None] - y, "min"),
        lambda x, y: ops.collection.reduce(x <= y, "count"),
    ]
    with vyre.use(backend := Recording()):
        for dtype in (np.uint32, np.int64, np.float32):
            x = np.arange(1, 6, dtype=dtype)
            for function in functions:
                vyre.compile(function)(x, x + 1)
    assert len(backend.programs) >= 3 * len(functions)
    assert complaints(standard_forms(dict(enumerate(backend.programs)))) == {}


def test_dawn_accepts_the_frame_of_a_handwritten_kernel():
    kernel = "fn vyre_op(index: u32, input_len: u32) -> u32 { return input.data[index]; }"
    text = environment().get_template("wgsl/handwritten.wgsl.j2").render(kernel=kernel, size=64)
    assert complaints({"frame": text}) == {}


def test_int64_changes_only_arithmetic_functions():
    """Dawn has no 64-bit integers, so it cannot check these shaders itself."""
    arithmetic = re.compile(r"^fn (?:vy_|[uif](?:32|64)_).*?^}\n\n", re.DOTALL | re.MULTILINE)

    def rest(text):
        return re.sub(r"\b(vy_)?[ui](32|64)_", "", arithmetic.sub("", text))

    changed = 0
    for seed in range(8):
        program = random_case(random.Random(seed)).program
        standard, native = wgsl.lower(program).text, wgsl.lower(program, ["int64"]).text
        assert rest(native) == rest(standard)
        assert not re.search("Barrier|subgroup", "".join(arithmetic.findall(native)))
        changed += native != standard
    assert changed
