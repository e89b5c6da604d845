"""The geometry of pixels: an image and its block means at ever coarser grids.

Replacing each block by its mean is an orthogonal projection, so it never lengthens a
difference. Each block also keeps its *spread*, the RMS distance of its pixels from their
mean. The parts that the projection drops differ by at least the difference of their spreads,
which makes the Euclidean bound much tighter.

Level 0 is the image. A record of any other level holds the R, G and B planes of means, then
the plane of spreads, all rounded to bytes, and the length of that rounding for each metric.
"""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.imaging.types import Pixels, Size
from cbir.search.arrays import Distances, Encoded, Integers, Metric, Records
from cbir.search.batch import WIDEST, Scan
from cbir.search.bounds import Grid
from cbir.search.kernels import all_pairs, as_bytes
from cbir.search.ladder import Ladder
from cbir.search.routines import PLAIN, Routines
from cbir.search.rungs import RoundedBound, TrueDistance
from cbir.search.scans import ImageScan

DEFAULT_PYRAMID = "240x180,48x36,24x18,12x9,4x3"
CLASSIC_PYRAMID = "240x180,40x30,8x6,4x3"
MAX_SIDE = 1024
_POINT_BLOCKS = 500  # few enough coordinates for k-means and PCA: 24x18 in the default pyramid
_STRIP_BYTES = 14_000  # shorter strips give up sooner, but memory delivers them more slowly


@dataclass(frozen=True)
class Pyramid:
    """A chain of nested grids, finest first."""

    sizes: tuple[Size, ...]

    def __post_init__(self) -> None:
        if max(self.top) > MAX_SIDE:
            raise ArgumentError(f"the top level {self.top} has a side over {MAX_SIDE} pixels")
        for fine, coarse in pairwise(self.sizes):
            if coarse.width * coarse.height >= fine.width * fine.height:
                raise ArgumentError(f"levels must get smaller, but {coarse} follows {fine}")
            for whole, part in zip(fine, coarse, strict=True):
                if whole % part:
                    raise ArgumentError(
                        f"{coarse} does not nest in {fine}: {part} does not divide {whole}"
                    )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a chain written as `240x180,40x30,8x6,4x3`."""
        sizes = []
        for level in text.strip(" ,").split(","):
            match = re.fullmatch(r"\s*([1-9]\d{0,8})\s*[xX\u00d7]\s*([1-9]\d{0,8})\s*", level)
            if not match:
                raise ArgumentError(f'"{level}" is not a level such as 40x30, in "{text}"')
            sizes.append(Size(int(match[1]), int(match[2])))
        return cls(tuple(sizes))

    def __str__(self) -> str:
        return ",".join(map(str, self.sizes))

    @property
    def top(self) -> Size:
        return self.sizes[0]

    @property
    def dimensions(self) -> int:
        return 3 * math.prod(self.top)

    @cached_property
    def layouts(self) -> tuple[np.dtype[np.void], ...]:
        """The record type of each level."""
        coarse = (coarse_layout(4, size) for size in self.sizes[1:])
        return np.dtype([("vector", "u1", (self.dimensions,))]), *coarse

    def ladder(self, metric: Metric, *, spread: bool = True) -> Ladder:
        """Return the rungs for `metric`. Without `spread`, they use the plain lemma."""
        squared = metric == "l2"
        planes = 4 if spread and squared else 3  # spread bounds no Manhattan distance
        bounds = []
        for level, size in enumerate(self.sizes[1:], 1):
            area = math.prod(self.top) / math.prod(size)
            grid = Grid(planes, math.prod(size), math.sqrt(area) if squared else area, squared)
            bounds.append(RoundedBound(str(size), level, planes * grid.blocks, grid))
        true = TrueDistance(str(self.top), 0, self.dimensions, squared)
        if bounds and spread:
            true = replace(true, guide=bounds[0], strips=self._strips)
        return *reversed(bounds), true

    @property
    def _strips(self) -> int:
        """A strip is whole rows of blocks, and long enough for memory to deliver at full speed."""
        height, most = self.sizes[1].height, max(1, self.dimensions // _STRIP_BYTES)
        return max(count for count in range(1, most + 1) if height % count == 0)

    def encode(self, pixels: Pixels, routines: Routines = PLAIN) -> Encoded:
        """Return the image's record at every level."""
        full = np.ravel(pixels).view(self.layouts[0])
        if len(self.sizes) == 1:
            return [full]
        image, (grids, starts, areas) = as_bytes(full).reshape(pixels.shape), self._blocks
        rounded, errors = routines.summarise(image, grids, starts, areas)
        spans, layouts = pairwise(starts.tolist()), self.layouts[1 : len(self.sizes)]
        return [full] + [
            np.frombuffer(error.tobytes() + rounded[:, start:stop].tobytes(), layout)
            for error, (start, stop), layout in zip(errors, spans, layouts, strict=True)
        ]

    def encode_each(self, descriptions: Sequence[Pixels], routines: Routines) -> list[Encoded]:
        return [self.encode(pixels, routines) for pixels in descriptions]

    def scan(self, descriptions: Sequence[Pixels]) -> Scan | None:
        return ImageScan(np.array(descriptions)) if self.dimensions <= WIDEST else None

    def encode_all(self, images: Pixels, routines: Routines = PLAIN) -> Encoded:
        """Return the levels of a stack of images. Level 0 shares their memory."""
        levels = [images.reshape(-1).view(self.layouts[0])]
        levels += [np.empty(len(images), layout) for layout in self.layouts[1:]]
        for row, image in enumerate(images):
            for level, record in zip(levels[1:], self.encode(image, routines)[1:], strict=True):
                level[row] = record[0]
        return levels

    def rederive(self, full: Records) -> Encoded:
        return self.encode_all(self.images(full))

    def squared_distances(self, a: Records, b: Records) -> dict[str, Distances]:
        return {"pixels": all_pairs(a["vector"], b["vector"])}

    def squares_within(self, sets: Records) -> Distances:
        return np.array([all_pairs(own, own) for own in sets["vector"]])

    @property
    def weights(self) -> Mapping[str, float]:
        return {"pixels": 1.0}

    @property
    def point_level(self) -> int:
        small = (n for n, size in enumerate(self.sizes) if math.prod(size) <= _POINT_BLOCKS)
        return next(small, len(self.sizes) - 1)

    def points(self, records: Records) -> NDArray[np.float32]:
        blocks = math.prod(self.sizes[self.point_level])
        means: NDArray[np.float32] = records["vector"][:, : 3 * blocks].astype(np.float32)
        return means * np.float32(math.sqrt(math.prod(self.top) / blocks))

    def weighted(self, weights: Mapping[str, float]) -> Self:
        if weights != self.weights:
            raise ArgumentError("pixels have no groups to weight; the appearance space has")
        return self

    def descriptions(self, full: Records) -> list[Pixels]:
        return list(self.images(full))

    def images(self, full: Records) -> Pixels:
        """Return the stack of images in records of level 0."""
        return full["vector"].reshape(-1, self.top.height, self.top.width, 3)

    @cached_property
    def _blocks(self) -> tuple[Integers, Integers, Integers]:
        """With all levels' blocks in one row: the grids, where each starts, and blocks' areas."""
        grids = np.array(self.sizes[1:], np.int64)
        counts = grids.prod(axis=1)
        return grids, np.cumsum([0, *counts]), np.repeat(math.prod(self.top) // counts, counts)


def coarse_layout(planes: int, grid: Size) -> np.dtype[np.void]:
    errors = [("l2_error", "<f4"), ("l1_error", "<f4")]
    return np.dtype([*errors, ("vector", "u1", (planes * math.prod(grid),))])


def pixel_digest(pixels: Pixels) -> bytes:
    """Return the first half of a picture's digest."""
    return hashlib.sha256(pixels.data).digest()
