"""Converts the tables of a spec that has passed its schema to an OpSpec."""

import math
import string
from collections.abc import Mapping
from typing import Any

from vyre.calls.op_spec import OpSpec
from vyre.ir import Failure
from vyre.spec import definition as d
from vyre.spec.domains import DomainSpec

Table = Mapping[str, Any]

_AS_WRITTEN = (
    "meaning",
    "display_name",
    "deprecated",
    "ulp",
    "ulp_of",
    "former_ulp",
    "intrinsic",
    "variadic",
)
_LISTS = ("tags", "equivalence_classes", "boundary_values", "dependencies")


def to_spec(data: Table, kernels: Mapping[str, str], layouts: Mapping[str, str]) -> OpSpec:
    """Returns the OpSpec. Invalid keys are absent, and get placeholders if the kernel allows."""
    id, version = data.get("id", "invalid.id"), data.get("version", 1)
    signature, window = data["signature"], data.get("window")
    outputs = signature.get("outputs") or [signature["output"]]
    inputs = tuple(map(_port, signature["inputs"], string.ascii_lowercase))
    return OpSpec(
        id=id,
        version=version,
        python_name=data.get("python_name", d.default_python_name(id, version)),
        archetype=data.get("archetype", "tensor"),
        category=data.get("category", "A"),
        behaviour=data.get("behaviour", "global" if "passes" in data else "pointwise"),
        inputs=inputs,
        contracts=_contracts(data["contracts"], inputs) if "contracts" in data else None,
        layout=_tidy(data.get("layout", "")),
        helper_layouts=_texts(layouts),
        outputs=tuple(_port(port, "result") for port in outputs),
        parameters=tuple(_parameter(*each) for each in data.get("parameters", {}).items()),
        restrictions=tuple(map(_precondition, data.get("restrictions", ()))),
        requirements=tuple(map(_precondition, data.get("requirements", ()))),
        helpers=_texts(kernels),
        window=d.Window(**{key: _frozen(value) for key, value in window.items()})
        if window
        else None,
        **descriptive_fields(data),
        **(_implementation(data) | shared_fields(data)),
        **{key: data[key] for key in _AS_WRITTEN if key in data},
        **{key: _frozen(data[key]) for key in _LISTS if key in data},
    )


def shared_fields(data: Table) -> dict[str, Any]:
    """Returns the fields that an op may take from its helpers, other than texts."""
    own = _implementation(data)
    variants = (
        d.Variant(
            each["name"], tuple(each["requires"]), when=each.get("when"), **_implementation(each)
        )
        for each in data.get("variants", ())
    )
    return {
        "errors": {name: _failure(**each) for name, each in data.get("errors", {}).items()},
        "constants": own["constants"],
        "buffers": own["buffers"],
        "passes": own["passes"],
        "variants": tuple(variants),
    }


def descriptive_fields(data: Table) -> dict[str, Any]:
    """Returns the spec's fields that a replaced version may also declare for itself."""
    fields = {
        "summary": data.get("summary"),
        "description": _tidy(data.get("description", "")).strip(),
        "types": {name: tuple(types) for name, types in data.get("types", {}).items()},
        "laws": tuple(
            d.Law(law) if isinstance(law, str) else d.Law(**law) for law in data.get("laws", ())
        ),
        "examples": tuple(map(_example, data.get("examples", ()))),
    }
    return {key: value for key, value in fields.items() if key in data}


def to_domain(data: Table, kernels: Mapping[str, str]) -> DomainSpec:
    """Returns the DomainSpec of a domain's file, which must have no faults."""
    tables: dict[str, Any] = {
        key: {k: tuple(v) for k, v in data[key].items()} for key in ("types", "laws")
    }
    plain = ("name", "summary", "parameters", "samples", "ordered", "meanings")
    fields = tables | {key: _frozen(data[key]) for key in plain if key in data}
    fields |= {key: _tidy(data[key]) for key in ("formulas", "kernel")}
    return DomainSpec(helpers=_texts(kernels), **fields)


def _contracts(table: Table, inputs: tuple[d.Port, ...]) -> d.Contracts:
    elements = {"elements": [port.name for port in inputs if port.type == "T"]}
    return d.Contracts(**{key: tuple(names) for key, names in {**elements, **table}.items()})


def _texts(by_helper: Mapping[str, str]) -> dict[str, str]:
    return {name: _tidy(text) for name, text in by_helper.items() if text}


def _implementation(table: Table) -> dict[str, Any]:
    """Returns the fields that an op and its variants have in common."""
    fields = {
        "kernel": _tidy(table.get("kernel", "")),
        "constants": {name: _frozen(value) for name, value in table.get("constants", {}).items()},
        "buffers": tuple(_port(port, name) for name, port in table.get("buffers", {}).items()),
        "passes": tuple(map(_pass, table.get("passes", ()))),
        "workgroup_sizes": tuple(table.get("workgroup_sizes", ())),
    }
    if size := table.get("workgroup_size"):
        return fields | {"workgroup_size": size if isinstance(size, int) else math.prod(size)}
    return fields


def _tidy(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n"))


def _frozen(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"real", "imag"}:
        return complex(**value)
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _port(port: str | Table, name: str) -> d.Port:
    if isinstance(port, str):
        return d.Port(name, port)
    sizes = {key: str(port[key]) for key in ("length", "capacity", "estimate") if key in port}
    keys: dict[str, Any] = {"name": name, **port, **sizes}
    return d.Port(**{key: value for key, value in keys.items() if key != "role"})


def _parameter(name: str, table: Table) -> d.Parameter:
    default = table.get("default")
    if "type" in table:
        return d.Parameter(name, "value", type=table["type"], default=default)
    if "shaping" in table:
        return d.Parameter(name, "shaping", type=table["shaping"], default=default)
    if "types" in table:
        widens = {} if table.get("widens") is True else table.get("widens") or None
        types, bits = tuple(table["types"]), table.get("bits", d.Parameter.bits)
        return d.Parameter(name, "type", types, default=default, widens=widens, bits=bits)
    if "choices" in table:
        return d.Parameter(name, "choice", tuple(table["choices"]), default=default)
    return d.Parameter(name, "flag", default=default)


def _failure(problem: str, fix: str, **where: str) -> Failure:
    return Failure(problem.rstrip("."), fix.rstrip("."), **where)


def _precondition(table: Table) -> d.Precondition:
    return d.Precondition(table["condition"], _failure(table["problem"], table["fix"]))


def _example(table: Table) -> d.Example:
    parameters = {name: _frozen(value) for name, value in table.get("parameters", {}).items()}
    return d.Example(_frozen(table["inputs"]), _frozen(table["output"]), parameters)


def _pass(table: Table) -> d.AnyPass:
    when = table.get("when")
    if "op" in table:
        inputs, outputs = tuple(table["inputs"]), tuple(table["outputs"])
        return d.OpPass(table["op"], inputs, outputs, table.get("parameters", {}), when=when)
    if "repeat" in table:
        names = {key: table[key] for key in ("counter", "again", "when") if key in table}
        return d.RepeatPass(str(table["repeat"]), tuple(map(_pass, table["passes"])), **names)
    if "clear" in table:
        return d.ClearPass(table["clear"], when=when)
    return d.KernelPass(table["kernel"], str(table["groups"]), table.get("scalar"), when=when)
