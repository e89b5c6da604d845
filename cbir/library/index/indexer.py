"""Index one library, or a set of shards as one."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from cbir.errors import ArgumentError, ReadOnlyError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import building
from cbir.library.index.dates import read_dates
from cbir.library.index.lookup import Comparison, Located, Lookup
from cbir.library.index.placement import share_out
from cbir.library.index.reconcile import newest_ids, reconcile
from cbir.library.index.rereading import to_decode_whole
from cbir.library.index.run import index_share
from cbir.library.index.survey import Options, Survey, folders_to_index, survey
from cbir.library.index.upgrade import outdated_files, upgrade_share
from cbir.library.index.walk import Walk
from cbir.library.results import IndexReport, distinct_failures
from cbir.spaces.registry import DEFAULT_FOR_MODEL, PIXELS, feature_space
from cbir.store import pictures, spaces
from cbir.store.files import File
from cbir.store.locks import exclusive
from cbir.util.paths import PathLike, as_path, spellings
from cbir.util.progress import Progress


def index(
    shards: ShardSet,
    requested: Sequence[bytes],
    space: str | None,
    model: str | None,
    options: Options,
    progress: Progress,
) -> IndexReport:
    """Bring the `requested` folders, or else all the known ones, up to date in every space."""
    to_begin = feature_space(space or (DEFAULT_FOR_MODEL if model else PIXELS))
    shards.runner.require_access(folders_to_index(shards, requested))
    if to_begin:
        building.begin(shards, to_begin, progress, model)
    report = _index_folders(shards, requested, options, progress)
    read_dates(shards, progress)
    with shards.reading() as connections:
        begun = {name for each in connections for name in spaces.with_features(each)}
    for features in filter(None, map(feature_space, sorted(begun))):
        try:
            download = progress if features is to_begin else None
            building.build(shards, features, download, progress, options.jobs)
            if download:
                building.fetch_model(shards, features, download)
        except ArgumentError as error:  # such as an extra that this machine lacks
            report.stale_spaces[features.name] = str(error)
    return report


def catch_up(shards: ShardSet, progress: Progress) -> None:
    """Index the known folders, for a command that must know where every picture is."""
    _index_folders(shards, (), Options(), progress)


def refresh(shards: ShardSet, paths: Sequence[PathLike], progress: Progress) -> list[Comparison]:
    """Index whatever has changed at these paths, and return what is there then."""
    comparisons = Lookup(shards).compare(paths)
    if any(each.stale for each in comparisons):
        with taking_turns(shards, progress):
            lookup = Lookup(shards)  # look again, since this may have waited for another indexer
            _run(shards, lookup.survey(lookup.compare(paths)), set(), Options(), progress)
        comparisons = Lookup(shards).compare(paths)
    if split(shards, [each.record for found in comparisons for each in found.current], progress):
        comparisons = Lookup(shards).compare(paths)
    return comparisons


def refresh_if_writable(
    shards: ShardSet, paths: Sequence[PathLike], progress: Progress
) -> list[Comparison]:
    """For commands that also work on a read-only library, by checking each file themselves."""
    with suppress(ReadOnlyError):
        return refresh(shards, paths, progress) if paths else []
    return []


def locate(shards: ShardSet, paths: Sequence[PathLike], progress: Progress) -> list[Located]:
    """Return the records of the images that are at these paths now. Each must have some."""
    comparisons = refresh(shards, paths, progress)
    for path, found in zip(paths, comparisons, strict=True):
        if not found.current:
            raise ArgumentError(_why_not_indexed(spellings(path)[0], found))
    return [each for found in comparisons for each in found.current]


def split(shards: ShardSet, records: Sequence[File], progress: Progress) -> bool:
    """Part these files from any that format 1 took for the same; return whether any were."""
    with shards.reading() as connections:
        digests = {d for d in connections.pictures_of(records) if not pictures.content_hash(d)}
        outdated = outdated_files(connections, digests) if digests else []
    if not any(each.shared for library in outdated for each in library):
        return False
    with taking_turns(shards, progress):
        _run(shards, Survey((), set(), Walk()), digests, Options(), progress)
    return True


def taking_turns(shards: ShardSet, progress: Progress) -> AbstractContextManager[None]:
    """Wait for any other command that is changing the records of these libraries."""
    first = shards[0].database
    first.require_writable()
    return exclusive(first.path, progress, "all-lock")


def _index_folders(
    shards: ShardSet, requested: Sequence[bytes], options: Options, progress: Progress
) -> IndexReport:
    with taking_turns(shards, progress):
        return _run(shards, survey(shards, requested, options, progress), None, options, progress)


def _run(
    shards: ShardSet,
    on_disk: Survey,
    to_upgrade: set[bytes] | None,
    options: Options,
    progress: Progress,
) -> IndexReport:
    """Index a survey, and then upgrade these pictures of format 1, or else all of them."""
    jobs, whole = options.jobs or shards.runner.default_jobs, to_decode_whole(shards, on_disk.found)
    options = replace(options, jobs=jobs, decode_whole=whole)
    shares = [(share, options) for share in share_out(on_disk, shards, progress)]
    with shards.reading() as connections:
        newest = newest_ids(connections)
    report = _total(shards.runner.work("Indexing", index_share, shares, progress), on_disk.found)
    with shards.writing() as connections:
        stranded = reconcile(connections, shards.pyramid, newest)
    report.replaced = [path for path in report.replaced if bytes(path) in stranded]
    with shards.reading() as connections:
        outdated = outdated_files(connections, to_upgrade)
    if any(outdated):
        todo = [(own, options) for own in outdated]
        changed = sum(map(len, shards.runner.work("Upgrading", upgrade_share, todo, progress)))
        changed = min(changed, report.unchanged)  # some may have been counted as moved
        report.unchanged, report.updated = report.unchanged - changed, report.updated + changed
        with shards.writing() as connections:
            reconcile(connections, shards.pyramid, newest_ids(connections))
    return report


def _total(reports: Sequence[IndexReport], found: Walk) -> IndexReport:
    suffixes = (os.fsdecode(os.path.splitext(path)[1]).lower() for path in found.unsupported)
    total = IndexReport(
        failed=distinct_failures(each.failed for each in reports),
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
