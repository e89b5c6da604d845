"""An open library file."""

import errno
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from sqlalchemy import Connection

from cbir.errors import DamagedError, LibraryError, ReadOnlyError
from cbir.store import schema, spaces
from cbir.store.connect import connect, driver, plain_errors, transaction
from cbir.store.create import create
from cbir.util import open_libraries
from cbir.util.progress import Progress, silent

_WRITE_CACHE_KIB = 48 * 1024  # holds a whole batch, so that readers wait only for its commit
_READ_CACHE_KIB = 1000  # full images pass through it, faster while it fits the processor's

_writes_allowed = ContextVar("writes_allowed", default=True)
writes_allowed = _writes_allowed.get


@contextmanager
def read_only() -> Iterator[None]:
    """Make every write in this block, by this thread or task, raise `ReadOnlyError`."""
    token = _writes_allowed.set(False)
    try:
        yield
    finally:
        _writes_allowed.reset(token)


class Database:
    """Hands out transactions, from any thread, one at a time.

    A library of an older format is read as it is, and upgraded by the first write.
    """

    _connection: Connection
    _driver: sqlite3.Connection
    _version: int
    _stamp: tuple[int, ...]
    """Changes whenever the file does. It is empty while the file is not open."""

    def __init__(self, path: Path, initialise: Callable[[Connection], None] | None = None) -> None:
        """Open `path`. Given `initialise`, create the library if there is none."""
        self.path = path
        self.pyramid = ""
        self.openings = 0
        """Rises whenever another program has changed the file, and so may have replaced it."""
        self._turn = threading.RLock()
        self._commits = 0
        self._closed = False
        self._opened = ExitStack()
        if initialise and self._absent():
            self._create(initialise)
        self._open()

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._opened.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Read one state of the library. Inside another transaction, this joins it."""
        with self._turn:
            self._follow_the_file()
            if self._driver.in_transaction:
                yield self._connection
            else:
                with transaction(self._connection, self.path, "BEGIN"):
                    yield self._connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        self.require_writable()
        with self._turn:
            self._follow_the_file()
            if self._version < schema.VERSION:
                from cbir.store import migrate

                migrate.upgrade(self.path)
                self._open()
            try:
                self._driver.execute(f"PRAGMA cache_size = -{_WRITE_CACHE_KIB}")
                with transaction(self._connection, self.path, "BEGIN IMMEDIATE"):
                    yield self._connection
                self._stamp = self._stamp_now()
            finally:
                self._commits += 1
                with suppress(Exception):  # whatever broke the transaction is the better report
                    self._driver.execute(f"PRAGMA cache_size = -{_READ_CACHE_KIB}")

    def require_writable(self) -> None:
        """Refuse, before any work is done for it, a write that `read_only` would refuse."""
        if not writes_allowed():
            raise ReadOnlyError(f"{self.path}: this request may not change the library")

    def revision(self) -> tuple[int, int, int]:
        """Return a value that changes with every commit, by any process. Call while reading."""
        (others,) = self._driver.execute("PRAGMA data_version").fetchone()
        return self.openings, others, self._commits

    def long_job(self, progress: Progress = silent) -> AbstractContextManager[None]:
        """Take turns with the other long jobs on this file, such as a second `cbir index`."""
        self.require_writable()
        return exclusive(self.path, progress)

    def _absent(self) -> bool:
        return not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size)

    def _create(self, initialise: Callable[[Connection], None]) -> None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.long_job():
                if self._absent():
                    create(self.path, initialise)
        except OSError as error:
            raise LibraryError(f"{self.path}: cannot create it: {error.strerror}") from error

    def _follow_the_file(self) -> None:
        """Open the file anew if another program has touched it.

        SQLite would go on reading a file that was moved away, and trusts its cache if a backup
        that was copied over the file happens to have the same count of commits.
        """
        if self._closed:
            raise LibraryError(f"{self.path}: the library has been closed")
        if not self._stamp or not (self._driver.in_transaction or self._stamp == self._stamp_now()):
            self._open()

    def _stamp_now(self) -> tuple[int, ...]:
        try:
            status = os.stat(self.path)
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _open(self) -> None:
        self._opened.close()
        self._stamp = ()
        if not self.path.is_file():
            cause = "not a cbir library" if self.path.exists() else "there is no library here"
            raise LibraryError(f"{self.path}: {cause}. `cbir index FOLDER` makes one.")
        stamp = self._stamp_now()
        with ExitStack() as opened, plain_errors(self.path):
            opened.enter_context(open_libraries.listed(self.path))
            self._connection = opened.enter_context(connect(self.path))
            self._driver = driver(self._connection)
            self._version = self._format_version()
            self._driver.execute("PRAGMA foreign_keys = ON")
            self._driver.execute(f"PRAGMA cache_size = -{_READ_CACHE_KIB}")
            if self._version < schema.VERSION:
                _stand_in_for_newer_tables(self._connection)
            self._check_pyramid()
            self._opened = opened.pop_all()
        self._stamp = stamp
        self.openings += 1

    def _check_pyramid(self) -> None:
        if (pixels := spaces.load(self._connection).get("pixels")) is None:
            raise DamagedError(f"{self.path}: the file is damaged; run `cbir check --repair`")
        self.pyramid = self.pyramid or pixels.recipe["pyramid"]
        if pixels.recipe["pyramid"] != self.pyramid:
            cause = "it was replaced by a library with another pyramid"
            raise LibraryError(f"{self.path}: {cause}. Open it again.")

    def _format_version(self) -> int:
        (owner,) = self._driver.execute("PRAGMA application_id").fetchone()
        (version,) = self._driver.execute("PRAGMA user_version").fetchone()
        if owner != schema.APPLICATION_ID:
            raise LibraryError(f"{self.path}: not a cbir library")
        if version > schema.VERSION:
            raise LibraryError(
                f"{self.path}: written by a newer cbir (format {version}; this one reads up to "
                f"{schema.VERSION}). Upgrade cbir to open it."
            )
        return int(version)


def _stand_in_for_newer_tables(connection: Connection) -> None:
    """Let today's statements read an older format. Temporary tables leave the file as it is."""
    present = set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())
    for name, table in schema.metadata.tables.items():
        if name not in present:
            connection.exec_driver_sql(f"CREATE TEMP TABLE {name} ({', '.join(table.c.keys())})")


@contextmanager
def exclusive(path: Path, progress: Progress, suffix: str = "lock") -> Iterator[None]:
    """Hold a lock in a file beside `path`, waiting for any process that has it."""
    from filelock import FileLock, Timeout

    marker = path.with_name(f"{path.name}-{suffix}")
    lock = FileLock(marker)
    with ExitStack() as held:
        while not lock.is_locked:
            try:
                held.enter_context(lock.acquire(timeout=0.2))
            except Timeout:
                progress("Waiting for another cbir command on this library", 0, None)
            except OSError as error:
                cause = f"cannot write beside it ({error.strerror}); is its folder read-only?"
                denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
                raise (ReadOnlyError if denied else LibraryError)(f"{path}: {cause}") from error
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()
