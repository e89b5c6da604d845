"""One space of one library, as the engine reads it."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from cbir.search.arrays import Metric, Records, Rows
from cbir.search.ladder import Ladder
from cbir.search.routines import Routines
from cbir.spaces.geometry import Geometry
from cbir.spaces.recipes import Recipe
from cbir.store import Connection
from cbir.store.cache import LevelCache


@dataclass
class SpaceCache:
    """What is kept of one version of one space, from one snapshot to the next."""

    version: int
    recipe: Recipe
    geometry: Geometry
    levels: LevelCache
    filled_at: int = 0
    """The library's revision when the levels were last brought up to date."""
    ladders: dict[Metric, Ladder] = field(default_factory=dict)


class View:
    """The engine's source of records: memory where possible, and otherwise the file."""

    def __init__(
        self,
        connection: Connection,
        cache: SpaceCache,
        weights: Mapping[str, float] | None,
        routines: Routines,
    ) -> None:
        self.geometry = cache.geometry.weighted(weights) if weights else cache.geometry
        self.routines = routines
        self._connection = connection
        self._ladders = {} if weights else cache.ladders
        self._stored = cache.levels.levels
        self._in_memory = cache.levels.arrays
        self._one_reader = threading.Lock()

    def ladder(self, metric: Metric) -> Ladder:
        if metric not in self._ladders:
            self._ladders[metric] = self.geometry.ladder(metric)
        return self._ladders[metric]

    def held(self, level: int) -> Records | None:
        return self._in_memory.get(level)

    def read(self, level: int, rows: Rows) -> Iterable[tuple[Records, Rows]]:
        if level in self._in_memory:
            return ((self._in_memory[level], rows),)
        return self._from_file(level, rows)

    def records(self, level: int, rows: Rows) -> Records:
        parts = [records.take(places) for records, places in self.read(level, rows)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _from_file(self, level: int, rows: Rows) -> Iterator[tuple[Records, Rows]]:
        parts = self._stored[level].read(self._connection, rows)
        while True:
            with self._one_reader:  # the threads of a batch share this connection
                part = next(parts, None)
            if part is None:
                return
            yield part
