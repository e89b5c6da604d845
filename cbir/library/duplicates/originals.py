"""Confirm a copy pair on the originals, which hold what the stored images are too small to show."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from cbir.errors import ImageError
from cbir.imaging.capture import Capture, read_capture
from cbir.imaging.load import blamed_on, load_whole, opened
from cbir.imaging.native import load_native
from cbir.imaging.types import Size
from cbir.library.duplicates import extras, previews
from cbir.library.index.stamps import is_unchanged
from cbir.matching.copy_pair import CopyPair
from cbir.matching.differences import Difference, difference, shared_grain
from cbir.matching.lineage import lineage
from cbir.matching.overlay import Map, Original, overlay
from cbir.store.files import File
from cbir.util.paths import as_path

# Brightness times this is a stop and a quarter: more than most edits, and less than most brackets.
_MOST_BRIGHTENED = 1.45
_SUSPECT_BRIGHTENING = 1.27  # or a stop, with some highlights clipped
_NEARLY_STORED = 2  # times the stored pixels; a change to so small a picture shows in those too
_LEAST_SHARED_GRAIN = 0.25  # more tells more frames apart, and loses more resampled copies
_LEAST_QUALITY_FOR_GRAIN = 80  # a poorer JPEG has a grain of its own


class Look(NamedTuple):
    """A pair to be confirmed, and the files of each picture."""

    pair: CopyPair
    firsts: Sequence[File]
    seconds: Sequence[File]


def confirm_each(looks: Sequence[Look], stored: Size) -> list[CopyPair]:
    """Return each pair as its originals show it, or as it was if they cannot be read."""
    pairs = []
    for pair, *files in looks:
        first, second = (next(filter(is_unchanged, each), None) for each in files)
        with suppress(ImageError):
            pair = _confirmed(pair, first, second, stored) if first and second else pair
        pairs.append(pair)
    return pairs


def original_of(file: File) -> Original:
    return Original(Size(file.width, file.height), partial(load_whole, as_path(file.path)))


def capture_of(image: object) -> Capture:
    with opened(image) as (stream, name):
        return read_capture(stream, name)


def compare_closely(
    pair: CopyPair, first: Original, second: Original, by_grain: bool = False
) -> tuple[CopyPair, Map]:
    """Return the pair as these pixels show it, and its exact alignment."""
    both = overlay(first, second, pair)
    found = difference(both)
    differ = found is Difference.CONTENT
    if by_grain and both.smaller is None and not differ:
        is_doubtful = found is not Difference.NONE or _brightening(pair) > _SUSPECT_BRIGHTENING
        differ = shared_grain(both) < _LEAST_SHARED_GRAIN * (2 if is_doubtful else 1)
    pair = pair._replace(
        first=pair.first._replace(marked=found is Difference.FIRST_MARKED),
        second=pair.second._replace(marked=found is Difference.SECOND_MARKED),
    )
    return pair._replace(copy=not differ, confirmed=True), both.to_first


def _confirmed(pair: CopyPair, first: File, second: File, stored: Size) -> CopyPair:
    paths = as_path(first.path), as_path(second.path)
    one, other = map(capture_of, paths)
    one_moment = bool(one.taken) and one == other
    bracketed = _brightening(pair) > _MOST_BRIGHTENED and not one_moment
    with blamed_on(str(paths[0])):
        if one.is_another_exposure(other) or bracketed or extras.differ_in_pages(first, second):
            return pair._replace(copy=False, confirmed=True)
    if previews.may_mislead(first, second, stored):
        return pair._replace(copy=False, confirmed=True)
    pair, has_raw = pair._replace(confirmed=True), "RAW" in (first.format, second.format)
    if has_raw and one_moment:
        return pair  # the camera corrects its lens, and LibRaw does not
    fewest = min(file.width * file.height for file in (first, second))
    is_small = fewest <= _NEARLY_STORED * stored.width * stored.height
    if is_small and not pair.touched and pair.flaws() != pair.reversed().flaws():
        return pair  # the stored images have shown all there is
    qualities = (file.quality or 0 if file.format != "PNG" else 100 for file in (first, second))
    by_grain = min(qualities) >= _LEAST_QUALITY_FOR_GRAIN
    pair, to_first = compare_closely(pair, original_of(first), original_of(second), by_grain)
    uneven = {*pair.flaws()} ^ {*pair.reversed().flaws()}
    if not pair.copy or has_raw or uneven - {"watermarked"}:
        return pair
    coarser, derived = lineage(load_native(paths[0]), load_native(paths[1]), to_first)
    if uneven and coarser is not None:  # a faint mark is hard to place, but an enlargement is not
        pair = pair._replace(
            first=pair.first._replace(marked=coarser == 0),
            second=pair.second._replace(marked=coarser == 1),
        )
    return pair._replace(
        first=pair.first._replace(coarser=coarser == 0, derived=derived == 0),
        second=pair.second._replace(coarser=coarser == 1, derived=derived == 1),
    )


def _brightening(pair: CopyPair) -> float:
    darker, lighter = sorted((pair.first.brightness, pair.second.brightness))
    return lighter / max(darker, 1)
