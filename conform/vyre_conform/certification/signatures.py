"""Signs certificates with SSH keys and verifies them, through `ssh-keygen -Y` as git does.

The signed message is the hash that the certificate has without its signature, in hexadecimal.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from vyre.errors import VyreError
from vyre.spec.documents.text import escaped, read_text
from vyre_conform.cases.goldens import digest
from vyre_conform.certification.certificate import Certificate, sealed

NAMESPACE = "vyre-certificate"
"""It is signed too, so that a key's signature of a commit or a file cannot pass for ours."""


class BadSignature(VyreError):
    """A certificate has no valid signature by an allowed signer."""


@dataclass(frozen=True)
class Signer:
    """A principal from a file of allowed signers, with the type and fingerprint of its key."""

    principal: str
    key: str


def try_key(key: Path) -> None:
    """Raises VyreError unless the key can sign, which it finds out by signing an empty message."""
    _sign(b"", key)


def signed(certificate: Certificate, key: Path) -> Certificate:
    """Returns the certificate with a signature, which replaces any that it had.

    `key` is the file of a private key, or of a public key whose private half is in the SSH agent.
    Raises VyreError if it cannot sign.
    """
    return sealed(certificate | {"signature": _sign(_message(certificate), key)})


def read_signers(path: Path) -> str:
    """Returns the text of a file of allowed signers, which may be a pipe."""
    return read_text(path, fix="pass a file of allowed signers")


def verify(certificate: Certificate, signers: str) -> Signer:
    """Returns who signed a certificate, or raises BadSignature. `signers` lists who may have."""
    if "signature" not in certificate:
        raise BadSignature("it is not signed", "get one from `vyre certify --sign KEY`")
    message = _message(certificate)
    with TemporaryDirectory() as folder:
        signature, allowed = Path(folder, "signature"), Path(folder, "signers")
        signature.write_bytes(certificate["signature"].encode(errors="replace"))
        allowed.write_bytes(signers.encode())
        claim = ("-n", NAMESPACE, "-s", signature)
        if _ssh_keygen("check-novalidate", *claim, message=message).returncode:
            problem = "its signature was not made for this certificate"
            raise BadSignature(problem, "get an unchanged copy from its signer")
        found = _ssh_keygen("find-principals", "-f", allowed, "-s", signature)
        for principal in found.stdout.decode(errors="replace").splitlines():
            done = _ssh_keygen("verify", *claim, "-f", allowed, "-I", principal, message=message)
            if not done.returncode:
                return Signer(principal, _last_line(done.stdout).rpartition(" with ")[2])
    fix = f"if you trust it, list it as a signer, unexpired and for the namespace {NAMESPACE}"
    raise BadSignature("the key that signed it is not an allowed signer's", fix)


def _message(certificate: Certificate) -> bytes:
    return digest({key: value for key, value in certificate.items() if key != "signature"}).encode()


def _sign(message: bytes, key: Path) -> str:
    # The message goes in a file, which leaves standard input free for a passphrase.
    with TemporaryDirectory() as folder:
        (file := Path(folder, "certificate")).write_bytes(message)
        done = _ssh_keygen("sign", "-n", NAMESPACE, "-f", key, file)
        if done.returncode:
            fix = "pass a private SSH key, or the .pub file of a key that ssh-agent holds"
            raise VyreError(f"{key} cannot sign: {_last_line(done.stderr)}", fix)
        return file.with_suffix(".sig").read_text()


def _ssh_keygen(
    *arguments: str | Path, message: bytes | None = None
) -> subprocess.CompletedProcess[bytes]:
    fix = "install OpenSSH 8.2 or later, which Debian's package openssh-client has"
    command = ["ssh-keygen", "-Y", *arguments]
    try:
        done = subprocess.run(command, input=message, capture_output=True, check=False)
    except FileNotFoundError:
        raise VyreError("signatures need ssh-keygen, which is not installed", fix) from None
    if re.search(rb"^usage: ssh-keygen", done.stderr, re.MULTILINE):
        raise VyreError("this ssh-keygen is too old for signatures", fix)
    return done


def _last_line(output: bytes) -> str:
    return escaped(output.decode(errors="replace").strip().rpartition("\n")[2].rstrip("."))
