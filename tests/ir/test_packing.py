"""Packing a pass's buffers changes how many it binds, and none of its results."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.support.arrays import random_array
from tests.support.launches import launches
from tests.support.sweeps import slow
from vyre import DispatchConfig, Limits
from vyre.backends.reference import ReferenceBackend
from vyre.backends.schedules import bindable
from vyre.ir import nodes as n
from vyre.ir.needs import needs_of
from vyre.ir.operators import apply, u32
from vyre.ir.passes.packing import choose_packs
from vyre.ir.types import ELEMENTS, WORDS, Type
from vyre_conform.programs.random_programs import random_case

BINDING = 1 << 27


def packed_and_plain(backend, program, inputs, config, buffers):
    changed = bindable(program, inputs, config, Limits(buffers=buffers))
    assert changed != program
    assert max(len(each.bound) for each in needs_of(changed).values()) <= buffers
    return [backend.dispatch(each, inputs, config) for each in (changed, program)]


@pytest.mark.parametrize("count", [30, slow(1000)])
def test_a_random_program_gives_the_same_bytes(count):
    for seed in range(count):
        case = random_case(random.Random(seed))
        if len(needs_of(case.program)["main"].bound) > 2:
            found, expected = packed_and_plain(
                ReferenceBackend(), case.program, case.inputs, case.config, 2
            )
            assert found == expected, seed


def test_wgpu_packs_a_program_that_it_is_given_whole(wgpu_device, monkeypatch):
    case = random_case(random.Random(0))
    monkeypatch.setattr(wgpu_device, "limits", replace(wgpu_device.limits, buffers=3))
    with launches() as programs:
        found = wgpu_device.dispatch(case.program, case.inputs, case.config)
    assert found == ReferenceBackend().dispatch(case.program, case.inputs, case.config)
    assert "written_pack" in programs[0].buffer


@pytest.mark.parametrize("type", ELEMENTS)
def test_no_access_reaches_the_padding_or_a_neighbour(type):
    """Each view copies far more items than there are, and a wide load then looks at the tail."""
    views = [*dict.fromkeys((type, *WORDS.values()))] if type is not Type.BOOL else [type]
    lane, buffers, copies, checks = n.Id("local_id"), [], [], []
    index = apply("select", apply("lt", lane, u32(60)), lane, apply("shl", lane, u32(30)))
    index = apply("or", index, apply("select", apply("lt", lane, u32(60)), u32(0), u32(1 << 28)))
    for k, view in enumerate(views):
        source, target, seen = (f"{name}{k}" for name in ("source", "target", "seen"))
        buffers += [
            n.Buffer(source, type, n.Role.INPUT),
            n.Buffer(target, type, n.Role.OUTPUT, u32(5)),
            n.Buffer(seen, Type.VEC4, n.Role.OUTPUT, u32(128)),
        ]
        copies.append(n.Store(target, index, n.Load(source, index, view), view))
        for name, at in ((source, lane), (target, apply("add", lane, u32(64)))):
            checks.append(n.Store(seen, at, n.Load(name, index, Type.VEC4), Type.VEC4))
    main = n.Pass("main", 64, u32(1), (*copies, n.Barrier(), *checks))
    data = random_array(np.uint8, 11 * type.size) & (1 if type is Type.BOOL else 0xFF)
    inputs = [data.tobytes()] * len(views)
    program = n.Program("copies", tuple(buffers), (main,))
    found, expected = packed_and_plain(ReferenceBackend(), program, inputs, DispatchConfig(), 2)
    assert found == expected
    assert expected[0] == inputs[0][: 5 * type.size]


def test_the_smallest_buffers_are_the_ones_copied():
    sizes = {"text": 1 << 26, "starts": 80, "output": 1 << 26, "sizes": 1 << 20, "flag": 4}
    bound = {name: name in ("output", "flag") for name in sizes}
    assert choose_packs(bound, sizes, 5, BINDING) == ()
    assert choose_packs(bound, sizes, 4, BINDING) == (("sizes", "starts"),)


def test_a_pack_fits_a_binding_and_is_either_read_or_written():
    sizes = dict.fromkeys("abc", BINDING // 2)
    assert choose_packs(dict.fromkeys("abc", False), sizes, 2, BINDING) == (("a", "b"),)
    assert choose_packs(dict.fromkeys("abc", False), sizes | {"a": BINDING}, 1, BINDING) is None
    assert choose_packs({"a": False, "b": True}, sizes, 1, BINDING) is None
