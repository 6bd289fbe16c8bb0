"""The statistics of a scan: what it read, what it skipped, and what it could not read."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from vyre.errors import VyreError


def system_error(error: OSError) -> VyreError:
    """Returns the error for a path that the system cannot read."""
    fix = "check the path and its permissions, or exclude it"
    return VyreError(error.strerror or str(error), fix)


@dataclass
class Statistics:
    """A scan's counts and failures. A failure makes it incomplete, and is passed to `tell` at
    once.
    """

    tell: Callable[[str], object] | None = None
    files: int = 0
    nbytes: int = 0
    members: int = 0
    """The files that were unpacked from archives and compressed files."""
    member_bytes: int = 0
    findings: int = 0
    known: int = 0
    unshared: int = 0
    """The files that a cluster's workers could not see."""
    folders: list[str] = field(default_factory=list)
    """The folders that the user asked to scan."""
    skipped: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[str, VyreError]] = field(default_factory=list)

    def fail(self, path: str, error: VyreError) -> None:
        """Records a path that could not be scanned, or not in full."""
        self.failures.append((path, error))
        if self.tell:
            self.tell(f"{path}: {error}")

    def add(self, share: "Statistics") -> None:
        """Adds the counts and failures of a cluster's worker."""
        self.files += share.files
        self.nbytes += share.nbytes
        self.members += share.members
        self.member_bytes += share.member_bytes
        self.skipped.update(share.skipped)
        for failure in share.failures:
            self.fail(*failure)

    def require_files(self) -> None:
        """Records a failure if folders were named and no file was scanned.

        A list of files that are all excluded is not a failure, since pre-commit passes such lists.
        """
        if self.folders and not (self.files or self.failures):
            cause = "all that it holds is skipped" if self.skipped else "it holds no files"
            fix = "check the path and the exclusions" if self.skipped else "check the path"
            self.fail(self.folders[0], VyreError(f"nothing was scanned, because {cause}", fix))

    def summary(self) -> str:
        """Returns the scan's last line."""
        searched = f"{_plural(self.files, 'file')}, {_plural(self.nbytes, 'byte')}"
        parts = [f"{_plural(self.findings, 'finding')} in {searched}"]
        unpacked = f"unpacked {_plural(self.members, 'file')}, {_plural(self.member_bytes, 'byte')}"
        parts += [unpacked] * bool(self.members)
        parts += [f"{self.known:,} known from the baseline"] * bool(self.known)
        parts += [f"skipped {_plural(count, what)}" for what, count in sorted(self.skipped.items())]
        unseen = f"scanned here, unseen by the workers: {_plural(self.unshared, 'file')}"
        parts += [unseen] * bool(self.unshared)
        failed = len({path for path, _ in self.failures})
        parts += [f"INCOMPLETE: {_plural(failed, 'path')} failed"] * bool(failed)
        return "; ".join(parts)


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
