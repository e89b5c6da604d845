"""Pictures: distinct images. A picture's pixels never change, and its id is never reused.

A picture is known, in any library, by its *digest*: the SHA-256 of its stored pixels, followed by
a hash of the whole image content of its files. A *partial* digest, from format 1, has only the
first half, so files that merely shrink to the same pixels may share that picture.
"""

import json
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from cbir.search.arrays import Rows
from cbir.store.schema import (
    annotations,
    confirmations,
    dismissals,
    files,
    links,
    pictures,
    predictions,
    retouches,
)
from cbir.store.sql import among, id_array, plain_rows, run_prepared
from cbir.util.batching import batched

HASH_BYTES = 32
_MOST_PARAMETERS = 900  # older builds of SQLite take 999

_FIND = select(pictures.c.id).where(pictures.c.digest == bindparam("digest"))
_FIRST_BETWEEN = select(func.min(pictures.c.id)).where(
    pictures.c.digest.between(bindparam("low"), bindparam("high"))
)
_DIGEST = select(pictures.c.digest).where(pictures.c.id == bindparam("id"))
_DIGESTS = select(pictures).where(among(pictures.c.id))
_ADD = insert(pictures).values(digest=bindparam("digest"))


def pixel_hash(digest: bytes) -> bytes:
    return digest[:HASH_BYTES]


def content_hash(digest: bytes) -> bytes:
    """Return the second half of a digest, which is empty for a partial one."""
    return digest[HASH_BYTES:]


def find(connection: Connection, digest: bytes) -> int | None:
    row = run_prepared(connection, _FIND, digest=digest).fetchone()
    return int(row[0]) if row else None


def find_all(connection: Connection, digests: Iterable[bytes]) -> dict[bytes, int]:
    """Return the ids of whichever of these pictures the library has."""
    found: dict[bytes, int] = {}
    for batch in batched(digests, _MOST_PARAMETERS):
        rows = select(pictures.c.digest, pictures.c.id).where(pictures.c.digest.in_(batch))
        found.update(plain_rows(connection, rows))
    return found


def find_by_pixels(connection: Connection, pixels: bytes) -> int | None:
    """Return the oldest picture whose stored pixels have this hash."""
    last = pixels + b"\xff" * HASH_BYTES
    found: int | None = run_prepared(connection, _FIRST_BETWEEN, low=pixels, high=last).fetchone()[
        0
    ]
    return found


def add(connection: Connection, digest: bytes) -> int:
    return run_prepared(connection, _ADD, digest=digest).lastrowid or 0


def set_digest(connection: Connection, picture_id: int, digest: bytes) -> None:
    connection.execute(update(pictures).where(pictures.c.id == picture_id).values(digest=digest))


def all_ids(connection: Connection, after: int = 0) -> Rows:
    return id_array(connection, select(pictures.c.id).where(pictures.c.id > after))


def last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(pictures.c.id))) or 0


def digest_of(connection: Connection, picture_id: int) -> bytes:
    return bytes(run_prepared(connection, _DIGEST, id=picture_id).fetchone()[0])


def digests(connection: Connection, ids: Sequence[int]) -> dict[int, bytes]:
    return dict(run_prepared(connection, _DIGESTS, among=json.dumps(list(ids))))


def any_partial(connection: Connection) -> bool:
    return bool(
        connection.scalar(select(exists().where(func.length(pictures.c.digest) == HASH_BYTES)))
    )


def checksum(connection: Connection, through: int) -> int:
    """Return a number that changes if any id up to `through` comes to mean other pixels."""
    start = func.hex(func.substr(pictures.c.digest, 1, 6))
    entries = select(pictures.c.id.concat(start)).where(pictures.c.id <= through)
    in_order = entries.order_by(pictures.c.id).subquery()
    return hash(connection.scalar(select(func.group_concat(in_order.c[0]))))


def first_by_digest(connection: Connection, count: int) -> dict[bytes, int]:
    """Return a sample that is random, and does not depend on the order of indexing."""
    first = select(pictures.c.digest, pictures.c.id).order_by(pictures.c.digest).limit(count)
    return dict(connection.execute(first).all())


def delete_orphans(connection: Connection) -> Rows:
    """Delete the pictures that no file refers to, with their annotations; return their ids."""
    orphaned = ~exists().where(files.c.picture_id == pictures.c.id)
    ids = id_array(connection, select(pictures.c.id).where(orphaned))
    if not len(ids):
        return ids
    for table in (annotations, predictions, confirmations, links, dismissals, retouches):
        for column in (column for column in table.c if column.references(pictures.c.id)):
            connection.execute(delete(table).where(among(column, ids.tolist())))
    connection.execute(delete(pictures).where(among(pictures.c.id, ids.tolist())))
    return ids
