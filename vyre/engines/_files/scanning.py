"""Scanning files, in this process or on a cluster."""

import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace

from vyre import cluster
from vyre.backends import selection
from vyre.engines._files.findings import Finding, findings
from vyre.engines._files.reading import Batch, batches
from vyre.engines._files.walk import STDIN, Account, walk
from vyre.engines._rules import RuleSet
from vyre.engines._text import FILE_WINDOW
from vyre.errors import VyreError

LITTLE_BYTES = 128 << 10
SHARE_BYTES, SHARE_FILES = FILE_WINDOW, 512
"""What a worker gets at a time."""
_SHARES_A_WORKER = 4

Path = str | os.PathLike[str]
_Share = list[tuple[str, tuple[int, int] | None]]
"""Files, each with its size and time, or with None if no other process can read it."""


def scan_files(
    rules: RuleSet,
    paths: Path | Iterable[Path],
    *,
    exclude: Iterable[str] = (),
    follow: bool = False,
    scheduler: object = None,
) -> Iterator[Finding]:
    """What `vyre scan` finds in files and folders, in its order. An unreadable path raises, last.

    `scheduler` is a Dask scheduler's address, or a Client. Its workers then scan the files.
    """
    if not isinstance(rules, RuleSet):
        raise VyreError(f"the rules cannot be {rules!r:.80}", "pass what RuleSet.load() gives")
    roots = [paths] if isinstance(paths, str | os.PathLike) else paths
    account, asked = Account(lambda _: None), selection.chosen()
    patterns = [exclude] if isinstance(exclude, str) else [*exclude]
    files = walk([os.fspath(root) for root in roots], patterns, follow, account)
    backend = asked.id if asked and scheduler is not None else None
    yield from Scanner(rules, backend).scan(files, account, scheduler)
    if account.failures:
        path, problem = account.failures[0]
        problem = f"{len(account.failures):,} paths were not scanned, such as {path}: {problem}"
        raise VyreError(problem, "check their permissions, or exclude them")


@dataclass(frozen=True)
class Scanner:
    """Rules, and where they run. `reports` are files that the scan itself reads or writes."""

    rules: RuleSet
    backend: str | None = None
    adapter: str | None = None
    reports: Sequence[os.stat_result] = ()
    folder: str = ""

    def scan(self, paths: Iterable[str], account: Account, scheduler: object) -> Iterator[Finding]:
        """The findings of each file in turn."""
        if scheduler is None:
            return self._here(paths, account)
        return self._spread(paths, account, scheduler)

    def using(self) -> AbstractContextManager[object]:
        """The backend that was asked for, if any was."""
        if self.backend is None and self.adapter is None:
            return nullcontext()
        return selection.use(self.backend or selection.for_an_adapter(), self.adapter)

    def _here(self, paths: Iterable[str], account: Account) -> Iterator[Finding]:
        for batch in batches(paths, self.rules._files_at_once, self.reports, account, self.folder):
            try:
                yield from self._findings(batch, account.nbytes)
            except OSError as error:
                account.fail(batch.paths[0], error.strerror or str(error))
                continue
            account.files += len(batch.paths)
            account.nbytes += len(batch.data)

    def _findings(self, batch: Batch, earlier_bytes: int) -> Iterable[Finding]:
        """The interpreter is done with a little data before a device would have opened."""
        if earlier_bytes + len(batch.data) > LITTLE_BYTES or selection.is_asked_for():
            return findings(self.rules, batch)
        with selection.use("reference"):
            return [*findings(self.rules, batch)]

    def _spread(
        self, paths: Iterable[str], account: Account, scheduler: object
    ) -> Iterator[Finding]:
        """A share that its worker does not see as this process does is scanned here."""
        remote, waiting = replace(self, reports=(), folder=os.getcwd()), deque[_Share]()  # noqa: PTH109

        def calls() -> Iterator[tuple[_Share]]:
            for share in self._shares(paths):
                waiting.append(share)
                yield (share,)

        with cluster.connected(scheduler, remote._opened) as workers:
            for _, result in workers.map(Scanner._share, calls(), ahead=_SHARES_A_WORKER):
                share = waiting.popleft()
                if result is None:
                    account.unshared += sum(mark is not None for _, mark in share)
                    with self.using():
                        found = [*self._here((path for path, _ in share), account)]
                else:
                    found, nbytes = result
                    account.files += len(share)
                    account.nbytes += nbytes
                yield from found

    def _shares(self, paths: Iterable[str]) -> Iterator[_Share]:
        share, size = _Share(), 0
        for path in paths:
            mark = self._mark(path)
            if share and (
                not (mark and share[-1][1])
                or size + mark[0] > SHARE_BYTES
                or len(share) == SHARE_FILES
            ):
                yield share
                share, size = [], 0
            share.append((path, mark))
            size += mark[0] if mark else 0
        yield from [share] * bool(share)

    def _mark(self, path: str) -> tuple[int, int] | None:
        with suppress(OSError):
            status = os.stat(os.path.join(self.folder, path))  # noqa: PTH116, PTH118
            own = path == STDIN or any(os.path.samestat(status, each) for each in self.reports)
            if stat.S_ISREG(status.st_mode) and not own:
                return status.st_size, status.st_mtime_ns
        return None

    def _opened(self, rank: int) -> AbstractContextManager["Scanner"]:
        named = self.adapter and selection.for_an_adapter()
        backend = self.backend or named or selection.default_name()
        adapter = self.adapter or cluster.own_adapter(backend, rank)
        return nullcontext(replace(self, backend=backend, adapter=adapter))

    def _share(self, share: _Share) -> tuple[list[Finding], int] | None:
        if any(mark is None or mark != self._mark(path) for path, mark in share):
            return None
        account = Account(lambda _: None)
        with self.using():
            found = [*self._here((path for path, _ in share), account)]
        return None if account.failures else (found, account.nbytes)
