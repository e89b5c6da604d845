"""Find the image files under some folders."""

import os
import stat
import unicodedata
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePath

from cbir.imaging.kinds import (
    HEADER_BYTES,
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    UNREAD_SUFFIXES,
    identify,
    raw_supported,
)
from cbir.library.index.stamps import Seen, see
from cbir.util.open_libraries import open_other
from cbir.util.paths import is_under, lineage
from cbir.util.places import is_derivative
from cbir.util.progress import Progress

_CLUTTER = frozenset({
    b"#recycle", b"#snapshot", b"$recycle.bin", b"@eadir", b"@recently-snapshot", b"@recycle",
    b"@__thumb", b"__macosx", b"lost+found", b"system volume information",
})  # fmt: skip
# Some sidecars are small JPEGs, so their content would not rule them out.
_SIDECARS = frozenset({
    b".aae", b".bak", b".cof", b".cop", b".cos", b".cot", b".db", b".dop", b".json", b".lrprev",
    b".pp3", b".thm", b".xmp", b".jpg_original", b".tmp", b".part", b".crdownload",
})  # fmt: skip
MANIFEST = b"cbir-moved.json"
"""It lists the files that `duplicates --move-to` put in its folder, which is never indexed."""
_IMAGES = frozenset(map(str.encode, IMAGE_SUFFIXES))
_RAW = frozenset(map(str.encode, RAW_SUFFIXES))
_UNREAD = frozenset(map(str.encode, UNREAD_SUFFIXES))


@dataclass
class Walk:
    files: dict[bytes, Seen] = field(default_factory=dict)
    unreadable: dict[bytes, str] = field(default_factory=dict)
    raw_skipped: set[bytes] = field(default_factory=set)
    unsupported: set[bytes] = field(default_factory=set)
    """Images of types that cbir does not read."""
    excluded: set[bytes] = field(default_factory=set)


class Excludes:
    """The user's globs, which match the end of a path."""

    def __init__(self, globs: Iterable[bytes]) -> None:
        self._globs = list(map(folded, globs))

    def match(self, path: bytes) -> bool:
        return any(PurePath(folded(path)).match(glob) for glob in self._globs)

    def hide(self, path: bytes, root: bytes) -> bool:
        """Whether a walk from `root` would pass over the file at `path`, or a folder above it."""
        steps = takewhile(lambda step: step != root, lineage(path))
        hidden = any(is_clutter(os.path.basename(step)) or self.match(step) for step in steps)
        return hidden or is_derivative(os.path.dirname(path)) or bool(holding_folder(path))


def folded(name: bytes) -> str:
    """Return a name without its case, and with its accents composed as a keyboard types them."""
    return unicodedata.normalize("NFC", name.decode(errors="surrogateescape")).lower()


def is_clutter(name: bytes) -> bool:
    return name.startswith(b".") or name.lower() in _CLUTTER


def holding_folder(path: bytes) -> bytes | None:
    """Return the folder of moved duplicates that `path` is in, or is, if any."""
    return next(
        (each for each in lineage(path) if os.path.isfile(os.path.join(each, MANIFEST))), None
    )


def walk(roots: Iterable[bytes], excludes: Excludes, progress: Progress) -> Walk:
    """Find the images at or under `roots`, which are folders or single files."""
    return _Walker(excludes, progress).run(roots)


class _Walker:
    def __init__(self, excludes: Excludes, progress: Progress) -> None:
        self.excludes = excludes
        self.progress = progress
        self.reads_raw = raw_supported()
        self.found = Walk()
        self.visited: set[object] = set()
        self.folders: deque[bytes] = deque()

    def run(self, roots: Iterable[bytes]) -> Walk:
        for root in roots:
            if os.path.isfile(root):
                self.examine(root, os.path.islink(root))
            else:
                self.folders.append(root)
        while self.folders:
            folder = self.folders.popleft()
            try:
                self.visit(folder)
            except OSError as error:
                self.found.unreadable[folder] = f"cannot read the folder: {error.strerror}"
            self.progress("Looking for images", len(self.found.files), None)
        return self.found

    def visit(self, folder: bytes) -> None:
        if is_derivative(folder):
            self.found.excluded.add(folder)
            return
        identity = see(folder, os.stat(folder)).inode or os.path.realpath(folder)
        if identity in self.visited:
            return
        self.visited.add(identity)
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        if any(entry.name == MANIFEST for entry in entries):
            self.found.excluded.add(folder)
            return
        subfolders = []
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if self.excludes.match(entry.path):
                self.found.excluded.add(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.path)
            else:
                self.examine(entry.path, entry.is_symlink())
        self.folders.extendleft(reversed(subfolders))

    def examine(self, path: bytes, symlink: bool) -> None:
        suffix = os.path.splitext(path)[1].lower()
        if suffix in _SIDECARS:
            return
        named_as_image = suffix in _IMAGES or suffix in _RAW
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                # Linked folders go last, so that real names win. A link upwards is a loop.
                if not is_under(os.path.realpath(os.path.dirname(path)), os.path.realpath(path)):
                    self.folders.append(path)
            elif not stat.S_ISREG(status.st_mode):
                return
            elif suffix in _RAW and not self.reads_raw:
                self.found.raw_skipped.add(path)
            elif named_as_image or _holds_an_image(path):
                self.found.files[path] = see(path, status, symlink)
            elif suffix in _UNREAD:
                self.found.unsupported.add(path)
        except OSError as error:
            if named_as_image:
                dangling = symlink and isinstance(error, FileNotFoundError)
                reason = "a link to a file that is not there" if dangling else error.strerror
                self.found.unreadable[path] = reason or str(error)


def _holds_an_image(path: bytes) -> bool:
    with open_other(path, buffering=0) as file:
        return identify(file.read(HEADER_BYTES)) is not None
