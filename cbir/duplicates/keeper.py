"""Which of two copies is the one to keep, and why."""

import re
from typing import Any

from cbir.duplicates.link import Link, resolution
from cbir.store.files import File

_VIRTUES = {
    "cropped": "uncropped",
    "watermarked": "no watermark",
    "greyscale": "in colour",
    "bordered": "no border",
}
# What cameras and scanners write comes before what programs export.
_FORMATS = ["RAW", "HEIF", "TIFF", "JPEG", "PNG", "poor JPEG", "AVIF", "WEBP", "BMP", "GIF"]
_POOR_QUALITY = 70
_NAMED_AS_COPY = re.compile(rb"(?i)(copy( \d+)?|\(\d+\))\.\w+$|/copy of [^/]*$")


def standing(file: File) -> tuple[Any, ...]:
    """Order files, best first, by what can be known without comparing them."""
    return -file.width * file.height, _format_rank(file), -(file.quality or 100), *seniority(file)


def seniority(file: File) -> tuple[Any, ...]:
    return (
        file.symlink,
        bool(_NAMED_AS_COPY.search(file.path)),
        file.modified,
        len(file.path),
        file.path,
    )


def judge(first: File, second: File, link: Link | None) -> tuple[bool, str]:
    """Return whether the first is the better one, and the reason that the better one is."""
    if link and first.digest != second.digest:
        mine, theirs = link.reversed().flaws(), link.flaws()
        for flaw, virtue in _VIRTUES.items():
            if link.copy and (flaw in mine) != (flaw in theirs):
                return flaw in theirs, virtue
        if not 0.93 < (ratio := resolution(link, first, second)) < 1.07:
            return ratio < 1, "more pixels"
        if first.format != second.format:
            # Lossless pixels that equal a JPEG's were made from it.
            if first.picture_id == second.picture_id and "JPEG" in (first.format, second.format):
                return first.format == "JPEG", "the original format"
            return _format_rank(first) < _format_rank(second), "the original format"
        # An editor saves at whatever quality it likes, so after an edit that tells nothing.
        if first.quality != second.quality and not link.edits():
            return (first.quality or 100) > (second.quality or 100), "less compressed"
    reasons = ("not a link", "the original name", "older", "the shorter path", "first by name")
    ranks = zip(seniority(first), seniority(second), reasons, strict=True)
    return next((a < b, reason) for a, b, reason in ranks if a != b)


def _format_rank(file: File) -> int:
    poor = file.format == "JPEG" and (file.quality or 100) < _POOR_QUALITY
    return _FORMATS.index("poor JPEG" if poor else file.format)
