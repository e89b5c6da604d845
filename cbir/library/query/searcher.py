"""Everything that searching needs, for one library."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import length_hint
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError, ReadOnlyError
from cbir.imaging.load import TURNS, ImageLike, load_image, load_turned
from cbir.imaging.types import Pixels
from cbir.library.query.query import Request, answer
from cbir.library.query.reader import Reader
from cbir.library.results import QueryResult
from cbir.search.engine import search
from cbir.spaces import SPACES
from cbir.spaces.pyramid import Pyramid, pixel_digest
from cbir.store.database import Database, writes_allowed
from cbir.util.batching import batched
from cbir.util.paths import PathLike
from cbir.util.progress import Progress, silent

if TYPE_CHECKING:
    from cbir.library.index.features import Builder

Description = NDArray[Any]
"""An image as a space takes it: its pixels, or its features."""

_BATCH_WORTH_WARMING, _BATCH_WORTH_HEATING = 100, 300


class Searcher:
    def __init__(self, database: Database, pyramid: Pyramid, memory: int) -> None:
        self.database = database
        self.pyramid = pyramid
        self.reader = Reader(database, memory)
        self.jobs: int | None = None
        self._used = False

    @cached_property
    def builder(self) -> "Builder":
        from cbir.library.index.features import Builder

        return Builder(self.database, self.pyramid, self.jobs)

    def prepare(self, space: str, queries: int, progress: Progress) -> None:
        """Make `space` ready for some queries: build it, and warm up if that will pay."""
        require_space(space)
        worth_heating = queries >= (1 if self._used else _BATCH_WORTH_HEATING)
        self.expect(queries)
        if space == "pixels" and worth_heating:
            self.reader.heat(progress)
        elif space != "pixels" and not self.is_ready(space):
            if not writes_allowed():
                raise ReadOnlyError(
                    f"the {space} space is not built for every image, and this request may not "
                    f"change the library. `cbir index --space {space}` builds it."
                )
            self.builder.update(space, progress)

    def expect(self, queries: int) -> None:
        self.reader.warm |= queries >= (1 if self._used else _BATCH_WORTH_WARMING)
        self._used |= queries > 0

    def is_ready(self, space: str) -> bool:
        """Whether every searchable image has its records in `space`."""
        with self.reader.snapshot():
            return self.reader.is_current(space) or not self.reader.scope().files

    def warm(self, space: str) -> None:
        self.expect(_BATCH_WORTH_WARMING)
        if space == "pixels":
            self.reader.heat(silent, wait=True)
        self.prepare(space, 0, silent)
        with self.reader.snapshot():
            if self.reader.scope().files:
                self.reader.view(space)

    def describe(
        self, space: str, images: Sequence[Pixels], holders: Sequence["Searcher"] = ()
    ) -> Sequence[Description]:
        """Features are looked up, here or in `holders`, for any picture that is indexed."""
        if space == "pixels":
            return images
        with self.reader.snapshot():
            stored = self.reader.stored.get(space)
        if stored is None:
            return images  # the library is empty, so they will be compared with nothing
        digests, found = list(map(pixel_digest, images)), {}
        for holder in holders or [self]:
            found.update(holder.builder.look_up(space, digests))
        new = {d: image for d, image in zip(digests, images, strict=True) if d not in found}
        found.update(zip(new, self.builder.compute(stored, list(new.values())), strict=True))
        return [found[digest] for digest in digests]

    def sample_distances(self, image: ImageLike, space: str, count: int) -> list[float]:
        pixels = load_image(image, self.pyramid.top)
        self.prepare(space, 1, silent)
        (description,) = self.describe(space, [pixels])
        with self.reader.snapshot():
            if not len(rows := self.reader.scope().rows):
                return []
            view = self.reader.view(space)
            rows = np.sort(np.random.default_rng(0).permutation(view.built(rows))[:count])
            found = search(view.ladder("l2"), view, rows, view.space.encode(description))
        return list(found.distances.tolist())

    def query(
        self, images: Iterable[ImageLike], request: Request, exclude_self: bool, progress: Progress
    ) -> list[QueryResult]:
        results: list[QueryResult] = []
        expected = length_hint(images)
        for pixels, skips in loaded(images, request, exclude_self, self.pyramid):
            if len(results) >= expected or not results:  # only now: a bad image builds nothing
                self.prepare(request.space, max(expected, len(skips)), progress)
            results += answer(self.reader, self.describe(request.space, pixels), request, skips)
        return results


def loaded(
    images: Iterable[ImageLike], request: Request, exclude_self: bool, pyramid: Pyramid
) -> Iterator[tuple[list[Pixels], list[PathLike | None]]]:
    """Yield batches of queries in all their turns, and the file that each must leave out."""
    top, turns = pyramid.top, len(TURNS) if request.any_orientation else 1

    def load(image: ImageLike) -> tuple[list[Pixels], PathLike | None]:
        # An iterator may fill the same buffer again, so nothing of it can be kept.
        if isinstance(image, np.ndarray) and not isinstance(images, list | tuple | np.ndarray):
            image = image.copy()
        skip = image if exclude_self and isinstance(image, str | os.PathLike) else None
        return load_turned(image, top) if turns > 1 else [load_image(image, top)], skip

    # A batch holds the file against writers, and a pixel search gains nothing from more.
    for batch in batched(map(load, images), (64 if request.space == "pixels" else 1024) // turns):
        yield [pixels for turned, _ in batch for pixels in turned], [skip for _, skip in batch]


def require_space(name: str) -> None:
    if name not in SPACES:
        raise ArgumentError(f'there is no space "{name}"; choose from {", ".join(SPACES)}')
