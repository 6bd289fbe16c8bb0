"""Every op has a form within WebGPU's default limits, and the planner finds it."""

from dataclasses import replace

import lz4.block
import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.launches import launches
from tests.support.specs import load, one_pass
from vyre import ops
from vyre.backends.protocol import WEBGPU_DEFAULTS
from vyre.backends.reference import ReferenceBackend
from vyre.ir import Type
from vyre.ir.needs import needs_of
from vyre.ir.passes.packing import packs_for
from vyre.plan.forms import Form, best_form
from vyre.plan.programs import sealed_program, with_packs
from vyre.plan.shapes import settled
from vyre.spec.definition import BATCHED
from vyre_conform.cases import covering_settings, specialisations
from vyre_conform.cases.domains import with_domains
from vyre_ops._catalog import CATALOG

OPS = with_domains(CATALOG)
WITHOUT_VARIANTS = replace(WEBGPU_DEFAULTS, features=frozenset())


def excesses(program, limits=WEBGPU_DEFAULTS):
    return [
        (program.name, name, len(each.bound), each.workgroup_bytes, each.group_size)
        for name, each in needs_of(program).items()
        if len(each.bound) > limits.buffers
        or each.workgroup_bytes > limits.workgroup_bytes
        or each.group_size > limits.workgroup_size
    ]


def planned(op, settings, limits=WEBGPU_DEFAULTS):
    """The program that the planner launches for short operands."""
    key = tuple(sorted(settings.items()))
    program = sealed_program(op, key, *best_form(op, key, limits))
    sizes = dict.fromkeys(program.buffer, 0)
    packs = packs_for(program.needs, sizes, limits.buffers, limits.binding_bytes)
    return with_packs(program, packs, limits.buffers) if packs else program


def demand(form):
    """Wide types take the most workgroup memory, and a batch the most buffers."""
    types = [each for each in form[1].values() if isinstance(each, Type)]
    return max((each.size for each in types), default=0), form[1].get(BATCHED, False)


@pytest.mark.slow
def test_each_op_fits_in_its_most_demanding_settings():
    """An elementwise op has no workgroup memory, and its pass can always be packed."""
    assert all(min(op.sizes_of(None)) <= WEBGPU_DEFAULTS.workgroup_size for op in OPS)
    forms = {}
    for op in (op for op in OPS if not op.elementwise and not op.replaced_by):
        choices = [{}] if op.domain else covering_settings(op)
        forms.setdefault(op.key, []).extend((op, op.settle(each)) for each in choices)
    assert [x for each in forms.values() for x in excesses(planned(*max(each, key=demand)))] == []


@pytest.mark.slow
@pytest.mark.parametrize("op", OPS, ids=lambda op: op.label)
def test_an_op_fits_in_all_its_settings(op):
    everywhere = specialisations(op, exhaustive=True)
    programs = (planned(op, x, y) for x in everywhere for y in (WEBGPU_DEFAULTS, WITHOUT_VARIANTS))
    assert [each for program in programs for each in excesses(program)] == []


def test_a_form_is_passed_over_only_on_a_device_that_cannot_hold_it():
    roomy = replace(WEBGPU_DEFAULTS, workgroup_bytes=32 << 10)
    for name, type, large, small in (
        ("tensor.matmul", Type.U32, Form("tiles"), Form("deep")),
        ("tensor.sum", Type.F32, Form("tiles"), Form("tiles", 64)),
    ):
        op = ops.get(name)
        settings = settled(op, (("T", type),))
        assert best_form(op, settings, roomy) == large
        assert best_form(op, settings, WEBGPU_DEFAULTS) == small


@pytest.fixture
def narrow():
    """The interpreter with the default limits, but for bindings that modest arrays outgrow."""
    backend = ReferenceBackend()
    backend.limits = replace(WEBGPU_DEFAULTS, binding_bytes=1 << 14)
    with vyre.use(backend), launches() as programs:
        yield programs
    assert programs
    assert [each for program in programs for each in excesses(program)] == []


def test_a_fused_sum_of_many_views_fits(narrow):
    arrays = [np.float32(random_array(np.uint8, (20, 30), seed)) for seed in range(10)]
    total = vyre.compile(lambda *each: vyre.sum(sum(x[::-1] for x in each)))
    same(total(*map(vyre.asarray, arrays)), np.sum(arrays))
    assert any("fused" in each.name for each in narrow)


def test_a_pass_with_pages_and_packs_fits(narrow):
    text = bytes(range(200)) * 100
    assert ops.compression.lz4(lz4.block.compress(text, store_size=False), len(text)) == text
    names = {name for program in narrow for name in program.buffer}
    assert {"decompressed_page", "read_pack", "written_pack"} <= names


def test_a_users_op_with_many_buffers_fits(narrow, tmp_path):
    names = [f"part{k}" for k in range(20)]
    steps = "".join(f"    {x}[global_id] = x[global_id] + {k}\n" for k, x in enumerate(names))
    kernel = f"def main():\n{steps}    y[global_id] = " + "+".join(f"{x}[global_id]" for x in names)
    buffers = "".join(f'{name} = {{ type = "U32", length = "len(x)" }}\n' for name in names)
    op, x = load(tmp_path, one_pass(kernel, tables="[buffers]\n" + buffers)), np.uint32(range(99))
    same(op(x), 20 * x + 190)
