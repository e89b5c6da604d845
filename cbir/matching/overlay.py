"""Lay two originals over each other, to a fraction of a pixel."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels, Size
from cbir.matching.align import (
    Floats,
    align,
    blurred,
    brightness,
    homogeneous,
    resized,
    sample,
    to_pixels,
    warped,
)
from cbir.matching.copy_pair import CopyPair

Map = NDArray[np.floating]
# Small print on an A4 page is legible at this size. More sees finer changes, and takes longer.
_MOST_PIXELS = 2_500_000
_SAMPLES = (96, 320)  # along a side, for refining the alignment: at least, and at most
_ON_GRID = 0.3  # pixels; a fit this near to whole ones is taken for a crop or a turn
_EDGE = 3  # pixels that resampling and borders spoil


class Original(NamedTuple):
    size: Size
    render: Callable[[Size], Pixels]


class Overlay(NamedTuple):
    """Two pictures on one grid, which is that of the one with fewer pixels."""

    first: Pixels
    second: Pixels
    shared: NDArray[np.bool_]
    """Where both have something to show."""
    to_first: Map
    """From the second picture's unit square to the first's."""
    smaller: int | None
    """Which has fewer pixels for the same part of the scene, if either has."""


def overlay(first: Original, second: Original, pair: CopyPair) -> Overlay:
    to_first: Map = homogeneous(pair.first.placement) @ np.linalg.inv(
        homogeneous(pair.second.placement)
    )
    # How many of the second's pixels there are to one of the first's, across and down the first.
    in_pixels = np.diag(second.size) @ np.linalg.inv(to_first)[:2, :2] / first.size
    density = np.linalg.norm(in_pixels, axis=0)
    if density.prod() > 1.02:
        found = overlay(second, first, pair.reversed())
        return found._replace(
            first=found.second,
            second=found.first,
            to_first=np.linalg.inv(found.to_first),
            smaller=None if found.smaller is None else 0,
        )
    same_scale = bool(abs(density - 1).max() < 0.02)
    shrink = min(1, (_MOST_PIXELS / (second.size.width * second.size.height)) ** 0.5)
    a = _rendered(first, shrink * (np.ones(2) if same_scale else density))
    b = _rendered(second, np.full(2, shrink))
    to_first = _refined(a, b, pair)
    source_of: Map = to_pixels(a.shape) @ to_first @ np.linalg.inv(to_pixels(b.shape))
    how = cv2.INTER_CUBIC
    if (whole := on_grid(source_of, b.shape)) is not None:
        source_of, how = whole, cv2.INTER_NEAREST  # the same pixels, much sooner
    inside_first = _mask(a.shape, pair.first.inside_border).astype(np.uint8)
    shared = warped(inside_first, source_of, b.shape, cv2.INTER_NEAREST).astype(bool)
    shared &= _mask(b.shape, pair.second.inside_border)
    return Overlay(
        warped(a, source_of, b.shape, how),
        b,
        shared,
        to_first,
        None if same_scale else 1,
    )


def on_grid(source_of: Map, shape: tuple[int, ...]) -> Map | None:
    """Return the map in whole pixels that this one all but is, if there is one."""
    corners = np.array([[0, 0, shape[1], shape[1]], [0, shape[0], 0, shape[0]], [1, 1, 1, 1]])
    whole = source_of.round()
    whole[:2, 2] += ((source_of - whole) @ corners).mean(axis=1)[:2].round()
    return whole if np.abs((source_of - whole) @ corners).max() < _ON_GRID else None


def _rendered(original: Original, scales: NDArray[np.float64]) -> Pixels:
    width, height = (scales * original.size).round().clip(1).astype(int).tolist()
    return original.render(Size(width, height))


def _refined(a: Pixels, b: Pixels, pair: CopyPair) -> Map:
    start, fixed = (np.array([side.placement]) for side in (pair.first, pair.second))
    side = int(np.clip(min(b.shape[:2]) // 2, *_SAMPLES))
    shrink = min(1, 1.5 * side / min(b.shape[:2]))
    source, target = ([blurred(_shrunk(brightness(each), shrink), 1.0)] for each in (a, b))
    fitted = align(source, start, sample(target, fixed, side), steps=2)
    found: Map = homogeneous(fitted[0]) @ np.linalg.inv(homogeneous(fixed[0]))
    return found


def _shrunk(plane: Floats, scale: float) -> Floats:
    return resized(plane, plane.shape[1] * scale, plane.shape[0] * scale) if scale < 1 else plane


def _mask(shape: tuple[int, ...], box: list[float] | None) -> NDArray[np.bool_]:
    left, top, right, bottom = np.rint(np.array(box or [0, 0, 1, 1]) * (shape[1::-1] * 2)).astype(
        int
    )
    mask = np.zeros(shape[:2], bool)
    mask[top + _EDGE : bottom - _EDGE, left + _EDGE : right - _EDGE] = True
    return mask
