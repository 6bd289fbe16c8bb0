"""A TOML file that is validated against a JSON schema, with each fault reported at its line."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice
from pathlib import Path as FilePath
from typing import Any

import jsonschema
import tomli
from referencing import Registry, Resource

from vyre.errors import MAX_FAULTS, Fault, Location, Rejected, suggest
from vyre.spec.documents.positions import Path, Positions
from vyre.spec.documents.text import MAX_BYTES, read_text

MAX_NESTING = 32

_KINDS = {
    "object": "a table",
    "array": "an array",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
}
_BOUNDS = {
    "minimum": "make it at least {:,}",
    "maximum": "make it at most {:,}",
    "minItems": "give it at least {:,} items",
    "maxItems": "give it at most {:,} items",
    "maxProperties": "give it at most {:,} keys",
    "maxLength": "shorten it to {:,} characters",
}


@cache
def _validator(schema: FilePath) -> Any:
    def beside(name: str) -> Resource[Any]:
        return _resource(schema.with_name(name))

    # JSON takes 1.0 for an integer, and TOML does not.
    base = jsonschema.Draft202012Validator
    types = base.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    strict = jsonschema.validators.extend(base, {"uniqueItems": _unique}, type_checker=types)  # type: ignore[no-untyped-call]
    return strict(_resource(schema).contents, registry=Registry(retrieve=beside))  # type: ignore[call-arg]


def _unique(_: object, wanted: bool, items: object, __: object) -> Iterator[Exception]:
    """Checks `uniqueItems` in linear time. jsonschema's own check is quadratic on tables."""
    if wanted and isinstance(items, list):
        different = {json.dumps(item, sort_keys=True, default=str) for item in items}
        if len(different) < len(items):
            yield jsonschema.ValidationError("repeated")


@cache
def _resource(schema: FilePath) -> Resource[Any]:
    return Resource.from_contents(json.loads(schema.read_bytes()))


class Document:
    """A parsed file. `data` holds the valid top-level keys, and `broken` names the others."""

    def __init__(
        self, path: FilePath, schema: FilePath, *, text: str | None = None, any_case: bool = False
    ) -> None:
        """`text` is the file's, if it has been read. With `any_case`, keys may be in any case."""
        self.path = path
        self.faults: list[Fault] = []
        self.broken: set[str] = set()
        fix = "split it, or pass large tables as inputs"
        self._text = read_text(path, MAX_BYTES, fix) if text is None else text
        self._top_level = _validator(schema).schema["properties"]
        self.data = self._parse()
        if any_case:
            keys = _keys(_validator(schema).schema)
            self.data = _respelt(self.data, {key.lower(): key for key in keys})
        errors = list(islice(_validator(schema).iter_errors(self.data), MAX_FAULTS))
        for error in errors:
            self._record(error)
        if len(errors) == MAX_FAULTS:
            raise Rejected(self.faults)
        for key in self.broken:
            self.data.pop(key, None)

    @cached_property
    def positions(self) -> Positions:
        """The position of each key. It is computed only when a fault needs it."""
        return Positions(self._text)

    def fault(self, path: Path, id: str, problem: str, fix: str) -> None:
        """Records a fault at a key."""
        self.faults.append(self.located(path, id, problem, fix))
        if len(self.faults) > MAX_FAULTS:
            raise Rejected(self.faults)

    def located(self, path: Path, id: str, problem: str, fix: str) -> Fault:
        """Returns a fault at a key, without recording it."""
        return Fault(id, problem, fix, Location(str(self.path), *self.positions.of(path)))

    def _parse(self) -> dict[str, Any]:
        line, column, fix = 1, 1, "correct the TOML here"
        try:
            data = tomli.loads(self._text)
            if _depth(data) <= MAX_NESTING:
                return data
            raise RecursionError
        except tomli.TOMLDecodeError as error:
            problem, line, column = f"this is not TOML: {error.msg}", error.lineno, error.colno
            if not (found := self._text[error.pos : error.pos + 1]).isascii():
                problem += f", at the character {unicodedata.name(found, ascii(found))}"
                fix = "outside strings write only ASCII, with plain spaces and straight quotes"
        except RecursionError:
            problem = f"the values nest deeper than {MAX_NESTING}"
        except ValueError:
            problem = "a number is too long"
        at = Location(str(self.path), line, column)
        raise Rejected([Fault("toml", problem, fix, at)])

    def _record(self, error: jsonschema.ValidationError) -> None:
        path = tuple(error.absolute_path)
        schema: Any = error.schema
        instance: Any = error.instance
        if error.validator == "additionalProperties":
            # The rest of the table is still worth checking, so only these keys are dropped.
            for key in [key for key in instance if key not in schema["properties"]]:
                fix = suggest(
                    key, schema["properties"].keys() - instance.keys() or schema["properties"]
                )
                if path and key in self._top_level:
                    fix = "move it above the first [table], where the top-level keys go"
                self.fault((*path, key), "unknown-key", f"{key!r:.80} is not a key here", fix)
                del instance[key]
            return
        if "propertyNames" in error.absolute_schema_path:
            path += (instance,)
        self.broken.update(map(str, path[:1]))
        for problem, fix in _explain(error, _title(path)):
            self.fault(path, "schema", problem, fix)


def _keys(schema: dict[str, Any]) -> list[str]:
    """Returns every key that a schema allows in any table."""
    found = [*schema.get("properties", ())]
    return found + [
        key for each in schema.values() if isinstance(each, dict) for key in _keys(each)
    ]


def _respelt(value: Any, spellings: dict[str, str]) -> Any:
    """Gives keys their usual case. A second spelling in one table is left, and so is refused."""
    if isinstance(value, list):
        return [_respelt(each, spellings) for each in value]
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, inner in value.items():
        usual: str = spellings.get(key.lower()) or key
        table[key if usual in table or usual in value else usual] = _respelt(inner, spellings)
    return table


def _depth(data: dict[str, Any]) -> int:
    level: list[Any] = [data]
    depth = 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def _title(path: Path) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{ascii(part)[1:-1]:.80}" for part in path)
    return "".join(parts).lstrip(".") or "the file"


def _explain(error: jsonschema.ValidationError, title: str) -> Iterator[tuple[str, str]]:
    rule: Any = error.validator_value
    value: Any = error.instance
    schema: Any = error.schema
    shown = f"{value!a:.80}"
    match error.validator:
        case "required":
            yield from ((f"{title} has no {key!r}", "add it") for key in rule if key not in value)
        case "type":
            kinds = [
                _KINDS.get(kind, "a string") for kind in ([rule] if type(rule) is str else rule)
            ]
            yield f"{title} is {shown}", "make it " + " or ".join(kinds)
        case "enum" if value == "B" and title == "category":
            problem = "category B, indirection at run time, is forbidden"
            yield problem, "compose a kernel (A), or name an intrinsic (C)"
        case "enum" if not all(isinstance(each, str) for each in rule):
            fix = f"use one of {', '.join(map(str, rule))}, or for a later format upgrade vyre"
            yield f"{title} cannot be {shown}", fix
        case "enum":
            yield f"{title} cannot be {shown}", suggest(str(value), map(str, rule))
        case "pattern":
            yield f"{title} cannot be {shown}", f"write {schema['description']}"
        case "not" if "required" in rule:
            yield f"{title} has both " + " and ".join(rule["required"]), "keep one"
        case "not":
            found = re.search(rule["pattern"], value)
            yield f"{title} holds {found and found[0]!a}", f"write {schema['description']}"
        case "uniqueItems":
            yield f"{title} repeats an item", "list each once"
        case bound:
            yield f"{title} is out of range", _BOUNDS[str(bound)].format(rule)
