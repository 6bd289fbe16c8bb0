"""The commands for people who write specs: generate and new."""

import json
import keyword
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

import vyre
from vyre.errors import Rejected, VyreError, suggest
from vyre.lang.catalog import Catalog
from vyre.lang.definition import default_python_name
from vyre.lowering.templates import environment
from vyre.runtime.spec import OpSpec
from vyre_conform.archetypes import ARCHETYPES
from vyre_tools import generator
from vyre_tools.cli.common import FAILED_CHECK
from vyre_tools.generator import output
from vyre_tools.loader import SCHEMA, load_catalog, spec_path
from vyre_tools.loader.rules import check_identity

SpecsOption = Annotated[
    Path | None, typer.Option("--specs", help="A pack's folder of specs, instead of vyre's own.")
]

_NOT_A_PACK = (
    "numpy",
    "wgpu",
    "vyre",
    "vyre_ops",
    "vyre_conform",
    "vyre_tools",
    *sys.stdlib_module_names,
)


def checkout() -> Path:
    """The checkout of vyre around the working directory, as a path from there."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "specs" / "schema" / SCHEMA.name).is_file() and (folder / "vyre").is_dir():
            return Path(os.path.relpath(folder))
    raise VyreError("this is no checkout of vyre", "for your own ops, pass --specs DIR")


def generate(
    check: Annotated[bool, typer.Option("--check", help="Write nothing; fail on drift.")] = False,
    specs: SpecsOption = None,
    out: Annotated[Path | None, typer.Option(help="The package that a pack is written to.")] = None,
) -> None:
    """Validate the specs, and write each op's shader, module and test."""
    folder, target, parent = _places(specs, out)
    try:
        catalog = load_catalog(folder, parent)
    except Rejected as error:
        print(error, file=sys.stderr)
        raise typer.Exit(FAILED_CHECK) from None
    files = generator.render(catalog, target)
    drift = output.drift(files, target) if check else output.write(files, target)
    if check and drift:
        print(*(f"{path}: {state}" for path, state in drift.items()), sep="\n", file=sys.stderr)
        command = "vyre generate" + (f" --specs {specs} --out {out}" if specs else "")
        print(f"The generated files differ from the specs. Fix: run `{command}`.", file=sys.stderr)
        raise typer.Exit(FAILED_CHECK)
    removed = sum(state == "stale" for state in drift.values())
    changes = f"wrote {len(drift) - removed} files and removed {removed}" if drift else "up to date"
    print(f"{len(catalog.specs())} ops: {changes}")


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
    from vyre_ops._catalog import CATALOG

    return specs, generator.Target.of_pack(specs, out), CATALOG


def new(
    id: Annotated[str, typer.Argument(help="As in primitive.math.avg_ceil; add @2 for a version.")],
    archetype: Annotated[str, typer.Option(help="One of: " + ", ".join(ARCHETYPES) + ".")],
    specs: SpecsOption = None,
) -> None:
    """Write a working spec to start from."""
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
    if archetype not in ARCHETYPES:
        raise VyreError(f"there is no archetype {archetype!r}", suggest(archetype, ARCHETYPES))
    path = (specs or checkout() / "specs") / spec_path(id, int(version or 1))
    if path.exists():
        raise VyreError(f"{path} exists", "edit it, or choose another id or version")
    text = (
        environment()
        .get_template("spec.toml.j2")
        .render(id=id, version=int(version or 1), archetype=archetype, shape=ARCHETYPES[archetype])
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    print(path)
