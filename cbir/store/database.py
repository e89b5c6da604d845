"""An open library file."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from sqlalchemy import Connection

from cbir.errors import DamagedError, LibraryError, ReadOnlyError
from cbir.store import schema, spaces
from cbir.store.connect import connect, driver, plain_errors, transaction
from cbir.store.create import create
from cbir.store.locks import exclusive
from cbir.util import open_libraries
from cbir.util.paths import is_absent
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
    """Hands out transactions. Each thread in one has a connection to itself, so readers overlap.

    A library of an older format is read as it is, and upgraded by the first write.
    """

    def __init__(self, path: Path, initialise: Callable[[Connection], None] | None = None) -> None:
        """Open `path`. Given `initialise`, create the library if there is none."""
        self.path = path
        self.pyramid = ""
        self.openings = 0
        """Rises whenever another program has changed the file, and so may have replaced it."""
        self._stamp: tuple[int, ...] = ()
        self._revisions = count(1)
        self._revision = 0
        self._idle: list[_Session] = []
        self._in_use = threading.local()
        self._pool_lock = threading.Lock()
        self._one_writer = threading.Lock()
        self._closed = False
        if initialise and self._absent():
            self._create(initialise)
        self._check_in(self._check_out())

    def close(self) -> None:
        with self._pool_lock:
            self._closed = True
            self._close_idle()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Read one state of the library. Inside another transaction, this joins it."""
        if session := getattr(self._in_use, "session", None):
            yield session.connection
            return
        session = self._check_out()
        try:
            with transaction(session.connection, self.path, "BEGIN"):
                yield session.connection
        finally:
            self._check_in(session)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        self.require_writable()
        assert not getattr(self._in_use, "session", None), "it would wait for its own transaction"
        with self._one_writer:
            session = self._check_out_upgraded()
            try:
                session.set_cache(_WRITE_CACHE_KIB)
                with transaction(session.connection, self.path, "BEGIN IMMEDIATE"):
                    yield session.connection
                self._stamp = _stamp_of(self.path)
            finally:
                self._revision = next(self._revisions)
                session.data_version = None  # it counts only the commits of other connections
                with suppress(Exception):  # whatever broke the transaction is the better report
                    session.set_cache(_READ_CACHE_KIB)
                self._check_in(session)

    def require_writable(self) -> None:
        """Refuse, before any work is done for it, a write that `read_only` would refuse."""
        if not writes_allowed():
            raise ReadOnlyError(f"{self.path}: this request may not change the library")

    def revision(self) -> int:
        """Return a number that rises after every commit, by any process. Call while reading.

        No commit can happen while anyone reads, so all who are reading see the same state.
        """
        session: _Session = self._in_use.session
        (data_version,) = session.driver.execute("PRAGMA data_version").fetchone()
        if data_version != session.data_version:
            session.data_version, self._revision = data_version, next(self._revisions)
        return self._revision

    def long_job(self, progress: Progress = silent) -> AbstractContextManager[None]:
        """Take turns with the other long jobs on this file, such as a second `cbir index`."""
        self.require_writable()
        return exclusive(self.path, progress)

    def _absent(self) -> bool:
        return is_absent(self.path) or (self.path.is_file() and not self.path.stat().st_size)

    def _create(self, initialise: Callable[[Connection], None]) -> None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.long_job():
                if self._absent():
                    create(self.path, initialise)
        except OSError as error:
            raise LibraryError(f"{self.path}: cannot create it: {error.strerror}") from error

    def _check_out(self) -> _Session:
        """Take a connection for this thread: a new one, if another program has touched the file.

        SQLite would go on reading a file that was moved away, and trusts its cache if a backup
        that was copied over the file happens to have the same count of commits.
        """
        with self._pool_lock:
            if self._closed:
                raise LibraryError(f"{self.path}: the library has been closed")
            if (stamp := _stamp_of(self.path)) != self._stamp:
                self._close_idle()
                self._stamp, self.openings = stamp, self.openings + 1
            session, opening = self._idle.pop() if self._idle else None, self.openings
        self._in_use.session = session = session or self._open(opening)
        return session

    def _check_out_upgraded(self) -> _Session:
        session = self._check_out()
        if session.version == schema.VERSION:
            return session
        from cbir.store import migrate

        self._check_in(session)
        migrate.upgrade(self.path)
        self._stamp = ()  # so that no connection goes on with its temporary tables
        return self._check_out()

    def _check_in(self, session: _Session) -> None:
        self._in_use.session = None
        with self._pool_lock:
            if self._closed or session.opening != self.openings:
                session.close()
            else:
                self._idle.append(session)

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _open(self, opening: int) -> _Session:
        session = _Session(self.path, opening)
        self.pyramid = self.pyramid or session.pyramid
        if session.pyramid != self.pyramid:
            session.close()
            cause = "it was replaced by a library with another pyramid"
            raise LibraryError(f"{self.path}: {cause}. Open it again.")
        return session


class _Session:
    """One connection to a file that has proved to be a library."""

    def __init__(self, path: Path, opening: int) -> None:
        if not path.is_file():
            cause = "there is no library here" if is_absent(path) else "not a cbir library"
            raise LibraryError(f"{path}: {cause}. `cbir index FOLDER` makes one.")
        self.opening = opening
        self.data_version: int | None = None
        with ExitStack() as opened, plain_errors(path):
            opened.enter_context(open_libraries.listed(path))
            self.connection = opened.enter_context(connect(path))
            self.driver = driver(self.connection)
            self.version = self._format_version(path)
            self.driver.execute("PRAGMA foreign_keys = ON")
            self.set_cache(_READ_CACHE_KIB)
            if self.version < schema.VERSION:
                _stand_in_for_newer_tables(self.connection)
            if not (recipe := spaces.of_pixels(self.connection)):
                raise DamagedError(f"{path}: the file is damaged; run `cbir check --repair`")
            self.pyramid = recipe.pyramid
            self.close = opened.pop_all().close

    def set_cache(self, kib: int) -> None:
        self.driver.execute(f"PRAGMA cache_size = -{kib}")

    def _format_version(self, path: Path) -> int:
        (owner,) = self.driver.execute("PRAGMA application_id").fetchone()
        (version,) = self.driver.execute("PRAGMA user_version").fetchone()
        if owner != schema.APPLICATION_ID:
            raise LibraryError(f"{path}: not a cbir library")
        if version > schema.VERSION:
            raise LibraryError(
                f"{path}: written by a newer cbir (format {version}; this one reads up to "
                f"{schema.VERSION}). Upgrade cbir to open it."
            )
        return int(version)


def _stamp_of(path: Path) -> tuple[int, ...]:
    """Return something that changes whenever the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _stand_in_for_newer_tables(connection: Connection) -> None:
    """Let today's statements read an older format. What is temporary leaves the file as it is."""
    run = connection.exec_driver_sql
    for name, table in schema.metadata.tables.items():
        present = {row.name for row in run(f"PRAGMA main.table_info({name})")}
        columns = [c.name if c.name in present else f"NULL AS {c.name}" for c in table.c]
        if not present:
            run(f"CREATE TEMP VIEW {name} AS SELECT {', '.join(columns)} WHERE FALSE")
        elif len(present) < len(columns):
            run(f"CREATE TEMP VIEW {name} AS SELECT {', '.join(columns)} FROM main.{name}")
