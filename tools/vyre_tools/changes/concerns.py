"""Works out which ops a changed file concerns, through helpers, domains and dependencies."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import vyre
from vyre.errors import VyreError
from vyre.spec.catalog import Catalog
from vyre.spec.contracts import domain_of
from vyre.spec.definition import Definition
from vyre.spec.documents.text import is_meant_as_toml
from vyre_conform.cases import goldens
from vyre_conform.cases.domains import with_domains
from vyre_tools.changes.files import Change, Comparison, Table, read_table
from vyre_tools.loader import spec_path
from vyre_tools.loader.domains import DEFAULTS, FOLDER
from vyre_tools.loader.helpers import Helpers

_PRIVATE = {
    *("display_name", "summary", "description", "deprecated", "tags", "meaning"),
    *("examples", "boundary_values", "equivalence_classes"),
}
"""The keys of a spec that do not affect the ops which use it."""


def changed_ops(catalog: Catalog[vyre.OpSpec], comparison: Comparison) -> dict[str, list[Change]]:
    """Returns the label of each op or form in a domain that a change concerns, with the changes.

    `catalog` holds the working tree's ops. An op is concerned by its own spec, reference, rules,
    goldens and shader. It is also concerned by the specs, helpers and domains of all the ops that
    it calls, or that its laws name.
    """
    if not comparison.changes:
        return {}
    sources = _Sources(catalog, comparison)
    found = {op.label: sources.concerning(op) for op in with_domains(catalog)}
    return {label: changes for label, changes in found.items() if changes}


class _Sources:
    """The files that each op is made from and checked against."""

    def __init__(self, catalog: Catalog[vyre.OpSpec], comparison: Comparison) -> None:
        self._catalog, self._specs, self._library = catalog, comparison.specs, comparison.library
        self._helpers, self._read = Helpers(self._specs).paths, cache(read_table)
        self._made_of = cache(self._files_of_kernel)
        self._by_place: dict[object, list[Change]] = defaultdict(list)
        for change in comparison.changes:
            for place in self._places(change):
                self._by_place[place].append(change)
        self._partners: dict[str | None, list[object]] = defaultdict(list)
        for rule in map(read_table, filter(is_meant_as_toml, self._library.rules.rglob("*"))):
            laws = [law for law in _listed(rule, "laws") if isinstance(law, dict)]
            for id in _listed(rule, "op") if laws else ():
                self._partners[self._owner(id)] += (x.get(k) for x in laws for k in ("op", "dual"))

    def concerning(self, op: Definition) -> list[Change]:
        """Returns the changes that concern an op, in the order of their paths."""
        newest, references = _versions(op)[-1], self._library.references
        own: set[object] = {
            None,
            newest.key,
            *map(self._spec, _versions(op)),
            references.joinpath(*op.path.split(".")).with_suffix(".py"),
            goldens.folder(op, self._library),
        }
        partners = [key for law in op.laws for key in (law.op, law.dual)]
        used = {*self._made_of(op)}
        if op.domain:
            own.add(references / FOLDER / f"{op.domain.name}.py")
            partners.append("tensor.embed")
        for other in filter(None, map(self._resolved, [*partners, *self._partners[newest.key]])):
            # In a domain, a partner computes in that domain and not in the default one.
            used |= self._made_of(other) - (self._domain(other) if op.domain else set())
        found = [change for place in own for change in self._by_place.get(place, ())]
        found += (
            change
            for path in used
            for change in self._by_place.get(path, ())
            if change.kind != "op" or {*change.keys} - _PRIVATE
        )
        return sorted({*found}, key=lambda change: change.path)

    def _places(self, change: Change) -> Iterator[object]:
        """Yields where `concerning` looks for a change: a path, an op's key, or None for all."""
        path = change.path
        match change.kind:
            case "golden":
                yield path.parent
            case "reference":
                # Any reference may import a private module, or read a file of data.
                yield path if path.suffix == ".py" and not path.name.startswith("_") else None
            case "rule":
                before, after = (
                    {*map(self._owner, _listed(rule, "op"))}
                    for rule in (change.before, change.after)
                )
                # The check of any op reports a rule that is faulty.
                if None in after or (change.status != "removed" and not after):
                    yield None
                yield from (before ^ after if change.keys == ["op"] else before | after) - {None}
            case "other":
                yield from (op.key for op in self._catalog.specs() if path.match(_shader(op)))
            case _:
                yield path

    def _files_of_kernel(self, op: Definition) -> frozenset[Path]:
        """Returns the specs, helpers and domains of an op and of all the ops that it calls."""
        files, reached = set[Path](), [op]
        for each in reached:
            for path in map(self._spec, _versions(each)):
                files |= self._with_helpers(path)
            files |= self._domain(each)
            merge = [each.window.merge] if each.window and each.window.merge else []
            called = map(each.resolve, (*each.dependencies, *merge))
            reached += [other for other in called if other not in reached]
        return frozenset(files)

    def _domain(self, op: Definition) -> set[Path]:
        if not (op.contracts and op.contracts.functions):
            return set()
        return self._with_helpers(self._specs / FOLDER / f"{domain_of(op).name}.toml", DEFAULTS)

    def _with_helpers(self, path: Path, *implicit: str) -> set[Path]:
        """Returns a file and its helpers. A pack may add or drop its own copy of a standard one."""
        names = [*implicit, *self._read(path).get("helpers", ())]
        for name in names:
            used = self._read(self._helpers[name]).get("helpers", ())
            names += [each for each in used if each not in names]
        return {path, *(self._specs / "helpers" / f"{name}.toml" for name in names)}

    def _spec(self, op: Definition) -> Path:
        return self._specs / spec_path(op.id, op.version)

    def _resolved(self, id: object) -> Definition | None:
        try:
            return self._catalog.resolve(id) if isinstance(id, str) else None
        except VyreError:
            return None

    def _owner(self, id: object) -> str | None:
        """Returns the key of the version that has an op's rules, or None if there is no such op."""
        return _versions(op)[-1].key if (op := self._resolved(id)) else None


def _versions(op: Definition) -> list[Definition]:
    """Returns an op, and each version that has replaced it in turn."""
    return [op, *(_versions(op.resolve(f"{op.id}@{op.replaced_by}")) if op.replaced_by else ())]


def _listed(table: Table, key: str) -> list[object]:
    value = table.get(key, [])
    return value if isinstance(value, list) else [value]


def _shader(op: Definition) -> str:
    """Returns how the path of an op's generated shader ends."""
    name = f"_{op.id.rpartition('.')[2]}_v{op.version}.wgsl"
    return "/".join([*op.path.split(".")[:-1], name])
