"""TOML rules: files that add witnesses or laws to an op, or explain its surviving mutants."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from vyre.errors import Rejected, VyreError, suggest
from vyre.ir import Type
from vyre.resources import SPECS
from vyre.spec.definition import Definition, Law, Setting
from vyre.spec.documents.document import Document
from vyre.spec.documents.text import is_meant_as_toml, read_text
from vyre_conform.laws.formulas import LAWS
from vyre_conform.laws.inference import complete
from vyre_conform.library import Library

SCHEMA = SPECS / "schema" / "rule.schema.json"


@dataclass(frozen=True)
class Waiver:
    """Permission for a mutant to survive, given by the text of its line before and after.

    One with a `change` instead is for what that change makes of the statement that starts with
    `line`, in any text of the op.
    """

    at: str
    source: str
    line: str
    occurrence: int
    mutant: str | None = None
    change: str | None = None


@dataclass
class Rules:
    """The combined contents of all the rules for one op."""

    witnesses: list[list[object]] = field(default_factory=list)
    parameters: list[dict[str, int]] = field(default_factory=list)
    laws: list[Law] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)
    more_settings: list[dict[str, Setting]] = field(default_factory=list)
    samples: list[dict[str, int]] = field(default_factory=list)
    constants: dict[str, int] = field(default_factory=dict)
    waivers: list[Waiver] = field(default_factory=list)
    """Those of the op's texts, whichever op's rule they are in."""


def rules_for(op: Definition, library: Library) -> Rules:
    """Returns an op's rules. It reads all the library's rules, so that any faulty one is
    reported.
    """
    rules, origins = Rules(), dict[object, tuple[object, Path]]()
    documents = [_read(path) for path in sorted(filter(is_meant_as_toml, library.rules.rglob("*")))]
    for document in documents:
        try:
            ids = _listed(document.data.get("op", []))
            if _implementation(op) in [_implementation(op.resolve(id)) for id in ids]:
                _add(rules, op, document, origins)
                rules.waivers += _waivers(document)
            else:
                rules.waivers += (x for x in _waivers(document) if _is_shared(x, op, ids))
        except VyreError as error:
            document.fault(("op",), "rule", error.problem, error.fix)
    if faults := [fault for document in documents for fault in document.faults]:
        raise Rejected(faults)
    return rules


def _listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


def _implementation(op: Definition) -> str:
    """Returns the key of an op's newest replacement, whose kernel and rules it shares."""
    return _implementation(op.resolve(f"{op.id}@{op.replaced_by}")) if op.replaced_by else op.key


def _waivers(document: Document) -> Iterator[Waiver]:
    for each in document.data.get("survivors", ()):
        source = each.get("source", document.data.get("source", "kernel"))
        named = Waiver(str(document.path), source, each["line"].strip(), each.get("occurrence", 1))
        yield from (replace(named, mutant=x.strip()) for x in _listed(each.get("mutant", [])))
        yield from (replace(named, change=change) for change in each.get("changes", ()))


def _is_shared(waiver: Waiver, op: Definition, ids: list[str]) -> bool:
    """Returns whether a waiver in a rule for other ops is of a text that this op may have too."""
    kind, _, name = waiver.source.partition(".")
    if kind != "variants":
        return kind in ("helpers", "domains") and not waiver.change
    ours, *theirs = (
        {each.kernel for each in owner.variants if each.name == name}
        for owner in (op, *map(op.resolve, ids))
    )
    return any(ours & each for each in theirs)


def _read(path: Path) -> Document:
    """Returns a copy of a parsed file that can collect faults. Each file is parsed only once."""
    document = copy(_parsed(path, read_text(path)))
    document.faults = list(document.faults)
    return document


@lru_cache(1024)
def _parsed(path: Path, _contents: str) -> Document:
    return Document(path, SCHEMA)


def _add(
    rules: Rules, op: Definition, document: Document, origins: dict[object, tuple[object, Path]]
) -> None:
    def is_new(key: object, value: object, place: tuple[str | int, ...], what: str) -> bool:
        if key not in origins:
            origins[key] = (value, document.path)
            return True
        if origins[key][0] != value:
            problem = f"this and {origins[key][1]} disagree on {what} of {op.key}"
            document.fault(place, "conflict", problem, "correct or remove one of them")
        return False

    data = document.data
    for k, witness in enumerate(data.get("witnesses", ())):
        lengths = {len(each) for each in witness if isinstance(each, list)}
        if op.elementwise and len(lengths) > 1:
            problem = "the arrays of the witness differ in length"
            document.fault(("witnesses", k), "rule", problem, "make them equal")
        elif _has_complex(witness) and not _takes_only_complex(op):
            problem = f"the witness has a complex number, and {op.key} takes others"
            document.fault(("witnesses", k), "rule", problem, "write real numbers")
        elif len(witness) in (len(op.inputs), len(op.required_inputs)):
            rules.witnesses.append(witness)
        else:
            fix = f"give it {len(op.required_inputs)}, one an input"
            document.fault(("witnesses", k), "rule", f"the witness has {len(witness)} values", fix)
    known = [each.name for each in op.parameters if each.kind == "value"]
    for k, table in enumerate(data.get("parameters", ())):
        for name in table.keys() - known:
            problem = f"{op.id} has no run-time parameter {name!r}"
            document.fault(("parameters", k), "rule", problem, suggest(name, known, "remove it"))
        rules.parameters.append(table)
    for k, given in enumerate(() if op.domain else data.get("laws", ())):
        table = {"name": given} if isinstance(given, str) else given
        usable = [name for name, rule in LAWS.items() if rule.applies(op)]
        if table["name"] not in usable:
            problem = f"{op.id} can have no law {table['name']!r}"
            document.fault(("laws", k), "rule", problem, suggest(table["name"], usable))
            continue
        law = complete(op, Law(**table))
        if is_new(replace(law, element=None, low=None, high=None), law, ("laws", k), law.name):
            rules.laws.append(law)
    for key in ("settings", "constants"):
        for name, value in data.get(key, {}).items():
            op.resolve(op.key).settle({name: value})
            if is_new(name, value, (key, name), name):
                getattr(rules, key)[name] = value
    rules.more_settings += filter(op.resolve(op.key).settle, data.get("more_settings", ()))
    for k, sample in enumerate(data.get("samples", ())):
        if not any(sample in spec.samples for spec in op.home().domains().values()):
            fix = "copy one from the `samples` of a domain's file"
            document.fault(("samples", k), "rule", f"no domain has the sample {sample}", fix)
        rules.samples.append(sample)


def _has_complex(value: object) -> bool:
    return any(map(_has_complex, value)) if isinstance(value, list) else isinstance(value, dict)


def _takes_only_complex(op: Definition) -> bool:
    return all(Type(name).complex for port in op.inputs for name in op.choices(port.type))
