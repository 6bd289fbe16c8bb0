"""Lists the routines that stand in for operators, on a device that has only 32-bit integers."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from vyre.codegen.wgsl.spellings import dialect_for
from vyre.frontend.arithmetic import routine
from vyre.frontend.statements import op_function
from vyre.frontend.unit import Linker
from vyre.ir import nodes as n
from vyre.ir import to_wire
from vyre.ir.operators import EXACT, OPERATORS, accepts
from vyre.ir.passes.legalise import Legaliser, Target
from vyre.ir.passes.optimiser import flatten
from vyre.ir.types import FLOATS, INTEGERS, NARROW_FLOATS, SCALARS, Type
from vyre.spec.definition import Definition, Port

FAMILY = "arithmetic"
_ON_HALVES = {"add": "a + b", "mul": "a * b"}


@dataclass(frozen=True)
class Routine:
    """A function that must equal an operator. It may take and return a float as its bits."""

    operator: n.Apply
    function: n.Function

    @property
    def name(self) -> str:
        """Its name in the record and on the command line, as in `arithmetic.f32_add`."""
        op, source, result = self.operator.op, self.operator.args[0].type, self.operator.type
        return f"{FAMILY}.{source}_{f'to_{result}' if op == 'cast' else op}".lower()

    @property
    def is_provable(self) -> bool:
        """Whether a proof is tried. None is known for quotients, roots and fused products."""
        return self.operator.op not in ("div", "mod", "sqrt", "fma")

    @property
    def program(self) -> n.Program:
        """A program of the function alone."""
        return n.Program(FAMILY, (), (), functions=(self.function,))

    @property
    def digest(self) -> str:
        """A hash of its IR, which holds all the functions that it calls."""
        return hashlib.sha256(to_wire(self.program)).hexdigest()[:16]


@cache
def routines() -> list[Routine]:
    """Returns every routine, in the order of their names."""
    return sorted([*_of_the_legaliser(), *_on_halves()], key=lambda each: each.name)


def _operator(op: str, source: Type, result: Type) -> n.Apply:
    arity = OPERATORS[op].arity if op in OPERATORS else 1
    return n.Apply(op, tuple(n.Var(name, source) for name in "abc"[:arity]), result)


def _of_the_legaliser() -> list[Routine]:
    """Returns those that the legaliser asks for, in a program that has every operator."""
    found, dialect = list[Routine](), dialect_for(frozenset())

    def noted(op: str, source: Type, result: Type) -> n.Function | None:
        if function := routine(op, source, result):
            found.append(Routine(_operator(op, source, result), function))
        return function

    forms = product((*EXACT, "cast"), (*SCALARS, *FLOATS), (*SCALARS, *FLOATS))
    exprs = [x for x in (_operator(*form) for form in forms) if accepts(x.op, x.args, x.type)]
    body = tuple(n.Let(f"result{k}", expr) for k, expr in enumerate(exprs))
    program = n.Program(FAMILY, (), (), functions=(n.Function("every", (), Type.VOID, body),))
    Legaliser(program, Target(lambda expr: dialect.spelling(expr) is not None, noted))
    return found


def _on_halves() -> Iterator[Routine]:
    """Yields what the frontend makes of F16 and BF16, which must round only once on their way."""
    for half in NARROW_FLOATS:
        for op, kernel in _ON_HALVES.items():
            yield _compiled(_operator(op, half, half), kernel)
        for source in (*INTEGERS, *FLOATS):
            if source not in (half, Type.F32):
                yield _compiled(_operator("cast", source, half), f"{half}(a)")


def _compiled(operator: n.Apply, kernel: str) -> Routine:
    op = Definition(
        id=FAMILY,
        python_name=FAMILY,
        archetype="elementwise",
        category="A",
        inputs=tuple(Port(name, arg.type) for name, arg in zip("ab", operator.args, strict=False)),
        outputs=(Port("result", operator.type),),
        kernel=kernel,
    )
    linker = Linker(op.key)
    function = replace(op_function(linker, op, {}), op=None)
    return Routine(operator, flatten(function, linker.functions))
