"""The generator, which renders every file that derives from the specs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from vyre.cache import remembered
from vyre.calls.op_spec import OpSpec
from vyre.codegen.templates import environment
from vyre.spec.catalog import Catalog
from vyre.spec.domains import DEFAULT
from vyre_tools.cache_keys import fingerprint
from vyre_tools.generator import docstrings, functions, helpers
from vyre_tools.generator.helpers import SharedParts
from vyre_tools.generator.literals import WIDTH, Name, classes_in, literal, names_in
from vyre_tools.loader import spec_path

_IMPORTS = {
    "collections.abc": ("Sequence",),
    "typing": ("Any", "Literal", "overload"),
    "vyre.authoring": ("ArrayT", "Host", "Number", "Operand", "Real", "TypeLike"),
}


@dataclass(frozen=True)
class Target:
    """Where generated files go."""

    package: Path
    tests: Path
    catalogue: Path
    pack_specs: Path | None = None
    """A pack's folder of specs, beside which its tests find its references and goldens."""

    @property
    def standard(self) -> bool:
        """Whether this is vyre's own library."""
        return self.pack_specs is None

    @property
    def specs(self) -> Path:
        """The folder of specs that the files come from."""
        return self.pack_specs or self.package.parents[1] / "specs"

    @classmethod
    def of_checkout(cls, root: Path) -> "Target":
        """Returns the target for the standard library in a checkout of vyre."""
        generated = root / "generated"
        return cls(generated / "vyre_ops", generated / "tests", root / "docs" / "ops.md")

    @classmethod
    def of_pack(cls, specs: Path, out: Path) -> "Target":
        """Returns the target for a pack, which keeps everything inside its package."""
        return cls(out, out / "tests", out / "README.md", specs)


def render(catalog: Catalog[OpSpec], target: Target) -> dict[Path, str]:
    """Returns the text of every generated file. The same specs always give the same texts."""
    files: dict[Path, str] = {}
    members: dict[tuple[str, ...], dict[str, str | None]] = defaultdict(dict)
    members[()] = {}
    nameless: dict[tuple[str, ...], list[str]] = defaultdict(list)
    ops, domains = catalog.specs(), catalog.domains(inherited=False)
    package = target.package.resolve().name
    shared = SharedParts([*ops, *domains.values()], target.specs)
    specs = None
    if target.pack_specs:
        specs = literal(
            Path(os.path.relpath(target.pack_specs.resolve(), target.tests.resolve())).as_posix()
        )
    for op in ops:
        *folders, name = op.path.split(".")
        module = _module_name(op.id, op.version)
        place = target.package.joinpath(*folders, module)
        if op.replaced_by:
            files[place.with_suffix(".py")] = _replaced_module(op, depth=len(folders))
            nameless[tuple(folders)].append(module)
        else:
            files[place.with_suffix(".py")] = _module(op, shared, depth=len(folders))
            files[place.with_suffix(".wgsl")] = _shader(op)
            members[tuple(folders)][name] = module
        stub = target.tests / f"test_{op.id.replace('.', '__')}_v{op.version}.py"
        files[stub] = _fill(
            "python/test.py.j2", op=op, package=package, spec=_source(op), specs=specs
        )
        for depth, folder in enumerate(folders):
            members[tuple(folders[:depth])][folder] = None
    for name in domains.keys() - {DEFAULT}:
        files[target.tests / f"test_domain_{name}.py"] = _fill(
            "python/test.py.j2",
            domain=name,
            package=package,
            spec=f"domains/{name}.toml",
            specs=specs,
        )
    for family, names in members.items():
        files[target.package.joinpath(*family, "__init__.py")] = _fill(
            "python/package.py.j2",
            family=".".join(family),
            replaced=nameless[family],
            families=sorted(name for name, module in names.items() if module is None),
            functions=sorted(((m, n) for n, m in names.items() if m), key=lambda x: _natural(x[0])),
            names=sorted([*names, *["domain", "get", "specs"] * (not family)], key=_natural),
        )
    named_domains = tuple(map(shared.named_in, domains.values()))
    files[target.package / "_catalog.py"] = _fill(
        "python/catalog.py.j2",
        standard=target.standard,
        domains=[literal(each, "    ") for each in named_domains],
        helpers=shared.imports(names_in(named_domains)),
    )
    files |= _helper_modules(shared, target.package / helpers.PACKAGE)
    files[target.package / "py.typed"] = _fill("python/py.typed.j2")
    if not target.standard:
        files[target.tests / "__init__.py"] = _fill("python/tests.py.j2")
    files[target.catalogue] = _catalogue(ops, "vyre.ops" if target.standard else package)
    return files


def _natural(name: str) -> list[str]:
    """Returns a sort key that orders numbers by value, as linters require."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _imported(module: str, names: Collection[str]) -> str:
    """An import statement, on one line if that fits, and in the order that linters want."""
    ordered = sorted(names, key=lambda name: (not name.isupper(), name.islower(), name.lower()))
    line = f"from {module} import {', '.join(ordered)}"
    rows = "".join(f"    {name},\n" for name in ordered)
    return line if len(line) <= WIDTH else f"from {module} import (\n{rows})"


def _fill(template: str, **context: Any) -> str:
    text = environment().get_template(template).render(context, imported=_imported)
    if template.startswith("python/") and any(len(line) > WIDTH for line in text.split("\n")):
        # Kernel text keeps the lines of its spec, however long they are.
        return text.replace("\n", "\n# ruff: noqa: E501\n", 1)
    return text


def _helper_modules(shared: SharedParts, folder: Path) -> dict[Path, str]:
    files = {}
    for helper in shared.helpers.values():
        constants = shared.constants_of(helper)
        files[folder / f"{helper.module}.py"] = _fill(
            "python/helper.py.j2",
            docstring=docstrings.of_helper(helper),
            classes=classes_in(constants),
            helpers=shared.imports(names_in(constants)),
            constants={name: literal(x, used=len(f"{name} = ")) for name, x in constants.items()},
        )
    return files | {folder / "__init__.py": _fill("python/helpers.py.j2")} if files else {}


def _shader(op: OpSpec) -> str:
    return remembered("shaders", fingerprint(op), lambda: op.wgsl().encode()).decode()


def _source(op: OpSpec) -> str:
    return spec_path(op.id, op.version).as_posix()


def _module_name(id: str, version: int) -> str:
    return f"_{id.rpartition('.')[2]}_v{version}"


def _replaced_module(op: OpSpec, depth: int) -> str:
    """The module of a replaced version holds only what differs from the newer one."""
    newer = op.resolve(f"{op.id}@{op.replaced_by}")
    own = {field.name: getattr(op, field.name) for field in fields(op)}
    changed = {name: x for name, x in own.items() if repr(x) != repr(getattr(newer, name))}
    return _fill(
        "python/replaced.py.j2",
        op=op,
        spec=_source(op),
        newer=_module_name(newer.id, newer.version),
        changed={name: literal(x, " " * 8, len(name) + 1) for name, x in changed.items()},
        classes=classes_in(changed),
        parent="." * (depth + 1),
    )


def _with_named_texts(op: OpSpec) -> tuple[OpSpec, dict[str, str]]:
    """Moves each text of several lines to a constant, where it can start at the left margin."""
    texts: dict[str, str] = {}

    def named(name: str, text: str) -> str:
        if "\n" not in text:
            return text
        texts[name] = literal(text, used=len(f"{name} = "))
        return Name(name)

    op = replace(op, layout=named("_LAYOUT", op.layout), kernel=named("_KERNEL", op.kernel))
    if isinstance(op.variants, Name):
        return op, texts
    variants = (
        each
        if isinstance(each, Name)
        else replace(each, kernel=named(f"_{each.name.upper()}_KERNEL", each.kernel))
        for each in op.variants
    )
    op = replace(op, variants=tuple(variants))
    return op, texts


def _module(op: OpSpec, shared: SharedParts, depth: int) -> str:
    function = functions.function_of(op)
    definition, texts = _with_named_texts(shared.named_in(op))
    headers = " ".join([*(f"overload {each}" for each in function.overloads), function.header])
    used = set(re.findall(r"\w+", headers))
    imports = {module: used.intersection(names) for module, names in _IMPORTS.items()}
    imports["vyre.authoring"] |= classes_in(definition)
    return _fill(
        "python/module.py.j2",
        op=op,
        spec=_source(op),
        definition=literal(definition, "    "),
        texts=texts,
        docstring=docstrings.of_function(op),
        helpers=shared.imports(names_in(definition)),
        function=function,
        imports=imports,
        uses=used,
        parent="." * (depth + 1),
        warning=literal(f"{op.path} is deprecated: {op.deprecated}", " " * 8),
    )


def _catalogue(ops: Sequence[OpSpec], package: str) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(text.split()))

    def family(op: OpSpec) -> str:
        return op.path.rpartition(".")[0]

    ordered = sorted(
        (op for op in ops if not op.replaced_by), key=lambda op: (family(op), op.python_name)
    )
    families = {name: list(members) for name, members in groupby(ordered, family)}
    return _fill(
        "catalogue.md.j2", families=families, package=package, plain=plain, describe=functions
    )
