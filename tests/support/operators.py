"""Programs that apply single IR operators to arrays."""

from typing import NamedTuple

import numpy as np

from vyre.backends.protocol import DispatchConfig
from vyre.codegen.module import legaliser_for
from vyre.codegen.wgsl.spellings import dialect_for
from vyre.ir import nodes as n
from vyre.ir.operators import CONVERSIONS, EXACT, OPERATORS, accepts, ceil_div, u32
from vyre.ir.types import VALUES, Type

GROUP_SIZE = 64


class Form(NamedTuple):
    """An operator with the types of its operands and of its result."""

    op: str
    source: Type
    result: Type

    @property
    def arity(self):
        return OPERATORS[self.op].arity if self.op in OPERATORS else 1

    def applied(self, operands):
        return n.Apply(self.op, tuple(operands[: self.arity]), self.result)


def forms_of(type):
    """Every exact operator and conversion that takes a type."""
    exact = (*EXACT, *CONVERSIONS)
    forms = [Form(op, type, result) for op in exact for result in VALUES]
    return [f for f in forms if accepts(f.op, [n.Var("x", type)] * f.arity, f.result)]


def program_of(forms):
    """Takes three arrays of the forms' one type. Its output has a row of U64 for each form."""
    type, here, count = forms[0].source, n.Id("global_id"), n.Length("a")
    body = [n.If(n.Apply("ge", (here, count), Type.BOOL), (n.Return(),))]
    for k, form in enumerate(forms):
        row = n.Apply("mul", (count, u32(k)), Type.U32)
        value = _as_pair(form.applied([n.Load(name, here, type) for name in "abc"]))
        body.append(n.Store("out", n.Apply("add", (row, here), Type.U32), value, Type.VEC2))
    length = n.Apply("mul", (count, u32(len(forms))), Type.U32)
    inputs = (n.Buffer(name, type, n.Role.INPUT) for name in "abc")
    buffers = (*inputs, n.Buffer("out", Type.U64, n.Role.OUTPUT, length, clear=False))
    main = n.Pass("main", GROUP_SIZE, ceil_div(count, u32(GROUP_SIZE)), tuple(body))
    return n.Program("operators", buffers, (main,))


def _as_pair(value):
    """An integer is extended, which shows whatever a target left above its bits."""
    if value.type.floating and value.type.size < 8:
        value = n.Apply("bitcast", (value,), Type.U32)
    if value.type.size < 8:
        value = n.Apply("cast", (value,), Type.U64)
    return n.Apply("bitcast", (value,), Type.VEC2)


def legalised(program, features=frozenset()):
    """The program as WGSL with no optional features needs it."""
    return legaliser_for(program, dialect_for(features)).program


def run(backend, program, operands):
    """The results of a program of `program_of`, as a row of bits for each form."""
    (out,) = backend.dispatch(program, [each.tobytes() for each in operands], DispatchConfig())
    return np.frombuffer(out, np.uint64).reshape(-1, len(operands[0]))


def differences(forms, operands, actual, expected):
    """The first operands on which each form is wrong, in hexadecimal."""
    bits = [each.view(f"u{each.itemsize}") for each in operands]
    return {
        form: [hex(each[wrong[0]]) for each in (*bits[: form.arity], ours, theirs)]
        for form, ours, theirs in zip(forms, actual, expected, strict=True)
        if len(wrong := np.flatnonzero(ours != theirs))
    }
