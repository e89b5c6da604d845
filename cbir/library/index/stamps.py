"""Tell, without reading a file, whether it is as it was."""

import os
import sys
from typing import NamedTuple

from cbir.store.files import NO_LOADER, File


class Seen(NamedTuple):
    """A file as the walk found it."""

    path: bytes
    size: int
    stamp: str
    inode: str | None
    symlink: bool


def see(path: bytes, status: os.stat_result, symlink: bool = False) -> Seen:
    # The change time catches edits by tools that put the modification time back.
    changed = status.st_ctime_ns
    if sys.platform == "win32":
        from cbir.library.index.windows import change_time

        changed = change_time(path) or changed
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{changed}"
    inode = f"{status.st_dev}:{status.st_ino}" if status.st_ino else None
    return Seen(path, status.st_size, stamp, inode, symlink)


def look(path: bytes) -> Seen | None:
    """Return the file at `path`, unless it is absent or out of reach."""
    try:
        return see(path, os.stat(path), os.path.islink(path))
    except OSError:
        return None


def describes(record: File, seen: Seen) -> bool:
    """Whether `record` still says what the file holds."""
    return record.stamp == seen.stamp and record.loader != NO_LOADER


def is_unchanged(record: File) -> bool:
    """Whether the file is on disk just as it was indexed."""
    seen = look(record.path)
    return seen is not None and describes(record, seen)
