"""The images and queries that experiments run on."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from cbir.errors import ArgumentError
from cbir.imaging.types import Pixels, Size
from cbir.library.core.shard_set import ShardSet
from cbir.library.core.warm_up import ROWS_WORTH_COMPILED_CODE
from cbir.library.predict.targets import Chosen, Targets
from cbir.library.reports.report import NotEnoughDataError
from cbir.search.arrays import Distances, Metric, Rows
from cbir.search.engine import Found, search
from cbir.search.jit.loading import load_compiled
from cbir.search.ladder import InMemory
from cbir.search.routines import PLAIN, Routines
from cbir.spaces.pyramid import CLASSIC_PYRAMID, Pyramid
from cbir.spaces.registry import PIXELS
from cbir.util.batching import batched
from cbir.util.paths import PathLike, real, require_folder
from cbir.util.progress import Progress, silent
from cbir.util.threads import on_all_cores

LEAST_IMAGES = 20


class Query(NamedTuple):
    pixels: Pixels
    own_row: int | None


class Run(NamedTuple):
    found: Found
    coordinates: int
    seconds: float


@dataclass
class Study:
    shards: ShardSet
    seed: int
    query_count: int
    most_images: int
    query_folder: PathLike | None
    field: str | None
    progress: Progress

    def __post_init__(self) -> None:
        if self.seed < 0 or self.query_count < 2 or self.most_images < LEAST_IMAGES:
            raise ArgumentError(
                f"a report needs a seed of 0 or more, 2 queries and {LEAST_IMAGES} images"
            )
        if self.query_folder is not None:
            require_folder(real(self.query_folder))

    @property
    def pyramid(self) -> Pyramid:
        return self.shards.pyramid

    @cached_property
    def rows(self) -> Rows:
        """The pictures under study, in random order, so that any prefix is a fair sample."""
        rows = self.shards.searchable_rows()
        if len(rows) < LEAST_IMAGES:
            raise NotEnoughDataError(
                f"it needs {LEAST_IMAGES} different images, and the library has {len(rows)}"
            )
        return self.random().permutation(rows)[: self.most_images]

    @cached_property
    def images(self) -> Pixels:
        images = np.empty(
            (len(self.rows), self.pyramid.top.height, self.pyramid.top.width, 3), "u1"
        )
        for places in self.steps("Reading images", list(batched(range(len(images))))):
            # Past the cache, or the images would be in memory twice.
            with self.shards.reading() as connections:
                images[places] = connections.images(self.pyramid, self.rows[places])
        return images

    @cached_property
    def queries(self) -> list[Query]:
        if self.query_folder is None:
            return [
                Query(image.copy(), row)
                for row, image in enumerate(self.images[: self.query_count])
            ]
        targets = Targets.find(self.shards, Chosen([self.query_folder]), None)
        order = self.random().permutation(len(targets.items))[: self.query_count]
        targets.items = [targets.items[place] for place in order]
        batches = targets.described(PIXELS, "Reading queries", silent)
        found = [Query(image, None) for _, images in batches for image in images]
        if not found:
            raise ArgumentError(f"{self.query_folder}: there are no readable images to query with")
        return found

    @property
    def searched(self) -> int:
        """How many images each query is compared with."""
        return len(self.rows) - (self.query_folder is None)

    def release(self) -> None:
        self.__dict__.pop("images", None)

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def steps[T](self, job: str, items: Sequence[T]) -> Iterator[T]:
        for done, item in enumerate(items):
            self.progress(job, done, len(items))
            yield item

    def searchable(self, pyramid: Pyramid) -> Searchable:
        """Return the images under `pyramid`, shrunk if its top level is smaller."""
        self.progress(f"Building the pyramid {pyramid}", 0, None)
        worth_it = len(self.images) >= ROWS_WORTH_COMPILED_CODE
        routines = load_compiled(wait=True) if worth_it else PLAIN
        return Searchable(pyramid, shrink(self.images, pyramid.top), routines)

    @property
    def classic(self) -> Pyramid:
        """Wichert's chain, or the library's own where that does not fit its images."""
        classic = Pyramid.parse(CLASSIC_PYRAMID)
        return classic if classic.top == self.pyramid.top else self.pyramid

    @property
    def levels(self) -> list[str]:
        """The levels of both pyramids, finest first. A level's place here gives its colour."""
        return [str(size) for size in sorted({*self.pyramid.sizes, *self.classic.sizes})[::-1]]

    @property
    def grids(self) -> list[Size]:
        """Every size that square blocks give, finest first."""
        width, height = self.pyramid.top
        common = math.gcd(width, height)
        return [Size(width // b, height // b) for b in range(1, common + 1) if common % b == 0]


class Searchable:
    """Images in memory, and the one engine over them."""

    def __init__(self, pyramid: Pyramid, images: Pixels, routines: Routines = PLAIN) -> None:
        self.pyramid = pyramid
        self.images = images
        self.source = InMemory(pyramid.encode_all(images, routines), routines)

    def rows_for(self, query: Query, count: int | None = None) -> Rows:
        rows = np.arange(len(self.images))
        return (rows if query.own_row is None else np.delete(rows, query.own_row))[:count]

    def run(
        self,
        query: Query,
        k: int | None = None,
        radius: float = math.inf,
        metric: Metric = "l2",
        *,
        spread: bool = True,
        count: int | None = None,
    ) -> Run:
        """With neither `k` nor `radius`, this is a full scan."""
        ladder, rows = self.pyramid.ladder(metric, spread=spread), self.rows_for(query, count)
        (pixels,) = shrink(query.pixels[None], self.pyramid.top)
        start = time.perf_counter()
        found = search(
            ladder, self.source, rows, self.pyramid.encode(pixels, self.source.routines), k, radius
        )
        seconds = time.perf_counter() - start
        return Run(found, sum(found.compared), seconds)

    def bounds(self, query: Query, metric: Metric = "l2", spread: bool = True) -> list[Distances]:
        """Return every image's lower bound at each coarse level, coarsest first."""
        asked, rows = self.pyramid.encode(query.pixels), self.rows_for(query)
        rungs = self.pyramid.ladder(metric, spread=spread)[:-1]
        return [rung.measure(self.source, rows, asked)[0] for rung in rungs]


def shrink(images: Pixels, size: Size) -> Pixels:
    """Return block means, rounded to bytes."""
    height, width = images.shape[1:3]
    if (width, height) == size:
        return images
    small = np.empty((len(images), size.height, size.width, 3), np.uint8)
    block = width // size.width, height // size.height

    def fill(rows: list[int]) -> None:
        for row in rows:
            small[row] = np.asarray(Image.fromarray(images[row]).reduce(block))

    on_all_cores(fill, list(batched(range(len(images)))))
    return small


def nests(coarse: Size, fine: Size) -> bool:
    return coarse != fine and not (fine.width % coarse.width or fine.height % coarse.height)
