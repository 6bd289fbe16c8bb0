"""What the passes of a lowered program share: names, uniforms and functions, each written once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from vyre.codegen.dialect import Dialect
from vyre.codegen.printer import INDENT, Frame, Printer
from vyre.frontend.arithmetic import routine
from vyre.ir import nodes as n
from vyre.ir.builder import Names, stem_of
from vyre.ir.passes.legalise import Legaliser, Target
from vyre.ir.passes.nans import with_canonical_nans
from vyre.ir.passes.optimiser import optimise
from vyre.ir.passes.speculation import speculate
from vyre.ir.tree import ACCESSES, Node, walk
from vyre.ir.types import Type
from vyre.ir.uniforms import Uniforms


def legaliser_for(program: n.Program, dialect: Dialect) -> Legaliser:
    """A target has the operators that its dialect can spell, and gets routines for the rest."""
    routines = partial(routine, hardware=dialect.hardware)
    target = Target(
        lambda expr: dialect.spelling(expr) is not None, routines, dialect.has_tensor_cores
    )
    return Legaliser(speculate(program) if Type.F32 in dialect.hardware else program, target)


class Module:
    """One valid program, optimised and legalised, on its way to a target's text."""

    def __init__(self, program: n.Program, dialect: Dialect, fields: tuple[str, ...] = ()) -> None:
        """`fields` are those that the target's frame puts before the uniforms."""
        self.legaliser = legaliser_for(optimise(program), dialect)
        self.program, self.dialect = with_canonical_nans(self.legaliser.program), dialect
        self.globals: dict[object, str] = {}
        self.functions: dict[str, str] = {}
        self._fields: dict[n.Param, str] = {}
        self._names, self._field_names = Names(), Names(fields)

    def name(self, key: object, wanted: str) -> str:
        """The module-level name of whatever `key` identifies."""
        if key not in self.globals:
            self.globals[key] = self.dialect.identifier(self._names, wanted)
        return self.globals[key]

    def field(self, param: n.Param, wanted: str) -> str:
        """The name of a uniform."""
        if param not in self._fields:
            self._fields[param] = self.dialect.identifier(self._field_names, wanted)
        return self._fields[param]

    def uniforms(self) -> Uniforms:
        """Returns the uniforms that the code printed so far reads."""
        return Uniforms(tuple(sorted(self._fields, key=lambda param: -param.type.size)))

    def fields(self) -> list[tuple[str, str]]:
        """Returns the name and the type that each of those uniforms has in the target."""
        params = self.uniforms().params
        return [(self._fields[each], self.dialect.words[each.type.size]) for each in params]


class Kernel(Frame, ABC):
    """One pass, and the functions that it calls as they read in it."""

    def __init__(self, module: Module, kernel: n.Pass) -> None:
        self.dialect, self.kernel, self._module = module.dialect, kernel, module
        self.name = module.name(("entry", kernel.name), kernel.name)
        self._called: dict[str, str] = {}
        self._builtins: dict[str, Sequence[str]] = {}

    @abstractmethod
    def entry_point(self) -> str:
        """What the host launches. It sets the pass's memory up, and calls `body()`."""

    @abstractmethod
    def builtins_used(self, roots: Sequence[Node]) -> Sequence[str]:
        """The built-in values, each a U32, that a function with this body takes as arguments."""

    def builtins(self, call: n.Call | n.Collective) -> Sequence[str]:
        """Returns the built-in values that the function behind a call takes as arguments."""
        if isinstance(call, n.Collective):
            return self.builtins_used([replace(call, args=())])
        if call.function not in self._builtins:
            body = self._module.program.function[call.function].body
            self._builtins[call.function] = self.builtins_used(body)
        return self._builtins[call.function]

    def body(self) -> str:
        """The name of the function that holds the pass's statements."""
        body = self.kernel.body
        return self._function(n.Function(f"{self.kernel.name}_body", (), Type.VOID, body))

    def uniform(self, param: n.Param | n.Length) -> str:
        """A field of `params`."""
        if isinstance(param, n.Length):
            own, wanted = n.Param(param.buffer, Type.U32), f"{param.buffer}_length"
            return f"params.{self._module.field(own, wanted)}"
        return f"params.{self._module.field(param, param.name)}"

    def callee(self, name: str) -> str:
        """Returns a function's name in the target, and prints it unless another pass has."""
        if name not in self._called:
            self._called[name] = self._function(self._module.program.function[name])
        return self._called[name]

    def _name_globals(self, body: n.Block) -> None:
        """Names everything global that a body uses, so that no local can hide one."""
        nodes = list(walk(body))
        if any(isinstance(node, (*ACCESSES, n.Collective)) for node in nodes):
            Printer(self, str).body(body)
        for call in (node for node in nodes if isinstance(node, n.Call)):
            self.callee(call.function)

    def _function(self, function: n.Function) -> str:
        module, dialect = self._module, self.dialect
        self._name_globals(function.body)
        names = Names(module.globals.values())
        printer = Printer(self, cache(partial(dialect.identifier, names)))
        args = {printer.local_name(arg.name): dialect.types[arg.type] for arg in function.args}
        taken = args | dict.fromkeys(self.builtins_used(function.body), dialect.types[Type.U32])
        declared = (dialect.syntax["argument"].format(name=k, type=v) for k, v in taken.items())
        body = _fast_path(dialect, function, [*args]) or printer.body(function.body)
        pieces = {
            "args": ", ".join(declared),
            "result": dialect.types.get(function.result),
            "body": f"{body}\n" if body else "",
        }
        name = module.name((stem_of(function.name), *pieces.values()), function.name)
        form = dialect.syntax["function" if pieces["result"] else "procedure"]
        module.functions[name] = form.format(name=name, **pieces)
        return name


def _fast_path(dialect: Dialect, function: n.Function, args: list[str]) -> str | None:
    """The body that an intrinsic stands for. The targets' operators agree on types only for U32."""
    if {function.result, *(arg.type for arg in function.args)} != {Type.U32}:
        return None
    for intrinsic in function.intrinsics:
        symbol = intrinsic.spelling.strip()
        if intrinsic.target == dialect.name and (symbol, len(args)) in dialect.intrinsics:
            if symbol.isidentifier() or len(args) == 1:
                return f"{INDENT}return {symbol}({', '.join(args)});"
            return f"{INDENT}return u32(({args[0]} {symbol} {args[1]}));"
    return None
