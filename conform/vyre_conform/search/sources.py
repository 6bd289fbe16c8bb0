"""The kernel texts of an op, and places in them."""

import ast
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate

from vyre.resources import SPECS
from vyre.spec import source
from vyre.spec.contracts import domain_of
from vyre.spec.definition import Definition
from vyre_conform.library import STANDARD, Library


@dataclass(frozen=True)
class Source:
    """One text, under the name by which a rule refers to it."""

    name: str
    text: str
    owner: str | None = None
    """The key of its op, unless other ops may share it."""

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.text.splitlines(keepends=True)))]

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        """Returns where a node starts and ends in the text."""
        assert node.end_lineno
        assert node.end_col_offset is not None
        ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        start, end = (self._offset(*each) for each in ends)
        return start, end

    def _offset(self, line: int, column: int) -> int:
        """Python counts columns in bytes."""
        start = self._starts[line - 1]
        return start + len(self.text[start : start + column].encode()[:column].decode())

    def segment(self, node: ast.expr | ast.stmt) -> str:
        """Returns a node's text."""
        return self.text[slice(*self.span(node))]


def sources_of(op: Definition, library: Library) -> dict[str, Source]:
    """Returns the op's texts that the library answers for, by the compiler's name for each.

    A pack does not answer for the standard ops, helpers and domains that it uses.
    """
    found = {"kernel": Source("kernel", op.kernel, op.key)}
    if not op.kernel and op.intrinsic:
        spelling = source.SPELLINGS[op.intrinsic["wgsl"].strip(), len(op.inputs)]
        text = spelling.format(*(port.name for port in op.inputs))
        found["intrinsic.wgsl"] = Source("intrinsic", text, op.key)
    for k, each in enumerate(op.requirements):
        found[f"requirements.{k}.condition"] = Source(f"requirements.{k}", each.condition, op.key)
    for k, variant in enumerate(op.variants):
        found[f"variants.{k}.kernel"] = Source(f"variants.{variant.name}", variant.kernel)
    for name, text in op.helpers.items():
        found[f"helpers.{name}"] = Source(f"helpers.{name}", text)
    if op.contracts and op.contracts.functions:
        spec = domain_of(op)._spec
        found["domain.kernel"] = Source(f"domains.{spec.name}", spec.kernel)
        for name, text in spec.helpers.items():
            found[f"domain.helpers.{name}"] = Source(f"helpers.{name}", text)
    if library == STANDARD:
        return found
    is_standard = SPECS.joinpath(*op.id.split("."), "spec.toml").exists()
    is_standard = is_standard and not op.home().hides(op.id)
    return {
        origin: each
        for origin, each in found.items()
        if each.text not in _standard_texts() and (origin.startswith("domain.") or not is_standard)
    }


@cache
def _standard_texts() -> set[str]:
    paths = (path for kind in ("helpers", "domains") for path in (SPECS / kind).glob("*.toml"))
    files = [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths]
    tables = (table for each in files for table in (each, *each.get("variants", ())))
    return {table["kernel"] for table in tables if "kernel" in table}
