"""The pyproject.toml that a new pack gets, so that pip can install it."""

import os
from dataclasses import astuple
from pathlib import Path

import vyre
from vyre.codegen.templates import environment
from vyre_conform.library import Library

_NAME = "pyproject.toml"
_SIGNS_OF_A_PROJECT = (_NAME, "setup.py", "setup.cfg", "__init__.py")


def for_new_pack(specs: Path, package: Path) -> dict[Path, str]:
    """Returns the file's path and text, or nothing if the pack is not new or is in a project.

    The file goes beside the package, or beside the folder `src` that holds it. A project is looked
    for from there up to the folder that holds the specs too.
    """
    specs, package = specs.resolve(), package.resolve()
    root = package.parents[1] if package.parent.name == "src" else package.parent
    top = next(each for each in (root, *root.parents) if specs.is_relative_to(each))
    around = [each for each in package.parents if each.is_relative_to(top)]
    taken = (os.path.lexists(each / name) for each in around for name in _SIGNS_OF_A_PROJECT)
    if (package / "__init__.py").exists() or any(taken):
        return {}
    unshipped = (package / "tests", specs, *astuple(Library.beside(specs)))
    excluded = [each.relative_to(root) for each in unshipped if package in each.parents]
    template = environment().get_template("pyproject.toml.j2")
    text = template.render(
        name=package.name.strip("_").replace("_", "-") or "ops",
        version=vyre.__version__,
        package=package.relative_to(root).as_posix(),
        excluded=[f"/{each.as_posix()}" for each in excluded],
    )
    return {Path(os.path.relpath(root / _NAME)): text}
