"""What is stored of each picture for finding its copies.

Everything is in the unit square, since the stored image is stretched anyway. That makes a turn
by 90 degrees a transposition, and a crop a box of (left, top, right, bottom) from 0 to 1.
"""

import numpy as np

from cbir.imaging.types import Pixels
from cbir.search.arrays import Records

NAME = "sketches"
SIDE = 48  # larger aligns more finely, but every sketch is held in memory during a search
LAYOUT = np.dtype([("inner", "<f4", 4), ("grey", "u1", (SIDE, SIDE))])

_FLAT = 14  # grey levels that JPEG ringing may add to a plain border
_WIDEST_BORDER = 0.4  # of a side; more could leave nothing of a picture with a plain background


def sketch(images: Pixels) -> Records:
    """Return each image's brightness in miniature, and the box inside any border."""
    from PIL import Image  # the store needs only the layout

    records = np.empty(len(images), LAYOUT)
    for record, pixels in zip(records, images, strict=True):
        grey = Image.fromarray(pixels).convert("L")
        record["inner"] = _inside_border(np.asarray(grey))
        record["grey"] = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    return records


def _inside_border(grey: Pixels) -> list[float]:
    left, top, right, bottom = map(_border, (grey.T, grey, grey.T[::-1], grey[::-1]))
    return [left, top, 1 - right, 1 - bottom]


def _border(lines: Pixels) -> float:
    """Return the share of `lines`, from the first on, that are all of the first one's shade."""
    shade = int(lines[0, lines.shape[1] // 2])
    low, high = max(0, shade - _FLAT), min(255, shade + _FLAT)
    first = lines[0].tobytes()
    if not (low <= first[0] <= high and low <= min(first) and max(first) <= high):
        return 0
    outer = lines[: int(_WIDEST_BORDER * len(lines)) + 1]
    plain = (outer.min(axis=1) >= low) & (outer.max(axis=1) <= high)
    if plain.all():
        return _WIDEST_BORDER
    # One more line, where the border blends into the picture.
    return (int(plain.argmin()) + 1) / len(lines)
