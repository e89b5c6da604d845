"""Say what differs between two originals that lie over each other: nothing, a mark, or more.

Tones and sharpness are matched first. What then remains is measured against the contrast around
it, since resampling and compression err most at edges.
"""

from enum import Enum, auto
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels
from cbir.matching.align import Floats, blurred, brightness, resized
from cbir.matching.marks import Mask, is_document, square, whose_mark
from cbir.matching.overlay import Overlay

_BLUR = 0.8  # pixels; more hides compression better, and small print too
_EXTRA_BLURS = (0.5, 0.8, 1.2, 1.8, 2.7)  # tried on the sharper picture
_SHADING = 0.05  # of the shorter side: changes that are wider than this are of light, not of things
_CALM = 40  # levels of contrast that double the allowance for a difference
# Differences in levels of 255, where all is plain. Each is at least so many times the usual one.
_PLAIN, _PLAIN_TIMES = 14, 5
_FAINT, _FAINT_TIMES = 5, 4
_PLAIN_IF_RETONED = 26  # a change of tone clips some highlights and shadows
_MISPRINT = 7
_LEAST_AREA = 4  # pixels


class Difference(Enum):
    NONE = auto()
    FIRST_MARKED = auto()
    SECOND_MARKED = auto()
    CONTENT = auto()


_MARKED = Difference.FIRST_MARKED, Difference.SECOND_MARKED


def difference(both: Overlay) -> Difference:
    if not both.shared.any():
        return Difference.NONE
    a, b, retoned = _in_one_tone(both)
    a, b, softened = _equally_sharp(a, b, both.shared)
    gap = a - b
    gap -= _shading(gap * both.shared)
    # The lesser contrast, or a mark would make its own allowance.
    contrast = np.minimum(_contrast(a), _contrast(b))
    measure = np.abs(gap) * both.shared / (1 + contrast / _CALM)
    if not retoned and _differs_in_print(measure, contrast) and is_document(a):
        return Difference.CONTENT
    usual = float(np.quantile(measure[::3, ::3], 0.9))
    least = _PLAIN_IF_RETONED if retoned else _PLAIN
    plain = changed = _without_specks(measure > max(least, _PLAIN_TIMES * usual))
    if not (retoned or softened):
        changed = _without_specks(measure > max(_FAINT, _FAINT_TIMES * usual))
    elif plain.any():
        near = cv2.dilate(plain.view(np.uint8), square(min(plain.shape) / 5 + 1)).view(bool)
        changed = near & _without_specks(measure > max(least / 2, _FAINT_TIMES * usual))
    if not changed.any():
        return Difference.NONE
    mark = whose_mark(a, b, gap, changed, both.smaller)
    if not plain.any():
        return Difference.NONE if mark is None else _MARKED[mark]
    if mark is None or is_document((b, a)[mark]):
        return Difference.CONTENT
    return _MARKED[mark]


def shared_grain(both: Overlay) -> float:
    """Return how far their grains agree: from 0 for two exposures, to 1 if nothing tells."""
    planes = [brightness(_middle(each)) for each in (both.first, both.second)]
    a, b = (plane - blurred(plane, 0.7) for plane in planes)
    # Where the scene is smooth, all that is fine is grain. Clipped parts have none.
    smooth = blurred(planes[0], 1.5)
    busy = cv2.blur(np.abs(cv2.Laplacian(smooth, -1)), (9, 9))
    usable = _middle(both.shared) & (smooth > 8) & (smooth < 247)
    if usable.sum() < 10_000:
        return 1
    calm = usable & (busy <= np.quantile(busy[usable][::7], 0.3))
    a_grain, b_grain = float(a[calm].std()), float(b[calm].std())
    if min(a_grain, b_grain) < max(0.45, max(a_grain, b_grain) / 1.6):
        return 1
    return float(np.mean(a[calm] * b[calm])) / (a_grain * b_grain)


def _differs_in_print(measure: Floats, contrast: Floats) -> bool:
    """An 8 is not far from a 9, but it is much farther than other letters are from themselves."""
    if measure.max() <= _MISPRINT or not (at_edges := measure[contrast > _CALM / 2]).size:
        return False
    usual = float(np.quantile(at_edges[::3], 0.98))
    return bool(_without_specks(measure > max(_MISPRINT, _PLAIN_TIMES * usual)).any())


def _middle(image: NDArray[Any], side: int = 640) -> NDArray[Any]:
    top, left = (max(0, (length - side) // 2) for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def _in_one_tone(both: Overlay) -> tuple[Floats, Floats, bool]:
    """Return both brightnesses, one in the other's tones, and whether those differed."""
    step = max(2, min(both.shared.shape) // 40)
    inside = _in_blocks(both.shared.view(np.uint8) * 255, step) == 255
    small = [_in_blocks(each, step)[inside].astype("f4") for each in (both.first, both.second)]
    planes = [brightness(both.first), brightness(both.second)]
    greys = [each @ np.array([0.299, 0.587, 0.114], "f4") for each in small]
    if not inside.any() or np.quantile(np.abs(greys[0] - greys[1]), 0.8) < 2.5:
        return planes[0], planes[1], False
    # Brightness can be told from colour, but not the reverse.
    source = int(small[1].std(axis=1).mean() > small[0].std(axis=1).mean())
    planes[source] = _retoned(
        (both.first, both.second)[source], small[source], greys[source], greys[1 - source]
    )
    return planes[0], planes[1], True


def _in_blocks(image: Pixels, step: int) -> Pixels:
    rows, columns = (max(1, length // step) for length in image.shape[:2])
    return resized(image[: rows * step, : columns * step], columns, rows)


def _retoned(image: Pixels, colours: Floats, greys: Floats, wanted: Floats) -> Floats:
    """Predict the `wanted` brightness from the three channels, and a curve."""
    terms = np.column_stack([colours, greys**2 / 255, np.full(len(greys), 255)]).astype(float)
    start = np.array([0.299, 0.587, 0.114, 0, 0])
    ridge = len(terms) * np.eye(5)  # for pictures with too few colours to settle it
    weights = start + np.linalg.solve(terms.T @ terms + ridge, terms.T @ (wanted - terms @ start))
    mixed: Floats = cv2.transform(image.astype("f4"), weights[None, :3].astype("f4"))
    mixed += np.square(brightness(image)) * float(weights[3] / 255) + float(255 * weights[4])
    return mixed.clip(0, 255)


def _equally_sharp(a: Floats, b: Floats, shared: Mask) -> tuple[Floats, Floats, bool]:
    """Return both with the sharper blurred to match, and whether that took much."""
    planes = [blurred(a, _BLUR), blurred(b, _BLUR)]
    mask = shared.view(np.uint8)
    sharper = int(np.argmax([cv2.norm(cv2.Laplacian(p, -1), cv2.NORM_L1, mask) for p in planes]))
    start, error = planes[sharper], cv2.norm(*planes, cv2.NORM_L1, mask)
    softened = False
    for blur in _EXTRA_BLURS:
        softer = blurred(start, blur)
        if (remaining := cv2.norm(softer, planes[1 - sharper], cv2.NORM_L1, mask)) >= error:
            break
        planes[sharper], error, softened = softer, remaining, blur > _BLUR
    return planes[0], planes[1], softened


def _shading(gap: Floats) -> Floats:
    """Return the broad part of a difference. A median leaves out what is small and strong."""
    height, width = gap.shape
    cell = max(4, _SHADING * min(height, width))
    cells = cv2.medianBlur(resized(gap, width / cell, height / cell), 5)
    broad: Floats = cv2.resize(cells, (width, height))
    return broad


def _contrast(plane: Floats) -> Floats:
    found: Floats = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, square(5))
    return found


def _without_specks(mask: Mask) -> Mask:
    if not mask.any():
        return mask
    _, numbers, facts, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    large: Mask = facts[:, cv2.CC_STAT_AREA] >= _LEAST_AREA
    return np.asarray(large[numbers] & mask)
