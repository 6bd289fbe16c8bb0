"""Secrets, archives and old baselines for the tests of `vyre scan`."""

import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

RULES = Path(__file__).parents[2] / "examples/credentials.toml"
KEY = "AKIA" + "Q7" * 8


def zipped(members, method=zipfile.ZIP_DEFLATED, comment=b""):
    with zipfile.ZipFile(made := io.BytesIO(), "w") as archive:
        archive.comment = comment
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents, method)
    return made.getvalue()


def tarred(members, format=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(made := io.BytesIO()), mode="w", format=format) as archive:
        for name, contents in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return made.getvalue()


def old_baseline(*findings):
    """What identifies each (path, rule, match) in a baseline of vyre 0.1.0, redacted or not."""
    lines = []
    for path, rule, match in findings:
        digest = hashlib.sha256(f"{path}\0{rule}\0".encode() + match).hexdigest()[:32]
        lines.append(json.dumps({"path": path, "text": "[redacted]", "fingerprint": digest}))
    return "\n".join(lines)


def parsed(out):
    return [json.loads(line) for line in out.splitlines()]
