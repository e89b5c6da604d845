"""Find the photos that are blank, tiny, or unlike the rest. None of this needs annotations."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from cbir.imaging.types import Pixels
from cbir.learn.anomalies import remotest
from cbir.learn.settings import Settings
from cbir.library.core.shard_set import ShardSet
from cbir.library.predict.examples import points_of
from cbir.library.predict.results import Finding
from cbir.spaces.registry import PIXELS
from cbir.store import files
from cbir.store.annotations import StoredField, Value
from cbir.store.files import File
from cbir.store.schema import State
from cbir.util.batching import batched
from cbir.util.paths import as_path
from cbir.util.progress import Progress

# On the 0-255 scale. A higher contrast lets in more vignetted lens caps, and more photos of fog.
_BLANK_CONTRAST = 6.0
# Faint handwriting or a far bird has little contrast overall, but some pixels that stand out.
# Noise and dust have fewer.
_DETAIL_STEP, _DETAIL_SHARE = 40, 0.002
_TINY_AREA, _TINY_SIDE = 100 * 100, 32  # pixels
_FEWEST_TO_STAND_OUT = 10  # fewer photos do not show what is usual
_AT_ONCE = 512


class Oddities:
    def __init__(self, shards: ShardSet, field: StoredField, progress: Progress) -> None:
        self._shards = shards
        self._field = field
        self._progress = progress

    def blank(self, limit: int) -> list[Finding]:
        strengths = {file: self._blankness.get(digest) for file, digest in self._files.items()}
        return self._strongest("blank", strengths, limit)

    def tiny(self, limit: int) -> list[Finding]:
        return self._strongest("tiny", {file: _tininess(file) for file in self._files}, limit)

    def outliers(self, settings: Settings, limit: int) -> list[Finding]:
        """Blank photos are left out, and so are tiny ones unless most photos are tiny."""
        pool = [file for digest, file in self._pictures.items() if digest not in self._blankness]
        full_size = [file for file in pool if _tininess(file) is None]
        if 2 * len(full_size) > len(pool):
            pool = full_size
        if len(pool) < _FEWEST_TO_STAND_OUT:
            return []
        self._progress("Looking for outliers", 0, None)
        rows = np.array([file.picture_id for file in pool])
        places, scores = remotest(points_of(self._shards, rows, settings), limit)
        return [
            self._finding("outlier", pool[place], score)
            for place, score in zip(places, scores.tolist(), strict=True)
        ]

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
    def _blankness(self) -> dict[bytes, float]:
        """For each blank picture, from 0 for barely so to 1 for a single colour."""
        shards, pyramid, found = self._shards, self._shards.pyramid, {}
        done = 0
        for batch in batched(self._pictures, _AT_ONCE):
            rows = np.array([self._pictures[digest].picture_id for digest in batch])
            # A coarse level is quick to read, and its blocks average a sensor's noise away.
            points = pyramid.points(shards.records(PIXELS, pyramid.point_level, rows))
            planes = points.reshape(len(rows), 3, -1)
            if pyramid.point_level == 0:  # the image itself, whose colours are interleaved
                planes = points.reshape(len(rows), -1, 3).swapaxes(1, 2)
            block_area = math.prod(pyramid.top) / planes.shape[2]
            contrast = np.sqrt(planes.var(axis=2, dtype=float).mean(axis=1) / block_area)
            flat = np.flatnonzero(contrast < _BLANK_CONTRAST)
            for place, image in zip(flat, shards.descriptions(PIXELS, rows[flat]), strict=True):
                if not _has_detail(image):
                    found[batch[place]] = round(float(1 - contrast[place] / _BLANK_CONTRAST), 6)
            done += len(batch)
            self._progress("Looking for blank photos", done, len(self._pictures))
        return found

    def _strongest(
        self, kind: str, strengths: Mapping[File, float | None], limit: int
    ) -> list[Finding]:
        found = {file: strength for file, strength in strengths.items() if strength is not None}
        ranked = sorted(found, key=found.__getitem__, reverse=True)
        return [self._finding(kind, file, found[file]) for file in ranked[:limit]]

    def _finding(self, kind: str, file: File, strength: float) -> Finding:
        return Finding(kind, as_path(file.path), self._given.get(self._files[file]), None, strength)


def _has_detail(image: Pixels) -> bool:
    grey = image.mean(axis=2)
    return bool(np.mean(abs(grey - grey.mean()) > _DETAIL_STEP) > _DETAIL_SHARE)


def _tininess(file: File) -> float | None:
    """Return how far a photo falls short of a usable size, from 0 to 1, if it does."""
    size = min(file.width * file.height / _TINY_AREA, min(file.width, file.height) / _TINY_SIDE)
    return 1 - size if size < 1 else None
