"""Finding ops by id and version, and domains by name."""

from dataclasses import replace
from typing import Generic

from vyre.errors import VyreError, suggest
from vyre.spec.definition import default_python_name
from vyre.spec.domains import D, Domain, DomainSpec


class Catalog(Generic[D]):
    """The ops and domains of one package. A pack's catalog has the standard one as its parent."""

    def __init__(self, parent: "Catalog[D] | None" = None) -> None:
        self._parent = parent
        self._versions: dict[str, dict[int, D]] = {}
        self._domains: dict[str, DomainSpec] = {}

    def add(self, definition: D) -> D:
        """Registers an op, and gives the copy of it that finds its dependencies here."""
        entry = replace(definition, catalog=self)
        self._versions.setdefault(entry.id, {})[entry.version] = entry
        return entry

    def specs(self) -> list[D]:
        """Every op of this package, by id and then version."""
        ops = (op for versions in self._versions.values() for op in versions.values())
        return sorted(ops, key=lambda op: (op.id, op.version))

    def get(self, id: str, version: int | None = None) -> D:
        """The op with this id. Without a version, here or after `@`: the plainly named one."""
        op = self.resolve(id if version is None else f"{str(id).partition('@')[0]}@{version}")
        while op.replaced_by and version is None and "@" not in id:
            op = self.versions(op.id)[op.replaced_by]
        return op

    def resolve(self, id: str) -> D:
        """The op that a spec means by an id, which no later version changes.

        Without a version after `@`, it is the first that had the plain name.
        """
        id, at, wanted = str(id).partition("@")
        versions = self.versions(id)
        if not versions:
            fix = suggest(id, {op.id for op in self.reachable()}, "run `vyre ops` to list them")
            raise VyreError(f"there is no op {id!r}", fix)
        if not at:
            plain = default_python_name(id, 1)
            return min(versions.values(), key=lambda op: (op.python_name != plain, op.version))
        for op in versions.values():
            if str(op.version) == wanted:
                return op
        raise VyreError(f"{id} has no version {wanted!r}", f"use one of {sorted(versions)}")

    def versions(self, id: str) -> dict[int, D]:
        """The versions of an op, here or in the parent; none, if it is unknown."""
        return self._versions.get(id) or (self._parent.versions(id) if self._parent else {})

    def hides(self, id: str) -> bool:
        """Returns whether a pack has an op of its own whose id is also that of a standard op."""
        return bool(id in self._versions and self._parent and self._parent.versions(id))

    def reachable(self) -> list[D]:
        """Every op of this package, then those of its parent that it does not hide."""
        inherited = self._parent.reachable() if self._parent else []
        return self.specs() + [op for op in inherited if not self.hides(op.id)]

    def add_domain(self, spec: DomainSpec) -> None:
        """Registers a domain."""
        self._domains[spec.name] = spec

    def domains(self, *, inherited: bool = True) -> dict[str, DomainSpec]:
        """Returns the parent's domains, unless only this catalog's are wanted, and then its own."""
        return (self._parent.domains() if self._parent and inherited else {}) | self._domains

    def domain(self, name: str, /, **parameters: object) -> Domain:
        """The domain of that name, for `vyre.asarray(values, domain=...)`."""
        known = self.domains()
        if not isinstance(name, str) or name not in known:
            raise VyreError(f"there is no domain {name!r:.80}", suggest(str(name), known))
        return known[name](**parameters)
