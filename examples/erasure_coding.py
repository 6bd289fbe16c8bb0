"""Splits a file into n shards, of which any k rebuild it, by a Reed-Solomon code over GF(2^8).

    python examples/erasure_coding.py encode FILE FOLDER --data 10 --parity 4
    python examples/erasure_coding.py decode FOLDER FILE

The first k shards hold the file's own bytes, and the others their product with a Cauchy matrix.
Each shard ends in a label and a SHA-256, by which a damaged or foreign one is left out.
"""

import argparse
import hashlib
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import vyre
from vyre import ops

FIELD = vyre.domain("binary_field", polynomial=0x11D)
MAX_SHARDS = 256
STRIPE = 1 << 20
"""The bytes of each shard that are coded at once, so that a file need not fit in memory."""
MAGIC = b"vyre-rs1"
LABEL = struct.Struct("<8sHHHQ32s")
"""MAGIC, the shard's number, and the fields of its Code."""
CHECKSUM_SIZE = hashlib.sha256().digest_size


class Code(NamedTuple):
    """What all the shards of one file share: k and n, and the file's size and SHA-256."""

    k: int
    n: int
    size: int
    digest: bytes


def generator(k: int, n: int) -> vyre.Array:
    """Returns the identity above a Cauchy matrix. Any k of its n rows are independent."""
    points = vyre.asarray(np.arange(n), domain=FIELD)
    identity = vyre.asarray(np.eye(k, dtype=np.uint8), domain=FIELD)
    return vyre.concat([identity, 1 / (points[k:, None] - points[:k])])


def encode(file: Path, folder: Path, k: int, n: int) -> None:
    """Writes the n shards of a file into a folder that is new or empty."""
    if not 0 < k < n <= MAX_SHARDS:
        fix = f"ask for at least 1 of each, and at most {MAX_SHARDS} in all"
        raise SystemExit(f"There is no code of {k} data and {n - k} parity shards. Fix: {fix}.")
    if folder.exists() and any(folder.iterdir()):
        raise SystemExit(f"{folder} is not empty. Fix: name a new folder.")
    cauchy, size, digest = generator(k, n)[k:], 0, hashlib.sha256()
    with ExitStack() as stack:
        source = stack.enter_context(file.open("rb"))
        folder.mkdir(parents=True, exist_ok=True)
        shards = [stack.enter_context((folder / f"{i:03}.shard").open("wb")) for i in range(n)]
        checksums = [hashlib.sha256() for _ in shards]
        while stripe := source.read(k * STRIPE):
            size += len(stripe)
            digest.update(stripe)
            data = np.frombuffer(stripe + bytes(-len(stripe) % k), np.uint8).reshape(k, -1)
            parity = (cauchy @ data).numpy()
            for shard, checksum, row in zip(shards, checksums, [*data, *parity], strict=True):
                shard.write(row.data)
                checksum.update(row.data)
        for number, (shard, checksum) in enumerate(zip(shards, checksums, strict=True)):
            label = LABEL.pack(MAGIC, number, *Code(k, n, size, digest.digest()))
            checksum.update(label)
            shard.write(label + checksum.digest())


def identify(path: Path) -> tuple[Code, int] | None:
    """Returns the code and the number of a shard, or None unless it is intact."""
    length, checksum = path.stat().st_size - LABEL.size - CHECKSUM_SIZE, hashlib.sha256()
    if length < 0 or not path.is_file():
        return None
    with path.open("rb") as shard:
        for start in range(0, length, STRIPE):
            checksum.update(shard.read(min(length - start, STRIPE)))
        checksum.update(label := shard.read(LABEL.size))
        if shard.read() != checksum.digest():
            return None
    magic, number, *fields = LABEL.unpack(label)
    code = Code(*fields)
    is_valid = magic == MAGIC and 0 < code.k < code.n <= MAX_SHARDS and number < code.n
    return (code, number) if is_valid and length == -(-code.size // code.k) else None


def survivors(folder: Path) -> tuple[Code, dict[int, Path]]:
    """Returns the code that most of a folder's intact shards have, and those by their number."""
    found: dict[Code, dict[int, Path]] = {}
    for path in sorted(folder.iterdir()):
        try:
            identity = identify(path)
        except OSError:
            identity = None
        if identity:
            found.setdefault(identity[0], {})[identity[1]] = path
        else:
            print(f"{path} is damaged, unreadable or no shard, and is left out.", file=sys.stderr)
    if not found:
        raise SystemExit(f"{folder} has no intact shard. Fix: name the folder that encode wrote.")
    code, *others = sorted(found, key=lambda each: -len(found[each]))
    if others and len(found[others[0]]) == len(found[code]):
        raise SystemExit(f"{folder} has as many shards of one file as of another. Fix: part them.")
    for path in (path for other in others for path in found[other].values()):
        print(f"{path} belongs to another file, and is left out.", file=sys.stderr)
    return code, found[code]


def stripes(code: Code, paths: dict[int, Path]) -> Iterator[bytes]:
    """Yields the file piece by piece, from k shards."""
    lost = [number for number in range(code.k) if number not in paths]
    # The shards are their rows of the generator times the data, so its inverse gives the data back.
    recovery = ops.tensor.inv(generator(code.k, code.n)[[*paths]])[lost] if lost else None
    with ExitStack() as stack:
        shards = [stack.enter_context(path.open("rb")) for path in paths.values()]
        for start in range(0, code.size, code.k * STRIPE):
            size = min(code.size - start, code.k * STRIPE)
            known = np.array([np.fromfile(shard, np.uint8, -(-size // code.k)) for shard in shards])
            rows = dict(zip(paths, known, strict=True))
            if recovery is not None:
                rows.update(zip(lost, (recovery @ known).numpy(), strict=True))
            yield b"".join(rows[number].data for number in range(code.k))[:size]


def decode(folder: Path, file: Path) -> None:
    """Rebuilds a file from the shards in a folder. It is written only if its hash is right."""
    code, paths = survivors(folder)
    if len(paths) < code.k:
        problem = f"Only {len(paths)} of {code.n} shards are intact, and the file needs {code.k}"
        raise SystemExit(f"{problem}. Fix: bring back {code.k - len(paths)} more.")
    digest = hashlib.sha256()
    with TemporaryDirectory(dir=file.parent) as scratch:
        with (draft := Path(scratch, "draft")).open("wb") as output:
            for stripe in stripes(code, dict(sorted(paths.items())[: code.k])):
                output.write(stripe)
                digest.update(stripe)
        if digest.digest() != code.digest:
            fix = "restore the shards from another copy"
            raise SystemExit(f"The shards do not give the file that they name. Fix: {fix}.")
        draft.replace(file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Reed-Solomon erasure coding of a file.")
    commands = parser.add_subparsers(dest="command", required=True)
    encoder = commands.add_parser("encode", help="split a file into shards")
    encoder.add_argument("file", type=Path)
    encoder.add_argument("folder", type=Path)
    encoder.add_argument("--data", type=int, default=10, help="how many shards rebuild the file")
    encoder.add_argument("--parity", type=int, default=4, help="how many more may be lost")
    decoder = commands.add_parser("decode", help="rebuild a file from its shards")
    decoder.add_argument("folder", type=Path)
    decoder.add_argument("file", type=Path)
    given = parser.parse_args()
    try:
        if given.command == "encode":
            encode(given.file, given.folder, given.data, given.data + given.parity)
        else:
            decode(given.folder, given.file)
    except OSError as error:
        raise SystemExit(f"{error}. Fix: check the paths, and the room on the disk.") from None
