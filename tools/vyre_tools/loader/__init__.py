"""The spec loader, which turns a folder of specs into OpSpecs or reports all their faults."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from vyre.cache import remembered
from vyre.calls.op_spec import OpSpec
from vyre.errors import Fault, Location, Rejected, VyreError, suggest
from vyre.frontend import programs
from vyre.frontend.settings import variants_for
from vyre.frontend.values import AlreadyReported
from vyre.ir.validator import layer
from vyre.resources import SPECS
from vyre.spec import source
from vyre.spec.catalog import Catalog
from vyre.spec.contracts import OF_A_FIELD, domain_of
from vyre.spec.documents import positions
from vyre.spec.documents.document import Document
from vyre.spec.documents.text import is_meant_as_toml
from vyre.spec.formulas import OF_A_DOMAIN
from vyre.spec.source import KernelError
from vyre_conform.cases import specialisations
from vyre_conform.laws.inference import complete
from vyre_conform.library import Library
from vyre_tools.cache_keys import fingerprint
from vyre_tools.loader import generated, replaced
from vyre_tools.loader.domains import FOLDER, DomainFile
from vyre_tools.loader.findings import output_path
from vyre_tools.loader.helpers import Helpers, Merged
from vyre_tools.loader.meanings import meaning_faults
from vyre_tools.loader.model import to_spec
from vyre_tools.loader.rules import check_structure, is_about_laws
from vyre_tools.loader.tensors import formula_faults
from vyre_tools.proof_records import PROOFS, read_proofs

SCHEMA = SPECS / "schema" / "spec.schema.json"
FILE_NAME = "spec.toml"

_NOT_FOR_THE_KERNEL = {
    *("schema_version", "id", "version", "python_name", "archetype", "category", "behaviour"),
    *("display_name", "summary", "description", "deprecated", "tags", "equivalence_classes"),
    *("boundary_values", "laws", "meaning", "examples", "workgroup_size", "workgroup_sizes"),
}
"""The keys that the kernel does not depend on. It is checked even if they have faults."""


def spec_path(id: str, version: int) -> Path:
    """Returns the path of a spec within its folder of specs."""
    return Path(*id.split("."), *[f"v{version}"] * (version > 1), FILE_NAME)


@dataclass
class _Entry:
    document: Document
    merged: Merged
    op: OpSpec
    compilable: bool


def load_catalog(
    root: Path, parent: Catalog[OpSpec] | None = None, *, check_laws: bool = True
) -> Catalog[OpSpec]:
    """Returns the ops and domains below `root`, or raises Rejected with all their faults.

    For a pack, `parent` is the standard catalog. Without `check_laws`, laws may be missing or
    wrong. A standard op or domain is not compiled again while it equals its generated one.
    """
    found = sorted(filter(is_meant_as_toml, root.rglob("*")))
    paths = [path for path in found if path.name.casefold() == FILE_NAME]
    domain_paths = sorted((root / FOLDER).glob("*.toml"))
    read = {*paths, *domain_paths, *root.glob("helpers/*.toml")}
    faults = [_misplaced(path) for path in found if path not in read]
    if not (paths or domain_paths or faults):
        raise VyreError(f"there is no {FILE_NAME} below {root}", "start one with `vyre new`")
    entries, helpers = list[_Entry](), Helpers(root)
    catalog, domains = Catalog(parent), list[DomainFile]()
    earlier = list[Document]()
    for path in (*paths, *domain_paths):
        try:
            if path not in paths:
                domains.append(DomainFile(path, helpers, catalog))
            elif replaced.KEY in (document := Document(path, SCHEMA)).data:
                earlier.append(document)
            else:
                entries.append(_read(document, helpers))
        except Rejected as error:
            faults += error.faults
    for document in sorted(earlier, key=lambda each: -each.data[replaced.KEY]["version"]):
        try:
            entries.append(_read_replaced(document, entries))
        except Rejected as error:
            faults += error.faults
    for spec in filter(None, (each.spec for each in domains)):
        catalog.add_domain(spec)
    for entry in entries:
        _check_place(entry, root, entries, parent)
    compilable = [entry for entry in entries if entry.compilable]
    for entry in compilable:
        entry.op = catalog.add(entry.op)
    usable = {entry.document.path for entry in compilable}
    unusable = {path.relative_to(root) for path in paths if path not in usable}
    linked = (entry for entry in compilable if _check_dependencies(entry, unusable))
    sound = [entry for entry in linked if generated.has(entry.op) or _compiles(entry)]
    for entry in sound:
        if wrong := meaning_faults(entry.op):
            entry.document.faults += _located(entry, Rejected(wrong))
        if not any(fault.id == "law" for fault in entry.document.faults):
            entry.op = catalog.add(_with_laws(entry))
    faults += helpers.faults + [fault for entry in entries for fault in entry.document.faults]
    for each in domains if not faults else ():
        if each.spec and not generated.has_domain(each.spec, catalog):
            each.check(catalog)
    faults += [fault for each in domains for fault in each.document.faults]
    if faults := [fault for fault in faults if check_laws or not is_about_laws(fault)]:
        raise Rejected(sorted(faults, key=lambda fault: (fault.at, fault.problem)))
    return catalog


def _misplaced(path: Path) -> Fault:
    fix = f"name it ID/AS/FOLDERS/{FILE_NAME}, helpers/NAME.toml or {FOLDER}/NAME.toml, or move it"
    return Fault("misplaced", "vyre does not read a file of this name", fix, Location(str(path)))


def _proofs(document: Document) -> tuple[str, ...]:
    return tuple(read_proofs(document.path.with_name(PROOFS)).values())


def _read_replaced(document: Document, entries: list[_Entry]) -> _Entry:
    """Reads a replaced version. Faults in its kernel are reported in its successor's file."""
    if document.faults:
        raise Rejected(document.faults)
    key = f"{document.data['id']}@{document.data[replaced.KEY]['version']}"
    newer = next((entry for entry in entries if entry.op.key == key), None)
    for place, problem, fix in replaced.check_replacement(document, newer.op if newer else None):
        document.fault(place, "replacement", problem, fix)
    if document.faults or not newer:
        raise Rejected(document.faults)
    op = replace(replaced.replaced_version(document.data, newer.op), proofs=_proofs(document))
    return _Entry(document, newer.merged, op, newer.compilable)


def _read(document: Document, helpers: Helpers) -> _Entry:
    if "signature" not in document.data:
        raise Rejected(document.faults)
    merged = Merged(document, helpers)
    if not merged.intact:
        document.broken |= {"helpers", "passes", "buffers"}
    op = to_spec(merged.data, merged.kernels, merged.layouts)
    op = replace(op, proofs=_proofs(document))
    intact = document.broken <= _NOT_FOR_THE_KERNEL
    entry = _Entry(document, merged, op, check_structure(document, op) and intact)
    if entry.compilable and (wrong := formula_faults(op)):
        document.faults += _located(entry, Rejected(wrong))
        entry.compilable = False
    if not entry.compilable:
        try:
            source.parse(op.kernel, "kernel")
        except KernelError as error:
            at = _locate(entry, error.at or Location("kernel"))
            document.faults.append(Fault(error.id, error.problem, error.fix, at))
    return entry


def _check_place(
    entry: _Entry, root: Path, entries: list[_Entry], parent: Catalog[OpSpec] | None
) -> None:
    """Checks that an op's file matches its id, and that no other op has its id or Python path."""
    document, op = entry.document, entry.op
    if "id" not in document.data or "version" in document.broken:
        return
    if document.path != (proper := root / spec_path(op.id, op.version)):
        problem = f"the spec of {op.id}, version {op.version}, belongs in {proper}"
        document.fault(("id",), "misplaced", problem, "move the file, or correct id and version")
        return
    # Goldens show that the pack had the op before a release of vyre took its id.
    frozen = Library.beside(root).goldens.glob(f"{op.id}/v*/*.json")
    if parent and parent.versions(op.id) and not any(frozen):
        document.fault(("id",), "repeated-name", f"{op.id} is a standard op", "use another id")
    for other in () if op.replaced_by else entries:
        if (
            other is not entry
            and not other.op.replaced_by
            and f"{other.op.path}.".startswith(f"{op.path}.")
        ):
            problem = f"the Python name {op.path} is also taken by {other.document.path}"
            fix = "change an id or a python_name"
            document.fault(
                ("python_name" if op.version > 1 else "id",), "repeated-name", problem, fix
            )


def _check_dependencies(entry: _Entry, unusable: set[Path]) -> bool:
    """Returns whether all dependencies are usable. A faulty one is not reported a second time."""
    document, op, usable = entry.document, entry.op, True
    named: dict[positions.Path, str] = {
        ("dependencies", k): key for k, key in enumerate(op.dependencies)
    }
    if op.window and op.window.merge:
        named["window", "merge"] = op.window.merge
    for place, key in named.items():
        id = key.partition("@")[0]
        try:
            op.resolve(key)
        except VyreError as error:
            usable = False
            if not any(path.is_relative_to(Path(*id.split("."))) for path in unusable):
                document.fault(place, "unknown-op", error.problem, error.fix)
        else:
            if layer(id) > layer(op.id):
                usable = False
                problem = f"{op.id} is in layer {layer(op.id)}, and {id} in layer {layer(id)}"
                fix = "depend on its own layer or a lower one"
                document.fault(place, "upward-dependency", problem, fix)
    return usable


def _builds(op: OpSpec) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yields the builds to try: all settings if they are few, else one change at a time."""
    defaults, combinations = op.settle({}), math.prod(map(len, op.options().values()))
    everywhere = specialisations(op, exhaustive=combinations <= (64 if op.elementwise else 8))
    if defaults not in everywhere:
        problem, fix = "this rules out the default settings", "change it, or the defaults"
        raise Rejected([Fault("restriction", problem, fix, Location("restrictions"))])
    required = {*op.contracts.requires} - {*OF_A_DOMAIN, *OF_A_FIELD} if op.contracts else set()
    if required and (unmet := required - domain_of(op)._spec.contracts):
        fix = suggest(min(unmet), domain_of(op)._spec.contracts)
        problem = f"plain integers, on which every op runs, have no {min(unmet)}"
        raise Rejected([Fault("contract", problem, fix, Location("contracts.requires"))])
    for variant in (None, *op.variants):
        tried = [s for s in everywhere if variant in (None, *variants_for(op, s))]
        if defaults in tried:
            yield "", partial(op.program, variant=variant.name if variant else None)
        for settings in tried:
            said = [
                f"{name} = {value}" for name, value in settings.items() if value != defaults[name]
            ]
            if said and op.elementwise and not op.checks_elements(settings):
                yield f", with {' and '.join(said)}", partial(programs.check, op, settings, variant)
            elif said:
                yield f", with {' and '.join(said)}", partial(programs.build, op, settings, variant)
        # An elementwise kernel cannot see the size, so it compiles in all of them or in none.
        for first, size in product(tried[:1], op.sizes_of(variant)[1:] if op.passes else ()):
            when = f", in workgroups of {size}"
            when += "" if op.workgroup_sizes else ", a size that `workgroup_sizes` can rule out"
            yield when, partial(programs.build, op, first, variant, size)


def _compiles(entry: _Entry) -> bool:
    """Returns whether a spec's kernel compiles. Success is cached on disk."""

    def prove() -> bytes:
        if not _check_kernel(entry):
            raise AlreadyReported
        return b""

    try:
        remembered("specs", fingerprint(entry.op), prove)
    except AlreadyReported:
        return False
    except VyreError:
        # An op that it reaches lacks a dependency, so there is no fingerprint.
        return _check_kernel(entry)
    return True


def _check_kernel(entry: _Entry) -> bool:
    """Compiles each build, and returns whether all succeed. Each fault is reported only once."""
    seen: set[object] = set()
    try:
        builds = list(_builds(entry.op))
    except Rejected as error:
        entry.document.faults += _located(entry, error)
        return False
    except VyreError:
        return False  # The default domain is at fault, and is reported for itself.
    for when, build in builds:
        try:
            build()
        except Rejected as error:
            fresh = [fault for fault in _located(entry, error) if (fault.at, fault.id) not in seen]
            entry.document.faults += [replace(f, problem=f.problem + when) for f in fresh]
            seen |= {(fault.at, fault.id) for fault in fresh}
        except VyreError as error:
            entry.document.fault(("dependencies",), "unknown-op", error.problem, error.fix)
            return False
    return not seen


def _located(entry: _Entry, error: Rejected) -> list[Fault]:
    placed = (replace(f, at=_locate(entry, f.at or Location("kernel"))) for f in error.faults)
    return list(dict.fromkeys(entry.merged.missing_hook(fault) or fault for fault in placed))


def _locate(entry: _Entry, at: Location) -> Location:
    """Converts a position in one of a spec's texts to a position in a file."""
    document = entry.document
    path: positions.Path = tuple(int(p) if p.isdecimal() else p for p in at.origin.split("."))
    if path[0] == "domain":
        return Location(str(document.path), *document.positions.of(("contracts",)))
    if ":" in at.origin:
        return Location(str(document.path), *document.positions.of(("dependencies",)))
    if path[0] == "outputs":
        path = (*output_path(document, int(path[1])), *path[2:])
    document, path = entry.merged.place(path)
    return Location(str(document.path), *document.positions.inside(path, at.line, at.column))


def _with_laws(entry: _Entry) -> OpSpec:
    laws = []
    for k, law in enumerate(entry.op.laws):
        try:
            laws.append(complete(entry.op, law))
        except Rejected:
            continue  # Another op was tried as a partner, and its faults are reported for it.
        except VyreError as error:
            entry.document.fault(("laws", k), "law", error.problem, error.fix)
    return replace(entry.op, laws=tuple(laws))
