"""Let long jobs on one library take turns, across processes."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cbir.errors import LibraryError, ReadOnlyError
from cbir.util.progress import Notice, Progress

_WAITING = Notice("Waiting for another cbir command on this library")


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
                progress(_WAITING, 0, None)
            except OSError as error:
                cause = f"cannot write beside it ({error.strerror}); is its folder read-only?"
                denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
                raise (ReadOnlyError if denied else LibraryError)(f"{path}: {cause}") from error
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()
