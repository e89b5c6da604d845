"""One consistent state of the library at a time, with caches that outlive it."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArgumentError
from cbir.library.query.directory import Directory, Entry
from cbir.library.query.scope import Scope
from cbir.search.arrays import Encoded, Metric, Records, Rows
from cbir.search.jit.loading import can_compile, compiling_elsewhere, rehearse
from cbir.search.ladder import HOT_ROWS, Ladder
from cbir.spaces import Space
from cbir.store import Connection, pictures, spaces
from cbir.store.cache import LevelCache
from cbir.store.catalogue import is_fitted, open_space
from cbir.store.database import Database
from cbir.store.levels import levels_of
from cbir.store.spaces import StoredSpace
from cbir.util.progress import Progress

_CODE_AND_NAMES_BYTES = 150_000_000
"""What numba and a full directory take. A small budget does without them."""


@dataclass
class _Shelf:
    """What is kept of one version of one space."""

    made_by: tuple[int, dict[str, Any]]
    """The space's version and recipe."""
    space: Space
    cache: LevelCache
    filled_at: object = None
    ladders: dict[Metric, Ladder] = field(default_factory=dict)


class View:
    """One space within a snapshot. It is the engine's source of records."""

    def __init__(
        self, connection: Connection, shelf: _Shelf, space: Space, last: int | None, hot: bool
    ) -> None:
        self.space = space
        self.hot = hot
        self._connection = connection
        self._shelf = shelf
        self._last = last

    def ladder(self, metric: Metric) -> Ladder:
        ladders = self._shelf.ladders if self.space is self._shelf.space else {}
        if metric not in ladders:
            ladders[metric] = self.space.ladder(metric)
        return ladders[metric]

    def encode(self, descriptions: Sequence[NDArray[Any]]) -> list[Encoded]:
        return self.space.encode_each(descriptions, self.hot)

    def built(self, rows: Rows) -> Rows:
        """Drop the pictures that a running `index` has yet to compute features for."""
        return rows if self._last is None else rows[: rows.searchsorted(self._last, "right")]

    def held(self, level: int) -> Records | None:
        return self._shelf.cache.held(level)

    def read(self, level: int, rows: Rows) -> Iterable[tuple[Records, Rows]]:
        return self._shelf.cache.read(self._connection, level, rows)

    def records(self, level: int, rows: Rows) -> Records:
        parts = [records.take(places) for records, places in self.read(level, rows)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Reader:
    """Reads from the file until it is set `warm`, and then from memory as far as `budget` goes.

    Call `heat` outside `snapshot`, and the other methods inside: it keeps other threads out.
    """

    connection: Connection
    stored: dict[str, StoredSpace]

    def __init__(self, database: Database, budget: int) -> None:
        self.warm = False
        self._database = database
        self._roomy = budget >= 3 * _CODE_AND_NAMES_BYTES
        self._budget = budget - _CODE_AND_NAMES_BYTES * self._roomy
        self._directory = Directory()
        self._hot = False
        self._heating = threading.Lock()
        self._revision: object = None
        self._openings = 0
        self._cached_past = 0, 0
        """The last picture that may be in memory, and the checksum of all up to it."""
        self._last_picture = 0
        self._scopes: dict[bytes | None, Scope] = {}
        self._shelves: dict[str, _Shelf] = {}

    @contextmanager
    def snapshot(self) -> Iterator["Reader"]:
        with self._database.reading() as self.connection:
            if (revision := self._database.revision()) != self._revision:
                self._catch_up()
                self._revision = revision
            yield self

    def _catch_up(self) -> None:
        if self._openings != self._database.openings and not self._has_the_same_past():
            self.release()
        self._openings = self._database.openings
        self.stored = spaces.load(self.connection)
        self._last_picture = pictures.last_id(self.connection)
        self._scopes, self._directory = {}, Directory()

    def _has_the_same_past(self) -> bool:
        """Cached records never change, unless the file was replaced, say by a backup."""
        last, checksum = self._cached_past
        return last > 0 and pictures.checksum(self.connection, last) == checksum

    def heat(self, progress: Progress, wait: bool = False) -> None:
        """Go over to compiled code, if that will pay. Meanwhile, other threads search without."""
        if self._hot or not (self.warm and self._roomy and self._heating.acquire(blocking=wait)):
            return
        try:
            with self.snapshot():
                rows = self.scope().rows
            # Other threads are likely to be a server's, whose clients would not wait so long.
            wait = wait or threading.current_thread() is threading.main_thread()
            if len(rows) < HOT_ROWS or not can_compile() or (not wait and compiling_elsewhere()):
                return
            progress("Preparing the search", 0, None)
            rehearse()
            with self.snapshot():
                self._directory.learn(self.connection, rows.tolist())
            self._hot = True
        finally:
            self._heating.release()

    def release(self) -> None:
        self._shelves, self._cached_past = {}, (0, 0)

    def is_current(self, name: str) -> bool:
        """Whether every picture has its records in the space."""
        stored = self.stored.get(name)
        if stored is None or not is_fitted(stored):
            return False
        return stored.built_through is None or stored.built_through >= self._last_picture

    def scope(self, folder: bytes | None = None) -> Scope:
        if folder not in self._scopes:
            # Keep the whole library and the latest folder: callers repeat one, or roam over many.
            self._scopes = {key: scope for key, scope in self._scopes.items() if key is None}
            self._scopes[folder] = Scope(self.connection, folder)
        return self._scopes[folder]

    def entries(self, rows: Sequence[int]) -> list[Entry]:
        return self._directory.look_up(self.connection, rows)

    def view(self, name: str, weights: Mapping[str, float] | None = None) -> View:
        stored, shelf = self.stored[name], self._shelves.get(name)
        if not is_fitted(stored):
            raise ArgumentError("the library has no images yet; index a folder first")
        if shelf is None or shelf.made_by != (stored.version, stored.recipe):
            space = open_space(self.connection, stored)
            cache = LevelCache(levels_of(name, space.layouts))
            shelf = self._shelves[name] = _Shelf((stored.version, stored.recipe), space, cache)
        space = shelf.space.weighted(weights) if weights else shelf.space
        view = View(self.connection, shelf, space, stored.built_through, self._hot)
        if self.warm and shelf.filled_at != self._revision:
            self._fill(shelf, view.built(self.scope().rows))
        return view

    def _fill(self, shelf: _Shelf, rows: Rows) -> None:
        spare = self._budget - shelf.cache.bytes_for(len(rows), self._budget)
        # What another space gives up stays out until the next change, or the two would thrash.
        for other in self._shelves.values():
            if other is not shelf:
                spare -= other.cache.shrink(spare)
        shelf.cache.fill(self.connection, rows, self._budget)
        shelf.filled_at, last = self._revision, self._last_picture
        if last > self._cached_past[0]:
            self._cached_past = last, pictures.checksum(self.connection, last)
