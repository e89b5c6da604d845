"""Index one library, or a set of shards as one."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from cbir.errors import ArgumentError, ReadOnlyError
from cbir.library.index.lookup import Comparison, Located, Lookup
from cbir.library.index.placement import share_out
from cbir.library.index.reconcile import reconcile
from cbir.library.index.run import index_share
from cbir.library.index.survey import Options, Survey, survey
from cbir.library.index.upgrade import outdated_files, upgrade_share
from cbir.library.index.walk import Walk
from cbir.library.results import Failure, IndexReport
from cbir.spaces.pyramid import Pyramid
from cbir.store import pictures, shard_connections
from cbir.store.database import Database, exclusive
from cbir.store.files import File
from cbir.util.paths import PathLike, as_path, spellings
from cbir.util.progress import Progress

EachShard = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]], Progress], list[Any]]
"""Calls `job(database, pyramid, *arguments[place], progress)` for every shard."""


class Indexer:
    def __init__(self, databases: Sequence[Database], pyramid: Pyramid) -> None:
        self.databases = databases
        self.pyramid = pyramid

    def index(
        self,
        requested: Sequence[bytes],
        options: Options,
        progress: Progress,
        each_shard: EachShard | None = None,
    ) -> IndexReport:
        """Bring the `requested` folders, or else all the known ones, up to date."""
        with self.turn(progress):
            on_disk = survey(self.databases, requested, options, progress)
            return self._run(on_disk, None, options, progress, each_shard or self._here)

    def catch_up(self, progress: Progress) -> None:
        """Index the known folders, for a command that must know where every picture is."""
        self.index((), Options(), progress)

    def refresh(self, paths: Sequence[PathLike], progress: Progress) -> list[Comparison]:
        """Index whatever has changed at these paths, and return what is there then."""
        comparisons = Lookup(self.databases).compare(paths)
        if any(each.stale for each in comparisons):
            with self.turn(progress):
                # Look again, since this may have waited for another indexer.
                lookup = Lookup(self.databases)
                on_disk = lookup.survey(lookup.compare(paths))
                self._run(on_disk, set(), Options(), progress, self._here)
            comparisons = Lookup(self.databases).compare(paths)
        if self.split([each.record for found in comparisons for each in found.current], progress):
            comparisons = Lookup(self.databases).compare(paths)
        return comparisons

    def refresh_if_writable(self, paths: Sequence[PathLike], progress: Progress) -> None:
        """For commands that also work on a read-only library, by checking each file themselves."""
        if paths:
            with suppress(ReadOnlyError):
                self.refresh(paths, progress)

    def locate(self, paths: Sequence[PathLike], progress: Progress) -> list[list[Located]]:
        """Return the records of the images that are at each path now. Each must have some."""
        comparisons = self.refresh(paths, progress)
        for path, found in zip(paths, comparisons, strict=True):
            if not found.current:
                raise ArgumentError(_why_not_indexed(spellings(path)[0], found))
        return [found.current for found in comparisons]

    def split(self, records: Sequence[File], progress: Progress) -> bool:
        """Part these files from any that format 1 took for the same; return whether any were."""
        with shard_connections.reading(self.databases) as connections:
            digests = {d for d in connections.pictures_of(records) if not pictures.content_hash(d)}
            outdated = outdated_files(connections, digests) if digests else []
        if not any(each.shared for library in outdated for each in library):
            return False
        with self.turn(progress):
            self._run(Survey((), set(), Walk()), digests, Options(), progress, self._here)
        return True

    def turn(self, progress: Progress) -> AbstractContextManager[None]:
        """Wait for any other command that is changing the records of these libraries."""
        first = self.databases[0]
        first.require_writable()
        return exclusive(first.path, progress, "all-lock")

    def _run(
        self,
        on_disk: Survey,
        to_upgrade: set[bytes] | None,
        options: Options,
        progress: Progress,
        each_shard: EachShard,
    ) -> IndexReport:
        """Index a survey, and then upgrade these pictures of format 1, or else all of them."""
        shares = share_out(on_disk, self.databases, progress)
        with shard_connections.reading(self.databases) as connections:
            last_ids = list(map(pictures.last_id, connections))
        reports = each_shard(index_share, [(share, options) for share in shares], progress)
        report = _total(reports, on_disk.found)
        with shard_connections.writing(self.databases) as connections:
            stranded = reconcile(connections, self.pyramid, last_ids)
        report.replaced = [path for path in report.replaced if bytes(path) in stranded]
        with shard_connections.reading(self.databases) as connections:
            outdated = outdated_files(connections, to_upgrade)
        if any(outdated):
            changed = each_shard(upgrade_share, [(todo, options) for todo in outdated], progress)
            redrawn = min(report.unchanged, sum(map(len, changed)))
            report.unchanged, report.updated = report.unchanged - redrawn, report.updated + redrawn
            with shard_connections.writing(self.databases) as connections:
                reconcile(connections, self.pyramid, list(map(pictures.last_id, connections)))
        return report

    def _here(
        self, job: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], progress: Progress
    ) -> list[Any]:
        pairs = zip(self.databases, arguments, strict=True)
        return [job(database, self.pyramid, *own, progress) for database, own in pairs]


def distinct_failures(lists: Sequence[list[Failure]]) -> list[Failure]:
    """Every shard records the folders that could not be read."""
    return sorted({failure for each in lists for failure in each}, key=lambda failure: failure.path)


def _total(reports: Sequence[IndexReport], found: Walk) -> IndexReport:
    suffixes = (os.fsdecode(os.path.splitext(path)[1]).lower() for path in found.unsupported)
    total = IndexReport(
        failed=distinct_failures([each.failed for each in reports]),
        raw_skipped=len(found.raw_skipped),
        unsupported=dict(Counter(sorted(suffixes)).most_common()),
        offline=sorted({path for each in reports for path in each.offline}),
        replaced=sorted(path for each in reports for path in each.replaced),
    )
    for name in ("added", "updated", "moved", "missing", "unchanged", "failed_before"):
        setattr(total, name, sum(getattr(each, name) for each in reports))
    return total


def _why_not_indexed(path: bytes, found: Comparison) -> str:
    if not os.path.exists(path):
        return f"{as_path(path)} is not indexed, and there is no such file or folder"
    if found.failures and os.path.isfile(path):
        return f"{as_path(path)} is not indexed, since it cannot be read: {found.failures[0]}"
    return f"{as_path(path)} is not indexed. Run `cbir index` on its folder first."
