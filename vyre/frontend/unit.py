"""The program under construction, and the names that one op's kernel text can see."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from vyre.errors import MAX_FAULTS, Fault, Location, Rejected
from vyre.frontend.prelude import FLOAT_DOMAIN, PRELUDE
from vyre.frontend.values import AlreadyReported, Choice, Helper, Memory, Namespace, Value
from vyre.ir import nodes as n
from vyre.ir import reports, tree
from vyre.ir.builder import Names
from vyre.ir.operators import apply, u32
from vyre.ir.types import Type
from vyre.ir.validator import MAX_NODES, require_valid
from vyre.spec import layouts, source
from vyre.spec.contracts import domain_of
from vyre.spec.definition import MORE, Constant, Definition, Setting, Variant
from vyre.spec.domains import DEFAULT
from vyre.spec.formulas import OF_A_DOMAIN
from vyre.spec.source import KernelError

if TYPE_CHECKING:
    from vyre.frontend.statements import Frame


class Linker:
    """Gathers the buffers and functions of every op that goes into one program."""

    frame_type: type[Frame] | None = None
    """A subclass that compiles the functions, as the harness has for mutants and for coverage."""

    def __init__(self, name: str, outermost: Definition | None = None) -> None:
        """The buffers and parameters of the `outermost` op keep the names that its spec uses."""
        self.name = name
        self.names = Names([*reports.NAMES, *(_own_names(outermost) if outermost else ())])
        self.buffers: list[n.Buffer] = []
        self.parameters: list[n.Param] = []
        self.functions: list[n.Function] = []
        self.failures: list[n.Failure] = []
        self.requirements: list[n.Requirement] = []
        self.dependencies: set[str] = set()
        self.faults: list[Fault] = []
        self.instances: dict[object, n.Function] = {}
        self.callers: list[object] = []
        self.counted: list[str] = []
        self.has_debugging = False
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
        reserved: bool = False,
    ) -> Memory:
        """Adds a buffer under a free name, or under one that was kept for it.

        Ops that have the same table of constants share it.
        """
        if data and (same := next((each for each in self.buffers if each.data == data), None)):
            return Memory(same.name, type, type)
        name = name if reserved else self.names.fresh(name)
        self.buffers.append(n.Buffer(name, type, role, length, clear, data, at=at))
        return Memory(name, type, type)

    def parameter(self, name: str, type: Type, *, reserved: bool = False) -> n.Param:
        """Adds a parameter under a free name, or under one that was kept for it."""
        param = n.Param(name if reserved else self.names.fresh(name), type)
        if param not in self.parameters:
            self.parameters.append(param)
        return param

    def report(self, failure: n.Failure, position: n.Expr, at: Location | None = None) -> n.Stmt:
        """The statement that reports a failure. At the greatest U32, it reports nothing."""
        if failure not in self.failures:
            self.failures.append(failure)
        # The greatest complement is the least position, and zero is left to mean "none".
        args = (u32(self.failures.index(failure)), apply("not", position))
        return n.Effect(n.Atomic("max", reports.FAILURES, args), at=at)

    def value_pass(self, failure: n.Failure, source: Memory) -> n.Pass:
        """The pass that copies the element at which a failure occurred, for its message."""
        word = u32(self.failures.index(failure))
        position = apply("not", n.Load(reports.FAILURES, word, Type.U32))
        value = apply("cast", n.Load(source.name, position, source.type), to=Type.I64)
        copy = n.Store(reports.FAILURE_VALUES, word, value, Type.I64)
        return n.Pass(self.names.fresh("note_bad_value"), 1, u32(1), (copy,))

    @property
    def function(self) -> dict[str, n.Function]:
        """The functions so far, by name."""
        return {each.name: each for each in self.functions}

    def has_effect(self, node: tree.Node) -> bool:
        """Whether a tree, or a function that it calls, writes memory or meets other invocations."""
        return tree.has_effect(node, self.function)

    def debugs(self, nodes: Iterable[tree.Node]) -> bool:
        """Whether some trees, or the functions that they call, print or assert."""
        return self.has_debugging and n.Debug in map(type, tree.reach(nodes, self.function))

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
            self.faults.append(error.fault(at))
        except RecursionError:
            fix = "move inner parts to variables"
            self.faults.append(Fault("too-deep", "the kernel nests too deeply", fix, at))
        except AlreadyReported:
            pass
        if len(self.faults) >= MAX_FAULTS:
            raise Rejected(self.faults)

    def finish(self, steps: tuple[n.Step, ...]) -> n.Program:
        """The valid program, or an error with every fault."""
        if self.faults:
            raise Rejected(self.faults)
        by_record = any(failure.record for failure in self.failures)
        buffers = [
            each for each in self.buffers if by_record or each.name != reports.FAILURE_OFFSETS
        ]
        for name, items in ((reports.LENGTHS, self.counted), (reports.FAILURES, self.failures)):
            if items:
                buffers.append(n.Buffer(name, Type.U32, n.Role.OUTPUT, u32(len(items))))
        if any(reports.VALUE in failure.problem for failure in self.failures):
            count = u32(len(self.failures))
            has_gaps = any(reports.VALUE not in failure.problem for failure in self.failures)
            buffers.append(
                n.Buffer(reports.FAILURE_VALUES, Type.I64, n.Role.OUTPUT, count, has_gaps)
            )
        program = n.Program(
            self.name,
            tuple(buffers),
            steps,
            tuple(self.parameters),
            tuple(self.functions),
            tuple(sorted(self.dependencies - {self.name})),
            tuple(self.failures),
            tuple(self.requirements),
            tuple(self.counted),
        )
        requirements = tuple(dict.fromkeys(require_valid(program).requirements))
        trimmed = _without_idle_buffers(replace(program, requirements=requirements))
        # A program is known to be valid only while it lives, so a copy would be checked again.
        return program if trimmed == program else trimmed


def _own_names(op: Definition) -> list[str]:
    scratch = [*op.buffers, *(port for variant in op.variants for port in variant.buffers)]
    names = [*op.arguments, *(port.name for port in (*op.outputs, *scratch))]
    names += [name for parts in layouts.parameters_of(op).values() for name in parts]
    return [*names, *op.window.carry, MORE] if op.window else names


def _without_idle_buffers(program: n.Program) -> n.Program:
    """Drops the scratch buffers that only passes left out by their `when` would have used."""
    if all(buffer.role is not n.Role.SCRATCH for buffer in program.buffers):
        return program
    used = {*program.counted}
    sizes = [each.condition for each in program.requirements]
    for step in tree.all_steps(program.steps):
        match step:
            case n.Pass():
                sizes.append(step.groups)
            case n.Clear():
                used.add(step.buffer)
            case n.Repeat():
                sizes.append(step.times)
                if step.flag:
                    used.add(step.flag)
    used |= _buffers_in(tree.all_nodes(program)) | _buffers_in(tree.walk(sizes))
    kept: list[n.Buffer] = []
    for buffer in reversed(program.buffers):  # A length mentions only earlier buffers.
        if buffer.name in used or buffer.role is not n.Role.SCRATCH:
            kept.insert(0, buffer)
            if buffer.length:
                used |= _buffers_in(tree.walk([buffer.length]))
    return replace(program, buffers=tuple(kept))


def _buffers_in(nodes: Iterable[tree.Node]) -> set[str]:
    return {node.buffer for node in nodes if isinstance(node, (*tree.ACCESSES, n.Length))}


def _choices(op: Definition) -> dict[str, tuple[str, ...]]:
    """Those that the kernel may ask about. A replaced version itself may offer fewer."""
    if op.replaced_by:
        return _choices(op.resolve(f"{op.id}@{op.replaced_by}"))
    return {p.name: tuple(map(str, p.choices)) for p in op.parameters if p.kind == "choice"}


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
        self.settings = settings
        self.features = variant.requires if variant else ()
        """Those that every device which runs this unit has."""
        self.names: dict[str, Value | Deferred] = {}
        self.entry: Helper | None = None
        self.windowed = False
        """Whether the runtime may cut this op's inputs, as it does only for the outermost op."""
        self.prefix = "" if definition.key == linker.name else f"{definition.key}:"
        self.prelude = {
            node.name: Helper(node, None, self)
            for node in source.parse(PRELUDE, "prelude")
            if isinstance(node, ast.FunctionDef)
        }
        linker.dependencies.add(definition.key)
        constants: dict[str, Constant | Setting] = {
            **definition.constants,
            **(variant.constants if variant else {}),
            **settings,
        }
        choices = _choices(definition)
        for name, value in constants.items():
            if isinstance(value, tuple):
                self.names[name] = Deferred(value, f"{self.prefix}constants.{name}")
            elif isinstance(value, Type | int):
                self.names[name] = value
            else:
                self.names[name] = Choice(choices[name], value)

    @cached_property
    def domain(self) -> Namespace:
        """The arithmetic of the op's elements. Its names and the op's do not see one another."""
        domain, types = domain_of(self.definition), self.definition.types
        bare = replace(self.definition, constants=dict(domain._constants), contracts=None)
        bare = replace(bare, parameters=(), layout="", helper_layouts={}, passes=(), window=None)
        element = self.settings["T"] if "T" in types else domain._type
        unit = Unit(self.linker, bare, {"T": element})
        for origin, text in domain._spec.texts.items():
            unit.read(text, origin)
        if element is Type.F64:
            unit.read(FLOAT_DOMAIN, "domain.floats")
        for name in OF_A_DOMAIN:
            unit.names.setdefault(name, 0)
        unit.names.setdefault("PLAIN", domain.name == DEFAULT)
        unit.names.setdefault("RESIDUES", False)
        unit.names.setdefault("XORS", False)
        return Namespace(unit)

    def layout(self, name: str) -> Value:
        """The parameters that carry one of the op's formulas."""
        parts = layouts.parameters_of(self.definition)[name]
        params = tuple(self.linker.parameter(part, Type.U32, reserved=True) for part in parts)
        return params if len(params) > 1 else params[0]

    def use(self, op: Definition, results: Iterable[Type]) -> None:
        """An op that takes approximate results from another must have an error bound itself."""
        if op.ulp and not self.definition.ulp and any(type.floating for type in results):
            problem = f"{op.id} is approximate, and {self.definition.id} has no error bound"
            raise KernelError("no-error-bound", problem, "declare `ulp` in the spec")

    def split_inputs(self) -> list[str]:
        """The inputs that reach this op a window at a time."""
        op = self.definition
        split = op.window.split if op.window and self.windowed else ()
        return [port.name for port in op.inputs if port.name in split]

    def read_helpers(self) -> None:
        """Adds the texts that the op shares with others. None of them holds its entry."""
        for name, text in self.definition.helpers.items():
            self.read(text, f"helpers.{name}")
        self.entry = None

    def read_estimate(self, variant: Variant) -> None:
        """Adds the text of an elementwise op's variant. It may define the op's function again."""
        path, entry = f"variants.{self.definition.variants.index(variant)}", self.entry
        self.read(variant.kernel, f"{path}.kernel")
        again = entry and self.names.get(entry.tree.name)
        self.entry = again if isinstance(again, Helper) else entry

    def read(self, text: str, origin: str) -> None:
        """Adds the functions and assignments of a text. Its last one is the elementwise entry."""
        origin = self.prefix + origin
        try:
            statements = source.parse(text, origin)
        except KernelError as error:
            raise Rejected([*self.linker.faults, error.fault()]) from None
        defined: set[str] = set()
        for node in statements:
            with self.linker.recovering(Location(origin, node.lineno, node.col_offset + 1)):
                match node:
                    case ast.FunctionDef():
                        self.entry = Helper(node, origin, self)
                        self._define(node.name, self.entry, defined)
                    case ast.Assign([ast.Name(name)], value):
                        self._define(name, Deferred(value, origin), defined)
                    case ast.Assign([ast.Tuple(targets)], value) if (
                        ast.unparse(value) == f"unroll({len(targets)})"
                    ):
                        for number, target in enumerate(targets):
                            constant = ast.copy_location(ast.Constant(number), target)
                            self._define(ast.unparse(target), Deferred(constant, origin), defined)
                    case ast.Expr(value) if node is statements[-1] and self.definition.elementwise:
                        self.entry = Helper(self._as_function(value), origin, self)
                    case _:
                        problem = "only functions and `NAME = value` may stand at the top level"
                        raise KernelError("syntax", problem, "move it into a function")

    def _define(self, name: str, value: Helper | Deferred, defined: set[str]) -> None:
        # A later text may replace a function: that is how a variant changes one step of an op.
        op = self.definition
        is_fixed = name in op.constants and name in layouts.constants_read(op)
        is_replaceable = isinstance(self.names.get(name, value), Helper | Deferred)
        if name in defined or is_fixed or not is_replaceable:
            raise KernelError("repeated-name", f"{name!r} is defined twice", "rename one")
        defined.add(name)
        self.names[name] = value

    def _as_function(self, value: ast.expr) -> ast.FunctionDef:
        names = ", ".join(port.name for port in self.definition.inputs)
        (node,) = ast.parse(f"def op({names}): pass").body
        assert isinstance(node, ast.FunctionDef)
        node.body = [ast.copy_location(ast.Return(value), value)]
        return ast.copy_location(node, value)
