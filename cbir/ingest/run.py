"""One run of `index`. It commits every second or so, and any commit is a sound place to stop."""

import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from cbir import spread
from cbir.errors import ArgumentError
from cbir.imaging import LOADER_VERSION
from cbir.ingest import absence
from cbir.ingest.ledger import Change, Ledger
from cbir.ingest.read import Failed, Outcome, Picture, Read, Task, read_all
from cbir.ingest.walk import Seen, Walk, walk
from cbir.paths import as_path, is_under, outermost, require_folder
from cbir.progress import Progress, silent
from cbir.results import Failure, IndexReport
from cbir.spaces.pyramid import Pyramid
from cbir.store import Connection, annotations, files, folders, pictures
from cbir.store.database import Database
from cbir.store.files import File
from cbir.store.folders import StoredFailure
from cbir.store.levels import StoredLevel
from cbir.store.schema import State

_COMMIT_SECONDS = 1.0
_COMMIT_BYTES = 24 << 20


@dataclass(frozen=True)
class Options:
    exclude: Sequence[bytes]
    include: Sequence[bytes]
    retry: bool
    jobs: int | None
    timeout: float

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise ArgumentError(f"jobs must be at least 1, not {self.jobs}")
        if any(not glob.strip(b"./") for glob in self.exclude):
            raise ArgumentError("a glob to exclude needs a name in it, such as '*.gif'")
        if not 0 < self.timeout < math.inf:
            raise ArgumentError(f"the timeout must be above 0 seconds, not {self.timeout}")


class Survey(NamedTuple):
    """What is on disk."""

    roots: list[bytes]
    unplugged: set[bytes]
    found: Walk


def index(
    database: Database,
    pyramid: Pyramid,
    requested: Sequence[bytes],
    options: Options,
    progress: Progress,
) -> IndexReport:
    """Bring the `requested` folders, or else all the known ones, up to date."""
    with database.long_job(progress):
        on_disk = survey([database], requested, options, progress)
        return _Run(database, pyramid, options, progress).run(on_disk)


def index_share(
    database: Database, pyramid: Pyramid, share: Survey, options: Options
) -> IndexReport:
    """Bring a shard up to date with its share of a survey. Doing so twice does no harm."""
    with database.long_job():
        return _Run(database, pyramid, options, silent).run(share)


def known_folders(databases: Sequence[Database], requested: Sequence[bytes]) -> set[bytes]:
    """Return the folders indexed so far, after checking that the `requested` can be indexed."""
    with spread.reading(databases) as books:
        known = {folder for each in books.connections for folder in folders.folders.all(each)}
    if not requested and not known:
        raise ArgumentError("the library has no folders yet; name one to index")
    for folder in set(requested) - known:
        require_folder(folder)
    return known


def survey(
    databases: Sequence[Database], requested: Sequence[bytes], options: Options, progress: Progress
) -> Survey:
    """Remember the folders and excludes, and walk the folders."""
    with spread.writing(databases) as books:
        known = known_folders(databases, requested)
        for connection in books.connections:
            folders.folders.add(connection, requested)
            folders.excludes.add(connection, options.exclude)
            folders.excludes.remove(connection, options.include)
        excludes = {glob for each in books.connections for glob in folders.excludes.all(each)}
    roots = outermost(requested or known)
    # A folder that was indexed by name may be a mount point; deleted, it goes with its parent.
    unplugged = {
        folder
        for folder in {*roots, *filter(os.path.isdir, known)}
        if _within(folder, roots) and absence.looks_unplugged(folder)
    }
    mounted = [root for root in roots if root not in unplugged]
    return Survey(roots, unplugged, walk(mounted, list(excludes), progress))


class _Run:
    def __init__(
        self, database: Database, pyramid: Pyramid, options: Options, progress: Progress
    ) -> None:
        self.database = database
        self.pyramid = pyramid
        self.options = options
        self.progress = progress
        self.report = IndexReport()
        self.changes: dict[bytes, Change] = {}
        with database.reading() as connection:
            self.ledger = Ledger(files.load(connection))
            self.failures = {failure.path: failure for failure in folders.failures(connection)}

    def run(self, on_disk: Survey) -> IndexReport:
        roots, unplugged, found = on_disk
        in_scope = (
            file
            for file in self.ledger.by_path.values()
            if file.state != State.MISSING and _within(file.path, roots)
        )
        gone, offline = absence.sort_out(in_scope, found, unplugged)
        for file in gone:
            self.ledger.vanish(file)
        self.read(self.triage(found))
        self.finish(found, roots, offline)
        return self.report

    def triage(self, found: Walk) -> list[Seen]:
        """Settle the files that need no reading, and return the rest."""
        to_read, recognised = [], []
        for seen in found.files.values():
            old, failure = self.ledger.by_path.get(seen.path), self.failures.get(seen.path)
            if old and old.stamp == seen.stamp:
                self.changes[seen.path] = "unchanged"
                if old.state == State.MISSING or old.inode != seen.inode or failure:
                    recognised.append((seen, Read(old.digest, None)))
            elif failure and failure.stamp == seen.stamp and not self.options.retry:
                self.report.failed_before += 1
            elif twin := self.ledger.twin(seen):
                recognised.append((seen, Read(twin.digest, None)))
            else:
                to_read.append(seen)
        self.commit(recognised)
        return to_read

    def read(self, todo: list[Seen]) -> None:
        tasks = (Task(seen.path, seen.size, self.ledger.digests_like(seen)) for seen in todo)
        outcomes = read_all(tasks, self.pyramid, self.options.jobs, self.options.timeout)
        batch: list[tuple[Seen, Outcome]] = []
        batch_size = _COMMIT_BYTES // self.pyramid.dimensions
        due = time.monotonic() + _COMMIT_SECONDS
        with closing(outcomes):
            for done, result in enumerate(zip(todo, outcomes, strict=True), 1):
                batch.append(result)
                if len(batch) >= batch_size or time.monotonic() > due or done == len(todo):
                    self.commit(batch)
                    batch, due = [], time.monotonic() + _COMMIT_SECONDS
                self.progress("Indexing", done, len(todo))

    def commit(self, batch: Sequence[tuple[Seen, Outcome]]) -> None:
        if not batch:
            return
        with self.database.writing() as connection:
            fresh: dict[int, Picture] = {}
            for seen, outcome in batch:
                if isinstance(outcome, Failed):
                    self.fail(connection, seen, outcome)
                    continue
                content = self.content(connection, outcome, fresh)
                self.changes[seen.path] = self.ledger.enter(connection, seen, content)
                if self.failures.pop(seen.path, None):
                    folders.clear_failures(connection, [seen.path])
            for level, layout in enumerate(self.pyramid.layouts):
                records = {row: new.levels[level] for row, new in fresh.items()}
                StoredLevel("pixels", level, layout).write_bytes(connection, records)

    def content(self, connection: Connection, read: Read, fresh: dict[int, Picture]) -> File:
        """Return a record, without a name yet, of what was read. New pictures join `fresh`."""
        if read.picture is None:
            return self.ledger.by_digest[read.digest]
        picture_id = pictures.find(connection, read.picture.digest)
        if picture_id is None:
            picture_id = pictures.add(connection, read.picture.digest)
            fresh[picture_id] = read.picture
        return File(
            picture_id=picture_id,
            digest=read.digest,
            format=read.picture.format,
            quality=read.picture.quality,
            loader=LOADER_VERSION,
            **read.picture.size._asdict(),
        )

    def fail(self, connection: Connection, seen: Seen, failed: Failed) -> None:
        stamp = seen.stamp if failed.lasting else None
        folders.save_failure(connection, StoredFailure(seen.path, stamp, failed.reason))
        self.report.failed.append(Failure(as_path(seen.path), failed.reason))
        old = self.ledger.by_path.get(seen.path)
        if old and (failed.lasting or not os.path.lexists(seen.path)):
            files.set_state(connection, [old.id], State.MISSING)

    def finish(self, found: Walk, roots: Sequence[bytes], offline: set[bytes]) -> None:
        report = self.report
        lost = [file for file in self.ledger.still_vanished() if file.state != State.MISSING]
        outdated = [
            path
            for path in self.failures
            if path not in found.files and _within(path, roots) and not _within(path, offline)
        ]
        with self.database.writing() as connection:
            files.set_state(connection, [file.id for file in lost], State.MISSING)
            files.settle_links(connection)
            folders.clear_failures(connection, outdated)
            for path, reason in found.unreadable.items():
                folders.save_failure(connection, StoredFailure(path, None, reason))
                report.failed.append(Failure(as_path(path), reason))
            links = {file.path for file in files.in_state(connection, State.LINK)}
            stranded = annotations.stranded(connection) if self.ledger.displaced else set()
        tally = Counter(change for path, change in self.changes.items() if path not in links)
        report.added, report.updated = tally["added"], tally["updated"]
        report.moved, report.unchanged = tally["moved"], tally["unchanged"]
        report.missing = sum(file.state == State.PRESENT for file in lost)
        report.raw_skipped = len(found.raw_skipped)
        report.offline = [as_path(path) for path in outermost(offline) if not self.moved_from(path)]
        report.replaced = [
            as_path(file.path) for file in self.ledger.displaced if file.picture_id in stranded
        ]

    def moved_from(self, folder: bytes) -> bool:
        """Whether all of a folder's files have turned up elsewhere."""
        left = (file for file in self.ledger.by_path.values() if file.state != State.MISSING)
        return not any(is_under(file.path, folder) for file in left)


def _within(path: bytes, roots: Sequence[bytes] | set[bytes]) -> bool:
    return any(is_under(path, root) for root in roots)
