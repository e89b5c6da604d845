"""A pyramid with one more level, for libraries whose full images do not fit in memory.

The spread says only how much a block varies. Its *details* say how: the two slopes and the three
curvatures of its brightness. These patterns are orthogonal to each other and to the means, so they
bound the distance as those do, and the spread need only cover what is left.

A record has five planes of detail, plus 128, and the plane of what is left.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels
from cbir.search.arrays import Distances, Encoded, Metric, Records
from cbir.search.bounds import ROUND_UP
from cbir.search.ladder import Ladder
from cbir.search.routines import PLAIN, Routines
from cbir.search.rungs import OrthogonalBounds, RoundedBound
from cbir.spaces.pyramid import Pyramid, coarse_layout

_DOWN, _ACROSS = [0, 1, 0, 1, 2], [1, 0, 2, 1, 0]  # each detail's degree along the two sides
_PLANES = len(_DOWN) + 1
# A block's side. Smaller blocks drop little, and the sums of larger ones are not exact in float32.
_SIDES = range(4, 9)
_ROOT_ERROR = 1e-5  # in each block: what a root makes of float64's error in a difference of squares


def can_have_details(pyramid: Pyramid) -> bool:
    return len(pyramid.sizes) > 1 and all(side in _SIDES for side in _block_sides(pyramid))


@dataclass(frozen=True)
class DetailedPyramid(Pyramid):
    """The details are of level 1's blocks. They come last, so that no level's number moves."""

    @cached_property
    def layouts(self) -> tuple[np.dtype[np.void], ...]:
        return *Pyramid(self.sizes).layouts, coarse_layout(_PLANES, self.sizes[1])

    def ladder(self, metric: Metric, *, spread: bool = True) -> Ladder:
        *coarser, finest, true = super().ladder(metric, spread=spread)
        if metric != "l2":  # only Euclidean lengths survive a rotation
            return *coarser, finest, true
        assert isinstance(finest, RoundedBound)
        means, details = (
            replace(finest, level=level, coordinates=grid.planes * grid.blocks, grid=grid)
            for level, grid in (
                (finest.level, finest.grid._replace(planes=3)),
                (len(self.sizes), finest.grid._replace(planes=_PLANES)),
            )
        )
        name, coordinates = f"{finest.name} in detail", means.coordinates + details.coordinates
        both = OrthogonalBounds(name, details.level, coordinates, means, details)
        return *coarser, finest, both, true

    def encode(self, pixels: Pixels, routines: Routines = PLAIN) -> Encoded:
        return [*super().encode(pixels, routines), self.details(pixels)]

    def details(self, pixels: Pixels) -> Records:
        exact = self._exact_details(pixels)
        exact[:-1] += 128
        record = np.zeros(1, self.layouts[-1])
        record["vector"] = (rounded := np.rint(exact).clip(0, 255)).ravel()
        error = np.linalg.norm(exact - rounded) + _ROOT_ERROR * math.sqrt(exact.shape[1])
        record["l2_error"] = error * ROUND_UP
        return record

    def _exact_details(self, pixels: Pixels) -> Distances:
        """Every sum is a whole number, so all machines get the same bytes."""
        wide, high = _block_sides(self)
        across, down = _patterns(wide), _patterns(high)
        bands = pixels.reshape(self.sizes[1].height, high, -1).astype(np.float32)
        # By degree down, by block, and by the samples of a line of the block.
        columns = (down @ bands).swapaxes(0, 1).reshape(len(down), -1, 3 * wide)
        channel_sums = np.tile(np.eye(3, dtype=np.float32), wide) @ columns[0].T
        per_sample = across.repeat(3, axis=1)
        sums = np.array([columns[d] @ per_sample[a] for d, a in zip(_DOWN, _ACROSS, strict=True)])
        squares = np.einsum("byx,byx->bx", bands, bands).reshape(-1, 3 * wide) @ per_sample[0]
        norms = np.vecdot(down, down)[_DOWN] * np.vecdot(per_sample, per_sample)[_ACROSS]
        area = wide * high
        details = sums / np.sqrt(area * norms.astype(float))[:, None]
        left = squares.astype(float) / area
        for plane in (*(channel_sums.astype(float) / area), *details):
            left -= plane * plane
        return np.vstack([details, np.sqrt(left.clip(0))])


def _block_sides(pyramid: Pyramid) -> tuple[int, int]:
    top, grid = pyramid.sizes[:2]
    return top.width // grid.width, top.height // grid.height


def _patterns(side: int) -> NDArray[np.float32]:
    """Return a constant, a line and a parabola along a side: orthogonal, and in whole numbers."""
    line = np.arange(1 - side, side, 2)
    return np.array([np.ones(side), line, 3 * line**2 - (side**2 - 1)], np.float32)
