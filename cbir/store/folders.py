"""What `index` remembers between runs: folders, excluded names and failures."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, Table, delete, insert, select

from cbir.store import schema
from cbir.store.sql import under


class Remembered:
    """A set of byte strings, kept in a table of one column."""

    def __init__(self, table: Table) -> None:
        self._table = table
        (self._column,) = table.columns

    def all(self, connection: Connection) -> list[bytes]:
        return list(connection.scalars(select(self._column).order_by(self._column)))

    def add(self, connection: Connection, values: Iterable[bytes]) -> None:
        for value in values:
            connection.execute(insert(self._table).prefix_with("OR IGNORE").values([value]))

    def remove(self, connection: Connection, values: Iterable[bytes]) -> None:
        for value in values:
            connection.execute(delete(self._table).where(self._column == value))


folders = Remembered(schema.folders)
excludes = Remembered(schema.excludes)


class StoredFailure(NamedTuple):
    path: bytes
    stamp: str | None
    reason: str


def failures(connection: Connection) -> list[StoredFailure]:
    rows = connection.execute(select(schema.failures).order_by(schema.failures.c.path))
    return list(map(StoredFailure._make, rows))


def save_failure(connection: Connection, failure: StoredFailure) -> None:
    connection.execute(insert(schema.failures).prefix_with("OR REPLACE"), failure._asdict())


def clear_failures(connection: Connection, paths: Iterable[bytes]) -> None:
    """Drop the failures at or under each of `paths`."""
    for path in paths:
        connection.execute(delete(schema.failures).where(under(schema.failures.c.path, path)))
