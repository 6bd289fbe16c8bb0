"""The changes command, and the choice of ops for `vyre check --changed`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import vyre
from vyre.errors import VyreError
from vyre.resources import SPECS
from vyre_conform.cases.domains import with_domains
from vyre_conform.library import STANDARD, Library
from vyre_conform.reference import require_owners
from vyre_tools.changes.concerns import changed_ops
from vyre_tools.changes.files import compare
from vyre_tools.changes.summary import to_markdown
from vyre_tools.cli.choosing import SpecsOption, catalog_of, checkout, matching
from vyre_tools.cli.common import JsonOption, print_json


def changes(
    base: Annotated[str, typer.Argument(help="The commit or branch to compare with.")] = "HEAD",
    specs: SpecsOption = None,
    json: JsonOption = False,
) -> None:
    """Summarise, in Markdown, what has changed in ops, laws and answer keys."""
    found = compare(_folder(specs), Library.beside(specs) if specs else STANDARD, base)
    concerned = changed_ops(catalog_of(specs, as_edited=True), found) if found.changes else {}
    if json:
        files = [{"path": x.name, "kind": x.kind, "status": x.status} for x in found.changes]
        ops = {label: [each.name for each in causes] for label, causes in concerned.items()}
        print_json({"commit": found.commit, "files": files, "ops": ops})
    else:
        print(to_markdown(found, concerned), end="")


def changed_among(
    arguments: Sequence[str], specs: Path | None, library: Library, base: str
) -> list[vyre.OpSpec]:
    """Returns the ops that have changed since `base`. If no file has, no spec is loaded.

    An argument that names a file makes it count as changed, which is how pre-commit asks for all of
    them. The other arguments are patterns, of which an op must match one.
    """
    patterns = [each for each in arguments if not Path(each).is_file()]
    named = [Path(each) for each in arguments if each not in patterns]
    found = compare(_folder(specs), library, base, named)
    if not (found.changes or patterns):
        return []
    catalog = catalog_of(specs, as_edited=True)
    require_owners(catalog, library)
    concerned = changed_ops(catalog, found)
    return [op for op in matching(patterns, with_domains(catalog)) if op.label in concerned]


def _folder(specs: Path | None) -> Path:
    if not specs and (checkout() / "specs").resolve() != SPECS:
        raise VyreError("vyre is not installed from this checkout", "run `pip install -e .` here")
    return specs or SPECS
