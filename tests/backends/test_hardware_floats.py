"""A device's own floats are used only where they are right, and then change no result."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.conftest import WGPU, adapter_number, open_backend
from tests.support import hard_floats
from tests.support.arrays import same_bits
from tests.support.operators import Form, differences, legalised, program_of, run
from tests.support.sweeps import slow
from vyre import DispatchConfig, ir, ops, use
from vyre.backends.wgpu import WgpuBackend, backend, hardware_floats
from vyre.backends.wgpu.discovery import find_adapter
from vyre.frontend.chains import Link
from vyre.ir import Type
from vyre.ir.operators import OPERATORS, apply, u32
from vyre.ir.passes.optimiser import optimise
from vyre.ir.types import REALS
from vyre.plan.programs import Whole, fuse
from vyre_conform.programs.random_programs import random_case

FEATURES = frozenset({"fma", "f64", "int64"})


def test_a_driver_that_is_not_certified_keeps_to_integers(lavapipe):
    assert lavapipe.limits.features.isdisjoint(hardware_floats.FEATURES)


def test_the_probe_catches_a_certified_driver_whose_fma_is_not_fused(lavapipe, monkeypatch):
    """Mesa's is not, so it is passed off as one."""
    found = find_adapter(adapter_number("lavapipe"))
    planted = replace(found, features=found.features | FEATURES)
    monkeypatch.setattr(backend, "find_adapter", lambda _: planted)
    a = np.full(40, 1 + 2**-12, np.float32)
    with use(backend._OnTrial(features={"fma"})):
        assert (ops.tensor.fma(a, a, a * -a + 2**-23) == 2**-23).all()
    with use(WgpuBackend()) as probed:
        assert probed.limits.features == found.features
        same_bits(ops.tensor.fma(a, a, a * -a + 2**-23), np.full(40, 3 * 2**-24, np.float32))


class Legalising:
    """The interpreter, on programs as a device with hardware floats gets them."""

    def dispatch(self, program, *call):
        return open_backend("reference").dispatch(legalised(optimise(program), FEATURES), *call)


def test_the_probe_passes_a_device_that_only_flushes_and_fails_one_that_truncates(monkeypatch):
    assert hardware_floats.probe(Legalising(), Type.F32)

    def truncating(a, b, c):
        with np.errstate(all="ignore"):
            exact = a.astype(np.float64) * b + c
            return (exact.view(np.uint64) >> 29 << 29).view(np.float64).astype(np.float32)

    row = replace(OPERATORS["hardware_fma"], meaning=truncating)
    monkeypatch.setitem(OPERATORS, "hardware_fma", row)
    assert not hardware_floats.probe(Legalising(), Type.F32)


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("op", ["add", "mul", "div", "sqrt", "fma"])
def test_a_guarded_operator_equals_the_cpus(type, op):
    forms, operands = [Form(op, type, type)], hard_floats.operands(type, 12_000, 0)
    found = run(Legalising(), program_of(forms), operands)
    assert differences(forms, operands, found, [hard_floats.by_the_cpu(op, *operands)]) == {}


def random_chain(rng):
    """Returns the fused program of two dozen F32 ops on three arrays."""
    links = []
    for count in range(3, 27):
        op = ops.get(f"tensor.{rng.choice('add sub mul mul fma div sqrt abs'.split())}")
        args = (count - 1, *(rng.randrange(count) for _ in op.inputs[1:]))
        settings = op.settle({"T": Type.F32})
        links.append(Link(op, tuple(sorted(settings.items())), args))
    return fuse((Whole(Type.F32),) * 3, tuple(links[: rng.randrange(2, 25)]), None).program


@pytest.mark.parametrize("count", [6, slow(60)])
@pytest.mark.parametrize("kind", ["interpreter", *{"gpu"} & {*WGPU}])
def test_random_programs_and_fused_chains_keep_their_bits(reference, kind, count):
    device = Legalising() if kind == "interpreter" else open_backend(kind)
    for seed in range(count):
        case, operands = (
            random_case(random.Random(seed)),
            hard_floats.operands(Type.F32, 1200, seed),
        )
        for call in (
            (case.program, case.inputs, case.config),
            (random_chain(random.Random(seed)), [x.tobytes() for x in operands], DispatchConfig()),
        ):
            assert device.dispatch(*call) == reference.dispatch(*call), seed


@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("op", ["fma", "div", "sqrt"])
@pytest.mark.parametrize("kind", ["interpreter", *{"gpu"} & {*WGPU}])
def test_a_choice_between_constants_is_rounded_once(reference, kind, op, type):
    """NVIDIA's driver computes each arm as it compiles, and there it rounds a product."""
    device = Legalising() if kind == "interpreter" else open_backend(kind)
    lane, body = ir.Id("global_id"), []
    for k, (a, b, c) in enumerate(
        (np.random.default_rng(0).random((16, 3)) + 1).astype(type.dtype)
    ):
        x, y, z, product = (ir.Literal(type.literal(float(v)), type) for v in (a, b, c, -a * b))
        chosen = apply("select", apply("gt", lane, u32(0)), x, z)
        value = apply(op, *(chosen, y, product)[: OPERATORS[op].arity])
        body.append(ir.Store("y", apply("add", lane, u32(2 * k)), value, type))
    result = ir.Buffer("y", type, ir.Role.OUTPUT, u32(2 * len(body)))
    call = (
        ir.Program("choices", (result,), (ir.Pass("main", 2, u32(1), (*body,)),)),
        [],
        DispatchConfig(),
    )
    assert device.dispatch(*call) == reference.dispatch(*call)
