"""Tell a border that one picture has from a part of the scene that the other has lost."""

import numpy as np
from numpy.typing import NDArray

from cbir.matching.align import Floats, homogeneous, to_pixels, warped

_PRECISION = 0.012  # of a side: two lines of the stored image
_SAME_SHADE = 16  # grey levels
_FRAME = np.array([0, 0, 1, 1])
_INWARDS = np.array([1, 1, -1, -1])


def inside_added_border(
    inner: Floats, placements: tuple[Floats, Floats], planes: tuple[Floats, Floats]
) -> list[float] | None:
    """Return the box inside a border that the first of two pictures has, and the second lacks.

    `inner` is the box inside all that is plain in the first. A crop of a plain background is
    uneven, and a border is not.
    """
    plain = (inner - _FRAME) * _INWARDS
    if plain.max() < _PRECISION:
        return None
    to_own = homogeneous(placements[0]) @ np.linalg.inv(homogeneous(placements[1]))
    # Where the other's frame lies in this one, leaving a slight tilt aside.
    centre, half = to_own[:2] @ [0.5, 0.5, 1], np.abs(to_own[:2, :2]).max(axis=1) / 2
    beyond = (np.concatenate([centre - half, centre + half]) - _FRAME) * _INWARDS
    is_plain = (plain >= 0.8 * beyond - _PRECISION).all()
    if _is_even(beyond) and is_plain and beyond.min() > -_PRECISION and beyond.max() > _PRECISION:
        margins = beyond.clip(0)
    elif _is_even(plain) and _covers_detail(plain, beyond, to_own, *planes):
        margins = plain
    else:
        return None
    box: list[float] = (_FRAME + margins * _INWARDS).round(4).tolist()
    return box


def _is_even(margins: NDArray[np.float64]) -> bool:
    return bool(np.abs(margins[:2] - margins[2:]).max() < _PRECISION)


def _covers_detail(
    plain: NDArray[np.float64],
    beyond: NDArray[np.float64],
    to_own: NDArray[np.float64],
    own: Floats,
    other: Floats,
) -> bool:
    """Whether the other picture goes on where this one is plain, as if cropped and framed."""
    height, width = own.shape
    band = np.zeros(own.shape, bool)
    for margins, value in ((beyond.clip(0), True), ((plain - _PRECISION).clip(0), False)):
        left, top, right, bottom = (
            (_FRAME + margins * _INWARDS) * (width, height, width, height)
        ).astype(int)
        band[top:bottom, left:right] = value
    if band.mean() < _PRECISION:
        return False
    source_of = to_pixels(other.shape) @ np.linalg.inv(to_pixels(own.shape) @ to_own)
    there = warped(other, source_of, own.shape)[band]
    return bool(np.mean(np.abs(there - own[band]) > _SAME_SHADE) > 0.4)
