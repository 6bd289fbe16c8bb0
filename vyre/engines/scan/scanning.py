"""Scanning files, in this process or on a cluster."""

import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

from vyre import cluster
from vyre.backends import selection
from vyre.engines.regex.text import FILE_WINDOW
from vyre.engines.rules.filters import Place
from vyre.engines.rules.rule_set import RuleSet
from vyre.engines.scan.exclusions import Exclusions
from vyre.engines.scan.findings import Detail, Finding, findings
from vyre.engines.scan.reading import Batch, batches, documents
from vyre.engines.scan.redaction import redacted_paths
from vyre.engines.scan.statistics import Statistics, system_error
from vyre.engines.scan.walk import STDIN, File, walk
from vyre.errors import Unsupported, VyreError
from vyre.spec.documents.text import escaped

INTERPRETED_BYTES = 128 << 10
"""Until a scan has read this much, it opens no device unless a backend was chosen."""
INTERPRETED_REGEXES = 50
"""More regexes than this are tried at so many places that loading the cpu backend pays."""
SHARE_BYTES, SHARE_FILES = FILE_WINDOW, 512
"""The most bytes and files that a worker is given at a time."""
_SHARES_PER_WORKER = 4

Path = str | os.PathLike[str]
_Share = list[tuple[File, tuple[int, int] | None]]
"""Files with their sizes and modification times, or None for one that only this process can
read.
"""


def scan_files(
    rules: RuleSet,
    paths: Path | Iterable[Path],
    *,
    exclude: Iterable[str] = (),
    follow: bool = False,
    scheduler: object = None,
) -> Iterator[Finding]:
    """Yields the findings of `rules` in files, folders and archives, in the order of `vyre scan`.

    `paths` is one path or several. `exclude` holds lines of a .gitignore, and `follow` makes the
    scan follow symbolic links. `scheduler` is a Dask scheduler's address or a Client, whose workers
    then scan the files. After the last finding, raises `VyreError` if anything could not be read,
    or if the folders held no file to scan.
    """
    if not isinstance(rules, RuleSet):
        raise VyreError(f"the rules cannot be {rules!r:.80}", "pass what RuleSet.load() gives")
    roots = [paths] if isinstance(paths, str | os.PathLike) else paths
    patterns = [exclude] if isinstance(exclude, str) else [*exclude]
    stats, asked = Statistics(), selection.chosen()
    backend = asked.id if asked and scheduler is not None else None
    scanner = Scanner(rules, backend, exclude=patterns)
    files = walk([os.fspath(root) for root in roots], Exclusions(patterns), follow, stats)
    yield from scanner.scan(files, stats, scheduler)
    if stats.failures:
        path, error = stats.failures[0]
        count = len({path for path, _ in stats.failures})
        problem = f"{count:,} paths were not scanned, such as {escaped(path)}: {error.problem}"
        raise VyreError(problem, error.fix)


@dataclass(frozen=True)
class Scanner:
    """The rules and options of a scan. `reports` are files that the scan itself reads or writes."""

    rules: RuleSet
    backend: str | None = None
    adapter: str | None = None
    reports: Sequence[os.stat_result] = ()
    exclude: Sequence[str] = ()
    redact: bool = False
    """Whether matches in the names of members are left out of the paths."""
    fingerprinted: bool = True
    """Whether findings get fingerprints, which take about half of the time for each."""
    with_lines: bool = False
    """Whether findings get the text of their lines."""
    folder: str = ""

    def scan(
        self, files: Iterable[File], stats: Statistics, scheduler: object
    ) -> Iterator[Finding]:
        """Yields the findings of each file in turn."""
        files = self._wanted(files, stats)
        if scheduler is None:
            yield from self._locally(files, stats)
        else:
            yield from self._on_cluster(files, stats, scheduler)
        stats.require_files()

    def using(self) -> AbstractContextManager[object]:
        """Returns a context that selects the requested backend, if there is one."""
        if self.backend is None and self.adapter is None:
            return nullcontext()
        return selection.use(self.backend or selection.for_an_adapter(), self.adapter)

    def _wanted(self, files: Iterable[File], stats: Statistics) -> Iterator[File]:
        """Leaves out the files that the rules' allowlists excuse, so that they are not read."""
        for file in files:
            place = partial(Place.of, file.path)
            if file.path != STDIN and self.rules._skips(place):
                stats.skipped["allowlisted path"] += 1
            else:
                yield file

    def _locally(self, files: Iterable[File], stats: Statistics) -> Iterator[Finding]:
        read = documents(files, self.folder, self.reports, Exclusions(self.exclude), stats)
        for batch in batches(read, self.rules._files_at_once):
            size = stats.nbytes + stats.member_bytes + len(batch.raw.data)
            if size > INTERPRETED_BYTES or selection.is_asked_for():
                yield from self._findings(batch, stats)
                continue
            with self._on_the_host():
                found = [*self._findings(batch, stats)]
            yield from found

    def _on_the_host(self) -> AbstractContextManager[object]:
        """Selects a backend that scans a little data in less time than a device takes to open."""
        if self.rules._regexes > INTERPRETED_REGEXES:
            with suppress(Unsupported):
                return selection.use("cpu")
        return selection.use("reference")

    def _findings(self, batch: Batch, stats: Statistics) -> Iterator[Finding]:
        if self.redact:
            paths = redacted_paths(self.rules, batch.documents)
        else:
            paths = {each: each.label + each.file + each.member for each in batch.documents}
        try:
            yield from findings(
                self.rules, batch, paths, Detail(self.fingerprinted, self.with_lines)
            )
        except OSError as error:
            # Only a large file is read during its search, and it has a batch to itself.
            batch.documents[0].problems.append(system_error(error))
            batch.documents[0].contents = None
        for document in batch.documents:
            for problem in document.problems:
                stats.fail(paths[document], problem)
            if document.contents is not None and document.parent:
                stats.members += 1
                stats.member_bytes += len(document.contents)
            elif document.contents is not None:
                stats.files += 1
                stats.nbytes += len(document.contents)

    def _on_cluster(
        self, files: Iterable[File], stats: Statistics, scheduler: object
    ) -> Iterator[Finding]:
        """Scans on a cluster. Files that a worker sees differently from this process are scanned
        here.
        """
        remote, waiting = replace(self, reports=(), folder=os.getcwd()), deque[_Share]()  # noqa: PTH109

        def calls() -> Iterator[tuple[_Share]]:
            for share in self._shares(files):
                waiting.append(share)
                yield (share,)

        with cluster.connected(scheduler, remote._opened) as workers:
            for _, result in workers.map(Scanner._share, calls(), ahead=_SHARES_PER_WORKER):
                share = waiting.popleft()
                if result is None:
                    stats.unshared += sum(mark is not None for _, mark in share)
                    with self.using():
                        found = [*self._locally((file for file, _ in share), stats)]
                else:
                    found, done = result
                    stats.add(done)
                yield from found

    def _shares(self, files: Iterable[File]) -> Iterator[_Share]:
        share, size = _Share(), 0
        for file in files:
            mark = self._mark(file.path)
            if share and (
                not (mark and share[-1][1])
                or size + mark[0] > SHARE_BYTES
                or len(share) == SHARE_FILES
            ):
                yield share
                share, size = [], 0
            share.append((file, mark))
            size += mark[0] if mark else 0
        yield from [share] * bool(share)

    def _mark(self, path: str) -> tuple[int, int] | None:
        with suppress(OSError):
            status = os.stat(os.path.join(self.folder, path))  # noqa: PTH116, PTH118
            own = path == STDIN or any(os.path.samestat(status, each) for each in self.reports)
            if stat.S_ISREG(status.st_mode) and not own:
                return status.st_size, status.st_mtime_ns
        return None

    def _opened(self, rank: cluster.Rank) -> AbstractContextManager["Scanner"]:
        named = self.adapter and selection.for_an_adapter()
        backend = self.backend or named or selection.default_name()
        adapter = self.adapter or cluster.own_adapter(backend, rank)
        return nullcontext(replace(self, backend=backend, adapter=adapter))

    def _share(self, share: _Share) -> tuple[list[Finding], Statistics] | None:
        if any(mark is None or mark != self._mark(file.path) for file, mark in share):
            return None
        stats = Statistics()
        with self.using():
            found = [*self._locally((file for file, _ in share), stats)]
        return (found, stats) if stats.files == len(share) else None
