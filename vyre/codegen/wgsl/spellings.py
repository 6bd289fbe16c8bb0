"""How WGSL spells the IR.

Floats are held as their bits and 64-bit integers as pairs of words, on every device. A name that
starts with `vy_` is a block of a template in templates/wgsl.
"""

import re

from vyre.codegen.dialect import INFIX, INTRINSIC_OPERATORS, Dialect
from vyre.ir import nodes as n
from vyre.ir.floats import APPROXIMATE
from vyre.ir.types import Type

TYPES = {
    Type.BOOL: "bool",
    Type.U32: "u32",
    Type.I32: "i32",
    Type.U64: "vec2<u32>",
    Type.I64: "vec2<u32>",
    Type.F32: "u32",
    Type.F16: "u32",
    Type.BF16: "u32",
    Type.VEC2: "vec2<u32>",
    Type.VEC4: "vec4<u32>",
}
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
    **{op: f"vy_{op}_64({{args}})" for op in ("add", "sub", "mul", "shl")},
    "neg": "vy_sub_64(vec2(0u), {args})",
    "eq": "all({0} == {1})",
    "ne": "any({0} != {1})",
}


def _by_helper(type: Type, *ops: str) -> dict[str, str]:
    return {op: f"vy_{op}_{type.lower()}({{args}})" for op in ops}


def _pair_operators(type: Type) -> dict[str, str]:
    less = f"vy_lt_{type.lower()}"
    return {
        **_PAIRS,
        **_by_helper(type, "div", "mod", "shr", "min", "max", "lt"),
        "gt": less + "({bare[1]}, {bare[0]})",
        "le": "!" + less + "({bare[1]}, {bare[0]})",
        "ge": "!" + less + "({args})",
    }


OPERATORS = {
    Type.BOOL: _NATIVE | {"xor": "{0} != {1}", "not": "!{0}"},
    Type.U32: _NATIVE
    | _by_helper(Type.U32, "div", "mod", "mul_hi")
    | {"neg": "0u - {0}", "shl": "{0} << ({1} & 31u)", "shr": "{0} >> ({1} & 31u)"},
    Type.I32: _NATIVE
    | _by_helper(Type.I32, "div", "mod")
    | {"neg": "0i - {0}", "shl": "{0} << (u32({1}) & 31u)", "shr": "{0} >> (u32({1}) & 31u)"},
    Type.U64: _pair_operators(Type.U64)
    | _by_helper(Type.U64, "mul_hi", "popcount", "clz", "ctz")
    | {"reverse_bits": "reverseBits({0}.yx)"},
    Type.I64: _pair_operators(Type.I64),
    Type.F32: _by_helper(Type.F32, "add", "mul", "div", "mod", "sqrt", "fma", "min", "max")
    | _by_helper(Type.F32, "eq", "lt", "le", *APPROXIMATE)
    | {
        "neg": "{0} ^ 0x80000000u",
        "sub": "vy_add_f32({bare[0]}, {1} ^ 0x80000000u)",
        "ne": "!vy_eq_f32({args})",
        "gt": "vy_lt_f32({bare[1]}, {bare[0]})",
        "ge": "vy_le_f32({bare[1]}, {bare[0]})",
    },
}

_CASTS = {
    ("bool", "u32"): "u32({args})",
    ("bool", "i32"): "i32({args})",
    ("bool", "vec2<u32>"): "vec2(u32({args}), 0u)",
    ("u32", "bool"): "{0} != 0u",
    ("u32", "i32"): "bitcast<i32>({args})",
    ("u32", "vec2<u32>"): "vec2({args}, 0u)",
    ("i32", "bool"): "{0} != 0i",
    ("i32", "u32"): "bitcast<u32>({args})",
    ("i32", "vec2<u32>"): "vy_extend({args})",
    ("vec2<u32>", "bool"): "any({0} != vec2(0u))",
    ("vec2<u32>", "u32"): "{0}.x",
    ("vec2<u32>", "i32"): "bitcast<i32>({0}.x)",
}


def _operator(expr: n.Apply) -> str:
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
    return OPERATORS[type][expr.op]


def _literal(value: n.Literal) -> str:
    if value.type is Type.BOOL:
        return "true" if value.value else "false"
    if value.type is Type.I32 and value.value & Type.I32.max == _FLOAT_ONE:
        return f"bitcast<i32>({_word(Type.U32.wrap(value.value))})"
    if value.type is Type.I32:
        # `-2147483648i` negates a literal that is out of range.
        return f"i32({value.value})" if value.value == Type.I32.min else f"{value.value}i"
    words = [value.value >> shift & Type.U32.max for shift in range(0, value.type.bits, 32)]
    texts = [*map(_word, words)]
    return texts[0] if len(texts) == 1 else f"vec{len(texts)}({', '.join(texts)})"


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
    select sqrt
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


WGSL = Dialect("wgsl", _SYNTAX, TYPES, WORDS, _CASTS, FAST_PATHS, _operator, _literal, _escape)
