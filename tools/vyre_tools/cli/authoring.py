"""The commands for people who write specs: generate and new."""

import json
import keyword
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import vyre
from vyre.calls.op_spec import OpSpec
from vyre.codegen.templates import environment
from vyre.errors import Fault, Location, Rejected, VyreError, suggest
from vyre.files import write
from vyre.spec.catalog import Catalog
from vyre.spec.definition import default_python_name
from vyre.spec.documents.text import read_text
from vyre_conform.laws.archetypes import ARCHETYPES
from vyre_conform.library import STANDARD, Library
from vyre_tools import generator, git, project_file
from vyre_tools.cli.choosing import SpecsOption, catalog_of, checkout
from vyre_tools.cli.common import FAILED_CHECK
from vyre_tools.generator import output
from vyre_tools.loader import SCHEMA, load_catalog, spec_path
from vyre_tools.loader.rules import check_identity

_NOT_A_PACK = (
    "numpy",
    "wgpu",
    "vyre",
    "vyre_ops",
    "vyre_conform",
    "vyre_tools",
    *sys.stdlib_module_names,
)


def generate(
    check: Annotated[bool, typer.Option("--check", help="Only fail if a file is stale.")] = False,
    staged: Annotated[
        bool,
        typer.Option(
            "--staged", help="Also fail if any of it is not staged in git, or an op has no answers."
        ),
    ] = False,
    specs: SpecsOption = None,
    out: Annotated[Path | None, typer.Option(help="The package that a pack is written to.")] = None,
) -> None:
    """Validate the specs, and write each op's shader, module and test."""
    folder, target, parent = _places(specs, out)
    try:
        catalog = load_catalog(folder, parent)
        if staged:
            _require_answers(catalog, folder, Library.beside(specs) if specs else STANDARD)
    except Rejected as error:
        print(error, file=sys.stderr)
        raise typer.Exit(FAILED_CHECK) from None
    _note_replaced_dependencies(catalog, folder)
    files = generator.render(catalog, target)
    project = {} if check or target.standard else project_file.for_new_pack(folder, target.package)
    drift = output.drift(files, target) if check else output.write(files | project, target)
    if check and drift:
        print(*(f"{path}: {state}" for path, state in drift.items()), sep="\n", file=sys.stderr)
        command = "vyre generate" + (f" --specs {specs} --out {out}" if specs else "")
        print(f"The generated files differ from the specs. Fix: run `{command}`.", file=sys.stderr)
        raise typer.Exit(FAILED_CHECK)
    removed = sum(state == "stale" for state in drift.values())
    changes = f"wrote {len(drift) - removed} files and removed {removed}" if drift else "up to date"
    print(f"{len(catalog.specs())} ops: {changes}")
    for path in project:
        print(f"{path} lets pip install the pack, and is yours to edit")
    places = (folder, target.package, target.tests, target.catalogue)
    if staged and (left := git.unstaged(places)):
        print(*(f"{name}: not staged" for name in left), sep="\n", file=sys.stderr)
        roots = (str(p) for p in places if not any(other in p.parents for other in places))
        fix = f"run `git add {shlex.join(roots)}`, and commit again"
        print(VyreError("The commit would not match its specs", fix), file=sys.stderr)
        raise typer.Exit(FAILED_CHECK)


def _require_answers(catalog: Catalog[OpSpec], folder: Path, library: Library) -> None:
    """Raises Rejected for the ops whose kernel is the only statement of what they should give."""
    faults = []
    for op in (op for op in catalog.specs() if not (op.examples or op.meaning or op.replaced_by)):
        reference = library.references.joinpath(*op.path.split(".")).with_suffix(".py")
        if not reference.is_file():
            problem = (
                f"{op.key} has no example, no meaning and no reference, so it cannot be checked"
            )
            fix = f"add [[examples]] or a `meaning` to it, or write {os.path.relpath(reference)}"
            at = Location(str(folder / spec_path(op.id, op.version)))
            faults.append(Fault("no-answers", problem, fix, at))
    if faults:
        raise Rejected(faults)


def _note_replaced_dependencies(catalog: Catalog[OpSpec], folder: Path) -> None:
    """Prints a note for each unversioned dependency that means a version since replaced."""
    for op in (op for op in catalog.specs() if not op.replaced_by):
        for id in op.dependencies:
            if (meant := catalog.resolve(id)) is not (newest := catalog.get(id)):
                said = f"{id} means {meant.key} here, which {newest.key} has replaced"
                fix = "write the version that you mean"
                print(
                    f"{folder / spec_path(op.id, op.version)}: note: {said}; {fix}", file=sys.stderr
                )


def _places(
    specs: Path | None, out: Path | None
) -> tuple[Path, generator.Target, Catalog[OpSpec] | None]:
    if specs is None and out is None:
        root = checkout()
        return root / "specs", generator.Target.of_checkout(root), None
    if specs is None or out is None:
        raise VyreError("a pack needs a folder of specs and a package", "pass --specs and --out")
    name = out.resolve().name
    if (
        not (name.isascii() and name.isidentifier())
        or keyword.iskeyword(name)
        or name in _NOT_A_PACK
    ):
        raise VyreError(f"Python could not import a pack called {name!r}", "pass --out my_ops")
    if out.resolve() in (specs.resolve(), Path.cwd().resolve()):
        raise VyreError(f"{out} holds more than the pack's package", "pass --out my_ops")
    return specs, generator.Target.of_pack(specs, out), catalog_of(None)


def new(
    id: Annotated[str, typer.Argument(help="As in primitive.math.avg_ceil; add @2 for a version.")],
    archetype: Annotated[
        str | None, typer.Option(help="One of: " + ", ".join(ARCHETYPES) + ".")
    ] = None,
    specs: SpecsOption = None,
) -> None:
    """Write a working spec to start from. A later version starts as a copy of the one before."""
    rule = json.loads(SCHEMA.read_text(encoding="utf-8"))["properties"]["id"]
    id, _, version = id.partition("@")
    if not re.search(rule["pattern"], id) or len(id) > rule["maxLength"]:
        fix = f"write {rule['description']}, of at most {rule['maxLength']} characters"
        raise VyreError(f"{id!a:.140} is not an op's id", fix)
    if not re.fullmatch(r"([1-9][0-9]{0,2})?", version):
        raise VyreError(f"{version!a} is not a version", "write a number from 1 to 999")
    for _, problem, _ in check_identity(id, default_python_name(id, int(version or 1))):
        raise VyreError(problem, "choose another id")
    if specs and id in {spec.id for spec in vyre.ops.specs()}:
        raise VyreError(f"{id} is a standard op", "choose another id")
    root, number = specs or checkout() / "specs", int(version or 1)
    if (path := root / spec_path(id, number)).exists():
        raise VyreError(f"{path} exists", "edit it, or choose another id or version")
    if archetype is None and number > 1:
        if not (last := root / spec_path(id, number - 1)).exists():
            raise VyreError(f"{id} has no version {number - 1} to copy", "make that one first")
        text = _next_version(read_text(last), number)
    elif archetype in ARCHETYPES:
        template = environment().get_template("spec.toml.j2")
        text = template.render(
            id=id, version=number, archetype=archetype, shape=ARCHETYPES[archetype]
        )
    elif archetype:
        raise VyreError(f"there is no archetype {archetype!r}", suggest(archetype, ARCHETYPES))
    else:
        raise VyreError("a new op needs --archetype", "pass one of " + ", ".join(ARCHETYPES))
    write({path: text.encode()})
    print(path)


def _next_version(text: str, number: int) -> str:
    """Returns a spec as the next version, without the keys that describe only the old one."""
    head = re.sub(r"(?m)^(version|python_name|deprecated) *=.*\n", "", text)
    return re.sub(r"(?m)^id *=.*\n", rf"\g<0>version = {number}\n", head, count=1)
