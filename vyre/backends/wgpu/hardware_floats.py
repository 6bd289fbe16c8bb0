"""Decides whether a device's own fused multiply-add may stand in for integer arithmetic.

WGSL promises nothing of floats. So a device gets the features "fma" and "f64" only if its driver is
of a family that vyre has been certified with, and then only if it passes a probe of hard cases.
"""

import re
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np

from vyre import cache
from vyre.backends.adapters import Adapter
from vyre.backends.lowering import compiler_digest
from vyre.backends.protocol import Backend, DispatchConfig
from vyre.ir import nodes as n
from vyre.ir.operators import apply, ceil_div, evaluate, u32
from vyre.ir.types import Lanes, Type

FEATURES = {"fma": Type.F32, "f64": Type.F64}
CERTIFIED = {(0x10DE, "Vulkan")}
"""The families of drivers, each by its PCI vendor and its API. 0x10DE is NVIDIA."""
FAST_DOUBLES = re.compile(r"\b(?:[PVA]100|A800|A30|G?H[128]00|G?B[12]00|G[PV]100|TITAN V)\b")
"""The GPUs that multiply F64 at half the rate of F32. On the others it is 32 or 64 times slower."""

_GROUP_SIZE = 64
_RANDOM_CASES = 2048


def candidates(handle: Any) -> set[str]:
    """Returns the features that an adapter gets if it passes their probes."""
    if (handle.info["vendor_id"], handle.info["backend_type"]) not in CERTIFIED:
        return set()
    has_doubles = {"shader-f64", "shader-int64"} <= handle.features
    return {"fma", "f64"} if has_doubles and FAST_DOUBLES.search(handle.info["device"]) else {"fma"}


def passes(adapter: Adapter, feature: str, open_with: Callable[[str], Backend]) -> bool:
    """Returns whether an adapter passes a feature's probe. The verdict is cached for its driver."""
    about = repr((adapter.name, adapter.api, adapter.driver, feature)).encode()

    def verdict() -> bytes:
        return bytes([probe(open_with(feature), FEATURES[feature])])

    key = compiler_digest("wgpu", "wgsl") + about
    return any(cache.remembered("probes", key, verdict))


def probe(backend: Backend, type: Type) -> bool:
    """Returns whether a backend gives IEEE's results for hard operands, alone and in chains."""
    operands = _hard_operands(type)
    here = n.Id("global_id")
    loads = {n.Load(name, here, type): lanes for name, lanes in zip("abc", operands, strict=True)}
    formulas = _formulas(*loads)
    buffers = [n.Buffer(load.buffer, type, n.Role.INPUT) for load in loads]
    buffers.append(n.Buffer("out", type, n.Role.OUTPUT, u32(len(formulas) * len(operands[0]))))
    first = apply("mul", here, u32(len(formulas)))
    body = (n.Store("out", apply("add", first, u32(k)), x, type) for k, x in enumerate(formulas))
    main = n.Pass("main", _GROUP_SIZE, ceil_div(n.Length("a"), u32(_GROUP_SIZE)), tuple(body))
    program = n.Program("probe", tuple(buffers), (main,))
    (found,) = backend.dispatch(program, [each.tobytes() for each in operands], DispatchConfig())
    return found == np.stack([_value(each, loads) for each in formulas], axis=1).tobytes()


def _formulas(a: n.Expr, b: n.Expr, c: n.Expr) -> list[n.Expr]:
    """Each operator, and then what a driver would like to contract, reassociate or cancel."""
    product, total, zero = apply("mul", a, b), apply("add", a, c), n.Literal(0, a.type)
    other = Type.F32 if a.type is Type.F64 else Type.F64
    whole = apply("cast", product, to=Type.I64)
    return [
        apply("cast", apply("add", whole, apply("cast", c, to=Type.I64)), to=a.type),
        apply("cast", apply("cast", product, to=other), to=a.type),
        *(apply("select", apply(op, a, b), a, c) for op in ("lt", "le", "eq", "ne")),
        *(product, total, apply("fma", a, b, c), apply("div", a, b), apply("sqrt", a)),
        *(apply("add", product, c), apply("sub", total, a), apply("mul", product, c)),
        *(apply("sub", a, a), apply("add", a, zero), apply("fma", a, zero, c)),
    ]


def _value(expr: n.Expr, loads: Mapping[n.Load, Lanes]) -> Lanes:
    if isinstance(expr, n.Apply):
        return evaluate(expr.op, [_value(arg, loads) for arg in expr.args], expr.type)
    if isinstance(expr, n.Load):
        return loads[expr]
    assert isinstance(expr, n.Literal)
    return expr.type.lanes(expr.value)


@np.errstate(all="ignore")
def _hard_operands(type: Type) -> list[Lanes]:
    """Every triple of special values, and then triples that cancel or that round at a tie."""
    limits, rng = np.finfo(type.dtype), np.random.default_rng(0)
    tiny = [0, limits.smallest_subnormal, limits.tiny * (1 - limits.eps), limits.tiny, 1e-40]
    sizes = np.array([*tiny, 1 - limits.epsneg, 1.5, limits.max, np.inf, np.nan], type.dtype)
    special = np.array([*product([*sizes, *-sizes], repeat=3)]).T
    a, b = rng.normal(size=(2, _RANDOM_CASES)).astype(type.dtype)
    ordinary = [
        (a, b, -(a * b)),
        (a, b, np.spacing(a) / 2),
        (a, b * 2**26, b),
        (a, b * limits.tiny, b * limits.tiny),
    ]
    return [*np.concatenate([special, *ordinary], axis=1)]
