"""How CUDA C++ spells the IR.

Floats are held as their bits, so that moving one keeps them all. Narrow integers are loaded and
stored as they are, and computed in 32-bit registers, which the legaliser sees to. A name that
starts with `vy_` is a function of a template in templates/cuda.
"""

from vyre.codegen.dialect import INFIX, INTRINSIC_OPERATORS, Dialect
from vyre.ir import nodes as n
from vyre.ir.types import VALUES, VECTORS, Type

_TYPES = {type: type.row.cuda for type in VALUES}
_WORDS = {1: "u32", 2: "u32", 4: "u32", 8: "uint2", 16: "uint4"}

_SYNTAX = {
    "constant": "const {type} {name} = {value};",
    "variable": "{type} {name} = {value};",
    "if": "if ({}) {{",
    "loop": "for (u32 {name} = {start}; {name} < {stop}; {name} += {step}) {{",
    "call": "{};",
    "discard": "{};",
    "argument": "{type} {name}",
    "function": "VY {result} {name}({args}) {{\n{body}}}",
    "procedure": "VY void {name}({args}) {{\n{body}}}",
    "group_count": "gridDim.x",
}

_SCALARS = ("bool", "u32", "i32", "u64", "i64")
_CASTS = {
    **{(old, new): new + "({args})" for old in _SCALARS for new in _SCALARS if old != new},
    **{(wide, "uint2"): "vy_split({args})" for wide in ("u64", "i64")},
    **{("uint2", wide): wide + "(vy_join({args}))" for wide in ("u64", "i64")},
}

_INTRINSICS = {
    *INTRINSIC_OPERATORS,
    *((name, 1) for name in "__brev __clz __ffs __popc".split()),
    *((name, 2) for name in "__umulhi __uhadd __urhadd".split()),
    *((name, 3) for name in "__byte_perm __funnelshift_l __funnelshift_r __usad".split()),
}


def _operator(expr: n.Apply) -> str:
    type = expr.args[0].type
    match expr.op:
        case "select":
            return "vy_select({args})"
        case "pack":
            return f"make_uint{len(expr.args)}({{args}})"
        case "cast":
            return f"vy_{type.lower()}_to_{expr.type.lower()}({{args}})"
        case op if type.floating:
            return f"vy_{op}_{type.lower()}({{args}})"
    return _on_integers(expr.op, type)


def _on_integers(op: str, type: Type) -> str:
    """C++ leaves a signed overflow undefined, and promotes a bool to an int."""
    if op == "not":
        return "!{0}" if type is Type.BOOL else "~{0}"
    if op not in INFIX or (type.signed and op in ("add", "sub", "mul")):
        return f"vy_{op}({{args}})"
    infix = f"{{0}} {INFIX[op]} {{1}}"
    return f"bool({infix})" if type is Type.BOOL else infix


def _literal(value: n.Literal) -> str:
    type, number = value.type, value.value
    if type is Type.BOOL:
        return "true" if number else "false"
    if type in VECTORS:
        words = [f"{number >> shift & Type.U32.max:#x}u" for shift in range(0, type.bits, 32)]
        return f"make_uint{len(words)}({', '.join(words)})"
    bits = number % (1 << type.word.bits)
    text = (str(bits) if bits < 1 << 16 else f"0x{bits:X}") + ("ull" if type.size == 8 else "u")
    return f"{_TYPES[type]}({text})" if type.signed else text


# With a prefix, no name of a spec can be one of C++'s words or of CUDA's macros.
CUDA = Dialect(
    "cuda",
    _SYNTAX,
    _TYPES,
    _WORDS,
    _CASTS,
    _INTRINSICS,
    _operator,
    _literal,
    "v_{}".format,
    has_tensor_cores=True,
)
