"""One shard's steps in building a space. Each is a short transaction that may be redone."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from cbir.errors import LibraryError
from cbir.imaging.types import Pixels
from cbir.library.core.shard import Shard
from cbir.library.index.models import Stored, built_rows, extractor_for
from cbir.search.arrays import Records, Rows
from cbir.spaces.geometry import Arrays, Geometry
from cbir.spaces.registry import get_space
from cbir.spaces.space import Features, FeatureSpace
from cbir.spaces.vectors import VectorGeometry
from cbir.store import Connection, pictures, spaces
from cbir.store.images import stored_images
from cbir.store.levels import StoredLevel, levels_of
from cbir.util.batching import batched
from cbir.util.progress import Progress

BATCH = 32  # images described at a time: enough to hide the cost of handing them to a worker
SAMPLE = 5000  # pictures that scaling and axes are fitted to: a few for each feature is plenty
_COMMIT_SECONDS = 2.0  # what an interruption can cost, against the price of a commit
_GROWTH_BEFORE_NEW_AXES = 4  # so that refitting, in all, costs little more than its last time
_ROWS_ENCODED = 1024  # at a time, which bounds the memory for their float64 copies


def extract(
    shard: Shard, space: FeatureSpace, jobs: int | None, may_download: bool, progress: Progress
) -> None:
    """Compute the features that are missing."""
    with shard.database.reading() as connection:
        stored = spaces.with_features(connection)[space.name]
        todo = pictures.all_ids(connection, after=stored.built_through or 0)
    if not len(todo):
        return
    extractor = extractor_for(shard, space, stored, progress if may_download else None)
    job = f"Computing {space.name} features"
    progress(job, 0, len(todo))
    sent: deque[Rows] = deque()

    def batches() -> Iterator[Pixels]:
        for part in batched(todo.tolist(), BATCH):
            with shard.database.reading() as connection:
                # Some may have been forgotten since the list was made.
                rows = np.fromiter(pictures.digests(connection, part), np.intp)
                images = stored_images(connection, shard.pyramid, rows)
            if len(rows):
                sent.append(rows)
                yield images

    ready: list[tuple[Rows, Features]] = []
    done, due = 0, time.monotonic() + _COMMIT_SECONDS
    with closing(extractor.describe_all(batches(), jobs)) as described:
        for features in described:
            ready.append((sent.popleft(), features))
            if time.monotonic() > due:
                _commit(shard, stored, ready)
                ready, due = [], time.monotonic() + _COMMIT_SECONDS
            done += len(features)
            progress(job, done, len(todo))
    _commit(shard, stored, ready)


def fit_levels(shard: Shard, space: FeatureSpace, progress: Progress) -> None:
    """Make the coarse levels, if there are none or the library has outgrown their axes."""
    with shard.database.reading() as connection:
        stored = spaces.with_features(connection)[space.name]
    if len(built_rows(shard, stored)) > _GROWTH_BEFORE_NEW_AXES * (stored.recipe.axes_from or 0):
        progress(f"Finishing the {space.name} space", 0, None)
        with shard.database.writing() as connection:
            stored = spaces.with_features(connection)[space.name]
            _write_levels(connection, stored, scaling_of(connection, space.name))


def rescale(shard: Shard, space: FeatureSpace, scaling: Arrays, name: str, scaled_on: int) -> None:
    """Set what the distances mean, and make the coarse levels to suit."""
    with shard.database.writing() as connection:
        stored = spaces.with_features(connection)[space.name]
        recipe = replace(stored.recipe, scaling=name, scaled_on=scaled_on)
        _write_levels(connection, replace(stored, recipe=recipe), scaling)


def scaling_of(connection: Connection, space: str) -> Arrays:
    fitted = spaces.arrays(connection, space)
    return {key: fitted[key] for key in ("mean", "scale") if key in fitted}


def sample(connection: Connection, stored: Stored) -> dict[bytes, Features]:
    """It goes by digest, so shards together get the very sample that one library would."""
    return stored_features(connection, stored, pictures.first_by_digest(connection, SAMPLE))


def stored_features(
    connection: Connection, stored: Stored, rows: Mapping[bytes, int | None]
) -> dict[bytes, Features]:
    """Return the features of whichever of these pictures have them."""
    last = stored.built_through or 0
    built = {key: row for key, row in rows.items() if row and row <= last}
    found = _full(stored).gather(connection, np.fromiter(built.values(), np.intp))
    return dict(zip(built, found["vector"], strict=True))


def _commit(shard: Shard, began: Stored, ready: Sequence[tuple[Rows, Features]]) -> None:
    if not ready:
        return
    rows, features = map(np.concatenate, zip(*ready, strict=True))
    with shard.database.writing() as connection:
        stored = spaces.with_features(connection)[began.name]
        if stored.recipe.model != began.recipe.model:
            raise LibraryError("another command changed the model meanwhile; try again")
        new = rows > (stored.built_through or 0)  # another process may have got there first
        if new.any():
            full = features[new].view(_full(stored).layout).ravel()
            _full(stored).write(connection, rows[new], full)
            if stored.recipe.has_levels:
                _write_coarse(connection, stored, stored.geometry(connection), rows[new], full)
            spaces.advance(connection, stored.name, int(rows[-1]))


def _write_levels(connection: Connection, stored: Stored, scaling: Arrays) -> None:
    rows = stored.built(pictures.all_ids(connection))
    if not (features := list(sample(connection, stored).values())):
        spaces.save(connection, stored.name, replace(stored.recipe, axes_from=None), scaling)
        return
    groups, for_words = stored.recipe.groups, get_space(stored.name).takes_words
    geometry = VectorGeometry.fit(stored.name, groups, np.array(features), scaling, for_words)
    recipe = replace(stored.recipe, axes_from=len(rows))
    spaces.save(connection, stored.name, recipe, geometry.fitted)
    for part in np.array_split(rows, 1 + len(rows) // _ROWS_ENCODED):
        _write_coarse(connection, stored, geometry, part, _full(stored).gather(connection, part))


def _write_coarse(
    connection: Connection, stored: Stored, geometry: Geometry, rows: Rows, full: Records
) -> None:
    levels = levels_of(stored.name, geometry.layouts)
    for level, records in zip(levels[1:], geometry.rederive(full)[1:], strict=True):
        level.write(connection, rows, records)


def _full(stored: Stored) -> StoredLevel:
    return StoredLevel(stored.name, 0, stored.recipe.full_layout)
