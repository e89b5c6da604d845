"""Files: the names under which pictures were found."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    delete,
    func,
    or_,
    select,
    text,
    update,
)
from sqlalchemy.dialects.sqlite import insert

from cbir.imaging import FROM_PREVIEWS
from cbir.imaging.kinds import PREVIEWED
from cbir.store.schema import State, files
from cbir.store.sql import among, plain_rows, run_prepared, span, under

NO_LOADER = 0
"""In place of a loader's version: the file must be decoded again, whatever its stamp and digest."""


class File(NamedTuple):
    """A row of the `files` table: what the file holds, then where and how it was found."""

    picture_id: int
    digest: bytes
    width: int
    height: int
    format: str
    quality: int | None
    loader: int
    taken: str | None = None
    camera: str | None = None
    id: int | None = None
    path: bytes = b""
    state: str = State.PRESENT
    size: int = 0
    stamp: str = ""
    inode: str | None = None
    symlink: bool = False

    def holding(self, content: File) -> File:
        """Return this record, with what `content` says that the file holds."""
        first_of_the_name = self._fields.index("id")
        return File._make(content[:first_of_the_name] + self[first_of_the_name:])

    @property
    def on_disk(self) -> bool:
        """Whether the file was at its path when cbir last looked."""
        return self.state in (State.PRESENT, State.LINK)

    @property
    def modified(self) -> int:
        """In nanoseconds."""
        return int(self.stamp.split(":")[1])


class Name(NamedTuple):
    """Just enough of a file to list it in an answer."""

    picture_id: int
    path: bytes
    id: int
    state: str
    inode: str | None


ON_DISK = or_(files.c.state == State.PRESENT, files.c.state == State.LINK)
_FILES = select(*(files.c[name] for name in File._fields))
# Asked apart, because only the files that are not replaced have an index by path.
_INSIDE = [
    _FILES.where(text(f"state {test} 'replaced'"), under(files.c.path)) for test in ("!=", "=")
]
_SAVE = insert(files).prefix_with("OR REPLACE")
_NAMES = select(*(files.c[name] for name in Name._fields)).where(among(files.c.picture_id))


def load(connection: Connection, *conditions: ColumnElement[bool]) -> list[File]:
    rows = plain_rows(connection, _FILES.where(*conditions).order_by(files.c.id))
    return list(map(File._make, rows))


def inside(connection: Connection, paths: Iterable[bytes]) -> list[File]:
    """Return the records, in any state, at or under any of `paths`."""
    rows = (
        row
        for path in paths
        for each in _INSIDE
        for row in run_prepared(connection, each, **span(path))
    )
    found = {file.id: file for file in map(File._make, rows)}
    return list(found.values())


def by_id(connection: Connection, ids: Iterable[int]) -> list[File]:
    return load(connection, among(files.c.id, ids))


def in_state(connection: Connection, *states: State) -> list[File]:
    return load(connection, files.c.state.in_(states))


def of_pictures(connection: Connection, picture_ids: Iterable[int]) -> list[File]:
    return load(connection, among(files.c.picture_id, picture_ids))


def with_inodes(connection: Connection, inodes: Iterable[str]) -> list[File]:
    return load(connection, among(files.c.inode, inodes), ON_DISK)


def decoded_whole(connection: Connection) -> list[File]:
    """Return the HEIC and RAW files that were not read from their previews."""
    return load(connection, files.c.format.in_(PREVIEWED), files.c.loader != FROM_PREVIEWS)


def with_unread_header(connection: Connection) -> list[File]:
    """Return the records from before dates were kept."""
    return load(connection, ON_DISK, files.c.taken.is_(None), files.c.camera.is_(None))


def set_captures(connection: Connection, captures: Mapping[File, tuple[str | None, str]]) -> None:
    same = files.c.id == bindparam("number"), files.c.digest == bindparam("content")
    rows = [
        {"number": file.id, "content": file.digest, "taken": taken, "camera": camera}
        for file, (taken, camera) in captures.items()
    ]
    connection.execute(update(files).where(*same), rows)


def save(connection: Connection, file: File) -> None:
    """Insert or rewrite a record."""
    run_prepared(connection, _SAVE, **file._asdict())


def set_state(connection: Connection, ids: Collection[int | None], state: State) -> None:
    if ids:
        connection.execute(update(files).where(among(files.c.id, ids)).values(state=state))


def last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(files.c.id))) or 0


def renumber_newest(connection: Connection, picture_id: int, after: int, to: int) -> None:
    """Give a free id to the newest record of a picture, if that is newer than `after`."""
    newer = files.c.picture_id == picture_id, files.c.id > after
    newest = select(func.max(files.c.id)).where(*newer).scalar_subquery()
    connection.execute(update(files).where(files.c.id == newest).values(id=to))


def remove(connection: Connection, ids: Collection[int | None]) -> None:
    connection.execute(delete(files).where(among(files.c.id, ids)))


def settle_links(connection: Connection) -> None:
    """Leave one name of each file present, a real name for choice, and make the rest links."""
    rank = func.row_number().over(
        partition_by=(func.coalesce(files.c.inode, files.c.id), files.c.digest),
        order_by=(files.c.symlink, files.c.id),
    )
    state = case((rank == 1, State.PRESENT), else_=State.LINK).label("state")
    right = select(files.c.id, files.c.state.label("was"), state).where(ON_DISK).subquery()
    wrong = connection.execute(select(right).where(right.c.was != right.c.state)).all()
    for target in (State.PRESENT, State.LINK):
        set_state(connection, [row.id for row in wrong if row.state == target], target)


def counts(connection: Connection) -> dict[str, int]:
    rows = connection.execute(select(files.c.state, func.count()).group_by(files.c.state))
    return dict.fromkeys(State, 0) | dict(rows.all())


def names(connection: Connection, picture_ids: Sequence[int]) -> list[Name]:
    """Return every name, in any state, of the given pictures."""
    return list(map(Name._make, run_prepared(connection, _NAMES, among=json.dumps(picture_ids))))
