"""Opens a file of rules, tells its format, and checks it against that format's schema."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli

from vyre import cache
from vyre.errors import MAX_FAULTS, Fault, Location, Rejected
from vyre.resources import SPECS
from vyre.spec.documents.positions import Path as Keys
from vyre.spec.documents.positions import Positions
from vyre.spec.documents.text import read_text

SCHEMA = SPECS / "schema" / "scan-rules.schema.json"
GITLEAKS_SCHEMA = SPECS / "schema" / "gitleaks.schema.json"
MAX_BYTES = 8 << 20

_GITLEAKS_KEYS = frozenset({"rules", "extend", "allowlist", "allowlists"})


class RuleFile:
    """A parsed file of rules, and the faults that have been found in it.

    With `cached`, a file that once had no faults is not checked again, since importing and running
    the validator takes longer than a small scan.
    """

    def __init__(self, path: Path, *, cached: bool) -> None:
        self.path, self.faults = path, list[Fault]()
        self._text = read_text(path, MAX_BYTES, "split it")
        self._key = self._cache_key() if cached else None
        kept = self._key and cache.load("rules", self._key)
        self.was_checked = bool(kept)
        self.data: dict[str, Any]
        self.is_gitleaks: bool
        self.is_gitleaks, self.data = json.loads(kept) if kept else self._validated()

    def fault(self, keys: Keys, problem: str, fix: str) -> None:
        """Records a fault at a key."""
        place = Location(str(self.path), *self._positions.of(keys))
        self.faults.append(Fault("rule", problem, fix, place))
        if len(self.faults) > MAX_FAULTS:
            raise Rejected(self.faults)

    def finish(self) -> None:
        """Raises Rejected if the file has faults."""
        if self.faults:
            raise Rejected(self.faults)
        if self._key and not self.was_checked:
            cache.store("rules", self._key, json.dumps([self.is_gitleaks, self.data]).encode())

    @cached_property
    def _positions(self) -> Positions:
        return Positions(self._text)

    def _cache_key(self) -> bytes:
        schemas = SCHEMA.read_bytes() + GITLEAKS_SCHEMA.read_bytes()
        return cache.source_digest(Path(__file__).parent) + schemas + self._text.encode()

    def _validated(self) -> tuple[bool, dict[str, Any]]:
        from vyre.spec.documents.document import Document

        is_gitleaks = _is_gitleaks(self._text)
        schema = GITLEAKS_SCHEMA if is_gitleaks else SCHEMA
        document = Document(self.path, schema, text=self._text, any_case=is_gitleaks)
        self.faults += document.faults
        return is_gitleaks, document.data


def _is_gitleaks(text: str) -> bool:
    try:
        data = tomli.loads(text)
    except (ValueError, RecursionError):
        return False
    # Our own rules under a misspelt [[rules]] should get the advice for that.
    tables = data["rules"] if isinstance(data.get("rules"), list) else []
    if "rule" in data or any(isinstance(each, dict) and "patterns" in each for each in tables):
        return False
    return not _GITLEAKS_KEYS.isdisjoint(map(str.lower, data))
