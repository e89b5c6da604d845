"""Find the photos that are blank, tiny, or unlike the rest. None of this needs annotations."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from cbir.imaging.types import Pixels
from cbir.learn.anomalies import remotest
from cbir.learn.kernels import Floats
from cbir.learn.settings import Settings
from cbir.learn.vote import Classes
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.examples import points_of
from cbir.library.predict.results import Finding
from cbir.search.arrays import Rows
from cbir.store import files
from cbir.store.annotations import StoredField, Value
from cbir.store.files import File
from cbir.store.schema import State
from cbir.util.paths import as_path
from cbir.util.progress import Progress, silent

# On the 0-255 scale. A higher contrast lets in more vignetted lens caps, and more photos of fog.
_BLANK_CONTRAST = 6.0
# A line of text or the moon has little contrast overall, but some pixels that stand out.
# Noise and hot pixels are averaged away in the stored image.
_DETAIL_STEP, _DETAIL_PIXELS = 40, 3
_TINY_AREA, _TINY_SIDE = 100 * 100, 32  # pixels
_FEWEST_TO_STAND_OUT = 10  # fewer photos do not show what is usual
_AT_ONCE = 512


class Oddities:
    def __init__(self, shards: ShardSet, field: StoredField, progress: Progress) -> None:
        self._shards = shards
        self._field = field
        self._progress = progress

    def blank(self, limit: int) -> list[Finding]:
        by_picture = dict(zip(self._pictures, self._blankness.tolist(), strict=True))
        strengths = {file: by_picture[digest] or None for file, digest in self._files.items()}
        return self._strongest("blank", strengths, limit)

    def tiny(self, limit: int) -> list[Finding]:
        return self._strongest("tiny", {file: _tininess(file) for file in self._files}, limit)

    def outliers(self, settings: Settings, limit: int) -> list[Finding]:
        pool = list(self._pictures.values())
        pool = list(compress(pool, _are_usable(pool, self._blankness)))
        if len(pool) < _FEWEST_TO_STAND_OUT:
            return []
        self._progress("Looking for outliers", 0, None)
        rows = np.array([file.picture_id for file in pool])
        points = points_of(self._shards, rows, settings)
        places, scores = remotest(points, limit, self._classes(pool))
        return [
            self._finding("outlier", pool[place], score)
            for place, score in zip(places, scores.tolist(), strict=True)
        ]

    def _classes(self, pool: Sequence[File]) -> Classes | None:
        """Number the photos' labels, with -1 for none."""
        if self._field.kind != "label":
            return None
        numbers = {label: number for number, label in enumerate(set(self._given.values()))}
        given = (self._given.get(self._files[file], "") for file in pool)
        return np.array([numbers.get(label, -1) for label in given])

    @cached_property
    def _files(self) -> dict[File, bytes]:
        """Each present file's picture, in order of path, which shards do not change."""
        with self._shards.reading() as connections:
            records = connections.files(lambda each: files.in_state(each, State.PRESENT))
            by_path = {file.path: file for file in records}
            records = [by_path[path] for path in sorted(by_path)]
            return dict(zip(records, connections.pictures_of(records), strict=True))

    @cached_property
    def _pictures(self) -> dict[bytes, File]:
        """The first file of each picture."""
        first: dict[bytes, File] = {}
        for file, digest in self._files.items():
            first.setdefault(digest, file)
        return first

    @cached_property
    def _given(self) -> dict[bytes, Value]:
        with self._shards.reading() as connections:
            return connections.values(self._field.name)

    @cached_property
    def _blankness(self) -> Floats:
        rows = np.array([file.picture_id for file in self._pictures.values()], np.intp)
        return _blankness(self._shards, rows, self._progress)

    def _strongest(
        self, kind: str, strengths: Mapping[File, float | None], limit: int
    ) -> list[Finding]:
        found = {file: strength for file, strength in strengths.items() if strength is not None}
        ranked = sorted(found, key=found.__getitem__, reverse=True)
        return [self._finding(kind, file, found[file]) for file in ranked[:limit]]

    def _finding(self, kind: str, file: File, strength: float) -> Finding:
        return Finding(kind, as_path(file.path), self._given.get(self._files[file]), None, strength)


def are_usable(shards: ShardSet, rows: Rows) -> NDArray[np.bool_]:
    """Say which pictures are not blank, and not tiny either unless most are."""
    with shards.reading() as connections:
        by_row = {file.picture_id: file for file in connections.files_of(rows.tolist())}
    return _are_usable([by_row[row] for row in rows.tolist()], _blankness(shards, rows, silent))


def _are_usable(pool: Sequence[File], blankness: Floats) -> NDArray[np.bool_]:
    shown: NDArray[np.bool_] = blankness == 0
    full_size = shown & np.array([_tininess(file) is None for file in pool], bool)
    return full_size if 2 * full_size.sum() > shown.sum() else shown


def _blankness(shards: ShardSet, rows: Rows, progress: Progress) -> Floats:
    """Return 0 for each picture that is not blank, and up to 1 for a single colour."""
    pyramid, found = shards.pyramid, np.zeros(len(rows))
    for start in range(0, len(rows), _AT_ONCE):
        some = rows[start : start + _AT_ONCE]
        # A coarse level is quick to read, and its blocks average a sensor's noise away.
        with shards.reading() as connections:
            points = pyramid.points(connections.level(pyramid, pyramid.point_level, some))
        planes = points.reshape(len(some), 3, -1)
        if pyramid.point_level == 0:  # the image itself, whose colours are interleaved
            planes = points.reshape(len(some), -1, 3).swapaxes(1, 2)
        block_area = math.prod(pyramid.top) / planes.shape[2]
        contrast = np.sqrt(planes.var(axis=2, dtype=float).mean(axis=1) / block_area)
        flat = np.flatnonzero(contrast < _BLANK_CONTRAST)
        with shards.reading() as connections:
            images = connections.images(pyramid, some[flat])
        for place, image in zip(flat, images, strict=True):
            if not _has_detail(image):
                found[start + place] = round(1 - contrast[place] / _BLANK_CONTRAST, 6)
        progress("Looking for blank photos", start + len(some), len(rows))
    return found


def _has_detail(image: Pixels) -> bool:
    grey = image.mean(axis=2)
    return bool(np.sum(abs(grey - grey.mean()) > _DETAIL_STEP) >= _DETAIL_PIXELS)


def _tininess(file: File) -> float | None:
    """Return how far a photo falls short of a usable size, from 0 to 1, if it does."""
    size = min(file.width * file.height / _TINY_AREA, min(file.width, file.height) / _TINY_SIDE)
    return 1 - size if size < 1 else None
