"""Where the answer keys of a set of ops are."""

from dataclasses import dataclass
from pathlib import Path

from vyre.resources import GOLDENS


@dataclass(frozen=True)
class Library:
    """The folders of references and of goldens."""

    references: Path
    goldens: Path

    @classmethod
    def beside(cls, specs: Path) -> "Library":
        """A pack keeps both next to its folder of specs."""
        parent = specs.resolve().parent
        return cls(parent / "references", parent / "goldens")


STANDARD = Library(Path(__file__).parent / "references", GOLDENS)
