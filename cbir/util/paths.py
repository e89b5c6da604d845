"""Paths are bytes inside cbir, because not every file name is text."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from cbir.errors import ArgumentError

PathLike = str | os.PathLike[str]
_FEW_PLACES = 8  # about a path's depth: beyond it, climbing the path takes fewer steps


def to_bytes(text: PathLike) -> bytes:
    """Like `os.fsencode`, but a bare ASCII locale is taken to mean UTF-8."""
    if not isinstance(text, str | os.PathLike):
        many = " Pass several one by one, as in `*paths`." if isinstance(text, Iterable) else ""
        raise ArgumentError(f"a path must be a str or a Path, not a {type(text).__name__}.{many}")
    encoding = sys.getfilesystemencoding().replace("ascii", "utf-8")
    return os.fspath(text).encode(encoding, sys.getfilesystemencodeerrors())


def real(path: PathLike) -> bytes:
    """Return the absolute path, with `~` and links resolved."""
    return os.path.realpath(os.path.expanduser(to_bytes(path)))


def as_path(path: bytes) -> Path:
    return Path(os.fsdecode(path))


def is_absent(path: Path) -> bool:
    """Unlike `Path.exists`, raise if it cannot be told, as in a folder that may not be read."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return True
    return False


def require_folder(path: bytes) -> None:
    if not os.path.isdir(path):
        cause = "not a folder" if os.path.exists(path) else "there is no such folder"
        raise ArgumentError(f"{as_path(path)}: {cause}")


def is_under(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(os.path.join(folder, b""))


def lineage(path: bytes) -> Iterator[bytes]:
    """Yield `path` and each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: bytes, places: Collection[bytes]) -> bool:
    """Whether `path` is, or is under, any of `places`. Many of them should come as a set."""
    if len(places) <= _FEW_PLACES:
        return any(is_under(path, place) for place in places)
    return any(step in places for step in lineage(path))


def stem(path: bytes) -> bytes:
    return os.path.splitext(os.path.basename(path))[0]


def outermost(folders: Iterable[bytes]) -> list[bytes]:
    """Drop each folder that lies inside another."""
    kept: list[bytes] = []
    for folder in sorted(set(folders), key=lambda folder: folder.split(os.sep.encode())):
        if not (kept and is_under(folder, kept[-1])):
            kept.append(folder)
    return kept


def spellings(path: PathLike) -> list[bytes]:
    """Return the names under which `index` may have recorded `path`, likeliest first.

    A folder given to `index` is resolved, but links found inside it keep their names.
    """
    typed = os.path.abspath(os.path.expanduser(to_bytes(path)))
    folder, name = os.path.split(typed)
    in_real_folder = os.path.join(os.path.realpath(folder), name)
    return list(dict.fromkeys((typed, in_real_folder, os.path.realpath(typed))))
