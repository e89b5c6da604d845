"""Move a file so that it is whole in at least one place at every moment, and replaces nothing."""

import errno
import filecmp
import os
import shutil
from contextlib import suppress

_PART = b".cbir-part"  # hidden, so that nothing indexes what a kill leaves


def move(source: bytes, target: bytes) -> None:
    """Raises `FileExistsError` if there is anything at `target`."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy(source, target)
        _finish_move(source, target)


def copy_new(source: bytes, target: bytes) -> None:
    """Make a copy appear whole, and only where there is nothing yet."""
    try:
        discard_part(target)
        shutil.copyfile(source, _part_beside(target))
        _rename(_part_beside(target), target, durable=False)
    finally:
        discard_part(target)


def holds_the_same(one: bytes, other: bytes) -> bool:
    """Whether each would outlive the other with its content, as after a move that was cut short."""
    if os.path.islink(one) or os.path.islink(other):
        return all(map(os.path.islink, (one, other))) and os.readlink(one) == os.readlink(other)
    filecmp.clear_cache()
    are_two = os.path.realpath(one) != os.path.realpath(other)
    return are_two and filecmp.cmp(one, other, shallow=False)


def write_whole(path: bytes, data: bytes, replace: bool = True) -> None:
    """Give a file this content, or else leave it as it was. It keeps its permissions."""
    part = _part_beside(path)
    try:
        discard_part(path)
        with open(part, "wb") as stream:
            stream.write(data)
        _sync(part)
        with suppress(OSError):  # it is new, or the file system has none
            shutil.copymode(path, part)
        (os.replace if replace else _rename)(part, path)
        _sync_folder_of(path)
    finally:
        discard_part(path)


def discard_part(beside: bytes) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(_part_beside(beside))


def _part_beside(path: bytes) -> bytes:
    return os.path.join(os.path.dirname(path), _PART)


def _rename(source: bytes, target: bytes, durable: bool = True) -> None:
    """`os.rename` would replace a file. A link never does, but not every file system has them."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError, NotImplementedError:
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target) from None
        os.rename(source, target)
        return
    if durable:
        _sync_folder_of(target)
    _finish_move(source, target)


def _finish_move(source: bytes, target: bytes) -> None:
    """Leave the file at `target` alone or, if `source` may not be removed, at `source` alone."""
    try:
        os.unlink(source)
    except PermissionError:
        os.unlink(target)
        raise


def _copy(source: bytes, target: bytes) -> None:
    discard_part(target)
    part = _part_beside(target)
    try:
        shutil.copyfile(source, part, follow_symlinks=False)
        if not os.path.islink(part):
            _sync(part)
        with suppress(OSError):  # FAT keeps no permissions, and refuses them
            shutil.copystat(source, part, follow_symlinks=False)
        if not holds_the_same(source, part):
            raise OSError(errno.EIO, "the copy does not match", target)
        _rename(part, target)
        _sync_folder_of(target)
    finally:
        discard_part(target)


def _sync(path: bytes, flags: int = os.O_RDWR) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_folder_of(path: bytes) -> None:
    with suppress(OSError):  # Windows and some shares cannot
        _sync(os.path.dirname(path), os.O_RDONLY)
