"""A quick test of whether two pictures show one scene, whatever was done to its tones."""

import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels

Outline = NDArray[np.float32]

_SIDE = 28  # coarse enough to forgive a slight crop, and square so that it can be turned
LOOKS_ALIKE = 0.9
"""The least product of a picture's outline with its retouch's. Other scenes stay far below."""
_ONLY_TURNED = 0.98  # nothing but resampling tells the two apart


def outline(pixels: Pixels) -> Outline:
    """Return the picture's coarse edges as a unit vector, or zeros if it has none."""
    from PIL import Image  # most runs of `index` compare no outlines

    side = max(2, min(_SIDE, min(pixels.shape[:2]) // 3))  # finer would show the resampling
    grey = Image.fromarray(pixels).convert("L").resize((side, side), Image.Resampling.BILINEAR)
    edges = np.ravel(np.gradient(np.asarray(grey, np.float32)))
    return np.asarray(edges / max(float(np.linalg.norm(edges)), 1e-6), np.float32)


def is_turned(first: Pixels, second: Pixels) -> bool:
    """Whether the second is the first, rotated or mirrored and otherwise the same."""
    rotations = [np.rot90(first, quarters) for quarters in range(4)]
    turns = rotations[1:] + [np.fliplr(each) for each in rotations]
    target = outline(second)
    return any(outline(np.ascontiguousarray(each)) @ target > _ONLY_TURNED for each in turns)
