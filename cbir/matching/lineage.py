"""Which of two copies came first, and which holds more, judging by their samples alone."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir.imaging.native import Native
from cbir.imaging.types import Pixels
from cbir.matching.align import Floats, blurred, homogeneous, resized, to_pixels, warped
from cbir.matching.overlay import Map, on_grid

_PATCH = 512  # pixels each way; more are slower, and say little more
_BLOCK = 8
_TO_FREQUENCIES = np.kron(*[cv2.dct(np.eye(_BLOCK, dtype="f4"), flags=cv2.DCT_ROWS)] * 2)
_MOST_NOISE = 1.0  # the energy, in squared levels, that compression may add to the middle band
_FEWEST_TELLING = 30  # frequencies, for a share of them to mean anything
_USUAL_ERROR = 0.28  # in steps: a quarter, and the rounding of an edit
_NO_STRAYS = 0.01
_SIBLINGS = 0.08  # with more strays in each, both were made from a third
_NONE_LOST = 0.15  # clipping and rounding make up this much
_ROUNDING = 0.3  # the mean error, in levels, that decoding a JPEG to whole numbers leaves
# From the upright picture's unit square to the stored one's, for each EXIF orientation.
_AS_STORED = {
    2: [[-1, 0, 1], [0, 1, 0]], 3: [[-1, 0, 1], [0, -1, 1]], 4: [[1, 0, 0], [0, -1, 1]],
    5: [[0, 1, 0], [1, 0, 0]], 6: [[0, 1, 0], [-1, 0, 1]], 7: [[0, -1, 1], [-1, 0, 1]],
    8: [[0, -1, 1], [1, 0, 0]],
}  # fmt: skip
# Bands of frequency, where 1 is the finest that the picture with fewer pixels can hold.
_MIDDLE, _TOP, _BEYOND = (0.25, 0.5), (0.55, 0.85), (1.15, 2)


class Lineage(NamedTuple):
    """Each is 0 for the first picture, 1 for the second, or None if it is neither."""

    coarser: int | None = None
    derived: int | None = None


def lineage(first: Native, second: Native, to_first: Map) -> Lineage:
    """`to_first` maps the second picture's upright unit square to the first's."""
    source_of = _to_samples(first) @ to_first @ np.linalg.inv(_to_samples(second))
    pictures, maps = (first, second), (np.linalg.inv(source_of), source_of)
    if (whole := on_grid(source_of, second.brightness.shape)) is not None:
        fits = _as_saved(first, second, np.linalg.inv(whole)), _as_saved(second, first, whole)
        if (derived := _derived(*fits)) is not None:
            return Lineage(derived=derived)
    density = abs(float(np.linalg.det(source_of))) ** 0.5  # the first's pixels to the second's
    for suspect, ratio in enumerate((density, 1 / density)):
        own, other = pictures[suspect], pictures[1 - suspect]
        if ratio > 0.96 and _lacks_detail(own, other, maps[suspect], ratio):
            return Lineage(coarser=suspect)
    blank = [_has_blank_corners(pictures[n], pictures[1 - n], maps[n]) for n in (0, 1)]
    if all(blank):  # it has a plain ground, but a tilt also softens it
        patches = _patches(first.brightness, second.brightness, maps[0], cv2.INTER_NEAREST)
        sharpness = [cv2.Laplacian(blurred(each, 0.6), -1).std() for each in patches if each.size]
        return Lineage(derived=int(np.argmin(sharpness)) if sharpness else None)
    return Lineage(derived=blank.index(True) if any(blank) else None)


def _to_samples(picture: Native) -> Map:
    turn = _AS_STORED.get(picture.orientation, [[1, 0, 0], [0, 1, 0]])
    return np.asarray(to_pixels(picture.brightness.shape) @ homogeneous(turn))


def _patches(own: Pixels, other: Pixels, source_of: Map, how: int) -> tuple[Floats, Floats]:
    """Return whole blocks from the middle of what both show, and the other picture there."""
    height, width = other.shape
    frame = np.linalg.inv(source_of) @ [[0, 0, width, width], [0, height, 0, height], [1] * 4]
    _, start, stop, _ = np.sort(frame[:2], axis=1).T
    start, stop = (start + 1).clip(0), np.minimum(stop - 1, own.shape[::-1])
    start = np.ceil(np.maximum(start, (start + stop - _PATCH) / 2) / _BLOCK).astype(int) * _BLOCK
    (left, top), (width, height) = (
        start,
        (stop - start).clip(0, _PATCH).astype(int) // _BLOCK * _BLOCK,
    )
    patch = own[top : top + height, left : left + width]
    if not patch.size:
        return patch.astype("f4"), patch.astype("f4")
    shifted = source_of @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    return patch.astype("f4"), warped(other, shifted, patch.shape, how).astype("f4")


class _Fit(NamedTuple):
    """How a JPEG compares with what saving the other picture would give.

    Saving rounds each frequency to a step, and the weak ones to nothing. A picture that it was
    made from still has those. One that was made from it has not.
    """

    lost: float | None
    """The frequencies that only the other has, for each that this has, if any steps are coarse."""
    strays: float
    """The share of this one's frequencies that are too far from the other's to be rounded."""
    error: float
    """Their mean distance, in steps. Rounding leaves 0.25."""
    is_same: bool
    is_retoned: bool
    coarseness: float


def _as_saved(own: Native, other: Native, source_of: Map) -> _Fit | None:
    patches = _patches(own.brightness, other.brightness, source_of, cv2.INTER_NEAREST)
    if own.steps is None or not patches[0].size:
        return None
    both = np.array([_blocks(each) for each in patches])
    both = both[:, (both.min(axis=(0, 2, 3)) > 0) & (both.max(axis=(0, 2, 3)) < 255)]  # unclipped
    if not both.size:
        return None
    saved, unsaved = both.reshape(2, -1, _BLOCK**2) @ _TO_FREQUENCIES
    # A change of brightness moves only the first frequency, and one of contrast scales them all.
    gain = float((saved[:, 0].std() + _BLOCK) / (unsaved[:, 0].std() + _BLOCK))
    is_retoned = abs(gain - 1) > 0.015
    saved, unsaved = saved[:, 1:], unsaved[:, 1:] * (gain if is_retoned else 1)
    steps = own.steps.ravel()[1:]
    kept, coarse, gaps = np.abs(saved) > steps / 2, steps >= 5, np.abs(saved - unsaved)
    lost = np.sum(~kept & coarse & (np.abs(unsaved) > np.maximum(1.5, steps / 4)))
    count = np.sum(kept & coarse)
    return _Fit(
        lost=float(lost / count) if count >= _FEWEST_TELLING else None,
        strays=float(np.sum(kept & (gaps > steps / 2 + 1)) / max(1, kept.sum())),
        error=float(np.sum(kept * gaps / steps) / max(1, kept.sum())),
        is_same=bool(gaps.mean() < _ROUNDING),
        is_retoned=is_retoned,
        coarseness=float(steps.mean()),
    )


def _derived(first: _Fit | None, second: _Fit | None) -> int | None:
    if first and second:
        return _later_jpeg(first, second)
    if fit := first or second:
        jpeg = int(fit is second)
        if fit.is_same or (fit.lost is not None and fit.lost < _NONE_LOST / 2):
            return 1 - jpeg
        if fit.strays < _NO_STRAYS and (fit.lost is None or fit.lost > _NONE_LOST):
            return jpeg
    return None


def _later_jpeg(first: _Fit, second: _Fit) -> int | None:
    a, b = first.lost or 0, second.lost or 0
    if max(a, b) > max(_NONE_LOST, 1.3 * min(a, b)):
        return int(b > a)
    finer, coarser = sorted((first, second), key=lambda fit: fit.coarseness)
    if finer.coarseness == coarser.coarseness and finer.is_same:
        return None
    # Steps that are finer than the other's content needs are a later program's.
    is_much_finer = coarser.coarseness > 1.2 * finer.coarseness
    if (
        finer.strays < _NO_STRAYS / 5
        or coarser.error < 0.15
        or (finer.is_retoned and is_much_finer)
    ):
        return int(finer is second)
    if min(first.strays, second.strays) > _SIBLINGS:
        return None
    if finer.is_retoned:  # the earlier one's errors are scaled by the change of contrast
        return int(abs(second.error - _USUAL_ERROR) < abs(first.error - _USUAL_ERROR))
    return int(second.strays < first.strays)


def _blocks(plane: Floats) -> Floats:
    rows = plane.reshape(-1, _BLOCK, plane.shape[1] // _BLOCK, _BLOCK)
    return rows.swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK)


def _lacks_detail(own: Native, other: Native, source_of: Map, ratio: float) -> bool:
    """Whether a picture with `ratio` times the other's pixels each way holds less, or no more."""
    plane = own.brightness
    if ratio > 1.04 and _repeats_lines(plane, ratio):
        return True
    if ratio > 2:
        plane = resized(plane, *(2 / ratio * np.array(plane.shape[::-1])))
        source_of = (
            source_of @ to_pixels(own.brightness.shape) @ np.linalg.inv(to_pixels(plane.shape))
        )
        ratio = 2
    a, b = _patches(plane, other.brightness, source_of, cv2.INTER_LANCZOS4)
    if min(a.shape) < 4 * _BLOCK:
        return False
    window = np.outer(*(np.hanning(length).astype("f4") ** 0.5 for length in a.shape))
    a *= b.std() / (a.std() + 1e-3)
    a, b = (cv2.dct((each - each.mean()) * window) / each.size**0.5 for each in (a, b))
    down, across = (np.arange(length) / length * ratio for length in a.shape)
    frequency = np.maximum(down[:, None], across)

    def band(limits: tuple[float, float]) -> tuple[float, float, float]:
        inside = (frequency >= limits[0]) & (frequency < limits[1])
        x, y = a[inside], b[inside]
        return float(x @ x) + 1e-9, float(y @ y) + 1e-9, float(x @ y)

    own_middle, other_middle, _ = band(_MIDDLE)
    own_top, other_top, both_top = band(_TOP)
    is_soft = own_middle < 0.85 * other_middle and own_top < 0.2 * other_top
    if is_soft and other_middle > _MOST_NOISE:
        return True  # it was made from something smaller than either
    if ratio < 1.04:
        return False
    # An enlargement has the other's finest detail, a little weakened, and nothing finer.
    coherent = both_top**2 > 0.6 * own_top * other_top
    weakened = (
        both_top < 0.98 * other_top and own_top / other_top < (own_middle / other_middle) ** 2.5
    )
    sharpened = own_middle > 1.5 * other_middle  # no shrinking loses so much of the middle band
    return coherent and (weakened or sharpened) and band(_BEYOND)[0] < 0.15 * own_top


def _repeats_lines(plane: Pixels, ratio: float) -> bool:
    """Whether its rows and columns repeat as those of a nearest-neighbour enlargement do."""
    shares = [np.mean((each[1:] == each[:-1]).all(axis=1)) for each in (plane, plane.T)]
    return all(abs(share - (1 - 1 / ratio)) < 0.02 for share in shares)


def _has_blank_corners(own: Native, other: Native, source_of: Map) -> bool:
    """Whether what it has beyond the other's frame is plain, as what a tilt brings in is."""
    ones = np.pad(np.ones(np.subtract(other.brightness.shape, 2).clip(0), np.uint8), 1)
    covered = warped(ones, source_of, own.brightness.shape, cv2.INTER_NEAREST)
    beyond = own.brightness[cv2.dilate(covered, np.ones((3, 3), np.uint8)) == 0]
    return len(beyond) >= 20 and bool(np.mean(np.abs(beyond - np.median(beyond)) < 12) > 0.85)
