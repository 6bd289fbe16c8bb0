"""What the loader's rules report, and where."""

from vyre.spec.documents.document import Document
from vyre.spec.documents.positions import Path

Finding = tuple[Path, str, str]
"""The key at fault, the problem, and the fix."""


def output_path(document: Document, index: int) -> Path:
    """Returns the key at which an output is declared."""
    several = "outputs" in document.data.get("signature", ())
    return ("signature", "outputs", index) if several else ("signature", "output")
