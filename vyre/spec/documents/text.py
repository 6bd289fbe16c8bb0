"""Reading text in the encodings that editors save, and escaping it for safe display."""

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
    """Returns the text of a UTF-8, UTF-16 or UTF-32 file, with LF line endings."""
    return decode_text(files.read(path, limit, fix), path)


def decode_text(data: bytes, path: Path) -> str:
    """Decodes a file's bytes as `read_text` does. `path` is only for the error message."""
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
    """Escapes control characters, direction marks and bytes that are not valid UTF-8."""

    def escape(found: re.Match[str]) -> str:
        errors = "surrogateescape" if "\udc80" <= found[0] <= "\udcff" else "surrogatepass"
        spelt = "".join(f"\\x{byte:02x}" for byte in found[0].encode(errors=errors))
        return _SHORT_ESCAPES.get(found[0], spelt)

    return _UNPRINTABLE.sub(escape, text)


def is_meant_as_toml(path: Path) -> bool:
    """Returns whether a name ends in .toml or .tml, in any case, perhaps followed by .txt."""
    name = path.name.casefold()
    return not name.startswith(".") and name.removesuffix(".txt").endswith((".toml", ".tml"))
