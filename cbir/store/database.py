"""An open library file."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection

from cbir.errors import LibraryError
from cbir.progress import Progress, silent
from cbir.store import schema
from cbir.store.connect import connect, driver, plain_errors, transaction
from cbir.store.create import create

_WRITE_CACHE_KIB = 48 * 1024  # holds a whole batch, so that readers wait only for its commit
_READ_CACHE_KIB = 1000  # full images pass through it, faster while it fits the processor's


class Database:
    """Hands out transactions, from any thread, one at a time."""

    def __init__(self, path: Path, furnish: Callable[[Connection], None] | None = None) -> None:
        """Open `path`. Given `furnish`, create the library if there is none."""
        self.path = path
        self._turn = threading.RLock()
        self._commits = 0
        if furnish and self._absent():
            self._create(furnish)
        if not path.is_file():
            cause = "not a cbir library" if path.exists() else "there is no library here"
            raise LibraryError(f"{path}: {cause}. `cbir index FOLDER` makes one.")
        self._connection = connect(path)
        self._driver = driver(self._connection)
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._turn:
            self._connection.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Read one state of the library. Inside another transaction, this joins it."""
        with self._turn:
            self._require_open()
            if self._driver.in_transaction:
                yield self._connection
            else:
                with transaction(self._connection, self.path, "BEGIN"):
                    yield self._connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn:
            self._require_open()
            try:
                self._driver.execute(f"PRAGMA cache_size = -{_WRITE_CACHE_KIB}")
                with transaction(self._connection, self.path, "BEGIN IMMEDIATE"):
                    yield self._connection
            finally:
                self._commits += 1
                with suppress(Exception):  # whatever broke the transaction is the better report
                    self._driver.execute(f"PRAGMA cache_size = -{_READ_CACHE_KIB}")

    def revision(self) -> tuple[int, int]:
        """Return a value that changes with every commit, by any process. Call while reading."""
        return self._driver.execute("PRAGMA data_version").fetchone()[0], self._commits

    def long_job(self, progress: Progress = silent) -> AbstractContextManager[None]:
        """Take turns with the other long jobs on this file, such as a second `cbir index`."""
        return exclusive(self.path, progress)

    def _absent(self) -> bool:
        return not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size)

    def _create(self, furnish: Callable[[Connection], None]) -> None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.long_job():
                if self._absent():
                    create(self.path, furnish)
        except OSError as error:
            raise LibraryError(f"{self.path}: cannot create it: {error.strerror}") from error

    def _bring_up_to_date(self) -> None:
        with plain_errors(self.path):
            (owner,) = self._driver.execute("PRAGMA application_id").fetchone()
            (version,) = self._driver.execute("PRAGMA user_version").fetchone()
            self._driver.execute("PRAGMA foreign_keys = ON")
            self._driver.execute(f"PRAGMA cache_size = -{_READ_CACHE_KIB}")
            self._driver.execute("PRAGMA secure_delete = ON")  # a forgotten photo leaves no trace
        if owner != schema.APPLICATION_ID:
            raise LibraryError(f"{self.path}: not a cbir library")
        if version > schema.VERSION:
            raise LibraryError(
                f"{self.path}: written by a newer cbir (format {version}; this one reads up to "
                f"{schema.VERSION}). Upgrade cbir to open it."
            )
        if version < schema.VERSION:
            from cbir.store import migrate

            migrate.upgrade(self.path)

    def _require_open(self) -> None:
        if self._connection.closed:
            raise LibraryError(f"{self.path}: the library has been closed")


@contextmanager
def exclusive(path: Path, progress: Progress) -> Iterator[None]:
    """Hold a lock in a file beside `path`, waiting for any process that has it."""
    from filelock import FileLock, Timeout

    marker = path.with_name(f"{path.name}-lock")
    lock = FileLock(marker)
    with ExitStack() as held:
        while not lock.is_locked:
            try:
                held.enter_context(lock.acquire(timeout=0.2))
            except Timeout:
                progress("Waiting for another cbir command on this library", 0, None)
            except OSError as error:
                cause = f"cannot write beside it ({error.strerror}); is its folder read-only?"
                raise LibraryError(f"{path}: {cause}") from error
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()
