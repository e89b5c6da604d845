"""Pictures: distinct sets of pixels. A picture never changes, and its id is never reused."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select

from cbir.search.ladder import Rows
from cbir.store.schema import annotations, dismissals, files, links, pictures, predictions
from cbir.store.sql import among, id_array, run_hot

_FIND = select(pictures.c.id).where(pictures.c.digest == bindparam("digest"))
_ADD = insert(pictures).values(digest=bindparam("digest"))


def find(connection: Connection, digest: bytes) -> int | None:
    row = run_hot(connection, _FIND, digest=digest).fetchone()
    return int(row[0]) if row else None


def add(connection: Connection, digest: bytes) -> int:
    return run_hot(connection, _ADD, digest=digest).lastrowid or 0


def all_ids(connection: Connection, after: int = 0) -> Rows:
    return id_array(connection, select(pictures.c.id).where(pictures.c.id > after))


def last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(pictures.c.id))) or 0


def digests(connection: Connection, ids: Sequence[int]) -> dict[int, bytes]:
    rows = connection.execute(select(pictures).where(among(pictures.c.id, ids)))
    return {row.id: row.digest for row in rows}


def first_by_digest(connection: Connection, count: int) -> dict[bytes, int]:
    """Return a sample that is random, and does not depend on the order of indexing."""
    first = select(pictures.c.digest, pictures.c.id).order_by(pictures.c.digest).limit(count)
    return dict(connection.execute(first).all())


def delete_orphans(connection: Connection) -> Rows:
    """Delete the pictures that no file refers to, with their annotations; return their ids."""
    orphaned = ~exists().where(files.c.picture_id == pictures.c.id)
    ids = id_array(connection, select(pictures.c.id).where(orphaned))
    for table in (annotations, predictions, links, dismissals):
        for column in (column for column in table.c if column.references(pictures.c.id)):
            connection.execute(delete(table).where(among(column, ids.tolist())))
    connection.execute(delete(pictures).where(among(pictures.c.id, ids.tolist())))
    return ids
