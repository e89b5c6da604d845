"""Follow files to a new mount point or folder, without reading them."""

import os
from collections.abc import Callable

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.store import Connection, files, folders
from cbir.store.files import File
from cbir.store.schema import State
from cbir.util.paths import PathLike, as_path, is_under, is_within, real, require_folder, spellings
from cbir.util.progress import Progress


def relocate(shards: ShardSet, old: PathLike, new: PathLike, progress: Progress) -> int:
    """Return how many images were relocated."""
    target = real(new)
    require_folder(target)
    with indexer.taking_turns(shards, progress), shards.writing() as connections:
        origin = next((name for name in spellings(old) if connections.inside([name])), None)
        if origin is None:
            raise ArgumentError(f"{as_path(spellings(old)[0])}: the library has nothing there")

        def moved(path: bytes) -> bytes:
            return os.path.normpath(os.path.join(target, os.path.relpath(path, origin)))

        expected = [file for file in connections.inside([origin]) if file.on_disk]
        if expected and not any(os.path.exists(moved(file.path)) for file in expected):
            example = as_path(moved(expected[0].path))
            raise ArgumentError(f"none of the files is under {as_path(target)}; tried {example}")
        staying = [file for file in connections.inside([target]) if not is_under(file.path, origin)]
        taken = {file.path for file in staying if file.state != State.REPLACED}
        for connection in connections:
            _move_records(connection, files.inside(connection, [origin]), moved, taken)
            _move_folders(connection, origin, moved)
    return sum(file.state == State.PRESENT for file in expected)


def _move_records(
    connection: Connection, records: list[File], moved: Callable[[bytes], bytes], taken: set[bytes]
) -> None:
    files.remove(connection, [file.id for file in records])
    for file in records:
        path = moved(file.path)
        # Where the new place is indexed already, its record is the fresher one.
        if path not in taken:
            files.save(connection, file._replace(path=path))
        elif all(each.picture_id != file.picture_id for each in files.inside(connection, [path])):
            files.save(connection, file._replace(path=path, state=State.REPLACED))
    files.settle_links(connection)


def _move_folders(connection: Connection, origin: bytes, moved: Callable[[bytes], bytes]) -> None:
    known = folders.folders.all(connection)
    inside = [folder for folder in known if is_under(folder, origin)]
    folders.folders.remove(connection, inside)
    folders.folders.add(connection, map(moved, inside))
    if is_within(origin, known):
        folders.folders.add(connection, [moved(origin)])
    folders.clear_failures(connection, [origin])
