"""Reading text as editors save it, and showing it safely."""

import json
import re
from pathlib import Path

from vyre import files

MAX_BYTES = 2 << 20

_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def read_text(path: Path, limit: int = MAX_BYTES, fix: str = "make it smaller") -> str:
    """The text, with LF line ends, of a file in UTF-8, UTF-16 or UTF-32."""
    return decode_text(files.read(path, limit, fix), path)


def decode_text(data: bytes, path: Path) -> str:
    """The same for the bytes of a file."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise files.unreadable(
            path,
            f"the text is not {encoding.removesuffix('-sig').upper()}",
            "save it as UTF-8",
            line,
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def escaped(text: str) -> str:
    """Without control characters, direction marks and bytes that are no UTF-8."""

    def escape(found: re.Match[str]) -> str:
        errors = "surrogateescape" if "\udc80" <= found[0] <= "\udcff" else "surrogatepass"
        spelt = "".join(f"\\x{byte:02x}" for byte in found[0].encode(errors=errors))
        return _SHORT_ESCAPES.get(found[0], spelt)

    return _UNPRINTABLE.sub(escape, text)


def is_meant_as_toml(path: Path) -> bool:
    """Whether its name says so in any letter case, or after a slip or an editor's `.txt`."""
    name = path.name.casefold()
    return not name.startswith(".") and name.removesuffix(".txt").endswith((".toml", ".tml"))
