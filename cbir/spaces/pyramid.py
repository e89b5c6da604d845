"""The `pixels` space: an image and its block means at ever coarser grids.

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
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.imaging import Pixels, Size
from cbir.search.kernels import all_pairs
from cbir.search.ladder import Distances, Encoded, Ladder, Metric, Records
from cbir.search.rungs import ROUND_UP, RoundedBound, TrueDistance

DEFAULT_PYRAMID = "240x180,48x36,24x18,12x9,4x3"
CLASSIC_PYRAMID = "240x180,40x30,8x6,4x3"
MAX_SIDE = 1024
_POINT_BLOCKS = 500

Sums = NDArray[np.float64]
"""Planes of block sums: R, G, B and all squares. They are whole numbers below 2^53, so exact."""


@dataclass(frozen=True)
class Pyramid:
    """A chain of nested grids, finest first."""

    sizes: tuple[Size, ...]
    name: ClassVar[str] = "pixels"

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
        errors = [("l2_error", "<f4"), ("l1_error", "<f4")]
        coarse = ([*errors, ("vector", "u1", (4 * math.prod(size),))] for size in self.sizes[1:])
        return np.dtype([("vector", "u1", (self.dimensions,))]), *map(np.dtype, coarse)

    def ladder(self, metric: Metric, *, spread: bool = True) -> Ladder:
        """Return the rungs for `metric`. Without `spread`, they use the plain lemma."""
        planes = 4 if spread and metric == "l2" else 3  # spread bounds no Manhattan distance
        bounds = []
        for level, size in enumerate(self.sizes[1:], 1):
            block = math.prod(self.top) // math.prod(size)
            scale = math.sqrt(block) if metric == "l2" else block
            bounds.append(RoundedBound(str(size), level, planes * math.prod(size), metric, scale))
        return *reversed(bounds), TrueDistance(str(self.top), 0, self.dimensions, metric)

    def encode(self, pixels: Pixels) -> Encoded:
        """Return the image's record at every level."""
        full = pixels.reshape(-1).view(self.layouts[0])
        if len(self.sizes) == 1:
            return [full]
        # All levels are rounded in one pass: NumPy's cost here is in calls, not in numbers.
        sums = np.concatenate([each.reshape(4, -1) for each in self._sums(pixels)], axis=1)
        starts, areas = self._blocks
        rounded, errors = _round(_means_and_spreads(sums, areas), starts[:-1])
        return [full] + [
            np.frombuffer(error.tobytes() + rounded[:, start:stop].tobytes(), layout)
            for error, (start, stop), layout in zip(
                errors, pairwise(starts), self.layouts[1:], strict=True
            )
        ]

    def encode_each(self, descriptions: Sequence[Pixels]) -> list[Encoded]:
        return list(map(self.encode, descriptions))

    def encode_all(self, images: Pixels) -> Encoded:
        """Return the levels of a stack of images. Level 0 shares their memory."""
        levels = [images.reshape(-1).view(self.layouts[0])]
        levels += [np.empty(len(images), layout) for layout in self.layouts[1:]]
        for row, image in enumerate(images):
            for level, record in zip(levels[1:], self.encode(image)[1:], strict=True):
                level[row] = record[0]
        return levels

    def rederive(self, full: Records) -> Encoded:
        return self.encode_all(self.images(full))

    def squared_distances(self, a: Records, b: Records) -> dict[str, Distances]:
        return {"pixels": all_pairs(a["vector"], b["vector"])}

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

    def images(self, full: Records) -> Pixels:
        """Return the stack of images in records of level 0."""
        return full["vector"].reshape(-1, self.top.height, self.top.width, 3)

    def _sums(self, pixels: Pixels) -> Iterator[Sums]:
        yield (sums := _block_sums(pixels, self.sizes[1]))
        for down, across in self._poolings:
            yield (sums := down @ sums @ across)

    @cached_property
    def _blocks(self) -> tuple[list[int], NDArray[np.int64]]:
        """With all levels' blocks in one row: where each level starts, and each block's area."""
        counts = [math.prod(size) for size in self.sizes[1:]]
        areas = np.repeat([math.prod(self.top) // count for count in counts], counts)
        return list(accumulate(counts, initial=0)), areas

    @cached_property
    def _poolings(self) -> list[tuple[Sums, Sums]]:
        return [
            (_adder(fine.height, coarse.height).T.copy(), _adder(fine.width, coarse.width))
            for fine, coarse in pairwise(self.sizes[1:])
        ]


def pixel_digest(pixels: Pixels) -> bytes:
    """Return what identifies a picture."""
    return hashlib.sha256(pixels.data).digest()


def _adder(length: int, groups: int) -> Sums:
    """Return the matrix that adds up each run of `length / groups` neighbours."""
    return np.eye(groups).repeat(length // groups, axis=0)


@cache
def _channel_adder(width: int) -> Sums:
    return np.tile(np.eye(3), width // 3)


def _block_sums(pixels: Pixels, grid: Size) -> Sums:
    bands = pixels.reshape(grid.height, -1, 3 * pixels.shape[1]).astype(np.uint16)
    blocks = grid.height * grid.width
    narrowest = np.uint16 if bands.shape[1] <= 257 else np.uint32
    samples = bands.sum(axis=1, dtype=narrowest).reshape(blocks, -1).astype(np.float64)
    squares = np.square(bands, out=bands).sum(axis=1, dtype=np.uint32).reshape(blocks, -1)
    sums = np.empty((4, blocks))
    np.matmul(_channel_adder(samples.shape[1]), samples.T, out=sums[:3])
    np.matmul(squares.astype(np.float64), np.ones(samples.shape[1]), out=sums[3])
    return sums.reshape(4, grid.height, grid.width)


def _means_and_spreads(sums: Sums, areas: NDArray[np.int64]) -> NDArray[np.float64]:
    # Integers keep the difference of two large sums exact, so a flat block has no spread.
    whole = sums.astype(np.int64)
    sums[3] = np.sqrt(areas * whole[3] - np.einsum("ij,ij->j", whole[:3], whole[:3]))
    return np.divide(sums, areas, out=sums)


def _round(exact: NDArray[np.float64], starts: list[int]) -> tuple[Pixels, NDArray[np.float32]]:
    """Return bytes, and the Euclidean and Manhattan lengths of each level's rounding error."""
    rounded = np.rint(exact)
    error = np.abs(exact - rounded)
    l2 = np.sqrt(np.add.reduceat(np.einsum("ij,ij->j", error, error), starts))
    l1 = np.add.reduceat(error[:3].sum(axis=0), starts)
    return rounded.astype(np.uint8), (np.array([l2, l1]).T * ROUND_UP).astype("<f4")
