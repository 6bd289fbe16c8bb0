"""The commands that print information: ops, show, devices and manual."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

import vyre
from vyre.backends import selection
from vyre.errors import VyreError, suggest
from vyre.resources import MANUAL
from vyre_tools.cli.choosing import SpecsOption, catalog_of, find_op
from vyre_tools.cli.common import JsonOption, print_json, print_table
from vyre_tools.generator import functions


def _entry(spec: vyre.OpSpec) -> dict[str, Any]:
    return {
        "id": spec.id,
        "version": spec.version,
        "function": None if spec.replaced_by else spec.path,
        "signature": functions.signature_of(spec),
        "types": dict(spec.types),
        "summary": spec.summary,
        "description": spec.description,
        "deprecated": spec.deprecated,
        "replaced_by": spec.replaced_by,
        "archetype": spec.archetype,
        "category": spec.category,
        "laws": [{k: v for k, v in asdict(law).items() if v is not None} for law in spec.laws],
        "dependencies": list(spec.dependencies),
        "variants": [variant.name for variant in spec.variants],
    }


def _replacement(spec: vyre.OpSpec) -> str:
    return f"Replaced by version {spec.replaced_by}. " if spec.replaced_by else ""


def ops(specs: SpecsOption = None, json: JsonOption = False) -> None:
    """List the ops."""
    listed = catalog_of(specs).specs()
    if json:
        print_json([_entry(spec) for spec in listed])
        return
    print_table(
        ("op", "signature", "summary"),
        (
            (
                spec.key,
                functions.signature_of(spec),
                "Deprecated. " * bool(spec.deprecated) + _replacement(spec) + spec.summary,
            )
            for spec in listed
        ),
    )


def show(
    id: Annotated[str, typer.Argument(help="An op's id, with @VERSION if need be.")],
    wgsl: Annotated[bool, typer.Option("--wgsl", help="Print its shader.")] = False,
    specs: SpecsOption = None,
    json: JsonOption = False,
) -> None:
    """Describe one op."""
    spec = find_op(id, specs)
    if json:
        print_json(_entry(spec) | {"kernel": spec.kernel} | ({"wgsl": spec.wgsl()} if wgsl else {}))
    elif wgsl:
        print(spec.wgsl(), end="")
    else:
        function = f"get({spec.key!r})" if spec.replaced_by else spec.path
        paragraphs = [
            f"{spec.key}: {'' if specs else 'vyre.ops.'}{function}{functions.signature_of(spec)}",
            f"{_replacement(spec)}{spec.summary} {spec.description}",
            f"Deprecated: {spec.deprecated}" if spec.deprecated else "",
            "\n".join(functions.facts_of(spec)),
            "\n".join(
                f"{target} intrinsic: {name.strip()}" for target, name in spec.intrinsic.items()
            ),
            *spec.helpers.values(),
            spec.kernel,
        ]
        print("\n\n".join(text.strip() for text in paragraphs if text.strip()))


def devices(json: JsonOption = False) -> None:
    """List the adapters and backends, best first."""
    found: list[dict[str, Any]] = [
        {
            "backend": backend,
            "adapter": adapter.number,
            "name": adapter.name,
            "api": adapter.api,
            "driver": adapter.driver,
            "features": sorted(adapter.features),
            "binding_bytes": adapter.binding_bytes,
        }
        for backend in selection.WITH_ADAPTERS
        for adapter in selection.adapters(backend)
    ]
    found.append({"backend": "cpu", "name": "machine code, on every core"})
    found.append({"backend": "reference", "name": "the interpreter, on NumPy"})
    found += [{"backend": name, "name": "from another package"} for name in selection.installed()]
    if json:
        print_json(found)
        return
    columns = ("backend", "adapter", "name", "api", "driver")
    print_table(
        (*columns, "features"),
        (
            [*(each.get(key, "") for key in columns), " ".join(each.get("features", ()))]
            for each in found
        ),
    )


def manual(
    page: Annotated[str | None, typer.Argument(help="Its name, such as arrays.")] = None,
) -> None:
    """Print a page of the manual, as Markdown, or list the pages' files."""
    beside = (MANUAL.parent / name for name in ("CHANGELOG.md", "CONTRIBUTING.md"))
    pages = {path.stem.lower(): path for path in (*sorted(MANUAL.glob("*.md")), *beside)}
    if page is None:
        print(*pages.values(), sep="\n")
    elif found := pages.get(
        page.lower().removeprefix("../").removeprefix("docs/").removesuffix(".md")
    ):
        typer.echo(found.read_bytes(), nl=False)
    else:
        raise VyreError(f"the manual has no page {page!r:.80}", suggest(page, pages))
