"""One open library file, read one consistent state at a time, with caches that outlive each."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cbir.errors import ArgumentError
from cbir.library.core.scope import Scope
from cbir.library.core.view import SpaceCache, View
from cbir.library.core.warm_up import WarmUp
from cbir.spaces.pyramid import DEFAULT_PYRAMID, Pyramid
from cbir.spaces.recipes import ModelRecord, PixelRecipe, Recipe
from cbir.spaces.registry import PIXELS
from cbir.spaces.space import Extractor
from cbir.store import Connection, pictures, spaces
from cbir.store.cache import LevelCache
from cbir.store.database import Database
from cbir.store.filters import EVERYTHING, Filter
from cbir.store.levels import levels_of
from cbir.store.spaces import StoredSpace

Extractors = dict[tuple[str, ModelRecord | None], Extractor]
"""What has been loaded to describe images, by space and model. The shards of a set share them."""


class Shard:
    def __init__(
        self,
        path: Path,
        warm_up: WarmUp,
        extractors: Extractors,
        *,
        create: bool = False,
        pyramid: str | None = None,
    ) -> None:
        """Open `path`. A `pyramid` is given to a new library, and required of an old one."""
        wanted = Pyramid.parse(DEFAULT_PYRAMID if pyramid is None else pyramid)
        initialise = partial(spaces.save, name=PIXELS, recipe=PixelRecipe(str(wanted)))
        self.database = Database(path, initialise if create else None)
        self.pyramid = Pyramid.parse(self.database.pyramid)
        self.warm_up = warm_up
        self.extractors = extractors
        self._state = _State()
        self._updating = threading.Lock()
        if pyramid is not None and wanted != self.pyramid:
            self.close()
            raise ArgumentError(
                f"{path} was made with the pyramid {self.pyramid}. "
                f"Index into a new library to use {wanted}."
            )

    def close(self) -> None:
        self.database.close()
        self._state = _State()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        with self.database.reading() as connection:
            if (revision := self.database.revision()) > self._state.revision:
                with self._updating:
                    if revision > self._state.revision:
                        self._state = self._state.next(connection, revision, self.database.openings)
            yield Snapshot(connection, self._state, self.warm_up)

    def warm(self, space: str) -> None:
        """Load all that the policy allows, waiting for the compiler if need be."""
        self.warm_up.expect_many()
        with self.snapshot() as snapshot:
            count = len(snapshot.scope().rows)
        self.warm_up.load_compiled(count, wait=True)  # it holds no lock meanwhile
        with self.snapshot() as snapshot:
            if (scope := snapshot.scope()).file_count:
                snapshot.view(space)
                scope.paths.fill(snapshot.connection, scope.rows)


@dataclass
class _Memory:
    """The caches. Records never change, unless the file is replaced, say by a backup."""

    spaces: dict[str, SpaceCache] = field(default_factory=dict)
    filling: threading.Lock = field(default_factory=threading.Lock)
    last_picture: int = 0
    checksum: int = 0
    """Of the pictures up to `last_picture`, the newest that may be in memory."""

    def still_holds(self, connection: Connection) -> bool:
        last = self.last_picture
        return last > 0 and pictures.checksum(connection, last) == self.checksum


@dataclass
class _State:
    """What is known of the library at one revision. All threads that read it share this."""

    revision: int = 0
    opening: int = 0
    spaces: dict[str, StoredSpace[Recipe]] = field(default_factory=dict)
    last_picture: int = 0
    memory: _Memory = field(default_factory=_Memory)
    scopes: dict[Filter, Scope] = field(default_factory=dict)

    def next(self, connection: Connection, revision: int, opening: int) -> _State:
        same_past = opening == self.opening or self.memory.still_holds(connection)
        memory = self.memory if same_past else _Memory()
        return _State(
            revision, opening, spaces.load(connection), pictures.last_id(connection), memory
        )


class Snapshot:
    """One committed state of a library, for one thread."""

    def __init__(self, connection: Connection, state: _State, warm_up: WarmUp) -> None:
        self.connection = connection
        self.spaces = state.spaces
        self._state = state
        self._warm_up = warm_up

    def is_current(self, space: str) -> bool:
        """Whether every picture has its records in the space."""
        stored = self.spaces.get(space)
        if stored is None or not stored.recipe.has_levels:
            return False
        return stored.built_through is None or stored.built_through >= self._state.last_picture

    def scope(self, wanted: Filter = EVERYTHING) -> Scope:
        scopes = self._state.scopes
        if (scope := scopes.get(wanted)) is None:
            scope = Scope(self.connection, wanted)
            # Keep the whole library and the latest filter: callers repeat one, or roam over many.
            whole = {EVERYTHING: scopes[EVERYTHING]} if EVERYTHING in scopes else {}
            self._state.scopes = whole | {wanted: scope}
        return scope

    def view(self, space: str, weights: Mapping[str, float] | None = None) -> View:
        stored, memory = self.spaces.get(space), self._state.memory
        if stored is None or not stored.recipe.has_levels:
            raise ArgumentError("the library has no images yet; index a folder first")
        with memory.filling:
            cache = memory.spaces.get(space)
            if cache is None or (cache.version, cache.recipe) != (stored.version, stored.recipe):
                geometry = stored.geometry(self.connection)
                levels = LevelCache(levels_of(space, geometry.layouts))
                cache = SpaceCache(stored.version, stored.recipe, geometry, levels)
                memory.spaces[space] = cache
            if self._warm_up.keeps_levels and cache.filled_at < self._state.revision:
                self._fill(cache, stored)
            return View(self.connection, cache, weights, self._warm_up.routines)

    def _fill(self, cache: SpaceCache, stored: StoredSpace[Recipe]) -> None:
        state, budget = self._state, self._warm_up.level_bytes
        rows = stored.built(self.scope().rows)
        others = [other.levels for other in state.memory.spaces.values() if other is not cache]
        free = budget - sum(other.bytes_held for other in others)
        share = min(budget, max(free, cache.levels.claim(len(rows))))
        spare = budget - cache.levels.bytes_for(len(rows), share)
        # What another space gives up stays out until the next change, or the two would thrash.
        for other in others:
            spare -= other.shrink(spare)
        cache.levels.fill(self.connection, rows, share)
        cache.filled_at = state.revision
        if state.last_picture > state.memory.last_picture:
            state.memory.checksum = pictures.checksum(self.connection, state.last_picture)
            state.memory.last_picture = state.last_picture
