"""Lay one picture over another, by Lucas and Kanade's method in its inverse compositional form.

A *placement* is a 2x3 affine map from a square of side one about the origin into a picture's
unit square. Everything works on stacks of pairs.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# The share of each side that is sampled. More sees more of the picture, but its edges are where
# tilts, borders and rounding leave their marks.
_MARGIN = 0.94
# A squared error of this many times the mean gets half the weight. Less ignores a watermark
# better, but also ignores the errors that show which way to move.
_OUTLIER_SCALE = 4
# These two keep a fit on a plain picture from running away, at the price of slower progress.
_DAMPING = 0.01
_LARGEST_STEP = 0.1


@cache
def _grid(side: int) -> Floats:
    """Return homogeneous coordinates of side x side points, row by row."""
    y, x = (np.indices((side, side)).reshape(2, -1) + 0.5) / side - 0.5
    return np.array([_MARGIN * x, _MARGIN * y, np.ones_like(x)], "f4")


def sample(planes: Floats, placements: Floats, side: int) -> Floats:
    """Return side x side bilinear samples of each plane."""
    count, height, width = planes.shape
    x, y = (placements @ _grid(side)).swapaxes(0, 1)
    x, y = (x * width - 0.5).clip(0, width - 1.001), (y * height - 0.5).clip(0, height - 1.001)
    left, top = x.astype(np.intp), y.astype(np.intp)
    x -= left
    y -= top
    corner = (np.arange(count)[:, None] * height + top) * width + left
    top_left, top_right = planes.take(corner), planes.take(corner + 1)
    bottom_left, bottom_right = planes.take(corner + width), planes.take(corner + (width + 1))
    upper = top_left + (top_right - top_left) * x
    lower = bottom_left + (bottom_right - bottom_left) * x
    samples: Floats = upper + (lower - upper) * y
    return samples.reshape(count, side, side)


def standardised(samples: Floats) -> Floats:
    """Give each plane a mean of 0 and a standard deviation of 1."""
    centred: Floats = samples - samples.mean(axis=(1, 2), keepdims=True)
    centred /= np.sqrt(np.square(centred).mean(axis=(1, 2), keepdims=True)) + 1e-3
    return centred


def align(sources: Floats, placements: Floats, templates: Floats, steps: int) -> Floats:
    """Improve `placements` until the sources, sampled there, look like the `templates`."""
    count, side = templates.shape[:2]
    templates, grid = standardised(templates), _grid(side)
    down, across = (
        g.reshape(count, 1, -1) for g in np.gradient(templates, _MARGIN / side, axis=(1, 2))
    )
    slopes = np.concatenate([across * grid, down * grid], axis=1)
    last_row = np.broadcast_to(np.array([0, 0, 1], "f4"), (count, 1, 3))
    for _ in range(steps):
        errors = (standardised(sample(sources, placements, side)) - templates).reshape(count, 1, -1)
        # Cauchy weights keep a watermark from dragging the fit.
        squares = np.square(errors)
        weighted = slopes / (
            1 + squares / (_OUTLIER_SCALE * squares.mean(axis=2, keepdims=True) + 1e-6)
        )
        curvature = weighted @ slopes.swapaxes(1, 2) + np.eye(6, dtype="f4") * side**2 * _DAMPING
        change = np.linalg.solve(curvature, weighted @ errors.swapaxes(1, 2)).reshape(count, 2, 3)
        change = change.clip(-_LARGEST_STEP, _LARGEST_STEP)
        step = np.concatenate([np.eye(2, 3, dtype="f4") + change, last_row], axis=1)
        placements = placements @ np.linalg.inv(step)
    return placements
