"""The support matrix: a row for each op, type or domain, and backend, with its evidence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import vyre
from vyre.backends import selection
from vyre.spec.catalog import Catalog
from vyre.spec.contracts import needs_domain
from vyre.spec.domains import DEFAULT
from vyre_conform.cases import goldens, specialisations, types_name
from vyre_conform.cases.domains import ops_over, takes
from vyre_conform.certification import certificate
from vyre_conform.library import STANDARD, Library

_NONE = "no evidence"
_FAULTS = ("failed", "outdated", "unsupported", _NONE)
"""The reasons why a row may not have passed, worst first."""

_Parts = list[tuple[vyre.OpSpec, str]]
"""The forms of an op that a row stands for, each with the name of its types."""


@dataclass(frozen=True)
class Row:
    """One row. `goldens` counts its frozen cases. `evidence` is a level, or why it has none."""

    op: str
    type: str
    backend: str
    goldens: int
    evidence: str

    @property
    def passed(self) -> bool:
        """Whether a current certificate has run all of it without a failure."""
        return self.evidence not in _FAULTS


def support(
    catalog: Catalog[vyre.OpSpec], library: Library, certificates: Sequence[certificate.Certificate]
) -> list[Row]:
    """Returns the matrix for the certificates' backends or, without any, for the installed ones."""
    records: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for made in certificates:
        for record in made["ops"]:
            adapter = made["adapters"][record["adapter"]]["name"]
            backend = " ".join(filter(None, (made["backend"]["id"], adapter)))
            level = made["tracks"][record["track"]]["level"] or "no level claimed"
            records[backend][certificate.label(record)].append(record | {"level": level})
    backends = records or {name: {} for name in (*selection.BUILT_IN, *selection.installed())}
    hash_of, own = cache(certificate.op_hash), catalog.specs()

    @cache
    def frozen(op: vyre.OpSpec) -> list[str]:
        found = goldens.load(op, library if op.domain or op in own else STANDARD)
        return [types_name(op, each.case.settings) for each in found]

    def evidence(by_op: Mapping[str, list[Any]], op: vyre.OpSpec, types: str) -> list[str]:
        found = [each for each in by_op.get(op.label, ()) if types in each["types"]]
        current = [_verdict(each) for each in found if each["hash"] == hash_of(op)]
        return current or ["outdated" if found else _NONE]

    return [
        Row(
            key,
            name,
            backend,
            sum(frozen(op).count(types) for op, types in parts),
            _worst([each for part in parts for each in evidence(by_op, *part)]),
        )
        for key, name, parts in _rows(catalog)
        for backend, by_op in backends.items()
    ]


def _verdict(record: Mapping[str, Any]) -> str:
    if record["failures"]:
        return "failed"
    return "unsupported" if record["unsupported"] else str(record["level"])


def _worst(verdicts: Sequence[str]) -> str:
    return next((x for x in _FAULTS if x in verdicts), ", ".join(dict.fromkeys(verdicts)))


def _type_names(op: vyre.OpSpec, element: str | None = None) -> list[str]:
    everywhere = specialisations(op, exhaustive=True)
    names = (types_name(op, each) for each in everywhere if element in (None, each.get("T")))
    return list(dict.fromkeys(names))


def _rows(catalog: Catalog[vyre.OpSpec]) -> Iterator[tuple[str, str, _Parts]]:
    """Yields each row's op, type and parts. An op that only moves elements uses its plain
    program.
    """
    own_ops, own_domains = catalog.specs(), catalog.domains(inherited=False)
    for op in catalog.reachable():
        for types in _type_names(op) if op in own_ops and not needs_domain(op) else ():
            yield op.key, types or (op.inputs or op.outputs)[0].type, [(op, types)]
        for name, spec in catalog.domains().items():
            held = {x._type: None for x in (spec(**each) for each in spec.samples) if takes(op, x)}
            if name != DEFAULT and held and (op in own_ops or name in own_domains):
                parts = [
                    (x, types) for x in ops_over(catalog, spec, [op]) for types in _type_names(x)
                ]
                yield op.key, name, parts or [(op, x) for t in held for x in _type_names(op, t)]
