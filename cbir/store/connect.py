"""Connections to SQLite, with explicit transactions and errors in plain words.

The file keeps SQLite's rollback journal, not WAL: that alone works on network mounts and in
read-only folders, and leaves one file at rest. Its price is that readers wait while a writer
commits, so every transaction is kept short.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from cbir.errors import LibraryError, ReadOnlyError

PAGE_BYTES = 16_384
BUSY_SECONDS = 120

_CAUSES = {
    sqlite3.SQLITE_BUSY: f"another program has kept it to itself for {BUSY_SECONDS} seconds",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its permissions and its folder's",
    sqlite3.SQLITE_CORRUPT: "the file is damaged; run `cbir check`",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and run the command again",
    sqlite3.SQLITE_IOERR: "a read or write failed; the disk may be full or disconnected",
    sqlite3.SQLITE_NOTADB: "not a cbir library",
    sqlite3.SQLITE_READONLY: "the library or its folder is read-only",
}


def connect(path: Path, *, create: bool = False) -> Connection:
    """Open `path`. SQLite itself falls back to reading where it may not write."""
    address = f"{path.as_uri()}?mode={'rwc' if create else 'rw'}"

    def open_file() -> sqlite3.Connection:
        return sqlite3.connect(
            address, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )

    engine = create_engine(
        "sqlite://", creator=open_file, poolclass=NullPool, isolation_level="AUTOCOMMIT"
    )
    with plain_errors(path):
        return engine.connect()


def driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


@contextmanager
def transaction(connection: Connection, path: Path, begin: str) -> Iterator[Connection]:
    """Commit all of the block, schema changes included, or none of it."""
    raw = driver(connection)
    with plain_errors(path):
        try:
            raw.execute(begin)
            yield connection
            raw.commit()
        finally:
            raw.rollback()


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        kind = ReadOnlyError if code == sqlite3.SQLITE_READONLY else LibraryError
        raise kind(f"{path}: {_CAUSES.get(code, cause)}") from error
