"""Replaced versions of ops, which are their successor's definition with some arguments fixed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from vyre.calls.op_spec import OpSpec
from vyre.errors import suggest
from vyre.ir import Failure
from vyre.spec.definition import Parameter, Precondition
from vyre.spec.documents.document import Document
from vyre_tools.loader.findings import Finding
from vyre_tools.loader.model import descriptive_fields

KEY = "replaced_by"
_KEYS = {
    *("schema_version", "id", "version", KEY),
    *("summary", "description", "types", "laws", "examples"),
}
"""All that the spec of a replaced version may hold."""


def replaced_version(data: Mapping[str, Any], newer: OpSpec) -> OpSpec:
    """Returns the op that a spec with `replaced_by` describes."""
    table = data[KEY]
    arguments, defaults = table.get("arguments", {}), table.get("defaults", {})
    # A type that must equal an input's has no fixed value, so a restriction enforces it.
    tied = {name: value for name, value in arguments.items() if value in newer.types}
    ties = (
        Precondition(f"{name} == {value}", Failure(f"this version has no {name}", "leave it out"))
        for name, value in tied.items()
    )

    def parameter(each: Parameter) -> Parameter:
        if (value := (defaults | arguments).get(each.name)) is None:
            return each
        is_fixed = each.name in arguments and each.name not in tied
        choices = (value,) if is_fixed else each.choices
        return replace(each, choices=choices, default=value, widens=None)

    first, *others = newer.outputs
    return replace(
        newer,
        version=data.get("version", 1),
        replaced_by=newer.version,
        parameters=tuple(map(parameter, newer.parameters)),
        restrictions=(*newer.restrictions, *ties),
        outputs=(replace(first, type=table.get("output", first.type)), *others),
        **{"summary": "", "description": "", "examples": (), **descriptive_fields(data)},
    )


def check_replacement(document: Document, newer: OpSpec | None) -> Iterator[Finding]:
    """Yields the reasons why a spec cannot be a form of the version that it names."""
    data, table = document.data, document.data[KEY]
    for key in sorted(data.keys() - _KEYS):
        yield (key,), f"a replaced version has no {key} of its own", "remove it"
    if newer is None or table["version"] <= data.get("version", 1):
        problem = f"there is no later version {table['version']} of {data['id']}"
        yield (KEY, "version"), problem, "name the version that replaces this one"
        return
    selecting = {each.name: each for each in newer.parameters if each.selects}
    for key in ("arguments", "defaults"):
        for name, value in table.get(key, {}).items():
            if name not in selecting:
                problem = f"{newer.key} has no compile-time parameter {name!r}"
                yield (KEY, key, name), problem, suggest(name, selecting, "remove it")
                continue
            variables = newer.types if selecting[name].kind == "type" else ()
            if value not in (allowed := [*newer.options()[name], *variables]):
                problem = f"{name} of {newer.key} cannot be {value!r:.80}"
                yield (KEY, key, name), problem, suggest(str(value), map(str, allowed))
    if "types" in data and data["types"].keys() != newer.types.keys():
        yield ("types",), f"{newer.key} has other type variables", "give this version the same"
