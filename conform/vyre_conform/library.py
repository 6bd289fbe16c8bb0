"""The locations of the answer keys for a set of ops."""

from dataclasses import astuple, dataclass
from pathlib import Path

from vyre.errors import VyreError
from vyre.resources import GOLDENS


@dataclass(frozen=True)
class Library:
    """The folders of references, goldens and rules."""

    references: Path
    goldens: Path
    rules: Path

    @classmethod
    def beside(cls, specs: Path) -> "Library":
        """Returns a pack's library: `references/`, `goldens/` and `rules/` next to `specs`.

        Raises VyreError if one of them exists only in another letter case.
        """
        parent = specs.resolve().parent
        made = cls(parent / "references", parent / "goldens", parent / "rules")
        for folder in (each for each in astuple(made) if not each.exists()):
            for other in parent.glob("*"):
                if other.name.casefold() == folder.name:
                    raise VyreError(f"{other} would not be read", f"call it {folder.name}")
        return made

    def __reduce__(self) -> str | tuple[object, ...]:
        # On another machine, the standard library is at a different path.
        return "STANDARD" if self is STANDARD else (Library, astuple(self))


_KEYS = Path(__file__).with_name("answer_keys")

STANDARD = Library(_KEYS, GOLDENS, _KEYS)
"""A standard op's reference and its rules are in the same folder, which is named for its family."""
