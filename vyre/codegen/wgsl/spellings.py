"""How WGSL spells the IR.

Floats are held as their bits and 64-bit integers as pairs of words, on every device. An operator
with no spelling for a device's features is left to the legaliser.
A name that starts with `vy_` is a block of templates/wgsl/hardware.wgsl.j2.
"""

import math
import re
from collections.abc import Mapping, Set
from dataclasses import replace
from functools import cache, partial

from vyre.codegen.dialect import INFIX, INTRINSIC_OPERATORS, Dialect
from vyre.ir import nodes as n
from vyre.ir.passes.nans import CANONICAL
from vyre.ir.types import VALUES, Type

TYPES = {type: type.row.wgsl for type in VALUES}
WORDS = {1: "u32", 2: "u32", 4: "u32", 8: "vec2<u32>", 16: "vec4<u32>"}

_FLOAT_ONE = Type.F32.literal(1)

_SYNTAX = {
    "constant": "let {name} = {value};",
    "variable": "var {name} = {value};",
    "if": "if {} {{",
    "loop": "for (var {name} = {start}; {name} < {stop}; {name} += {step}) {{",
    "call": "{};",
    "discard": "_ = {};",
    "argument": "{name}: {type}",
    "function": "fn {name}({args}) -> {result} {{\n{body}}}",
    "procedure": "fn {name}({args}) {{\n{body}}}",
    "group_count": "params.group_count",
}

# `<` keeps its brackets everywhere: in `f(a < b, c > d)` WGSL would see a template.
_NATIVE = {
    **{op: f"{{0}} {symbol} {{1}}" for op, symbol in INFIX.items()},
    "lt": "({0} < {1})",
    "min": "min({args})",
    "max": "max({args})",
    "not": "~{0}",
    "popcount": "countOneBits({args})",
    "clz": "countLeadingZeros({args})",
    "ctz": "countTrailingZeros({args})",
    "reverse_bits": "reverseBits({args})",
}
_PAIRS = {
    **{op: _NATIVE[op] for op in ("and", "or", "xor", "not")},
    "eq": "all({0} == {1})",
    "ne": "any({0} != {1})",
}
_X, _Y, _Z = (f"vy_float({{bare[{k}]}})" for k in range(3))
_HARDWARE_FLOATS = {
    "approx_add": f"{_X} + {_Y}",
    "approx_sub": f"{_X} - {_Y}",
    "approx_mul": f"{_X} * {_Y}",
    "approx_div": f"{_X} / {_Y}",
    "approx_fma": f"fma({_X}, {_Y}, {_Z})",
    "approx_sqrt": f"sqrt({_X})",
    "approx_rsqrt": f"inverseSqrt({_X})",
    "approx_exp2": f"exp2({_X})",
    "approx_log2": f"log2({_X})",
}

_Operators = Mapping[Type, Mapping[str, str]]

_OPERATORS: _Operators = {
    Type.BOOL: _NATIVE | {"xor": "{0} != {1}", "not": "!{0}"},
    Type.U32: _NATIVE
    | {"neg": "0u - {0}", "shl": "{0} << ({1} & 31u)", "shr": "{0} >> ({1} & 31u)"}
    | {"div": "vy_u32_div({args})", "mod": "{0} % max({bare[1]}, 1u)"}
    | {"approx_to_f32": "bitcast<u32>(f32({args}))"}
    | {"dot_bytes": "{2} + dot4U8Packed({bare[0]}, {bare[1]})"},
    Type.I32: _NATIVE
    | {"dot_bytes": "{2} + dot4I8Packed(bitcast<u32>({bare[0]}), bitcast<u32>({bare[1]}))"}
    | {"neg": "0i - {0}", "shl": "{0} << (u32({1}) & 31u)", "shr": "{0} >> (u32({1}) & 31u)"},
    Type.U64: _PAIRS,
    Type.I64: _PAIRS,
    Type.F32: {op: f"bitcast<u32>({text})" for op, text in _HARDWARE_FLOATS.items()}
    | {"approx_to_u32": f"u32({_X})"},
}

_OPERATORS_BY_FEATURES: Mapping[tuple[str, ...], _Operators] = {
    ("int64",): {
        Type.U32: {"mul_hi": "vy_u32_mul_hi({args})"},
        Type.U64: {op: f"vy_u64_{op}({{args}})" for op in ("add", "mul", "div", "mod")},
        Type.I64: {op: f"vy_u64_{op}({{args}})" for op in ("add", "mul")},
    },
    ("fma",): {Type.F32: {"hardware_fma": _OPERATORS[Type.F32]["approx_fma"]}},
    ("fma", "int64"): {
        Type.F32: {"cast to I64": "vy_f32_to_i64({args})"},
        Type.I64: {"cast to F32": "bitcast<u32>(f32(bitcast<i64>(vy_join({args}))))"},
    },
    ("f64", "int64"): {
        Type.F64: {op: f"vy_f64_{op}({{args}})" for op in ("add", "sub", "mul", "fma", CANONICAL)}
        | {op: _NATIVE[op] for op in ("lt", "le", "gt", "ge", "eq")}
        | {"hardware_fma": "fma({args})", "cast to F32": "vy_f64_to_f32({args})"},
        Type.F32: {CANONICAL: "vy_f32_canonical({args})"},
    },
}
_HARDWARE = {"fma": Type.F32, "f64": Type.F64}

_CASTS = {
    ("bool", "u32"): "u32({args})",
    ("bool", "i32"): "i32({args})",
    ("bool", "vec2<u32>"): "vec2(u32({args}), 0u)",
    ("u32", "bool"): "{0} != 0u",
    ("u32", "i32"): "bitcast<i32>({args})",
    ("u32", "vec2<u32>"): "vec2({args}, 0u)",
    ("i32", "bool"): "{0} != 0i",
    ("i32", "u32"): "bitcast<u32>({args})",
    ("f64", "vec2<u32>"): "vy_f64_bits({args})",
    ("vec2<u32>", "f64"): "vy_f64({args})",
    ("vec2<u32>", "bool"): "any({0} != vec2(0u))",
    ("vec2<u32>", "u32"): "{0}.x",
    ("vec2<u32>", "i32"): "bitcast<i32>({0}.x)",
}


def _operator(operators: _Operators, expr: n.Apply) -> str | None:
    type = expr.args[0].type
    match expr.op, expr.args[-1]:
        case "select", _:
            return "select({bare[2]}, {bare[1]}, {bare[0]})"
        case "pack", _:
            return f"vec{len(expr.args)}({{args}})"
        case "shl" | "shr", n.Literal(count) if type.size == 4:
            return f"{{0}} {'<<' if expr.op == 'shl' else '>>'} {count & 31}u"
        case "div" | "mod", n.Literal(divisor, Type.U32) if divisor:
            return "{0} / {1}" if expr.op == "div" else "{0} % {1}"
        case "cast", _:
            return operators.get(type, {}).get(f"cast to {expr.type}")
    return operators.get(type, {}).get(expr.op)


def _literal(value: n.Literal) -> str:
    if value.type is Type.BOOL:
        return "true" if value.value else "false"
    if value.type.word is Type.I32 and value.value & Type.I32.max == _FLOAT_ONE:
        return f"bitcast<i32>({_word(Type.U32.wrap(value.value))})"
    if value.type.word is Type.I32:
        # `-2147483648i` negates a literal that is out of range.
        return f"i32({value.value})" if value.value == Type.I32.min else f"{value.value}i"
    words = [value.value >> shift & Type.U32.max for shift in range(0, value.type.bits, 32)]
    texts = [*map(_word, words)]
    return texts[0] if len(texts) == 1 else f"vec{len(texts)}({', '.join(texts)})"


def _hidden_literal(hardware: Set[Type], value: n.Literal) -> str:
    """Hides the floats for which a driver has shortcuts that ignore NaNs and signed zeros."""
    if value.type not in hardware:
        return _literal(value)
    size = abs(value.type.number(value.value))
    if value.type is Type.F32:
        return _literal(value) if size else f"({_word(value.value)} | params.zero)"
    words = f"{_word(value.value & Type.U32.max)}, {_word(value.value >> 32)}"
    return f"{'vy_f64_constant' if 0 < size < math.inf and size != 1 else 'vy_f64'}(vec2({words}))"


def _word(word: int) -> str:
    # Mesa takes a choice between the bits of 1.0 or -1.0 and of a zero for one between floats, and
    # loses the zero's sign. So it does not get to see those.
    if word & Type.I32.max == _FLOAT_ONE:
        return f"(0x{word:X}u | params.zero)"
    return f"{word}u" if word < 1 << 16 else f"0x{word:X}u"


FAST_PATHS = {
    *INTRINSIC_OPERATORS,
    *((name, 1) for name in "abs reverseBits firstLeadingBit firstTrailingBit".split()),
    *((name, 1) for name in "countOneBits countLeadingZeros countTrailingZeros".split()),
    ("clamp", 3),
    ("extractBits", 3),
    ("insertBits", 4),
}
"""The intrinsics that may stand in for a kernel on U32, with their number of operands."""

_RESERVED = frozenset(
    """
    NULL Self abstract active alias alignas alignof as asm asm_fragment async attribute auto await
    become binding_array break case cast catch class co_await co_return co_yield coherent
    column_major common compile compile_fragment concept const const_assert const_cast consteval
    constexpr constinit continue continuing crate debugger decltype default delete demote
    demote_to_helper diagnostic discard do dynamic_cast else enable enum explicit export extends
    extern external fallthrough false filter final finally fn for friend from fxgroup get goto
    groupshared highp if impl implements import inline instanceof interface layout let loop lowp
    macro macro_rules match mediump meta mod module move mut mutable namespace new nil noexcept
    noinline nointerpolation non_coherent noncoherent noperspective null nullptr of operator
    override package packoffset partition pass patch pixelfragment precise precision premerge priv
    protected pub public readonly ref regardless register reinterpret_cast require requires resource
    restrict return self set shared sizeof smooth snorm static static_assert static_cast std struct
    subroutine super switch target template this thread_local throw trait true try type typedef
    typeid typename typeof union unless unorm unsafe unsized use using var varying virtual volatile
    wgsl where while with writeonly yield

    array atomic bool f16 f32 f64 i16 i32 i64 u16 u32 u64 ptr sampler sampler_comparison
    acceleration_structure ray_query RayDesc RayIntersection
    function private read read_write storage uniform workgroup write immediate push_constant
    abs all any bitcast clamp countLeadingZeros countOneBits countTrailingZeros extractBits
    exp2 firstLeadingBit firstTrailingBit fma insertBits inverseSqrt log2 max min reverseBits
    dot4I8Packed dot4U8Packed select sqrt
    storageBarrier workgroupBarrier workgroupUniformLoad

    Params params global_id group_id local_id
    """.split()
)
"""WGSL's own words, and those of the frame. `_RESERVED_PREFIXES` covers the families."""

_RESERVED_PREFIXES = r"vy_|(vec|mat)[234]|atomic[A-Z]|subgroup[A-Z]|texture_|\d|$"


def _escape(name: str) -> str:
    if re.match(_RESERVED_PREFIXES, name):
        return f"my_{name}"
    return f"{name}_" if name in _RESERVED else name


WGSL = Dialect(
    "wgsl",
    _SYNTAX,
    TYPES,
    WORDS,
    _CASTS,
    FAST_PATHS,
    partial(_operator, _OPERATORS),
    _literal,
    _escape,
)
"""The dialect of a device with no optional features."""


def dialect_for(features: Set[str]) -> Dialect:
    """Returns the dialect of a device."""
    return _dialect(frozenset(features & {"int64", *_HARDWARE}))


@cache
def _dialect(features: frozenset[str]) -> Dialect:
    operators = dict(_OPERATORS)
    for needed, by_type in _OPERATORS_BY_FEATURES.items():
        for type, added in by_type.items() if features.issuperset(needed) else ():
            operators[type] = {**operators.get(type, {}), **added}
    hardware = frozenset(_HARDWARE[each] for each in features & _HARDWARE.keys())
    return replace(
        WGSL,
        types=TYPES | {Type.F64: "f64"} if Type.F64 in hardware else TYPES,
        operator=partial(_operator, operators),
        literal=partial(_hidden_literal, hardware),
        hardware=hardware,
    )
