"""Writes an export's files, and leaves alone all else that is in its folder."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from vyre import files
from vyre.errors import VyreError
from vyre.export import description, signatures
from vyre.export.description import PLAN, Contents
from vyre.export.signatures import MARK, Signature

MODULE, DECLARATIONS = "index.mjs", "index.d.mts"
_SOURCES = Path(__file__).with_name("module")
_PARTS = ("index", "arguments", "run", "values", "queue", "errors")
_PUBLIC = "export { DataError, VyreError, load };\n"
_NAMED_FOR_ITS_CONTENTS = re.compile(r"(shaders/\w+-|constants/)[0-9a-f]{16}\.(wgsl|bin)")


def write(folder: Path, signature: Signature, of_plan: Mapping[str, Contents]) -> None:
    """Writes all the files or none, and then removes those that only an earlier export needed.

    Raises VyreError if that would replace a file that no export has written.
    """
    texts = {MODULE: module(), DECLARATIONS: signatures.declarations(signature)}
    made = {**of_plan, **{name: text.encode() for name, text in texts.items()}}
    try:
        earlier = _earlier_files(folder)
        files.write({folder / name: data for name, data in made.items()})
        for name in earlier - made.keys():
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        problem = f"{error.filename or folder} cannot be written: {error.strerror}"
        raise VyreError(problem, "name a folder that you may change, on a disk with room") from None


def module() -> str:
    """Returns the text of index.mjs, which is the modules of module/ as one."""
    texts = ((_SOURCES / f"{name}.mjs").read_text("utf-8") for name in _PARTS)
    parts = (re.sub(r"^(import .*|export \{.*|export )", "", x, flags=re.MULTILINE) for x in texts)
    purpose = f"// Runs the launch plan in {PLAN} on a WebGPU device. {DECLARATIONS} describes it."
    return "\n\n".join([f"{MARK}\n{purpose}", *(each.strip() for each in parts), _PUBLIC])


def _earlier_files(folder: Path) -> set[str]:
    """Returns the shaders and constants of the export that is in a folder."""
    for path in (folder / MODULE, folder / DECLARATIONS):
        if path.exists() and MARK.encode() not in path.read_bytes().partition(b"\n")[0]:
            raise _not_ours(path)
    if not (path := folder / PLAN).exists():
        return set()
    try:
        plan: Mapping[str, list[Mapping[str, str]]] = json.loads(path.read_bytes())
        names = {each["file"] for each in plan["shaders"] + plan["constants"]}
        if str(plan["format"]) == description.FORMAT:
            return {*filter(_NAMED_FOR_ITS_CONTENTS.fullmatch, names)}
    except (ValueError, LookupError, TypeError):
        pass
    raise _not_ours(path)


def _not_ours(path: Path) -> VyreError:
    problem = f"the export would replace {path}, which is not from an earlier one"
    return VyreError(problem, "move that file away, or export to another folder")
