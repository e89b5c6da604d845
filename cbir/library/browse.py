"""`Library.images`: what is in the library, for people to look through."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbir.errors import ImageError
from cbir.imaging.load import load_image
from cbir.imaging.preview import as_jpeg
from cbir.imaging.types import Pixels, Size
from cbir.learn.settings import Kind
from cbir.library.annotations.fields import find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.filtering import Tests, choose, value_test
from cbir.library.index.stamps import is_unchanged
from cbir.store import filters, listing
from cbir.store.files import File
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import PathLike, as_path, is_within, outermost

_STAND_IN_SIDE = 640  # as far as a stored image bears enlarging
Which = int | PathLike
"""An image's id, or its path."""


@dataclass(frozen=True)
class Image:
    id: int
    path: Path
    width: int
    height: int
    format: str
    size: int
    modified: float
    annotations: dict[str, Any]
    """A label, a score or a tuple of keywords, by field."""
    taken: str | None = None
    camera: str | None = None


class Page(NamedTuple):
    total: int
    images: list[Image]


class Images:
    """The indexed images, by id or by path. Nothing here looks for changes on disk."""

    def __init__(self, shards: ShardSet) -> None:
        self._shards = shards

    def page(
        self,
        *,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
        field: str | None = None,
        label: str | None = None,
        low: float | None = None,
        high: float | None = None,
        without: bool = False,
        offset: int = 0,
        limit: int = 100,
    ) -> Page:
        """List images by path, and count all that pass the filters.

        Args:
            within, taken, where: See `Library.query`.
            field: Only those with a value in this field. If it is left out, the next three apply
                to the default field of their kind.
            label: Only those with this label.
            low: Only those with at least this score.
            high: Only those with at most this score.
            without: Only those with no such value instead.
            offset: How many to skip.
            limit: How many to return at most.

        Example:
            total, cats = library.images.page(label="cat", limit=20)
        """
        wanted = choose(self._shards, within, taken, where)
        with self._shards.reading() as connections:
            values = value_test(connections, field, label, low, high, without)
            wanted = wanted._replace(values=wanted.values + values)
            total = sum(filters.count(connection, wanted) for connection in connections)
            # Which shard the skipped ones are in is not known until they are merged.
            skip = offset if len(connections) == 1 else 0
            rest = offset - skip
            found = connections.files(lambda each: filters.page(each, wanted, skip, rest + limit))
            found = sorted(found, key=lambda file: file.path)[rest : rest + limit]
            return Page(total, _described(connections, found))

    def get(self, images: Iterable[Which]) -> list[Image]:
        """Describe some images.

        Args:
            images: Their ids or paths.

        Example:
            (image,) = library.images.get(["beach.jpg"])
        """
        with self._shards.reading() as connections:
            return _described(connections, _records(connections, list(images)))

    def folders(self) -> dict[Path, int]:
        """Count the images under each folder, from the indexed ones down.

        Example:
            for folder, count in library.images.folders().items(): ...
        """
        with self._shards.reading() as connections:
            paths = (path for connection in connections for path in listing.paths(connection))
            direct = Counter(map(os.path.dirname, paths))
            roots = set(outermost(connections.known_folders()))
        totals: Counter[Path] = Counter()
        for folder, count in direct.items():
            above = as_path(folder), *as_path(folder).parents
            totals.update({each: count for each in above if is_within(bytes(each), roots)})
        return dict(sorted(totals.items()))

    def labels(self, field: str | None = None) -> dict[str, int]:
        """Count the images with each label.

        Args:
            field: The field, if there are several.

        Example:
            library.images.labels()["cat"]
        """
        counts: Counter[str] = Counter()
        with self._shards.reading() as connections:
            named = field and find_field(connections.fields(), field)
            kind: Kind = "keywords" if named and named.kind == "keywords" else "label"
            name = find_field(connections.fields(), field, kind).name
            for _, connection, stored in connections.having(name):
                counts.update(listing.label_counts(connection, stored))
        return dict(counts)

    def pixels(self, image: Which) -> Pixels:
        """Return what `index` stored, for querying by an image whose original is offline.

        Args:
            image: Its id or path.

        Example:
            library.query(library.images.pixels(17))
        """
        return self._stored(image)[1]

    def thumbnail(self, image: Which, side: int = 240) -> bytes:
        """Return a JPEG in the image's true proportions, without its original.

        Args:
            image: Its id or path.
            side: The length of the longer side, in pixels.

        Example:
            Path("small.jpg").write_bytes(library.images.thumbnail("beach.jpg"))
        """
        file, pixels = self._stored(image)
        return as_jpeg(pixels, Size(file.width, file.height), side)

    def enlarged(self, image: Which, side: int = 1600) -> bytes:
        """Return a JPEG of the original, or of the stored image if that is gone or changed.

        Args:
            image: Its id or path.
            side: The most pixels that the longer side may have.

        Example:
            Path("large.jpg").write_bytes(library.images.enlarged("beach.heic"))
        """
        file, pixels = self._stored(image)
        size = Size(file.width, file.height)
        with suppress(ImageError):
            if is_unchanged(file):
                side = min(side, max(size))
                return as_jpeg(load_image(as_path(file.path), size.within(side)), size, side)
        return as_jpeg(pixels, size, _STAND_IN_SIDE)

    def _stored(self, image: Which) -> tuple[File, Pixels]:
        with self._shards.reading() as connections:
            (file,) = _records(connections, [image])
            return file, connections.images(self._shards.pyramid, np.array([file.picture_id]))[0]


def _records(connections: ShardConnections, images: Sequence[Which]) -> list[File]:
    by_id = iter(connections.by_id([each for each in images if isinstance(each, int)]))
    return [
        next(by_id) if isinstance(each, int) else connections.indexed([each], missing=True)[0]
        for each in images
    ]


def _described(connections: ShardConnections, records: list[File]) -> list[Image]:
    values: dict[int, dict[str, str | float]] = defaultdict(dict)
    for picture, field, value in connections.values_of(file.picture_id for file in records):
        values[picture][field] = value
    return [
        Image(
            id=file.id or 0,
            path=as_path(file.path),
            width=file.width,
            height=file.height,
            format=file.format,
            size=file.size,
            modified=file.modified / 1e9,
            annotations=values[file.picture_id],
            taken=file.taken,
            camera=file.camera or None,
        )
        for file in records
    ]
