"""The program under construction, and the names that one op's kernel text can see."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from vyre.errors import Fault, Location, Rejected
from vyre.ir import nodes as n
from vyre.ir.builder import Names
from vyre.ir.operators import u32
from vyre.ir.types import Type
from vyre.ir.validator import MAX_NODES, require_valid
from vyre.lang import source
from vyre.lang.definition import Constant, Definition, Setting, Variant
from vyre.lang.values import AlreadyReported, Choice, Helper, KernelError, Memory, Value


class Linker:
    """Gathers the buffers and functions of every op that goes into one program."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.names = Names()
        self.buffers: list[n.Buffer] = []
        self.parameters: list[n.Param] = []
        self.functions: list[n.Function] = []
        self.failures: list[n.Failure] = []
        self.requirements: list[n.Requirement] = []
        self.dependencies: set[str] = set()
        self.faults: list[Fault] = []
        self.instances: dict[object, n.Function] = {}
        self.callers: list[object] = []
        self.failure_buffer = self.names.fresh("failures")
        self._budget = 2 * MAX_NODES

    def buffer(
        self,
        name: str,
        type: Type,
        role: n.Role,
        length: n.Expr | None = None,
        *,
        clear: bool = True,
        data: bytes = b"",
        at: Location | None = None,
    ) -> Memory:
        """Adds a buffer under a free name."""
        name = self.names.fresh(name)
        self.buffers.append(n.Buffer(name, type, role, length, clear, data, at=at))
        return Memory(name, type, type)

    def parameter(self, name: str, type: Type) -> n.Param:
        """Adds a parameter under a free name."""
        self.parameters.append(n.Param(self.names.fresh(name), type))
        return self.parameters[-1]

    def spend(self, at: Location | None) -> None:
        """Counts one step of compilation, so that no text can unroll for ever."""
        self._budget -= 1
        if self._budget < 0:
            problem = f"the kernel unrolls to over {MAX_NODES:,} nodes"
            raise Rejected([*self.faults, Fault("too-large", problem, "unroll less", at)])

    @contextmanager
    def recovering(self, at: Location | None) -> Iterator[None]:
        """Records a fault and goes on, so that one run reports them all."""
        try:
            yield
        except KernelError as error:
            self.faults.append(Fault(error.id, error.problem, error.fix, error.at or at))
        except RecursionError:
            fix = "move inner parts to variables"
            self.faults.append(Fault("too-deep", "the kernel nests too deeply", fix, at))
        except AlreadyReported:
            pass

    def finish(self, steps: tuple[n.Step, ...]) -> n.Program:
        """The valid program, or an error with every fault."""
        if self.faults:
            raise Rejected(self.faults)
        buffers = list(self.buffers)
        if self.failures:
            length = u32(len(self.failures))
            buffers.append(n.Buffer(self.failure_buffer, Type.U32, n.Role.OUTPUT, length))
        program = n.Program(
            self.name,
            tuple(buffers),
            steps,
            tuple(self.parameters),
            tuple(self.functions),
            tuple(sorted(self.dependencies - {self.name})),
            tuple(self.failures),
            tuple(dict.fromkeys(self.requirements)),
        )
        return require_valid(program)


@dataclass(frozen=True)
class Deferred:
    """A name that is evaluated when it is first used: an assignment, or a table of constants."""

    value: ast.expr | tuple[int, ...]
    origin: str


class Unit:
    """One op under one choice of settings."""

    def __init__(
        self,
        linker: Linker,
        definition: Definition,
        settings: Mapping[str, Setting],
        variant: Variant | None = None,
        group_size: int | None = None,
    ) -> None:
        self.linker = linker
        self.definition = definition
        self.group_size = group_size
        self.names: dict[str, Value | Deferred] = {}
        self.entry: Helper | None = None
        self.prefix = "" if definition.key == linker.name else f"{definition.key}:"
        self.prelude = {
            tree.name: Helper(tree, None, self)
            for tree in source.parse(source.PRELUDE, "prelude")
            if isinstance(tree, ast.FunctionDef)
        }
        linker.dependencies.add(definition.key)
        constants: dict[str, Constant | Setting] = {
            **definition.constants,
            **(variant.constants if variant else {}),
            **settings,
        }
        choices = {p.name: p.choices for p in definition.parameters if p.kind == "choice"}
        for name, value in constants.items():
            if isinstance(value, tuple):
                self.names[name] = Deferred(value, f"{self.prefix}constants.{name}")
            elif isinstance(value, Type | int):
                self.names[name] = value
            else:
                self.names[name] = Choice(choices[name], value)

    def read(self, text: str, origin: str) -> None:
        """Adds the functions and assignments of a text. Its last one is the elementwise entry."""
        origin = self.prefix + origin
        try:
            statements = source.parse(text, origin)
        except KernelError as error:
            fault = Fault(error.id, error.problem, error.fix, error.at)
            raise Rejected([*self.linker.faults, fault]) from None
        defined: set[str] = set()
        for tree in statements:
            with self.linker.recovering(Location(origin, tree.lineno, tree.col_offset + 1)):
                match tree:
                    case ast.FunctionDef():
                        self.entry = Helper(tree, origin, self)
                        self._define(tree.name, self.entry, defined)
                    case ast.Assign([ast.Name(name)], value):
                        self._define(name, Deferred(value, origin), defined)
                    case ast.Expr(value) if tree is statements[-1] and self.definition.elementwise:
                        self.entry = Helper(self._as_function(value), origin, self)
                    case _:
                        problem = "only functions and `NAME = value` may stand at the top level"
                        raise KernelError("syntax", problem, "move it into a function")

    def _define(self, name: str, value: Helper | Deferred, defined: set[str]) -> None:
        # A later text may replace a function: that is how a variant changes one step of an op.
        if name in defined or not isinstance(self.names.get(name, value), Helper | Deferred):
            raise KernelError("repeated-name", f"{name!r} is defined twice", "rename one")
        defined.add(name)
        self.names[name] = value

    def _as_function(self, value: ast.expr) -> ast.FunctionDef:
        names = ", ".join(port.name for port in self.definition.inputs)
        (tree,) = ast.parse(f"def op({names}): pass").body
        assert isinstance(tree, ast.FunctionDef)
        tree.body = [ast.copy_location(ast.Return(value), value)]
        return ast.copy_location(tree, value)
