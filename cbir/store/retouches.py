"""Which new picture took the place of which old one. `carry` follows these."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, literal, select

from cbir.store import pictures as picture_records
from cbir.store.schema import pictures, retouches


class Retouch(NamedTuple):
    """Two pictures, by their digests."""

    original: bytes
    successor: bytes
    likely: bool
    """False where the successor may be another photo that only reuses the name."""


def load(connection: Connection) -> list[Retouch]:
    rows = select(pictures.c.digest, retouches.c.successor, retouches.c.likely).join(retouches)
    return list(map(Retouch._make, connection.execute(rows.order_by(pictures.c.id.desc()))))


def save(connection: Connection, changed: Iterable[Retouch]) -> None:
    """Add or rewrite those of these whose originals are in this library."""
    for original, successor, likely in changed:
        if picture := picture_records.find(connection, original):
            row = {"picture_id": picture, "successor": successor, "likely": likely}
            connection.execute(insert(retouches).prefix_with("OR REPLACE"), row)


def remove(connection: Connection, spent: Iterable[Retouch]) -> None:
    for original, successor, _ in spent:
        if picture := picture_records.find(connection, original):
            pair = retouches.c.picture_id == picture, retouches.c.successor == successor
            connection.execute(delete(retouches).where(*pair))


def share_originals(connection: Connection, old: bytes, new: bytes) -> None:
    """Make the picture `new` a successor of whatever `old` succeeded."""
    rows = select(retouches.c.picture_id, literal(new), retouches.c.likely)
    rows = rows.where(retouches.c.successor == old)
    connection.execute(insert(retouches).prefix_with("OR IGNORE").from_select([*retouches.c], rows))
