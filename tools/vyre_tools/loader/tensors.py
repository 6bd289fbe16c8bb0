"""Checks what a spec declares about shapes and domains."""

import ast
from collections.abc import Iterator

from vyre.errors import Fault, VyreError, suggest
from vyre.spec import layouts
from vyre.spec.definition import Definition
from vyre.spec.documents.document import Document
from vyre.spec.domains import OPERATIONS
from vyre.spec.formulas import Formulas, Scope
from vyre.spec.source import KernelError
from vyre_conform.laws.formulas import LAWS
from vyre_tools.loader.findings import Finding


def check_layout_keys(_: Document, op: Definition) -> Iterator[Finding]:
    """Yields the keys that need a layout and lack one, or that conflict with one."""
    for each in op.parameters:
        if each.kind == "shaping" and not op.shaped:
            yield ("parameters", each.name), f"no formula reads {each.name}", "add a layout"
    if op.shaped and op.offsets:
        yield ("signature", "inputs"), "an op with a layout has no records", "remove `cuts`"
    if op.shaped and op.elementwise and (len(op.inputs) > 1 or not op.outputs[0].shape):
        problem = "an elementwise op with a layout has one input, and an output with a shape"
        yield ("signature",), problem, "make it so, or declare [[passes]]"
    if op.behaviour == "view" and op.inputs:
        yield from _check_view(op)
    if (
        op.window
        and op.window.axes
        and (not op.shaped or len(op.outputs) > 1 or op.outputs[0].counted)
    ):
        problem = "only an op with a layout, and one output whose shape is known, has axes"
        yield ("window", "axes"), problem, "remove this key"
    if op.variadic and [port.type for port in op.inputs] != [op.outputs[0].type] * 2:
        problem = "a variadic op has two inputs of its output's type"
        yield ("variadic",), problem, "remove this key, or change the signature"
    if op.ulp and op.former_ulp:
        yield ("former_ulp",), "the op is still approximate", "remove this key, or `ulp`"
    if op.ulp_of and not op.ulp:
        yield ("ulp_of",), "there is no bound that this could be about", "declare `ulp`"


def _check_view(op: Definition) -> Iterator[Finding]:
    """The planner runs no kernel for a view, so its spec must say all that the kernel does."""
    (source, *others), (result, *more) = op.inputs, op.outputs
    if others or more or not result.shape or result.type != source.type:
        problem = "a view has one input, and one output of its type with a `shape`"
        yield ("behaviour",), problem, "make it so, or remove this key"
    elif op.elementwise and (op.kernel.strip() != source.name or op.requirements):
        problem = "an elementwise view changes and refuses no element"
        yield ("behaviour",), problem, f'write kernel = "{source.name}", or remove this key'
    elif not (op.elementwise or formula_faults(op)):
        for name in layouts.VIEW_FORMULAS:
            if name not in layouts.formulas_of(op).named:
                yield ("behaviour",), f"a view needs the formula {name}", "add it to the layout"


def check_constants(_: Document, op: Definition) -> Iterator[Finding]:
    """Yields whatever would give a name one value in the layout and another in the kernel."""
    if not op.shaped or formula_faults(op):
        return
    for k, variant in enumerate(op.variants):
        if found := layouts.disagreement(op, variant.constants):
            name, problem, fix = found
            yield ("variants", k, "constants", name), problem, fix
    for name, formula in layouts.formulas_of(op).named.items():
        if name in op.constants and _value_alone(formula) != op.constants[name]:
            problem = f"the layout gives {name} another value than the constant that kernels read"
            yield ("layout",), problem, "remove that formula, or rename it"


def _value_alone(formula: ast.expr) -> object:
    """Returns the value of a formula that needs no other, or else None."""
    try:
        return Scope(Formulas({"": f"value = {ast.unparse(formula)}"}), {}, "")["value"]
    except VyreError:
        return None


def formula_faults(op: Definition) -> list[Fault]:
    """Returns the faults of the op's layout, with their positions in its texts."""
    computes = bool(op.contracts and op.contracts.functions)
    given = [*op.arguments, *op.constants, *["domain"] * computes]
    try:
        return list(layouts.formulas_of(op).faults(given))
    except KernelError as error:
        return [Fault(error.id, error.problem, error.fix, error.at)]


def check_contracts(_: Document, op: Definition) -> Iterator[Finding]:
    """Checks that contracts name real laws and inputs. Functions are checked on compiling."""
    if op.contracts is None:
        return
    laws = [f"{operation}.{law}" for operation in OPERATIONS for law in LAWS]
    for k, contract in enumerate(op.contracts.requires):
        if "." in contract and contract not in laws:
            yield ("contracts", "requires", k), f"there is no {contract}", suggest(contract, laws)
    typed = [port.name for port in op.inputs if port.type == "T"]
    for k, name in enumerate(op.contracts.elements):
        if name not in typed:
            fix = suggest(name, typed, "give the elements the type variable T")
            yield ("contracts", "elements", k), f"{name!r} is not an input of the type T", fix
