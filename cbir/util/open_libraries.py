"""The library files that this process has open, which only SQLite may touch.

On POSIX systems, closing any descriptor of a file drops all the locks that the process holds on
it. So one look inside a library, to see if it is an image, could let two programs write at once.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_identities: list[tuple[int, int]] = []


@contextmanager
def listed(path: Path) -> Iterator[None]:
    """Keep `open_other` away from the file at `path`, under any of its names."""
    _identities.append(identity := _identity(path))
    try:
        yield
    finally:
        _identities.remove(identity)


def open_other(path: str | bytes | os.PathLike[str], buffering: int = -1) -> BinaryIO:
    """Open a user's file for reading, unless it is an open library."""
    _, inode = identity = _identity(path)
    if inode and identity in _identities:
        raise OSError(errno.EBUSY, "it is the library itself", path)
    return open(path, "rb", buffering)


def _identity(path: str | bytes | os.PathLike[str]) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino
