"""`Library.images`: what is in the library, for people to look through."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cbir.errors import ArgumentError, ImageError
from cbir.imaging.preview import as_jpeg, preview
from cbir.imaging.types import Pixels, Size
from cbir.learn.settings import Kind
from cbir.library.annotations.fields import find_field
from cbir.library.index.stamps import is_unchanged
from cbir.spaces.pyramid import Pyramid
from cbir.store import Connection, annotations, folders, listing, shard_connections
from cbir.store.annotations import StoredField
from cbir.store.catalogue import by_ids, stored_images
from cbir.store.database import Database
from cbir.store.files import File
from cbir.util.paths import PathLike, as_path, is_under, outermost, spellings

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
    annotations: dict[str, str | float]


class Page(NamedTuple):
    total: int
    images: list[Image]


class Images:
    def __init__(self, database: Database, pyramid: Pyramid) -> None:
        self._database = database
        self._pyramid = pyramid

    def page(
        self,
        *,
        within: PathLike | None = None,
        field: str | None = None,
        label: str | None = None,
        low: float | None = None,
        high: float | None = None,
        without: bool = False,
        offset: int = 0,
        limit: int = 100,
    ) -> Page:
        """List images by path.

        Args:
            field: Only those with a value in this field: this `label`, or from `low` to `high`.
                If it is left out, those filters apply to the default field of their kind.
            without: Only those with no such value instead.
        """
        kind = _kind_of_filter(label, low, high)
        conditions = [] if within is None else [listing.in_folder(spellings(within)[0])]
        with self._database.reading() as connection:
            if field is not None or kind or without:
                wanted = listing.annotated(_field_for(connection, field, kind), label, low, high)
                conditions.append(~wanted if without else wanted)
            total, found = listing.page(connection, conditions, offset, limit)
            return Page(total, _described(connection, found))

    def get(self, images: Iterable[Which]) -> list[Image]:
        with self._database.reading() as connection:
            return _described(connection, self._records(list(images)))

    def folders(self) -> dict[Path, int]:
        """Count the images under each folder, from the indexed ones down."""
        with self._database.reading() as connection:
            direct = Counter(map(os.path.dirname, listing.paths(connection)))
            roots = outermost(folders.folders.all(connection))
        totals: Counter[Path] = Counter()
        for folder, count in direct.items():
            above = as_path(folder), *as_path(folder).parents
            totals.update({p: count for p in above if any(is_under(bytes(p), r) for r in roots)})
        return dict(sorted(totals.items()))

    def labels(self, field: str | None = None) -> dict[str, int]:
        """Count the images with each label."""
        with self._database.reading() as connection:
            return listing.label_counts(
                connection, find_field(annotations.all_fields(connection), field, "label")
            )

    def pixels(self, image: Which) -> Pixels:
        """Return what `index` stored, for querying by an image whose original is offline."""
        return self._stored(image)[1]

    def thumbnail(self, image: Which, side: int = 240) -> bytes:
        """Return a JPEG in the image's true proportions, without its original."""
        file, pixels = self._stored(image)
        return as_jpeg(pixels, Size(file.width, file.height), side)

    def enlarged(self, image: Which, side: int = 1600) -> bytes:
        """Return a JPEG of the original, or of the stored image if that is gone or changed."""
        file, pixels = self._stored(image)
        size = Size(file.width, file.height)
        with suppress(ImageError):
            if is_unchanged(file):
                return preview(as_path(file.path), min(side, max(size)))
        return as_jpeg(pixels, size, 640)

    def _stored(self, image: Which) -> tuple[File, Pixels]:
        with self._database.reading() as connection:
            (file,) = self._records([image])
            return file, stored_images(connection, self._pyramid, np.array([file.picture_id]))[0]

    def _records(self, images: Sequence[Which]) -> list[File]:
        with shard_connections.reading([self._database]) as connections:
            found = by_ids(connections[0], [each for each in images if isinstance(each, int)])
            return [
                found[i] if isinstance(i, int) else connections.indexed([i], True)[0]
                for i in images
            ]


def _kind_of_filter(label: str | None, low: float | None, high: float | None) -> Kind | None:
    ends = [end for end in (low, high) if end is not None]
    if any(map(math.isnan, ends)):
        raise ArgumentError("the ends of a range of scores must be numbers, not NaN")
    if label is None:
        return "score" if ends else None
    if ends:
        raise ArgumentError("filter by a label or by a range of scores; no field holds both")
    return "label"


def _field_for(connection: Connection, name: str | None, kind: Kind | None) -> StoredField:
    """Find the field that a filter of this `kind` applies to."""
    fields = annotations.all_fields(connection)
    if name is None:
        return find_field(fields, None, kind)
    field = find_field(fields, name)
    if kind not in (None, field.kind):
        raise ArgumentError(
            f'the field "{field.name}" holds {field.kind}s, so it cannot be filtered by {kind}'
        )
    return field


def _described(connection: Connection, records: list[File]) -> list[Image]:
    values: dict[int, dict[str, str | float]] = defaultdict(dict)
    for picture, field, value in listing.values_of(connection, [f.picture_id for f in records]):
        values[picture][field] = value
    return [
        Image(
            f.id or 0,
            as_path(f.path),
            f.width,
            f.height,
            f.format,
            f.size,
            f.modified / 1e9,
            values[f.picture_id],
        )
        for f in records
    ]
