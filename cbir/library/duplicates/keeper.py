"""Which of two copies is the one to keep, and why."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from cbir.errors import ImageError
from cbir.library.duplicates.changes import is_resized, resolution
from cbir.library.duplicates.companions import Folders
from cbir.library.duplicates.extras import has_video
from cbir.library.duplicates.originals import capture_of
from cbir.matching.copy_pair import CopyPair
from cbir.store.files import File
from cbir.util.paths import as_path, is_within
from cbir.util.places import in_other_library, in_trash, is_derivative


class Reason(StrEnum):
    """What can decide for a keeper, in the order in which it is asked."""

    ALREADY_THERE = "already there"
    NOT_IN_TRASH = "not in a trash folder"
    NOT_A_PREVIEW = "not a preview"
    CHOSEN = "your choice"
    PREFERRED = "in a preferred folder"
    UNCROPPED = "uncropped"
    NO_WATERMARK = "no watermark"
    IN_COLOUR = "in colour"
    NO_BORDER = "no border"
    MORE_DETAIL = "the real detail"
    MORE_PIXELS = "more pixels"
    MOTION = "a motion photo"
    FIRST_GENERATION = "the first generation"
    CAMERA_METADATA = "camera metadata"
    MORE_METADATA = "more metadata"
    ORIGINAL_FORMAT = "the original format"
    LESS_COMPRESSED = "less compressed"
    NOT_A_LINK = "not a link"
    IN_LIBRARY = "in another program's library"
    HAS_SIDECAR = "has a sidecar"
    ORIGINAL_NAME = "the original name"
    OLDER = "older"
    SHORTER_PATH = "the shorter path"
    FIRST_BY_NAME = "first by name"


class Verdict(NamedTuple):
    first_wins: bool
    reason: Reason
    """Why the winner wins, whichever it is."""


_VIRTUES = {
    "cropped": Reason.UNCROPPED,
    "watermarked": Reason.NO_WATERMARK,
    "greyscale": Reason.IN_COLOUR,
    "bordered": Reason.NO_BORDER,
}
# What cameras and scanners write comes before what programs export.
_FORMATS = ["RAW", "HEIF", "TIFF", "JPEG", "PNG", "poor JPEG", "JXL", "AVIF", "WEBP", "BMP", "GIF"]
# A JPEG below this quality is taken for an export, and loses to a PNG. Higher would make more
# originals lose to their own conversions.
_POOR_QUALITY = 70
_NAMED_AS_COPY = re.compile(rb"(?i)(copy( \d+)?|\(\d+\))\.\w+$|/copy of [^/]*$")
_PIXEL_DIGEST_BYTES = 32  # the start of a picture's digest covers its stored pixels alone


class Wishes(NamedTuple):
    chosen: Mapping[int | None, int] = {}
    """The files that the user chose to keep. The greater number is the later choice."""
    preferred: Sequence[Sequence[bytes]] = ()
    """Folders for keepers, best first, each in all its spellings."""

    def ranks(self, file: File) -> dict[Reason, Any]:
        inside = [is_within(file.path, folder) for folder in self.preferred]
        return {
            Reason.CHOSEN: -self.chosen.get(file.id, 0),
            Reason.PREFERRED: [*inside, True].index(True),
        }


class Judge:
    """Compares copies. `digests` are those of the pictures that it will be shown."""

    def __init__(self, digests: Mapping[int, bytes], wishes: Wishes | None = None) -> None:
        self.wishes = wishes or Wishes()
        self._digests = digests
        self._folders = Folders()
        self._has_video, self._has_camera_data = cache(has_video), cache(_has_camera_data)
        self._place = cache(lambda file: _transience(file) | self.wishes.ranks(file))

    def standing(self, file: File) -> tuple[Any, ...]:
        """Order files, best first, by what can be known without comparing them."""
        return (
            *self._place(file).values(),
            -file.width * file.height,
            _format_rank(file),
            -_quality(file),
            file.symlink,
            *_seniority(file).values(),
        )

    def verdict(self, first: File, second: File, pair: CopyPair | None) -> Verdict:
        """Say which file to keep, by the first `Reason` that tells them apart."""
        return (
            _lower_wins(self._place(first), self._place(second))
            or self.on_quality(first, second, pair)
            or _lower_wins(self._attachment(first), self._attachment(second))
            or _lower_wins(_seniority(first), _seniority(second))
            or Verdict(True, Reason.FIRST_BY_NAME)
        )

    def on_quality(self, first: File, second: File, pair: CopyPair | None) -> Verdict | None:
        """Say which is the better picture, wherever they lie; None if they are equals."""
        if pair is None or first.digest == second.digest:
            return None
        first_flaws, second_flaws = pair.reversed().flaws(), pair.flaws()
        for flaw, virtue in _VIRTUES.items():
            if pair.copy and (flaw in first_flaws) != (flaw in second_flaws):
                return Verdict(flaw in second_flaws, virtue)
        if pair.first.coarser != pair.second.coarser:
            return Verdict(pair.second.coarser, Reason.MORE_DETAIL)
        if is_resized(pair, first, second):
            return Verdict(resolution(pair, first, second) < 1, Reason.MORE_PIXELS)
        if self._has_video(first) != self._has_video(second):
            return Verdict(self._has_video(first), Reason.MOTION)
        if "RAW" in (first.format, second.format) and first.format != second.format:
            return Verdict(first.format == "RAW", Reason.ORIGINAL_FORMAT)
        if pair.first.derived != pair.second.derived:
            return Verdict(pair.second.derived, Reason.FIRST_GENERATION)
        if self._has_camera_data(first) != self._has_camera_data(second):
            return Verdict(self._has_camera_data(first), Reason.CAMERA_METADATA)
        is_one_jpeg = first.picture_id == second.picture_id and first.format == "JPEG"
        if is_one_jpeg and first.size != second.size:
            return Verdict(first.size > second.size, Reason.MORE_METADATA)
        if first.format != second.format:
            # Lossless pixels that equal a JPEG's were made from it.
            if "JPEG" in (first.format, second.format) and self.same_pixels(first, second):
                return Verdict(first.format == "JPEG", Reason.ORIGINAL_FORMAT)
            if _format_rank(first) != _format_rank(second):
                return Verdict(_format_rank(first) < _format_rank(second), Reason.ORIGINAL_FORMAT)
        # An editor saves at whatever quality it likes, so after an edit that tells nothing.
        if first.quality != second.quality and not pair.edits():
            return Verdict(_quality(first) > _quality(second), Reason.LESS_COMPRESSED)
        return None

    def same_pixels(self, first: File, second: File) -> bool:
        """Whether the stored pixels are equal, as they may be for two different pictures."""
        if first.picture_id == second.picture_id:
            return True
        one, other = self._digests.get(first.picture_id), self._digests.get(second.picture_id)
        if not one or not other:
            return False
        return one[:_PIXEL_DIGEST_BYTES] == other[:_PIXEL_DIGEST_BYTES]

    def _attachment(self, file: File) -> dict[Reason, Any]:
        """Rank a file lower, and so better, if it could not be deleted anyway."""
        return {
            Reason.NOT_A_LINK: file.symlink,
            Reason.IN_LIBRARY: not in_other_library(file.path),
            Reason.HAS_SIDECAR: not self._folders.around(file.path).has_sidecar(file.path),
        }


def is_fleeting(path: bytes) -> bool:
    """Whether the file lies where it may be cleared away at any time."""
    return in_trash(path) or is_derivative(path)


def _has_camera_data(file: File) -> bool:
    with suppress(ImageError):  # it is offline
        capture = capture_of(as_path(file.path))
        return bool(capture.camera or capture.taken)
    return False


def _transience(file: File) -> dict[Reason, Any]:
    """Rank a file by how likely it is to be cleared away. Lower is better."""
    return {
        Reason.NOT_IN_TRASH: in_trash(file.path),
        Reason.NOT_A_PREVIEW: is_derivative(file.path),
    }


def _seniority(file: File) -> dict[Reason, Any]:
    """Rank a file by the signs that it came first. Lower is better."""
    return {
        Reason.ORIGINAL_NAME: bool(_NAMED_AS_COPY.search(file.path)),
        Reason.OLDER: file.modified,
        Reason.SHORTER_PATH: len(file.path),
        Reason.FIRST_BY_NAME: file.path,
    }


def _lower_wins(first: dict[Reason, Any], second: dict[Reason, Any]) -> Verdict | None:
    for reason in first:
        if first[reason] != second[reason]:
            return Verdict(first[reason] < second[reason], reason)
    return None


def _quality(file: File) -> int:
    """Return a JPEG's quality. A file that states none counts as the best."""
    return file.quality or 100


def _format_rank(file: File) -> int:
    poor = file.format == "JPEG" and _quality(file) < _POOR_QUALITY
    name = "poor JPEG" if poor else file.format
    return _FORMATS.index(name) if name in _FORMATS else len(_FORMATS)
