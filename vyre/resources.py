"""Where the templates, specs, goldens and manual are, in a wheel and in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
SPECS = _ROOT / "specs"
GOLDENS = _ROOT / "goldens"
MANUAL = _ROOT / "docs"


def manual(page: str) -> str:
    """Returns the path of a page of the manual, for an error to name."""
    return str(MANUAL / f"{page}.md")
