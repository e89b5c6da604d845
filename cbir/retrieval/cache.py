"""Levels kept in memory, within a budget."""

from collections.abc import Iterable, Sequence

import numpy as np

from cbir.search.ladder import Records, Rows
from cbir.store import Connection
from cbir.store.levels import StoredLevel

_HEADROOM = 1.25  # untouched zeros cost no memory, and spare a copy at each catch-up


class LevelCache:
    """The levels of one version of one space. Records never change, so catching up only adds."""

    def __init__(self, levels: Sequence[StoredLevel]) -> None:
        self.levels = levels
        self._arrays: dict[int, Records] = {}
        self._loaded: dict[int, Rows] = {}

    @property
    def bytes(self) -> int:
        return sum(
            len(self._loaded[level]) * array.itemsize for level, array in self._arrays.items()
        )

    def fill(self, connection: Connection, rows: Rows, budget: int) -> None:
        """Hold `rows`, which are sorted, at as many levels as fit, narrowest first."""
        for stored in sorted(self.levels, key=lambda stored: stored.layout.itemsize):
            budget -= len(rows) * stored.layout.itemsize
            if budget < 0 or not len(rows):
                self._arrays.pop(stored.level, None)
            else:
                self._load(connection, stored, rows)

    def source(self, connection: Connection) -> "CachedSource":
        return CachedSource(connection, self.levels, self._arrays)

    def _load(self, connection: Connection, stored: StoredLevel, rows: Rows) -> None:
        array = self._arrays.pop(stored.level, None)
        if array is None or len(array) <= rows[-1]:
            del array  # reading again is better than holding two copies
            chunks = int(_HEADROOM * rows[-1]) // stored.per_chunk + 1
            array, new = np.zeros(chunks * stored.per_chunk, stored.layout), rows
        else:
            new = np.setdiff1d(rows, self._loaded[stored.level], assume_unique=True)
        stored.copy_into(array, connection, new)
        self._arrays[stored.level], self._loaded[stored.level] = array, rows


class CachedSource:
    """Feeds the engine from memory where it can, and otherwise from the file."""

    def __init__(
        self, connection: Connection, levels: Sequence[StoredLevel], arrays: dict[int, Records]
    ) -> None:
        self._connection = connection
        self._levels = levels
        self._arrays = arrays

    def read(self, level: int, rows: Rows) -> Iterable[tuple[Records, Rows]]:
        if level in self._arrays:
            return ((self._arrays[level], rows),)
        return self._levels[level].read(self._connection, rows)
