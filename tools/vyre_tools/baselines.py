"""Baselines: the findings that `vyre scan --json` printed, which a later scan hides."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from vyre.engines.scan.findings import Finding
from vyre.errors import VyreError
from vyre.spec.documents.text import read_text
from vyre_tools.fingerprint_keys import VARIABLE, Key, stored_key

MAX_BYTES = 128 << 20
MAX_FINDING_BYTES = 4 << 20


@dataclass
class Baseline:
    """How many more findings with each fingerprint the baseline hides."""

    current: Counter[str] = field(default_factory=Counter)
    old: Counter[str] = field(default_factory=Counter)
    """The fingerprints that vyre 0.1.0 printed. Its lines have no `key_id`."""
    key: Key | None = None

    def hides(self, finding: Finding) -> bool:
        """Returns whether the finding is known. Each line of the baseline hides only one
        finding.
        """
        own = [finding.fingerprint, *([self.key.keyed(finding.fingerprint)] if self.key else [])]
        for known, names in ((self.current, own), (self.old, [*own, *finding.old_fingerprints])):
            for name in names:
                if known[name]:
                    known[name] -= 1
                    return True
        return False


def read_baseline(path: Path) -> Baseline:
    """Reads a baseline. Raises `VyreError` if it is invalid, or was made with another key."""
    baseline = Baseline()
    text = read_text(path, MAX_BYTES, "make it with --redact, or one for each folder")
    for line in re.finditer(r"\S.*", text):
        try:
            entry = json.loads(line[0][:MAX_FINDING_BYTES])
            fingerprint = str(entry["fingerprint"])
        except (ValueError, LookupError, TypeError, RecursionError):
            number = text.count("\n", 0, line.start()) + 1
            problem = f"{path}:{number}: this is not a finding of vyre"
            raise VyreError(problem, "make the baseline with `vyre scan --json > FILE`") from None
        (baseline.current if "key_id" in entry else baseline.old)[fingerprint] += 1
        if entry.get("key_id"):
            baseline.key = baseline.key or stored_key()
            if not baseline.key or baseline.key.id != entry["key_id"]:
                raise _another_key(path, baseline.key)
    return baseline


def _another_key(path: Path, key: Key | None) -> VyreError:
    here = f"than the one in {key.source}" if key else "and there is none here"
    return VyreError(
        f"{path} was made with another fingerprint key {here}",
        f"set {VARIABLE} to the key that made it, or make the baseline again",
    )
