"""Build vector spaces. Each step is a short transaction that any process may take, or redo."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from cbir.catalogue import is_fitted, open_space, stored_images
from cbir.errors import ArgumentError, LibraryError
from cbir.features.extractors import Appearance, Extractor, Features, Semantic
from cbir.imaging import Pixels
from cbir.progress import Progress
from cbir.search.ladder import Records, Rows
from cbir.spaces import Space, semantic
from cbir.spaces.pyramid import Pyramid, pixel_digest
from cbir.spaces.vectors import VectorSpace, fit_scaling, full_layout
from cbir.store import Connection, pictures, spaces
from cbir.store.database import Database
from cbir.store.levels import StoredLevel, levels_of
from cbir.store.spaces import StoredSpace

_BATCH = 32
_COMMIT_SECONDS = 2.0
_SAMPLE = 5000
_GROWTH_BEFORE_NEW_AXES = 4


class Builder:
    def __init__(self, database: Database, pyramid: Pyramid) -> None:
        self._database = database
        self._pyramid = pyramid
        self._extractors: dict[str, Extractor] = {}
        self._one_build = threading.RLock()

    def begin(self, name: str, model: str | None = None) -> StoredSpace:
        """Record the space if it is new. Any model but the recorded one is refused."""
        if model and name != "semantic":
            raise ArgumentError("only the semantic space has a model")
        if (stored := self._stored(name)) is None:
            return self._start(name, model)
        if model:
            recorded = stored.recipe["model"]
            self._extractors[repr(recorded)] = Semantic(model, recorded)
        return stored

    def update(self, name: str, progress: Progress) -> None:
        """Give every picture its records in the space."""
        with self._one_build:
            stored = self.begin(name)
            with self._database.reading() as connection:
                todo = pictures.all_ids(connection, after=stored.built_through or 0)
            if len(todo):
                self._extract(stored, todo, progress)
            with self._database.reading() as connection:
                stored, count = spaces.load(connection)[name], len(pictures.all_ids(connection))
            if count > _GROWTH_BEFORE_NEW_AXES * stored.recipe.get("axes_from", 0):
                self._fit(stored, rescale=not is_fitted(stored))

    def refit(self, name: str, progress: Progress, model: str | None = None) -> None:
        """Fit the scaling to today's photos, or start again with another model."""
        with self._one_build:
            if model and name == "semantic":
                stored = self._start(name, model, again=True)
            else:
                stored = self.begin(name, model)
            self.update(name, progress)
            self._fit(stored, rescale=True)

    def describe(self, stored: StoredSpace, images: Sequence[Pixels]) -> list[Features]:
        """Return the images' features. An indexed picture's are looked up, not computed again."""
        found: dict[int, Features] = {}
        with self._database.reading() as connection:
            for place, image in enumerate(images):
                row = pictures.find(connection, pixel_digest(image))
                if row and row <= (stored.built_through or 0):
                    found[place] = _full(stored).gather(connection, np.array([row]))["vector"][0]
        if new := [place for place in range(len(images)) if place not in found]:
            batches = (np.stack([images[place] for place in part]) for part in _batched(new))
            features = np.concatenate(list(self._extractor(stored).describe_all(batches)))
            found.update(zip(new, features, strict=True))
        return [found[place] for place in range(len(images))]

    def _stored(self, name: str) -> StoredSpace | None:
        with self._database.reading() as connection:
            return spaces.load(connection).get(name)

    def _start(self, name: str, model: str | None, again: bool = False) -> StoredSpace:
        extractor = (
            Semantic(model or semantic.DEFAULT_MODEL) if name == "semantic" else Appearance()
        )
        recipe = extractor.recipe
        self._extractors[repr(recipe.get("model"))] = extractor
        with self._database.writing() as connection:
            if again or name not in spaces.load(connection):
                spaces.start(connection, name, recipe)
            return spaces.load(connection)[name]

    def _extractor(self, stored: StoredSpace) -> Extractor:
        model = stored.recipe.get("model")
        if repr(model) not in self._extractors:
            self._extractors[repr(model)] = (
                Semantic(model["name"], model) if model else Appearance()
            )
        return self._extractors[repr(model)]

    def _extract(self, stored: StoredSpace, todo: Rows, progress: Progress) -> None:
        job = f"Computing {stored.name} features"
        progress(job, 0, len(todo))
        sent: deque[Rows] = deque()

        def batches() -> Iterator[Pixels]:
            for part in _batched(todo.tolist()):
                with self._database.reading() as connection:
                    # Some may have been forgotten since the list was made.
                    rows = np.fromiter(pictures.digests(connection, part), np.intp)
                    images = stored_images(connection, self._pyramid, rows)
                if len(rows):
                    sent.append(rows)
                    yield images

        ready: list[tuple[Rows, Features]] = []
        done, due = 0, time.monotonic() + _COMMIT_SECONDS
        with closing(self._extractor(stored).describe_all(batches())) as described:
            for features in described:
                ready.append((sent.popleft(), features))
                if time.monotonic() > due:
                    self._commit(stored, ready)
                    ready, due = [], time.monotonic() + _COMMIT_SECONDS
                progress(job, done := done + len(features), len(todo))
        self._commit(stored, ready)

    def _commit(self, began: StoredSpace, ready: Sequence[tuple[Rows, Features]]) -> None:
        if not ready:
            return
        rows, features = map(np.concatenate, zip(*ready, strict=True))
        with self._database.writing() as connection:
            stored = spaces.load(connection)[began.name]
            if stored.recipe.get("model") != began.recipe.get("model"):
                raise LibraryError("another command changed the model meanwhile; try again")
            new = rows > (stored.built_through or 0)  # another process may have got there first
            if new.any():
                full = features[new].view(_full(stored).layout).ravel()
                _full(stored).write(connection, rows[new], full)
                if is_fitted(stored):
                    write_coarse(connection, open_space(connection, stored), rows[new], full)
                spaces.advance(connection, stored.name, int(rows[-1]))

    def _fit(self, stored: StoredSpace, rescale: bool) -> None:
        with self._database.writing() as connection:
            stored = spaces.load(connection)[stored.name]
            rows = pictures.all_ids(connection)
            rows = rows[rows <= (stored.built_through or 0)]
            if not len(rows):
                return
            chosen = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLE])
            sample, groups = (
                _full(stored).gather(connection, chosen)["vector"],
                stored.recipe["groups"],
            )
            recipe = stored.recipe | {"axes_from": len(rows)}
            if rescale:
                recipe["scaled_on"] = len(rows)
                # A model has weighed its own features.
                scaling = {} if "model" in recipe else fit_scaling(sample, groups)
            else:
                fitted = spaces.arrays(connection, stored.name)
                scaling = {key: fitted[key] for key in ("mean", "scale") if key in fitted}
            space = VectorSpace.fit(stored.name, groups, sample, scaling)
            spaces.save(connection, stored.name, recipe, space.fitted)
            for part in np.array_split(rows, 1 + len(rows) // 1024):
                write_coarse(connection, space, part, _full(stored).gather(connection, part))


def write_coarse(connection: Connection, space: Space, rows: Rows, full: Records) -> None:
    levels = zip(levels_of(space.name, space.layouts), space.rederive(full), strict=True)
    for level, records in list(levels)[1:]:
        level.write(connection, rows, records)


def _full(stored: StoredSpace) -> StoredLevel:
    return StoredLevel(stored.name, 0, full_layout(stored.recipe["groups"]))


def _batched(items: list[int]) -> Iterator[list[int]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
