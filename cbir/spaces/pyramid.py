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
from functools import cached_property
from itertools import pairwise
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
        coarse = zip(self._sums(pixels), self.sizes[1:], self.layouts[1:], strict=True)
        area = math.prod(self.top)
        return [
            pixels.reshape(-1).view(self.layouts[0]),
            *(_record(sums, area // math.prod(size), layout) for sums, size, layout in coarse),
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
        if len(self.sizes) > 1:
            yield (sums := _block_sums(pixels, self.sizes[1]))
            for down, across in self._poolings:
                yield (sums := down @ sums @ across)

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


def _block_sums(pixels: Pixels, grid: Size) -> Sums:
    bands = pixels.reshape(grid.height, -1, 3 * pixels.shape[1])
    blocks = grid.height * grid.width
    samples = bands.sum(axis=1, dtype=np.uint32).reshape(blocks, -1).astype(np.float64)
    squares = np.einsum("ijk,ijk->ik", bands, bands, dtype=np.uint32).reshape(blocks, -1)
    width = samples.shape[1]
    sums = np.empty((4, blocks))
    np.matmul(np.arange(width) % 3 == np.arange(3)[:, None], samples.T, out=sums[:3])
    np.matmul(squares.astype(np.float64), np.ones(width), out=sums[3])
    return sums.reshape(4, grid.height, grid.width)


def _record(sums: Sums, block: int, layout: np.dtype[np.void]) -> Records:
    # Integers keep the difference of two large sums exact, so a flat block has no spread.
    whole = sums.reshape(4, -1).astype(np.int64)
    exact = sums.reshape(4, -1) / block
    exact[3] = np.sqrt(block * whole[3] - np.einsum("ij,ij->j", whole[:3], whole[:3])) / block
    rounded = np.rint(exact)
    error = (exact - rounded).reshape(-1)
    l2_error = math.sqrt(error @ error)
    l1_error = np.abs(error[: 3 * exact.shape[1]]).sum()
    return np.array([(l2_error * ROUND_UP, l1_error * ROUND_UP, rounded.reshape(-1))], layout)
