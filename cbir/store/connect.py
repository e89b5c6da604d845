"""Connections to SQLite, with explicit transactions and errors in plain words.

The file keeps SQLite's rollback journal, not WAL: that alone works on network mounts and in
read-only folders, and leaves one file at rest. Its price is that readers wait while a writer
commits, so every transaction is kept short.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePath
from typing import cast
from urllib.parse import quote

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from cbir.errors import DamagedError, LibraryError, ReadOnlyError
from cbir.util.paths import to_bytes

PAGE_BYTES = 16_384
BUSY_SECONDS = 120

_CAUSES = {
    sqlite3.SQLITE_BUSY: f"another program has kept it to itself for {BUSY_SECONDS} seconds",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check its permissions and its folder's",
    sqlite3.SQLITE_CORRUPT: "the file is damaged; run `cbir check --repair`",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and run the command again",
    sqlite3.SQLITE_IOERR: "a read or write failed; the disk may be full or disconnected",
    sqlite3.SQLITE_NOTADB: "not a cbir library. If it was one, run `cbir check --repair`",
    sqlite3.SQLITE_READONLY: "the library or its folder is read-only",
}
_KINDS = {
    sqlite3.SQLITE_CORRUPT: DamagedError,
    sqlite3.SQLITE_NOTADB: DamagedError,
    sqlite3.SQLITE_READONLY: ReadOnlyError,
}


def connect(path: Path, *, create: bool = False) -> Connection:
    """Open `path`. SQLite itself falls back to reading where it may not write."""
    with plain_errors(path):
        return _engine(f"{file_uri(path)}?mode={'rwc' if create else 'rw'}").connect()


def file_uri(path: PurePath) -> str:
    """Like `Path.as_uri`, but a network drive's server stays in the path: SQLite takes no host."""
    posix = path.as_posix()
    return f"file://{'' if posix.startswith('/') else '/'}{quote(to_bytes(posix), safe='/:')}"


@lru_cache(maxsize=64)  # an engine remembers the statements that it has compiled
def _engine(address: str) -> Engine:
    def open_file() -> sqlite3.Connection:
        connection = sqlite3.connect(
            address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        # On macOS, a plain fsync leaves a commit in the drive's cache. Elsewhere this does nothing.
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA secure_delete = ON")  # a forgotten photo leaves no trace
        return connection

    return create_engine(
        "sqlite://", creator=open_file, poolclass=NullPool, isolation_level="AUTOCOMMIT"
    )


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
        raise _KINDS.get(code, LibraryError)(f"{path}: {_CAUSES.get(code, cause)}") from error
