"""Is what differs a watermark on one picture, or a change to what the two show?"""

import cv2
import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels
from cbir.matching.align import Floats, blurred

Mask = NDArray[np.bool_]

# A watermark is thin strokes, in a line or in a corner. These are shares of the shorter side.
_THICKEST, _SHORTEST, _CORNER = 0.025, 0.06, 0.25
_LEAST_ASPECT = 2.2  # of a line; less takes more subjects for marks
_MOST_MARKED = 0.1  # of the area
_BOLD = 55  # levels by which a mark stands out
_BUSIER = 1.3  # times its surroundings; then the other picture has a caption there too
_FEWEST_LETTERS = 25  # on plain paper, for a document
_PAPER_SHARE = 0.55


def square(side: float) -> Pixels:
    return np.ones((round(side),) * 2, np.uint8)


def whose_mark(a: Floats, b: Floats, gap: Floats, changed: Mask, smaller: int | None) -> int | None:
    """Return 0 or 1 for the picture that has a mark, if that is all the change is."""
    if changed.mean() > _MOST_MARKED or not _is_in_lines(changed):
        return None
    side, strength = min(changed.shape), np.quantile(np.abs(gap[changed]), 0.9)
    for signed in (gap, -gap):
        strokes = (changed & (signed > strength / 2)).view(np.uint8)
        if cv2.distanceTransform(strokes, cv2.DIST_L2, 3).max() > max(6, _THICKEST * side / 2):
            return None
    band = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, square(max(5, side / 40)))
    around = cv2.dilate(band, square(max(9, side / 15))) - cv2.dilate(band, square(3))
    details = [plane - blurred(plane, max(1.5, side / 150)) for plane in (a, b)]
    within = [cv2.meanStdDev(each, mask=band)[1].item() for each in details]
    marked = int(within[1] > within[0])
    # A mark that is faint, or was shrunk, veils the ground's own detail by as much as it adds.
    if smaller is not None and min(within) > 0.5 * max(within):
        marked = smaller
    elif strength < _BOLD and min(within) > 0.7 * max(within):
        marked = int(gap[changed].mean() < 0)  # most are white
    usual = cv2.meanStdDev(details[1 - marked], mask=around)[1].item()
    return None if within[1 - marked] > _BUSIER * (usual + 3) else marked


def _is_in_lines(changed: Mask) -> bool:
    """Whether most of it is in long regions, or in ones that lie in a corner, as a logo does."""
    side = min(changed.shape)
    joined = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, square(max(5, side / 20)))
    count, regions, facts, centres = cv2.connectedComponentsWithStats(joined)
    in_lines = 0
    for region in range(1, count):
        left, top, width, height, area = facts[region]
        own = regions[top : top + height, left : left + width] == region
        thickness, length = sorted(cv2.minAreaRect(cv2.findNonZero(own.view(np.uint8)))[1])
        to_edges = np.minimum(centres[region], changed.shape[::-1] - centres[region])
        is_shaped = length >= _LEAST_ASPECT * thickness or to_edges.max() < _CORNER * side
        in_lines += area * (is_shaped and length >= _SHORTEST * side)
    return bool(in_lines > 0.6 * joined.sum())


def is_document(plane: Floats) -> bool:
    """Whether it is print on plain paper, where a few more strokes are another figure."""
    side = min(plane.shape)
    grey = plane.clip(0, 255).astype(np.uint8)
    paper = cv2.medianBlur(grey, max(9, side // 30) | 1)
    ink = cv2.absdiff(grey, paper)
    if np.mean(ink < 6) < _PAPER_SHARE:
        return False
    _, _, facts, _ = cv2.connectedComponentsWithStats((ink > 50).view(np.uint8))
    tops, heights = facts[1:, cv2.CC_STAT_TOP], facts[1:, cv2.CC_STAT_HEIGHT]
    letters = (heights >= 5) & (heights < side / 8) & (facts[1:, cv2.CC_STAT_WIDTH] < 8 * heights)
    # Letters, and words whose letters have run together, stand on lines.
    on_line = np.bincount((tops + heights)[letters] // 2)
    return bool(on_line[on_line >= 4].sum() >= max(_FEWEST_LETTERS, letters.sum() / 2))
