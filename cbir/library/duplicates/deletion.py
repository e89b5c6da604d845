"""Decide which copies can be deleted right now, all together, without losing anything.

Groups come from what the library remembers. Here everything is checked against the disk, and
a file is withheld on any doubt.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from cbir.imaging.kinds import RAW_SUFFIXES
from cbir.imaging.load import load_whole
from cbir.library.duplicates import extras
from cbir.library.duplicates.companions import Folders
from cbir.library.duplicates.keeper import Reason, is_fleeting
from cbir.library.duplicates.mounts import StayingFiles
from cbir.library.index.read import file_digest
from cbir.library.index.stamps import is_unchanged
from cbir.library.index.walk import holding_folder
from cbir.store.files import File
from cbir.util.paths import as_path, is_under
from cbir.util.places import in_other_library, in_trash, is_derivative
from cbir.util.progress import Progress

_BESIDE_RAW = frozenset({".jpg", ".jpeg", ".heic", ".hif"})


class Withheld(StrEnum):
    """Why a copy is not on the list."""

    CHANGED = "changed or gone since it was indexed"
    LAST = "no other copy is sure to stay"
    SAME_FILE = "may be a file that stays, under another name"
    LINKED = "the target of a link"
    AGAINST = "in the folder to compare against"
    OTHER_PROGRAM = "belongs to another program"
    UNREADABLE_FOLDER = "its folder cannot be read"
    SIDECAR = "has a sidecar or a Live Photo video"
    RAW = "a RAW file, or half of a RAW and JPEG pair"
    BETTER = "better than the keeper, though in a trash folder"
    NOT_PREFERRED = "better than the keeper, though not in a preferred folder"
    UNCONFIRMED = "unconfirmed, since an original could not be read"
    VIDEO = "holds a video that the keeper lacks"
    FRAMES = "holds frames or pages that the keeper lacks"
    UNDECODED = "could not be checked for frames or pages"


class Candidate(NamedTuple):
    """A copy in a group, and how it compares with the group's keeper."""

    file: File
    change: str
    passed_over: Reason | None
    """Why it is not the keeper, if it is the better picture."""
    confirmed: bool


class Candidates(NamedTuple):
    keeper: File
    reason: str
    copies: list[Candidate]


class Surplus(NamedTuple):
    """A file that can go, and the one that stays in its place."""

    keep: Path
    reason: str
    path: Path
    change: str
    size: int


@dataclass
class DeletionList:
    COLUMNS = Surplus._fields

    listed: list[Surplus] = field(default_factory=list)
    withheld: dict[Path, str] = field(default_factory=dict)
    """Every other copy, with the reason that it must stay."""
    records: dict[Path, File] = field(default_factory=dict, repr=False)
    """The listed files and their keepers, as they were when checked."""


def decide(
    groups: Sequence[Candidates], records: Sequence[File], against: bytes | None, progress: Progress
) -> DeletionList:
    """Divide the copies in `groups` into those that can go and those that must stay.

    `records` are all the library's files, grouped or not.
    """
    checker, decided = _Checker(records, against), DeletionList()
    allowed: dict[File, Surplus] = {}
    for done, group in enumerate(groups):
        progress("Checking the files", done, len(groups))
        survivor = _survivor(group)
        for copy in group.copies:
            file, path = copy.file, as_path(copy.file.path)
            if survivor is None or survivor is file:
                decided.withheld[path] = Withheld.LAST.value
            elif objection := checker.objection(copy, survivor):
                decided.withheld[path] = objection.value
            else:
                reason = group.reason if survivor is group.keeper else "stands in for the keeper"
                decided.records |= {path: file, as_path(survivor.path): survivor}
                allowed[file] = Surplus(
                    as_path(survivor.path), reason, path, copy.change, file.size
                )
    second_names = set(_second_names(allowed, records))
    for file, surplus in allowed.items():
        if file in second_names:
            decided.withheld[surplus.path] = Withheld.SAME_FILE.value
        else:
            decided.listed.append(surplus)
    return decided


def _survivor(group: Candidates) -> File | None:
    """Return the keeper or, failing that, a file with its bytes, that can be relied on to stay."""
    for file in (group.keeper, *(copy.file for copy in group.copies)):
        if (
            file.digest == group.keeper.digest
            and not any(map(is_fleeting, _names(file)))
            and not any(map(holding_folder, _names(file)))
            and is_intact(file)
        ):
            return file
    return None


def _second_names(going: Iterable[File], records: Sequence[File]) -> Iterator[File]:
    """Yield those of `going` whose deletion may take with it any file that is meant to stay."""
    going = set(going)
    digests = {file.digest for file in going}
    staying = StayingFiles()
    for file in records:
        if file.digest in digests and file not in going:
            with suppress(OSError):  # it is gone already
                staying.add(file.path, file.digest)
    for file in going:
        try:
            if staying.may_include(file.path, file.digest):
                yield file
        except OSError:
            yield file


class _Checker:
    def __init__(self, records: Sequence[File], against: bytes | None) -> None:
        self.linked = {os.path.realpath(file.path) for file in records if file.symlink}
        self.against = against
        self.folders = Folders()

    def objection(self, copy: Candidate, survivor: File) -> Withheld | None:
        """Return the first reason not to delete `copy`. Those that need it read come last."""
        file = copy.file
        if not is_unchanged(file):
            return Withheld.CHANGED
        if objection := self.of_place(file, survivor):
            return objection
        if objection := self.of_companions(file, survivor):
            return objection
        if copy.passed_over and any(map(in_trash, _names(file))):
            return Withheld.BETTER
        if copy.passed_over is Reason.PREFERRED:
            return Withheld.NOT_PREFERRED
        if not is_intact(file):
            return Withheld.CHANGED
        if file.digest == survivor.digest:
            return None
        return _of_content(file, survivor) or (None if copy.confirmed else Withheld.UNCONFIRMED)

    def of_place(self, file: File, survivor: File) -> Withheld | None:
        names = _names(file)
        try:
            if os.path.samefile(file.path, survivor.path):
                return Withheld.SAME_FILE
        except OSError:
            return Withheld.CHANGED
        if not self.linked.isdisjoint(names):
            return Withheld.LINKED
        if self.against and any(is_under(name, self.against) for name in names):
            return Withheld.AGAINST
        if any(in_other_library(name) or is_derivative(name) for name in names):
            return Withheld.OTHER_PROGRAM
        return None

    def of_companions(self, file: File, survivor: File) -> Withheld | None:
        folder = self.folders.around(file.path)
        if not folder.readable:
            return Withheld.UNREADABLE_FOLDER
        if folder.has_sidecar(file.path):
            return Withheld.SIDECAR
        identical = file.digest == survivor.digest
        if file.format == "RAW":
            # Nothing but the same bytes can stand in for a RAW file.
            if not identical or folder.has_sibling(file.path, _BESIDE_RAW):
                return Withheld.RAW
        elif not identical and folder.has_sibling(file.path, RAW_SUFFIXES):
            return Withheld.RAW
        return None


def _of_content(file: File, survivor: File) -> Withheld | None:
    try:
        load_whole(as_path(survivor.path))  # format 1 indexed some files that are only half there
        if extras.has_other_video(file, survivor):
            return Withheld.VIDEO
        if extras.has_other_frames(file, survivor):
            return Withheld.FRAMES
    except Exception:  # decoders raise every kind of exception on damaged files
        return Withheld.UNDECODED
    return None


def _names(file: File) -> set[bytes]:
    """Return the file's path, both as it was indexed and with its links followed."""
    return {file.path, os.path.realpath(file.path)}


def is_intact(file: File) -> bool:
    """Whether the file holds the bytes that were indexed. Its size and times do not prove that."""
    if not is_unchanged(file):
        return False
    try:
        with open(file.path, "rb") as stream:
            return file_digest(stream) == file.digest
    except OSError:
        return False
