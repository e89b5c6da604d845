"""The files that belong with a photo: sidecars, a Live Photo's video, the other half of a pair."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from cbir.imaging.kinds import IMAGE_SUFFIXES, RAW_SUFFIXES

_PHOTO_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES
# Where Capture One, Nikon, gThumb and Picasa keep what belongs to the photos of a folder.
_SIDECAR_FOLDER = re.compile(r"captureone|settings\d+|nksc_param|\.comments|\.picasaoriginals")
# From a sidecar's name to that of its photo, where one is not simply the start of the other.
_RENAMINGS = (
    (re.compile(r"(img_)o(\d.*)\.aae|(.+)o\.aae"), r"\1\2\3"),  # IMG_O1234.AAE, IMG_1234O.AAE
    (re.compile(r"(img_)o?(\d.*)\.(?:aae|mov)"), r"\1e\2"),  # they serve the edited IMG_E1234 too
    (re.compile(r"(.+)_hevc\.mov"), r"\1"),  # a Live Photo's video, as iCloud names it
    (re.compile(r"(.+)_\d\d+(\.\w+)\.xmp"), r"\1\2"),  # darktable's versions: a_01.jpg.xmp
    # Takeout numbers the photo a(1).jpg, and its sidecar a.jpg.supplemental-metadata(1).json.
    (re.compile(r"(.+?)(\.\w{3,4})(?:\.[a-z-]*)?(\(\d+\))\.json"), r"\1\3\2"),
)
_JSON_NAME = re.compile(r"(.+?)(?:\(\d+\))?\.json")
# Takeout cuts a sidecar's name to 46 characters before ".json". This leaves a margin.
_SHORTEST_CUT_BYTES = 43


class Folder:
    """One listing of a folder, arranged so that a question about a photo is a look-up."""

    def __init__(self, path: bytes) -> None:
        self.readable = True
        self._names: set[str] = set()
        self._sidecars: dict[str, set[str]] = defaultdict(set)  # by the name of their photo
        self._cut_owners: set[str] = set()  # starts of photos' names, as Takeout cut them
        try:
            self._list(path)
        except OSError:
            self.readable = False

    def has_sidecar(self, path: bytes) -> bool:
        """Whether some file that is no photo is named after this one."""
        name = comparable_name(path)
        for owner in (name, os.path.splitext(name)[0]):
            # A photo with an unusual suffix looks like a sidecar, but is not its own.
            if any(sidecar != name for sidecar in self._sidecars.get(owner, ())):
                return True
        return any(name[:end] in self._cut_owners for end in range(len(name)))

    def has_sibling(self, path: bytes, suffixes: frozenset[str]) -> bool:
        """Whether a file has the same name as this one, but for one of `suffixes`."""
        stem = os.path.splitext(comparable_name(path))[0]
        return any(stem + suffix in self._names for suffix in suffixes)

    def _list(self, folder: bytes, only_sidecars: bool = False) -> None:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = comparable_name(entry.name)
                if entry.is_dir():
                    if _SIDECAR_FOLDER.fullmatch(name) and not entry.is_symlink():
                        self._list(entry.path, only_sidecars=True)
                elif os.path.splitext(name)[1] not in _PHOTO_SUFFIXES:
                    self._note_sidecar(name)
                elif only_sidecars:
                    self._sidecars[name].add(os.fsdecode(entry.path))
                else:
                    self._names.add(name)

    def _note_sidecar(self, name: str) -> None:
        for owner in _possible_owners(name):
            self._sidecars[owner].add(name)
        json = _JSON_NAME.fullmatch(name)
        if json and len(json[1].encode()) >= _SHORTEST_CUT_BYTES:
            self._cut_owners.add(json[1])


class Folders:
    """Lists each folder once. The listings go stale, so make a new one for each task."""

    def __init__(self) -> None:
        self._listing = cache(Folder)

    def around(self, path: bytes) -> Folder:
        return self._listing(os.path.dirname(path))


def comparable_name(path: bytes) -> str:
    """Return the file's name, in a form that ignores case and how accents are composed."""
    return unicodedata.normalize("NFC", os.path.basename(path).decode(errors="replace")).lower()


def _possible_owners(sidecar: str) -> Iterator[str]:
    """Yield the names, with or without a suffix, of the photos that a file may belong to."""
    name, suffix = os.path.splitext(sidecar)
    if suffix:
        yield name
        yield sidecar  # the video PXL_1.MP belongs to PXL_1.MP.jpg
    # The photo's whole name may be followed by several suffixes: a.jpg.out.pp3.
    while suffix:
        shorter, suffix = os.path.splitext(name)
        if suffix in _PHOTO_SUFFIXES:
            yield name
        name = shorter
    for pattern, owner in _RENAMINGS:
        if match := pattern.fullmatch(sidecar):
            yield match.expand(owner)
