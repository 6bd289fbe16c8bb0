"""Reading text files as editors save them."""

import codecs
from pathlib import Path

from vyre.errors import Fault, Location, Rejected

MAX_BYTES = 2 << 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """The text, with LF line ends, of a file in UTF-8, UTF-16 or UTF-32."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise _refusal(
            path, f"the file cannot be read: {error.strerror}", "check its path"
        ) from None
    if len(data) > MAX_BYTES:
        raise _refusal(path, f"the file is over {MAX_BYTES:,} bytes", "pass large tables as inputs")
    return decode_text(data, path)


def decode_text(data: bytes, path: Path) -> str:
    """The same for the bytes of a file."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise _refusal(
            path, f"the text is not {encoding.upper()}", "save it as UTF-8", line
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _refusal(path: Path, problem: str, fix: str, line: int = 1) -> Rejected:
    return Rejected([Fault("unreadable", problem, fix, Location(str(path), line))])


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # These files start with ASCII, so without a BOM a zero byte shows UTF-16 and its order.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data[:2].find(0), "utf-8")
