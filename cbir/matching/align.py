"""Lay one picture over another, by Lucas and Kanade's method in its inverse compositional form.

A *placement* is a 2x3 affine map from a square of side one about the origin into a picture's
unit square. Everything works on stacks of pairs.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbir.imaging.types import Pixels

Floats = NDArray[np.float32]
Planes = Sequence[NDArray[Any]] | Floats
# The share of each side that is sampled. More sees more of the picture, but its edges are where
# tilts, borders and rounding leave their marks.
_MARGIN = 0.94
# A squared error of this many times the mean gets half the weight. Less ignores a watermark
# better, but also ignores the errors that show which way to move.
_OUTLIER_SCALE = 4
# These two keep a fit on a plain picture from running away, at the price of slower progress.
_DAMPING = 0.01
_LARGEST_STEP = 0.1
_FROM_TARGET = cv2.WARP_INVERSE_MAP


def brightness(pixels: Pixels) -> Floats:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), "f4")


def blurred(plane: Floats, deviation: float) -> Floats:
    side = 2 * round(2.5 * deviation) + 1
    result: Floats = cv2.GaussianBlur(plane, (side, side), deviation)
    return result


def resized(image: NDArray[Any], width: float, height: float) -> NDArray[Any]:
    size = max(1, round(width)), max(1, round(height))
    result: NDArray[Any] = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return result


def homogeneous(maps: ArrayLike) -> NDArray[np.float64]:
    """Give 2x3 maps a third row, so that they can be multiplied and inverted."""
    maps = np.asarray(maps)
    square = np.zeros((*maps.shape[:-2], 3, 3))
    square[..., :2, :], square[..., 2, 2] = maps, 1
    return square


def to_pixels(shape: Sequence[int]) -> NDArray[np.float64]:
    """Return the map from the unit square to the columns and rows of an array."""
    return np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5], [0, 0, 1]])


def warped(
    image: NDArray[Any], source_of: NDArray[Any], shape: Sequence[int], how: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    """Return an array of this `shape`. `source_of` maps its pixels to those of `image`."""
    size, edge = (shape[1], shape[0]), cv2.BORDER_REPLICATE
    result: NDArray[Any] = cv2.warpAffine(
        image, source_of[:2], size, None, how | _FROM_TARGET, edge
    )
    return result


def sample(planes: Planes, placements: NDArray[Any], side: int) -> Floats:
    """Return side x side bilinear samples of each plane. The planes have one shape."""
    maps = to_pixels(planes[0].shape) @ homogeneous(placements) @ _from_samples(side)
    shape = side, side
    return np.array([warped(*each, shape) for each in zip(planes, maps, strict=True)], "f4")


def standardised(samples: Floats) -> Floats:
    """Give each plane a mean of 0 and a standard deviation of 1."""
    centred: Floats = samples - samples.mean(axis=(1, 2), keepdims=True)
    variance = np.einsum("nyx,nyx->n", centred, centred) / centred[0].size
    centred *= 1 / (np.sqrt(variance)[:, None, None] + 1e-3)
    return centred


def edges(samples: Floats) -> Floats:
    """Return the steps down and the steps across, in a new second axis."""
    steps = np.zeros((len(samples), 2, *samples.shape[1:]), "f4")
    np.subtract(samples[:, 2:], samples[:, :-2], out=steps[:, 0, 1:-1])
    np.subtract(samples[:, :, 2:], samples[:, :, :-2], out=steps[:, 1, :, 1:-1])
    steps *= 0.5
    return steps


def agreement(first: Floats, second: Floats) -> Floats:
    """Return the cosine between the edges of each pair of planes."""
    a, b = (edges(each).reshape(len(each), -1) for each in (first, second))
    lengths = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
    return np.asarray(np.vecdot(a, b) / (lengths + 1e-6))


def align(
    sources: Planes, placements: NDArray[Any], templates: Floats, steps: int, upright: bool = False
) -> Floats:
    """Improve `placements` until the sources, sampled there, look like the `templates`.

    If `upright`, they are only shifted and stretched.
    """
    count, side = templates.shape[:2]
    templates = standardised(templates)
    down, across = (edges(templates).reshape(count, 2, -1) * (side / _MARGIN)).swapaxes(0, 1)
    # The normal equations are sums of these products, times powers of x and y.
    products = np.stack([across * across, across * down, down * down], axis=1)
    slopes, (linear, quadratic) = np.stack([across, down], axis=1), _powers(side)
    damping = np.diag([1, 1e9, 1, 1e9, 1, 1] if upright else np.ones(6)) * side**2 * _DAMPING
    best, least = placements.astype("f4"), np.full(count, np.inf)
    for remaining in range(steps, -1, -1):
        errors = (standardised(sample(sources, placements, side)) - templates).reshape(count, 1, -1)
        # A fine pattern can make the steps overshoot, so the last need not be the best.
        better = (error := np.abs(errors).sum(axis=(1, 2))) < least
        best[better], least[better] = placements[better], error[better]
        if not remaining:
            break
        # Cauchy weights keep a watermark from dragging the fit.
        squares = np.square(errors)
        scale = _OUTLIER_SCALE * squares.mean(axis=2, keepdims=True) + 1e-6
        weights = scale / (scale + squares)
        sums = ((products * weights).reshape(3 * count, -1) @ quadratic).reshape(count, 3, 3, 3)
        curvature = sums[:, [[0, 1], [1, 2]]].swapaxes(2, 3).reshape(count, 6, 6)
        pull = (slopes * (weights * errors)).reshape(2 * count, -1) @ linear
        change = np.linalg.solve(curvature + damping, pull.reshape(count, 6, 1))
        step = np.eye(2, 3) + change.reshape(count, 2, 3).clip(-_LARGEST_STEP, _LARGEST_STEP)
        placements = placements @ np.linalg.inv(homogeneous(step))
    return best


@cache
def _from_samples(side: int) -> NDArray[np.float64]:
    """Return the map from a sample's column and row to the square about the origin."""
    step, start = _MARGIN / side, _MARGIN * (0.5 / side - 0.5)
    return np.array([[step, 0, start], [0, step, start], [0, 0, 1]])


@cache
def _powers(side: int) -> tuple[Floats, Floats]:
    """Return x, y and 1 for each sample, and the nine products of two of those."""
    rows, columns = np.indices((side, side)).reshape(2, -1)
    linear = (_from_samples(side) @ [columns, rows, np.ones_like(rows)]).T.astype("f4", order="C")
    return linear, (linear[:, :, None] * linear[:, None, :]).reshape(-1, 9)
