"""The secret key of redacted fingerprints, without which a guess at a secret cannot be tested."""

import hmac
import os
import secrets
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vyre import files
from vyre.errors import VyreError

VARIABLE = "VYRE_FINGERPRINT_KEY"
MIN_LENGTH = 16
_SET_IT = f"set {VARIABLE} to a random string, such as the output of `openssl rand -hex 32`"


@dataclass(frozen=True)
class Key:
    """A secret key, and the name of the place that it came from."""

    secret: bytes = field(repr=False)
    source: str

    @cached_property
    def id(self) -> str:
        """A name for the key that does not give it away."""
        return self.keyed("key id")[:16]

    def keyed(self, fingerprint: str) -> str:
        """Returns the fingerprint as a redacted report shows it."""
        return hmac.digest(self.secret, fingerprint.encode(), "sha256").hex()[:32]


def stored_key() -> Key | None:
    """Returns the key from the environment, or else from the user's key file, if there is one."""
    if given := os.environ.get(VARIABLE, "").strip():
        return _checked(os.fsencode(given), VARIABLE)
    try:
        status = (path := _key_file()).stat()
    except (OSError, RuntimeError):
        return None
    if not files.is_private(status):
        problem = f"other users have access to the fingerprint key in {path}"
        raise VyreError(problem, f"make it your own with mode 600, or set {VARIABLE}")
    return _checked(files.read(path, 1 << 20, _SET_IT).strip(), str(path))


def own_key() -> Key:
    """Returns the stored key. If there is none, makes the user's key file first."""
    if key := stored_key():
        return key
    with suppress(OSError, RuntimeError):
        (path := _key_file()).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(secrets.token_hex(32), file=draft, flush=True)
            # Unlike a rename, a link leaves a key that another scan has just made.
            os.link(draft.name, path)
        note = f"note: made a key for redacted fingerprints in {path}"
        print(f"{note}; set {VARIABLE} to it wherever else they must agree", file=sys.stderr)
    if key := stored_key():
        return key
    raise VyreError("redacted fingerprints need a key, and none can be stored", _SET_IT)


def _key_file() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(folder) / "vyre" / "fingerprint.key"


def _checked(secret: bytes, source: str) -> Key:
    if len(secret) < MIN_LENGTH:
        raise VyreError(f"the key in {source} has under {MIN_LENGTH} characters", _SET_IT)
    return Key(secret, source)
