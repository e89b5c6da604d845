"""Bring one library up to date with a survey. Any commit is a sound place to stop."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from cbir.imaging import FROM_PREVIEWS
from cbir.library.core.shard import Shard
from cbir.library.index import absence
from cbir.library.index.detailing import pyramid_to_write
from cbir.library.index.ledger import Change, Ledger
from cbir.library.index.read import Failed, Outcome, Read, Task, read_all
from cbir.library.index.stamps import Seen, describes
from cbir.library.index.survey import Options, Survey
from cbir.library.index.walk import Walk
from cbir.library.index.writer import in_commits, writing_pictures
from cbir.library.results import Failure, IndexReport
from cbir.store import Connection, files, folders
from cbir.store.folders import StoredFailure
from cbir.store.schema import State
from cbir.util.paths import as_path, is_under, is_within, outermost
from cbir.util.progress import Progress, tracked


def index_share(shard: Shard, share: Survey, options: Options, progress: Progress) -> IndexReport:
    """Bring a library up to date with its share of a survey. Doing so twice does no harm."""
    with shard.database.long_job(progress):
        return _Run(shard, options, progress).run(share)


class _Run:
    def __init__(self, shard: Shard, options: Options, progress: Progress) -> None:
        self.shard = shard
        self.database = shard.database
        self.pyramid = shard.pyramid
        self.options = options
        self.progress = progress
        self.report = IndexReport()
        self.changes: dict[bytes, Change] = {}
        with self.database.reading() as connection:
            self.ledger = Ledger(files.load(connection))
            self.failures = {failure.path: failure for failure in folders.failures(connection)}

    def run(self, on_disk: Survey) -> IndexReport:
        roots, unplugged, found = on_disk
        in_scope = (
            file
            for file in self.ledger.by_path.values()
            if file.on_disk and (file.path in found.files or is_within(file.path, roots))
        )
        gone, offline = absence.sort_out(in_scope, found, unplugged)
        for file in gone:
            self.ledger.vanish(file)
        self.read(self.triage(found))
        self.finish(on_disk, offline)
        return self.report

    def triage(self, found: Walk) -> list[Seen]:
        """Settle the files that need no reading, and return the rest."""
        to_read, recognised = [], []
        for seen in found.files.values():
            old, failure = self.ledger.by_path.get(seen.path), self.failures.get(seen.path)
            if old and describes(old, seen):
                self.changes[seen.path] = "unchanged"
                if old.state == State.MISSING or old.inode != seen.inode or failure:
                    # Where renaming changes no time, only the inodes show that two files swapped.
                    recognised.append((seen, Read((self.ledger.twin(seen) or old).digest, None)))
            elif failure and failure.stamp == seen.stamp and not self.options.retry:
                self.report.failed_before += 1
            elif twin := self.ledger.twin(seen):
                recognised.append((seen, Read(twin.digest, None)))
            else:
                to_read.append(seen)
        if recognised:
            self.commit(recognised)
        return to_read

    def read(self, todo: list[Seen]) -> None:
        self.pyramid = pyramid_to_write(self.shard, len(todo), self.progress)
        outcomes = read_all(
            map(self.task, todo), self.pyramid, self.options.jobs, self.options.timeout
        )
        with closing(outcomes):
            results = zip(todo, outcomes, strict=True)
            counted = tracked(results, len(todo), "Indexing", self.progress)
            for batch in in_commits(counted, self.pyramid):
                self.commit(batch)

    def task(self, seen: Seen) -> Task:
        old = self.ledger.by_path.get(seen.path)
        previews = old is None or old.loader == FROM_PREVIEWS
        previews = previews and seen.path not in self.options.decode_whole
        return Task(seen.path, seen.size, self.ledger.digests_like(seen), previews=previews)

    def commit(self, batch: Sequence[tuple[Seen, Outcome]]) -> None:
        with writing_pictures(self.database, self.pyramid) as writer:
            for seen, outcome in batch:
                if isinstance(outcome, Failed):
                    self.fail(writer.connection, seen, outcome)
                elif isinstance(outcome, Read):
                    self.changes[seen.path] = self.ledger.enter(writer, seen, outcome)
                    if self.failures.pop(seen.path, None):
                        folders.clear_failures(writer.connection, [seen.path])

    def fail(self, connection: Connection, seen: Seen, failed: Failed) -> None:
        stamp = seen.stamp if failed.lasting else None
        folders.save_failure(connection, StoredFailure(seen.path, stamp, failed.reason))
        self.report.failed.append(Failure(as_path(seen.path), failed.reason))
        old = self.ledger.by_path.get(seen.path)
        if old and (failed.lasting or not os.path.lexists(seen.path)):
            files.set_state(connection, [old.id], State.MISSING)

    def finish(self, on_disk: Survey, offline: set[bytes]) -> None:
        report, (roots, _, found) = self.report, on_disk
        lost = [file for file in self.ledger.still_vanished() if file.on_disk]
        outdated = [
            path
            for path in self.failures
            if path not in found.files and is_within(path, roots) and not is_within(path, offline)
        ]
        with self.database.writing() as connection:
            files.set_state(connection, [file.id for file in lost], State.MISSING)
            files.settle_links(connection)
            folders.clear_failures(connection, outdated)
            for path, reason in found.unreadable.items():
                folders.save_failure(connection, StoredFailure(path, None, reason))
                report.failed.append(Failure(as_path(path), reason))
            links = {file.path for file in files.in_state(connection, State.LINK)}
        tally = Counter(change for path, change in self.changes.items() if path not in links)
        report.added, report.updated = tally["added"], tally["updated"]
        report.moved, report.unchanged = tally["moved"], tally["unchanged"]
        report.missing = sum(file.state == State.PRESENT for file in lost)
        report.offline = [as_path(path) for path in outermost(offline) if not self.moved_from(path)]
        report.replaced = list(map(as_path, self.ledger.displaced))

    def moved_from(self, folder: bytes) -> bool:
        """Whether all of a folder's files have turned up elsewhere."""
        left = (file for file in self.ledger.by_path.values() if file.on_disk)
        return not any(is_under(file.path, folder) for file in left)
