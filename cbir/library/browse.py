"""`Library.images`: what is in the library, for people to look through."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from cbir.errors import ArgumentError, ImageError
from cbir.imaging.preview import as_jpeg
from cbir.imaging.types import Pixels, Size
from cbir.learn.settings import Kind
from cbir.library.annotations.fields import find_field
from cbir.library.core.shard_set import ShardSet
from cbir.library.filtering import Tests, choose, value_test
from cbir.library.index.dates import read_dates
from cbir.library.previews import of_original
from cbir.store import filters, listing
from cbir.store.files import File
from cbir.store.listing import Order
from cbir.store.shard_connections import ShardConnections
from cbir.util.paths import PathLike, as_path, is_within, outermost
from cbir.util.progress import Progress, silent

STAND_IN_SIDE = 640  # as far as a stored image bears enlarging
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


class Listing(NamedTuple):
    ids: list[int]
    shapes: list[float]
    """Each one's width over its height."""
    months: list[tuple[str, int]]
    """In order of date, each month and how many of the ids it has. "" is for no date."""


class FieldUse(NamedTuple):
    name: str
    kind: Kind
    given: int
    """How many images have a value."""
    labels: list[tuple[str, int]]
    """Each label or keyword, and how many have it."""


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

    def listing(
        self,
        *,
        order: Order = "path",
        limit: int | None = None,
        within: PathLike | None = None,
        taken: str | int | None = None,
        where: Tests = (),
    ) -> Listing:
        """Return every id at once. Paging by these repeats and skips nothing while `index` runs.

        Args:
            order: `"path"`, or by the date taken, `"newest"` or `"oldest"` first.
            limit: Only the first so many.
            within, taken, where: See `Library.query`.

        Example:
            latest = library.images.get(library.images.listing(order="newest").ids[:20])
        """
        if order not in get_args(Order):
            raise ArgumentError(f"the order must be one of {', '.join(get_args(Order))}")
        wanted = choose(self._shards, within, taken, where)
        with self._shards.only("A listing").database.reading() as connection:
            rows = listing.outline(connection, wanted, order, limit)
        months = Counter(row[2] for row in rows) if order != "path" else {}
        return Listing([row[0] for row in rows], [row[1] for row in rows], list(months.items()))

    def read_dates(self, *, progress: Progress = silent) -> None:
        """Give an older library its dates and cameras now, and not at the first filter.

        Args:
            progress: See `Library`.

        Example:
            library.images.read_dates()
        """
        read_dates(self._shards, progress)

    def fields(self, only: str | None = None) -> list[FieldUse]:
        """Count the images with a value in each field. Identical files count each.

        Args:
            only: The name of the one field to count, if the library has it.

        Example:
            for name, kind, given, labels in library.images.fields(): ...
        """
        with self._shards.reading() as connections:
            fields = connections.fields().values()
        return [
            FieldUse(
                name,
                kind,
                self.page(field=name, limit=0).total,
                list(self.labels(name).items()) if kind != "score" else [],
            )
            for _, name, kind, _ in fields
            if only in (None, name)
        ]

    def get(self, images: Iterable[Which], *, skip_unknown: bool = False) -> list[Image]:
        """Describe some images.

        Args:
            images: Their ids or paths.
            skip_unknown: Leave out the ids that the library does not have.

        Example:
            (image,) = library.images.get(["beach.jpg"])
        """
        with self._shards.reading() as connections:
            wanted = list(images)
            if skip_unknown:
                known = connections.known_ids(each for each in wanted if isinstance(each, int))
                wanted = [each for each in wanted if each in known or not isinstance(each, int)]
            return _described(connections, _records(connections, wanted))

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
        with suppress(ImageError):
            return self.original(image, side)
        return self.thumbnail(image, STAND_IN_SIDE)

    def original(self, image: Which, side: int = 1600) -> bytes:
        """Like `enlarged`, but an original that is gone, changed or damaged is an `ImageError`.

        Args:
            image, side: See `enlarged`.

        Example:
            Path("large.jpg").write_bytes(library.images.original("beach.heic"))
        """
        with self._shards.reading() as connections:
            (file,) = _records(connections, [image])
        return of_original(file, side)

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
