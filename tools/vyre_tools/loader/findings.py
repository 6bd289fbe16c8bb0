"""What the loader's rules report, and where."""

from vyre.spec.documents.document import Document
from vyre.spec.documents.positions import Path

Finding = tuple[Path, str, str]
"""Where, what is wrong, and the fix."""


def output_path(document: Document, index: int) -> Path:
    """Where an output is declared."""
    several = "outputs" in document.data.get("signature", ())
    return ("signature", "outputs", index) if several else ("signature", "output")
