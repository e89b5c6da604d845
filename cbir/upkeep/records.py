"""Forget files, follow them to a new place, and carry annotations over a retouch."""

import os
from collections.abc import Sequence

from cbir.catalogue import stored_levels
from cbir.errors import ArgumentError
from cbir.paths import PathLike, as_path, is_under, real, require_folder, spellings
from cbir.results import Forgotten
from cbir.store import annotations, files, folders, pictures, spaces
from cbir.store.database import Database
from cbir.store.schema import State


def forget(
    database: Database,
    paths: Sequence[PathLike],
    *,
    missing: bool,
    with_annotations: bool,
    dry_run: bool,
) -> Forgotten:
    if not paths and not missing:
        raise ArgumentError("name the files or folders to forget, or ask for the missing ones")
    places = [name for path in paths for name in spellings(path)]
    with database.long_job(), database.writing() as connection:
        known = folders.folders.all(connection)
        for path in paths:
            names = spellings(path)
            if not files.inside(connection, names) and not set(names) & set(known):
                raise ArgumentError(f"{as_path(names[0])}: the library has nothing there")
        records = files.inside(connection, places) if paths else files.load(connection)
        absent = (State.MISSING, State.REPLACED)
        ids = [file.id for file in records if not missing or file.state in absent]
        result = Forgotten(len(ids), annotations.count_held_only_by(connection, ids))
        if dry_run:
            return result
        if result.annotations and not with_annotations:
            raise ArgumentError(
                f"this would destroy {result.annotations} annotations; pass annotations=True"
            )
        files.remove(connection, ids)
        files.settle_links(connection)
        if not missing:
            inside = [folder for folder in known if any(is_under(folder, p) for p in places)]
            folders.folders.remove(connection, inside)
            folders.clear_failures(connection, places)
        orphans, remaining = pictures.delete_orphans(connection), pictures.all_ids(connection)
        for stored in spaces.load(connection).values():
            for level in stored_levels(connection, stored):
                level.erase(connection, orphans, remaining)
    return result


def relocate(database: Database, old: PathLike, new: PathLike) -> int:
    target = real(new)
    require_folder(target)
    with database.long_job(), database.writing() as connection:
        origin = next((name for name in spellings(old) if files.inside(connection, [name])), None)
        if origin is None:
            raise ArgumentError(f"{as_path(spellings(old)[0])}: the library has nothing there")

        def moved(path: bytes) -> bytes:
            return os.path.normpath(os.path.join(target, os.path.relpath(path, origin)))

        records = files.inside(connection, [origin])
        expected = [file for file in records if file.state in (State.PRESENT, State.LINK)]
        if expected and not any(os.path.exists(moved(file.path)) for file in expected):
            example = as_path(moved(expected[0].path))
            raise ArgumentError(f"none of the files is under {as_path(target)}; tried {example}")
        files.remove(connection, [file.id for file in records])
        taken = {
            file.path: file.picture_id
            for file in files.inside(connection, [target])
            if file.state != State.REPLACED
        }
        for file in records:
            path = moved(file.path)
            # Where the new place is indexed already, its record is the fresher one.
            if path not in taken:
                files.save(connection, file._replace(path=path))
            elif taken[path] != file.picture_id:
                files.save(connection, file._replace(path=path, state=State.REPLACED))
        known = folders.folders.all(connection)
        inside = [folder for folder in known if is_under(folder, origin)]
        folders.folders.remove(connection, inside)
        part_of_known = any(is_under(origin, folder) for folder in known)
        folders.folders.add(connection, [*map(moved, inside), *[target][:part_of_known]])
        folders.clear_failures(connection, [origin])
        files.settle_links(connection)
    return sum(file.state == State.PRESENT for file in records)


def carry(database: Database, paths: Sequence[PathLike]) -> int:
    with database.writing() as connection:
        records = files.load(connection) if not paths else []
        for path in paths:
            if not (inside := files.inside(connection, spellings(path))):
                raise ArgumentError(f"{as_path(spellings(path)[0])}: the library has nothing there")
            records += inside
        now = {file.path: file for file in records if file.state != State.REPLACED}
        # A picture that is still on disk was moved or swapped, not retouched.
        stranded = annotations.stranded(connection)
        return sum(
            annotations.copy(connection, old.picture_id, now[old.path].picture_id)
            for old in sorted(records, key=lambda file: -(file.id or 0))
            if old.state == State.REPLACED and old.path in now
            if paths or old.picture_id in stranded
        )
