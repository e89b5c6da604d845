"""Build vector spaces. Each step is a short transaction that any process may take, or redo."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from blake3 import blake3

from cbir.errors import ArgumentError, LibraryError
from cbir.imaging.types import Pixels
from cbir.library.index.extractors import Appearance, Extractor, Features, Semantic
from cbir.search.arrays import Records, Rows
from cbir.spaces import Space, semantic
from cbir.spaces.pyramid import Pyramid
from cbir.spaces.vectors import VectorSpace, fit_scaling, full_layout
from cbir.store import Connection, pictures, spaces
from cbir.store.catalogue import is_fitted, open_space, stored_images
from cbir.store.database import Database
from cbir.store.levels import StoredLevel, levels_of
from cbir.store.spaces import Arrays, StoredSpace
from cbir.util.batching import batched
from cbir.util.progress import Progress

_BATCH = 32
_COMMIT_SECONDS = 2.0
SAMPLE = 5000
_GROWTH_BEFORE_NEW_AXES = 4
_VECTORS_REPRODUCED = 8  # few enough to add little to loading a model


class Builder:
    def __init__(self, database: Database, pyramid: Pyramid, jobs: int | None = None) -> None:
        self._database = database
        self._pyramid = pyramid
        self._jobs = jobs
        self._extractors: dict[str, Extractor] = {}
        self._one_build = threading.RLock()

    def begin(self, name: str, model: str | None = None) -> StoredSpace:
        """Record the space if it is new. Any model but the recorded one is refused."""
        if model and name != "semantic":
            raise ArgumentError("only the semantic space has a model")
        if (stored := self.stored(name)) is None:
            return self._start(name, model)
        if model:
            self._extractors[repr(stored.recipe["model"])] = self._checked_model(model, stored)
        return stored

    def update(self, name: str, progress: Progress, jobs: int | None = None) -> None:
        """Give every picture its records in the space."""
        with self._one_build:
            self.extract(name, progress, jobs)
            with self._database.reading() as connection:
                recipe, count = (
                    spaces.load(connection)[name].recipe,
                    len(pictures.all_ids(connection)),
                )
            if count and "scaled_on" not in recipe:
                self.rescale(name, scaling_for(recipe, self.sample(name)), count)
            elif count > _GROWTH_BEFORE_NEW_AXES * recipe.get("axes_from", 0):
                with self._database.writing() as connection:
                    _fit_levels(connection, spaces.load(connection)[name], self.scaling(name))

    def refit(self, name: str, progress: Progress, model: str | None = None) -> None:
        """Fit the scaling to today's photos, or start again with another model."""
        with self._one_build:
            again = model and name == "semantic"
            stored = self.restart(name, model) if again else self.begin(name, model)
            self.extract(name, progress)
            with self._database.reading() as connection:
                count = len(pictures.all_ids(connection))
            if count:
                self.rescale(name, scaling_for(stored.recipe, self.sample(name)), count)

    def restart(self, name: str, model: str | None) -> StoredSpace:
        return self._start(name, model, again=True)

    def extract(self, name: str, progress: Progress, jobs: int | None = None) -> None:
        """Compute the features that are missing."""
        stored = self.begin(name)
        with self._database.reading() as connection:
            todo = pictures.all_ids(connection, after=stored.built_through or 0)
        if len(todo):
            self._extract(stored, todo, progress, jobs or self._jobs)

    def sample(self, name: str) -> dict[bytes, Features]:
        with self._database.reading() as connection:
            return _sample(connection, spaces.load(connection)[name])

    def scaling(self, name: str) -> Arrays:
        with self._database.reading() as connection:
            fitted = spaces.arrays(connection, name)
        return {key: fitted[key] for key in ("mean", "scale") if key in fitted}

    def rescale(self, name: str, scaling: Arrays, scaled_on: int) -> None:
        """Set what the distances mean, and make the coarse levels to suit."""
        digest = blake3(b"".join(array.tobytes() for array in scaling.values())).hexdigest()[:16]
        with self._database.writing() as connection:
            stored = spaces.load(connection)[name]
            stored.recipe.update(scaling=digest, scaled_on=scaled_on)
            _fit_levels(connection, stored, scaling)

    def adopt(self, name: str, recipe: dict[str, Any]) -> None:
        """Begin a space, or begin it again, with another library's features and model."""
        with self._database.writing() as connection:
            spaces.start(
                connection, name, {k: recipe[k] for k in ("groups", "model") if k in recipe}
            )

    def look_up(self, name: str, digests: Sequence[bytes]) -> dict[bytes, Features]:
        """Return the stored features of whichever of these pictures have them."""
        with self._database.reading() as connection:
            stored = spaces.load(connection)[name]
            rows = {digest: pictures.find_by_pixels(connection, digest) or 0 for digest in digests}
            return _features(connection, stored, rows)

    def compute(self, stored: StoredSpace, images: Sequence[Pixels]) -> list[Features]:
        if not images:
            return []
        batches = (np.stack(batch) for batch in batched(images, _BATCH))
        described = self._extractor(stored).describe_all(batches, self._jobs)
        return [row for batch in described for row in batch]

    def stored(self, name: str) -> StoredSpace | None:
        with self._database.reading() as connection:
            return spaces.load(connection).get(name)

    def has_vectors(self, name: str) -> bool:
        with self._database.reading() as connection:
            stored = self.stored(name)
            return stored is not None and len(_built_rows(connection, stored)) > 0

    def awaits_first_vectors(self, name: str) -> bool:
        with self._database.reading() as connection:
            return pictures.last_id(connection) > 0 and not self.has_vectors(name)

    def verified_fingerprint(self) -> str:
        """Load the semantic space's model, refusing any other, and return its fingerprint."""
        model = self._extractor(self.begin("semantic"))
        assert isinstance(model, Semantic)
        return model.fingerprint

    def renew_fingerprint(self) -> None:
        """Replace an old fingerprint by today's, keeping the vectors."""
        began, fingerprint = self.begin("semantic"), self.verified_fingerprint()
        with self._database.writing() as connection:
            recipe = _with_same_model(connection, began).recipe
            recipe["model"]["fingerprint"] = fingerprint
            spaces.save(connection, began.name, recipe)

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
                self._checked_model(model["name"], stored) if model else Appearance()
            )
        return self._extractors[repr(model)]

    def _checked_model(self, name: str, stored: StoredSpace) -> Semantic:
        """Load a model, and refuse it unless it has the weights that made the space.

        An old fingerprint cannot be computed again, so the stored vectors stand in for it. It stays
        in the record all the same, because shards compare theirs.
        """
        recorded = stored.recipe["model"]
        model = Semantic(name, recorded["precision"])
        if semantic.has_old_fingerprint(recorded):
            same = self._could_have_made(model, stored)
        else:
            same = model.fingerprint == recorded["fingerprint"]
        if not same:
            raise ArgumentError(
                f"the model {name} is not the one that made this library's semantic space. "
                f"`cbir refit --space semantic --model {name}` computes it again."
            )
        return model

    def _could_have_made(self, model: Semantic, stored: StoredSpace) -> bool:
        recipe = model.recipe
        if recipe["groups"] != stored.recipe["groups"]:
            return False
        with self._database.reading() as connection:
            rows = _built_rows(connection, stored)[:_VECTORS_REPRODUCED]
            if not len(rows):
                return bool(recipe["model"]["name"] == stored.recipe["model"]["name"])
            images = stored_images(connection, self._pyramid, rows)
            vectors = _full(stored).gather(connection, rows)["vector"]
        return model.reproduces(images, vectors)

    def _extract(
        self, stored: StoredSpace, todo: Rows, progress: Progress, jobs: int | None
    ) -> None:
        job = f"Computing {stored.name} features"
        progress(job, 0, len(todo))
        sent: deque[Rows] = deque()

        def batches() -> Iterator[Pixels]:
            for part in batched(todo.tolist(), _BATCH):
                with self._database.reading() as connection:
                    # Some may have been forgotten since the list was made.
                    rows = np.fromiter(pictures.digests(connection, part), np.intp)
                    images = stored_images(connection, self._pyramid, rows)
                if len(rows):
                    sent.append(rows)
                    yield images

        ready: list[tuple[Rows, Features]] = []
        done, due = 0, time.monotonic() + _COMMIT_SECONDS
        with closing(self._extractor(stored).describe_all(batches(), jobs)) as described:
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
            stored = _with_same_model(connection, began)
            new = rows > (stored.built_through or 0)  # another process may have got there first
            if new.any():
                full = features[new].view(_full(stored).layout).ravel()
                _full(stored).write(connection, rows[new], full)
                if is_fitted(stored):
                    write_coarse(connection, open_space(connection, stored), rows[new], full)
                spaces.advance(connection, stored.name, int(rows[-1]))


def scaling_for(recipe: dict[str, Any], sample: Mapping[bytes, Features]) -> Arrays:
    """The sample goes by digest, so shards together get the very scaling that one library would."""
    if "model" in recipe:
        return {}  # a model has weighed its own features
    return fit_scaling(np.array([sample[key] for key in sorted(sample)[:SAMPLE]]), recipe["groups"])


def _with_same_model(connection: Connection, began: StoredSpace) -> StoredSpace:
    """Return the space as it is now, unless its model has changed since some work `began`."""
    stored = spaces.load(connection)[began.name]
    if stored.recipe.get("model") != began.recipe.get("model"):
        raise LibraryError("another command changed the model meanwhile; try again")
    return stored


def _built_rows(connection: Connection, stored: StoredSpace) -> Rows:
    rows = pictures.all_ids(connection)
    return rows[rows <= (stored.built_through or 0)]


def _sample(connection: Connection, stored: StoredSpace) -> dict[bytes, Features]:
    return _features(connection, stored, pictures.first_by_digest(connection, SAMPLE))


def _features(
    connection: Connection, stored: StoredSpace, rows: Mapping[bytes, int]
) -> dict[bytes, Features]:
    built = {digest: row for digest, row in rows.items() if 0 < row <= (stored.built_through or 0)}
    found = _full(stored).gather(connection, np.fromiter(built.values(), np.intp))
    return dict(zip(built, found["vector"], strict=True))


def _fit_levels(connection: Connection, stored: StoredSpace, scaling: Arrays) -> None:
    rows = _built_rows(connection, stored)
    if not (sample := list(_sample(connection, stored).values())):
        stored.recipe.pop("axes_from", None)
        spaces.save(connection, stored.name, stored.recipe, scaling)
        return
    space = VectorSpace.fit(stored.name, stored.recipe["groups"], np.array(sample), scaling)
    spaces.save(connection, stored.name, stored.recipe | {"axes_from": len(rows)}, space.fitted)
    for part in np.array_split(rows, 1 + len(rows) // 1024):
        write_coarse(connection, space, part, _full(stored).gather(connection, part))


def write_coarse(connection: Connection, space: Space, rows: Rows, full: Records) -> None:
    levels = zip(levels_of(space.name, space.layouts), space.rederive(full), strict=True)
    for level, records in list(levels)[1:]:
        level.write(connection, rows, records)


def _full(stored: StoredSpace) -> StoredLevel:
    return StoredLevel(stored.name, 0, full_layout(stored.recipe["groups"]))
