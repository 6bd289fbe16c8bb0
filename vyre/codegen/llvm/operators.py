"""The IR's operators as LLVM instructions. No result is undefined or poison, whatever the input."""

from collections.abc import Sequence

from vyre.codegen.llvm.byte_products import dot_bytes
from vyre.codegen.llvm.code import Code, Value, constants, element_of, like, vector, words_of
from vyre.ir import nodes as n
from vyre.ir.passes import nans
from vyre.ir.types import NARROW_FLOATS, REALS, VECTORS, Type

_PREDICATES = ("eq", "ne", "lt", "le", "gt", "ge")
_BIT_COUNTS = {"popcount": "ctpop", "clz": "ctlz", "ctz": "cttz", "reverse_bits": "bitreverse"}


def has(expr: n.Apply) -> bool:
    """Returns whether an operator is emitted here. The others would need a C library."""
    source = expr.args[0].type
    if expr.op == "cast":
        return {source, expr.type}.isdisjoint(NARROW_FLOATS)
    return not (source.floating and expr.op in ("mod", "approx_exp2", "approx_log2"))


def literal(value: n.Literal) -> Value:
    """Returns a constant."""
    type, number = value.type, value.value
    if type in VECTORS:
        return Value(constants(Type.I32.wrap(number >> at) for at in range(0, type.bits, 32)), type)
    if type in REALS:
        return Value(f"bitcast (i{type.bits} {number} to {element_of(type)})", type)
    return Value(str(number), type)


def applied(code: Code, expr: n.Apply, args: Sequence[Value]) -> Value:
    """Returns the result of a legal operator."""
    op, source, varies = expr.op, args[0].type, any(each.varies for each in args)
    if op in ("select", "pack", "lane", "bitcast"):
        return _structural(code, expr, args, varies)
    if varies and (stride := _stride(expr, args)):
        return Value(code.let(f"{op} i32 {args[0].text}, {args[1].text}"), expr.type, stride)
    texts, scalar = [code.held(each, varies) for each in args], _Typed(code, source, varies)
    if op in ("cast", "approx_to_f32", "approx_to_u32"):
        text = scalar.cast(texts[0], expr.type)
    elif op in _PREDICATES:
        text = scalar.compare(op, *texts)
    elif source in REALS:
        text = scalar.on_floats(op.rpartition("_")[2], *texts)
    elif op == "dot_bytes":
        text = dot_bytes(code, source, varies, *texts)
    elif op in ("div", "mod"):
        text = scalar.divide(op, texts[0], texts[1], isinstance(expr.args[1], n.Literal))
    else:
        text = scalar.on_integers(op, *texts)
    return like(text, expr.type, varies)


def _stride(expr: n.Apply, args: Sequence[Value]) -> int | None:
    """Returns the stride of an index that is made from indexes with strides, if it has one."""
    if expr.type is not Type.U32 or len(args) != 2:
        return None
    match expr.op, expr.args, args[0].stride, args[1].stride:
        case "add", _, int(a), int(b):
            return Type.I32.wrap(a + b)
        case "sub", _, int(a), int(b):
            return Type.I32.wrap(a - b)
        case ("mul", (_, n.Literal(factor)), int(a), _) | (
            "mul",
            (n.Literal(factor), _),
            _,
            int(a),
        ):
            return Type.I32.wrap(a * factor)
        case "shl", (_, n.Literal(count)), int(a), _ if count < 32:
            return Type.I32.wrap(a << count)
    return None


def _structural(code: Code, expr: n.Apply, args: Sequence[Value], varies: bool) -> Value:
    lanes = code.lanes if varies else 1
    if expr.op == "select":
        yes, no = (code.held(each, varies) for each in args[1:])
        return like(code.select(args[0], expr.type, varies, yes, no), expr.type, varies)
    texts, source = [code.held(each, varies) for each in args], code.type(args[0].type, varies)
    if expr.op == "bitcast":
        text = code.let(f"bitcast {source} {texts[0]} to {code.type(expr.type, varies)}")
        if expr.type in NARROW_FLOATS:
            low_bits = code.constant((1 << expr.type.bits) - 1, "i32", varies)
            text = code.let(f"and {source} {text}, {low_bits}")
    elif expr.op == "lane":
        assert isinstance(expr.args[1], n.Literal)
        first, words = expr.args[1].value, words_of(args[0].type)
        if not varies:
            return Value(code.let(f"extractelement {source} {texts[0]}, i32 {first}"), expr.type)
        text = code.shuffle(source, texts[0], "poison", range(first, words * lanes, words))
    else:
        text = _interleaved(code, texts, lanes)
    return like(text, expr.type, varies)


def _interleaved(code: Code, words: list[str], lanes: int) -> str:
    """Returns two or four words of each lane, side by side."""
    count, length = len(words), lanes
    if lanes == 1:
        words = [code.let(f"bitcast i32 {each} to <1 x i32>") for each in words]
    if count == 4:
        pairs = (words[:2], words[2:])
        words = [code.shuffle(f"<{lanes} x i32>", a, b, range(2 * lanes)) for a, b in pairs]
        length *= 2
    order = (k % count * lanes + k // count for k in range(count * lanes))
    return code.shuffle(f"<{length} x i32>", words[0], words[1], order)


class _Typed:
    """Instructions on operands of one type, which are all scalars or all vectors."""

    def __init__(self, code: Code, type: Type, varies: bool) -> None:
        self._code, self._type, self._varies = code, type, varies
        self._held = code.type(type, varies)
        self._sign = "s" if type.signed else "u"

    def _of(self, element: str) -> str:
        return vector(self._code.lanes if self._varies else 1, element)

    def _number(self, number: int | str) -> str:
        return self._code.constant(number, element_of(self._type), self._varies)

    def _binary(self, instruction: str, a: str, b: str) -> str:
        return self._code.let(f"{instruction} {self._held} {a}, {b}")

    def _select(self, condition: str, yes: str, no: str) -> str:
        flags = like(condition, Type.BOOL, self._varies)
        return self._code.select(flags, self._type, self._varies, yes, no)

    def _call(self, name: str, *args: str) -> str:
        return self._code.intrinsic(name, self._held, *((self._held, each) for each in args))

    def compare(self, op: str, a: str, b: str) -> str:
        if self._type.floating:
            return self._binary(f"fcmp {'u' if op == 'ne' else 'o'}{op}", a, b)
        return self._binary(f"icmp {'' if op in ('eq', 'ne') else self._sign}{op}", a, b)

    def cast(self, a: str, result: Type) -> str:
        source, target = self._type, self._code.type(result, self._varies)
        if result is Type.BOOL and source is not result:
            return self.compare("ne", a, "zeroinitializer")
        if target == self._held:
            return a
        if source.floating and not result.floating:
            name = f"fpto{'s' if result.signed else 'u'}i.sat"
            return self._code.intrinsic(name, target, (self._held, a))
        if source.floating:
            instruction = "fpext" if result.size > source.size else "fptrunc"
        elif result.floating:
            instruction = f"{self._sign}itofp"
        elif source.size == 8:
            instruction = "trunc"
        else:
            instruction = "sext" if source.signed else "zext"
        return self._code.let(f"{instruction} {self._held} {a} to {target}")

    def on_floats(self, op: str, *args: str) -> str:
        match op:
            case "neg":
                return self._code.let(f"fneg {self._held} {args[0]}")
            case "sqrt" | "fma":
                return self._call(op, *args)
            case "rsqrt":
                return self._binary("fdiv", self._number("1.0"), self._call("sqrt", *args))
            case "min" | "max":
                return self._extreme(op, *args)
            case nans.CANONICAL:
                is_number = self._binary("fcmp ord", args[0], args[0])
                return self._select(is_number, args[0], self._number("0x7FF8000000000000"))
        return self._binary(f"f{op}", *args)

    def _extreme(self, op: str, a: str, b: str) -> str:
        """A NaN is skipped. Equal operands differ at most in their signs, which are combined."""
        code, bits = self._code, self._of(f"i{self._type.bits}")
        x, y = (code.let(f"bitcast {self._held} {each} to {bits}") for each in (a, b))
        signs = code.let(f"{'or' if op == 'min' else 'and'} {bits} {x}, {y}")
        either = code.let(f"bitcast {bits} {signs} to {self._held}")
        better = self._select(self.compare("lt" if op == "min" else "gt", a, b), a, b)
        better = self._select(self.compare("eq", a, b), either, better)
        return self._select(self.compare("ne", b, b), a, better)

    def on_integers(self, op: str, a: str, b: str = "") -> str:
        code, bits = self._code, self._type.bits
        match op:
            case "neg":
                return self._binary("sub", self._number(0), a)
            case "not":
                return self._binary("xor", a, self._number(-1))
            case "min" | "max":
                return self._call(self._sign + op, a, b)
            case "shl" | "shr":
                right = "ashr" if self._type.signed else "lshr"
                count = self._binary("and", b, self._number(bits - 1))
                return self._binary(op if op == "shl" else right, a, count)
            case "clz" | "ctz":
                return code.intrinsic(_BIT_COUNTS[op], self._held, (self._held, a), ("i1", "false"))
            case "popcount" | "reverse_bits":
                return self._call(_BIT_COUNTS[op], a)
            case "mul_hi" if self._varies:
                return (self._high_half_by_words if bits == 64 else self._high_words)(a, b)
            case "mul_hi":
                wide = f"i{2 * bits}"
                x, y = (code.let(f"zext {self._held} {each} to {wide}") for each in (a, b))
                product = code.let(f"mul {wide} {x}, {y}")
                high = code.let(f"lshr {wide} {product}, {bits}")
                return code.let(f"trunc {wide} {high} to {self._held}")
        return self._binary(op, a, b)

    def _high_words(self, a: str, b: str) -> str:
        """Multiplies the even lanes and then the odd ones where they lie, which moves none."""
        code, lanes = self._code, self._code.lanes
        pairs = f"<{lanes // 2} x i64>"
        both = [code.let(f"bitcast {self._held} {each} to {pairs}") for each in (a, b)]
        products = []
        for instruction, operand in (("and", Type.U32.max), ("lshr", 32)):
            x, y = (code.let(f"{instruction} {pairs} {v}, splat (i64 {operand})") for v in both)
            product = code.let(f"mul {pairs} {x}, {y}")
            products.append(code.let(f"bitcast {pairs} {product} to {self._held}"))
        order = (k % 2 * lanes + (k | 1) for k in range(lanes))
        return code.shuffle(self._held, products[0], products[1], order)

    def _high_half_by_words(self, a: str, b: str) -> str:
        """No CPU has vectors of 128-bit products, but most have those of 64 bits."""

        def low(value: str) -> str:
            return self._binary("and", value, self._number(Type.U32.max))

        def high(value: str) -> str:
            return self._binary("lshr", value, self._number(32))

        def product_plus(x: str, y: str, addend: str) -> str:
            return self._binary("add", self._binary("mul", x, y), addend)

        first = product_plus(high(a), low(b), high(self._binary("mul", low(a), low(b))))
        second = product_plus(low(a), high(b), low(first))
        return product_plus(high(a), high(b), self._binary("add", high(first), high(second)))

    def divide(self, op: str, a: str, b: str, by_a_constant: bool) -> str:
        """The divisors 0 and -1 would trap, so 1 stands in for them and the result is corrected."""
        zero, one = self._number(0), self._number(1)
        is_zero = self.compare("eq", b, zero)
        divisor = self._select(is_zero, one, b)
        if self._type.signed:
            is_minus_one = self.compare("eq", b, self._number(-1))
            divisor = self._select(is_minus_one, one, divisor)
        if self._varies and self._type.size == 4 and not by_a_constant:
            quotient = self._quotient_by_doubles(a, divisor)
        else:
            quotient = self._binary(f"{self._sign}div", a, divisor)
        if op == "mod":
            return self._binary("sub", a, self._binary("mul", quotient, divisor))
        if self._type.signed:
            quotient = self._select(is_minus_one, self.on_integers("neg", a), quotient)
        return self._select(is_zero, zero, quotient)

    def _quotient_by_doubles(self, a: str, b: str) -> str:
        """No CPU divides vectors of integers. A quotient of doubles has the right whole part."""
        code, doubles = self._code, self._of("double")
        x, y = (self.cast(each, Type.F64) for each in (a, b))
        quotient = code.let(f"fdiv {doubles} {x}, {y}")
        return code.let(f"fpto{self._sign}i {doubles} {quotient} to {self._held}")
