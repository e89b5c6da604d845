"""What the user has decided: which files are not duplicates, and which to keep."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from cbir.errors import ArgumentError
from cbir.library.core.shard_set import ShardSet
from cbir.library.index import indexer
from cbir.store import copy_pairs, files
from cbir.store.copy_pairs import Dismissed
from cbir.store.files import File
from cbir.util.paths import PathLike, as_path
from cbir.util.progress import silent


class Dismissal(NamedTuple):
    """Files that were said not to be duplicates: of each other, or else of `taken_out`."""

    id: int
    paths: list[Path]
    taken_out: Path | None


class Separations:
    """The dismissals, arranged for grouping."""

    def __init__(self, rows: Sequence[Dismissed]) -> None:
        self.lone = {row.picture_id for row in rows if row.repeated and not row.file_id}
        """Pictures whose own files are not duplicates of each other."""
        self.exempt = {row.file_id for row in rows if row.repeated and row.file_id}
        """Files that are in no group."""
        self._marks: dict[int, set[object]] = defaultdict(set)
        odd_ones = {row.number: row for row in rows if row.file_id}
        for row in rows:
            if (odd := odd_ones.get(row.number)) is None:
                self._marks[row.picture_id].add(row.number)
            elif row is not odd and not odd.repeated:
                for picture in (row.picture_id, odd.picture_id):
                    self._marks[picture].add((row.number, row.picture_id))

    def marks(self, picture: int) -> set[object]:
        """Pictures that share a mark may not share a group."""
        return set(self._marks.get(picture, ()))


def dismiss(shards: ShardSet, paths: Sequence[PathLike], undo: bool) -> None:
    named = set(_records(shards, paths))
    counts = Counter(file.picture_id for file in named)
    if not undo and len(named) < 2:
        raise ArgumentError("name at least two files that are not duplicates of each other")
    with shards.only("`distinct`").database.writing() as connection:
        if undo:
            copy_pairs.restore(connection, counts)
        else:
            # Identical files that were named along with another picture are still duplicates.
            number, repeated = copy_pairs.next_dismissal(connection), len(counts) == 1
            copy_pairs.dismiss(connection, (Dismissed(number, each, repeated) for each in counts))


class Decisions:
    """`Library.decisions`. They follow a file when it moves."""

    def __init__(self, shards: ShardSet) -> None:
        self._shards = shards
        self._database = shards.only("`duplicates`").database

    def keep(self, *paths: PathLike, undo: bool = False) -> None:
        """Make these files the keepers of their groups, in place of any earlier choice.

        Args:
            paths: Files and folders.
            undo: Let cbir choose again.

        Example:
            library.decisions.keep("beach-square.jpg")
        """
        if ids := [file.id for file in _records(self._shards, paths)]:
            with self._database.writing() as connection:
                copy_pairs.choose_keepers(connection, ids, undo)

    def take_out(self, path: PathLike, *group: PathLike) -> None:
        """Take one file out of a group, and leave the others in it.

        Args:
            path: The file.
            group: The others, with the keeper first.

        Example:
            library.decisions.take_out("c.jpg", "a.jpg", "b.jpg")
        """
        file, *others = _records(self._shards, [path, *group])
        if not (others := [other for other in others if other.id != file.id]):
            raise ArgumentError("name the files that it is not a duplicate of")
        is_twin = others[0].picture_id == file.picture_id
        pictures = {other.picture_id for other in others} - {file.picture_id}
        with self._database.writing() as connection:
            number = copy_pairs.next_dismissal(connection)
            odd = Dismissed(number, file.picture_id, is_twin, file.id)
            copy_pairs.dismiss(connection, [odd, *(Dismissed(number, each) for each in pictures)])

    def dismissals(self) -> list[Dismissal]:
        """List what was said not to be duplicates, newest first.

        Example:
            newest = library.decisions.dismissals()[0]
        """
        with self._database.reading() as connection:
            rows = copy_pairs.dismissed(connection)
            records = files.of_pictures(connection, {row.picture_id for row in rows})
        held, numbered = by_picture(file for file in records if file.on_disk), defaultdict(list)
        for row in rows:
            numbered[row.number].append(row)
        found = []
        for number, own in sorted(numbered.items(), reverse=True):
            paths = {f.id: as_path(f.path) for row in own for f in held.get(row.picture_id, ())}
            if len(paths) > 1:
                odd = paths.pop(max(row.file_id or 0 for row in own), None)
                found.append(Dismissal(number, sorted(paths.values()), odd))
        return found

    def restore(self, dismissal: int) -> None:
        """Take back one dismissal, so that its files may be grouped again.

        Args:
            dismissal: Its `id`.

        Example:
            library.decisions.restore(newest.id)
        """
        with self._database.writing() as connection:
            copy_pairs.restore_number(connection, dismissal)


def by_picture(records: Iterable[File]) -> dict[int, list[File]]:
    found = defaultdict(list)
    for file in records:
        found[file.picture_id].append(file)
    return dict(found)


def _records(shards: ShardSet, paths: Sequence[PathLike]) -> list[File]:
    shards.only("`distinct`")
    return [each.record for each in indexer.locate(shards, paths, silent)]
