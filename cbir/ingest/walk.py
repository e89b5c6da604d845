"""Find the image files under some folders."""

import os
import stat
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from cbir.imaging.formats import HEADER_BYTES, IMAGE_SUFFIXES, RAW_SUFFIXES, identify, raw_supported
from cbir.paths import is_under
from cbir.progress import Progress
from cbir.store.files import File

_CLUTTER = frozenset({
    b"#recycle", b"#snapshot", b"$recycle.bin", b"@eadir", b"@recently-snapshot", b"@recycle",
    b"@__thumb", b"__macosx", b"lost+found", b"system volume information",
})  # fmt: skip
# Some sidecars are small JPEGs, so their content would not rule them out.
_SIDECARS = frozenset({
    b".aae", b".bak", b".cof", b".cop", b".cos", b".cot", b".db", b".dop", b".json", b".lrprev",
    b".pp3", b".thm", b".xmp", b".jpg_original", b".tmp", b".part", b".crdownload",
})  # fmt: skip
_IMAGES = frozenset(map(str.encode, IMAGE_SUFFIXES))
_RAW = frozenset(map(str.encode, RAW_SUFFIXES))


class Seen(NamedTuple):
    """A file as the walk found it."""

    path: bytes
    size: int
    stamp: str
    inode: str | None
    symlink: bool


def see(path: bytes, status: os.stat_result, symlink: bool = False) -> Seen:
    # The change time catches edits by tools that put the modification time back.
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    inode = f"{status.st_dev}:{status.st_ino}" if status.st_ino else None
    return Seen(path, status.st_size, stamp, inode, symlink)


def is_unchanged(file: File) -> bool:
    """Whether the file is on disk just as it was indexed."""
    try:
        return see(file.path, os.stat(file.path)).stamp == file.stamp
    except OSError:
        return False


def is_clutter(name: bytes) -> bool:
    return name.startswith(b".") or name.lower() in _CLUTTER


@dataclass
class Walk:
    files: dict[bytes, Seen] = field(default_factory=dict)
    unreadable: dict[bytes, str] = field(default_factory=dict)
    raw_skipped: set[bytes] = field(default_factory=set)
    excluded: set[bytes] = field(default_factory=set)


def walk(roots: Sequence[bytes], excludes: Sequence[bytes], progress: Progress) -> Walk:
    return _Walker(excludes, progress).run(roots)


class _Walker:
    def __init__(self, excludes: Sequence[bytes], progress: Progress) -> None:
        self.excludes = [os.fsdecode(glob).lower() for glob in excludes]
        self.progress = progress
        self.reads_raw = raw_supported()
        self.found = Walk()
        self.visited: set[object] = set()
        self.folders: deque[bytes] = deque()

    def run(self, roots: Sequence[bytes]) -> Walk:
        self.folders.extend(roots)
        while self.folders:
            folder = self.folders.popleft()
            try:
                self.visit(folder)
            except OSError as error:
                self.found.unreadable[folder] = f"cannot read the folder: {error.strerror}"
            self.progress("Looking for images", len(self.found.files), None)
        return self.found

    def visit(self, folder: bytes) -> None:
        identity = see(folder, os.stat(folder)).inode or os.path.realpath(folder)
        if identity in self.visited:
            return
        self.visited.add(identity)
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        subfolders = []
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if self.is_excluded(entry.path):
                self.found.excluded.add(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.path)
            else:
                self.examine(entry, folder)
        self.folders.extendleft(reversed(subfolders))

    def is_excluded(self, path: bytes) -> bool:
        return any(PurePath(os.fsdecode(path).lower()).match(glob) for glob in self.excludes)

    def examine(self, entry: os.DirEntry[bytes], folder: bytes) -> None:
        suffix = os.path.splitext(entry.name)[1].lower()
        if suffix in _SIDECARS:
            return
        named_as_image = suffix in _IMAGES or suffix in _RAW
        try:
            status = os.stat(entry.path)
            if stat.S_ISDIR(status.st_mode):
                # Linked folders go last, so that real names win. A link upwards is a loop.
                if not is_under(os.path.realpath(folder), os.path.realpath(entry.path)):
                    self.folders.append(entry.path)
            elif not stat.S_ISREG(status.st_mode):
                return
            elif suffix in _RAW and not self.reads_raw:
                self.found.raw_skipped.add(entry.path)
            elif named_as_image or _holds_an_image(entry.path):
                self.found.files[entry.path] = see(entry.path, status, entry.is_symlink())
        except OSError as error:
            if named_as_image:
                dangling = entry.is_symlink() and isinstance(error, FileNotFoundError)
                reason = "a link to a file that is not there" if dangling else error.strerror
                self.found.unreadable[entry.path] = reason or str(error)


def _holds_an_image(path: bytes) -> bool:
    with open(path, "rb", buffering=0) as file:
        return identify(file.read(HEADER_BYTES)) is not None
