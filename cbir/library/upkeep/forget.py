"""Destroy the records of files, and with them any picture that has no other."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.library.index.lookup import Lookup
from cbir.library.results import Forgotten
from cbir.store import files, folders
from cbir.store.files import File
from cbir.store.images import destroy_orphans
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import PathLike, as_path, is_within, spellings
from cbir.util.progress import Progress


def forget(
    shards: ShardSet,
    paths: Sequence[PathLike],
    *,
    missing: bool,
    with_annotations: bool,
    dry_run: bool,
    progress: Progress,
) -> Forgotten:
    if not paths and not missing:
        raise ArgumentError("name the files or folders to forget, or ask for the missing ones")
    # What seems missing may be back, or have moved. Only a full run can tell.
    if missing or _has_changed(shards, paths):
        indexer.catch_up(shards, progress)
    places = {name for path in paths for name in spellings(path)}
    with ExitStack() as locks:
        locks.enter_context(indexer.taking_turns(shards, progress))
        for shard in shards:
            locks.enter_context(shard.database.long_job(progress))
        connections = locks.enter_context(shards.writing())
        known = connections.known_folders()
        for names in map(spellings, paths):
            if not connections.inside(names) and known.isdisjoint(names):
                raise ArgumentError(f"{as_path(names[0])}: the library has nothing there")
        records = connections.inside(list(places)) if paths else connections.files(files.load)
        doomed = [file for file in records if not (missing and file.on_disk)]
        doomed += _traces_of(connections, doomed)
        result = Forgotten(len(doomed), _values_held_only_by(connections, doomed))
        if dry_run:
            return result
        if result.annotations and not with_annotations:
            raise ArgumentError(
                f"this would destroy {result.annotations} annotations; pass annotations=True"
            )
        connections.share_values()
        connections.remove_files(doomed)
        for connection in connections:
            files.settle_links(connection)
            destroy_orphans(connection)
            if not missing:
                folders.folders.remove(connection, [f for f in known if is_within(f, places)])
                folders.clear_failures(connection, places)
    return result


def _has_changed(shards: ShardSet, paths: Sequence[PathLike]) -> bool:
    """New files in a folder do not count: they would be indexed only to be forgotten."""
    comparisons = Lookup(shards).compare(paths)
    with shards.reading() as connections:
        for path, found in zip(paths, comparisons, strict=True):
            records = connections.inside(spellings(path))
            recorded = {file.path for file in records}
            edited = any(seen.path in recorded or os.path.isfile(path) for seen in found.unread)
            if edited or found.deleted or not all(file.on_disk for file in records):
                return True
    return False


def _traces_of(connections: ShardConnections, doomed: Sequence[File]) -> list[File]:
    """Return the records of where pictures used to be, if their last files on disk are doomed."""
    rows = connections.rows(connections.pictures_of([file for file in doomed if file.on_disk]))
    going = {file.id for file in doomed}
    others = [file for file in connections.files_of(rows) if file.id not in going]
    staying = {rows[file.picture_id] for file in others if file.on_disk}
    return [file for file in others if rows[file.picture_id] not in staying]


def _values_held_only_by(connections: ShardConnections, doomed: Sequence[File]) -> int:
    rows, going = connections.rows(connections.pictures_of(doomed)), {file.id for file in doomed}
    staying = {rows[file.picture_id] for file in connections.files_of(rows) if file.id not in going}
    lost = set(rows.values()) - staying
    return sum(
        len(lost & connections.values(name, agreed=False).keys()) for name in connections.fields()
    )
