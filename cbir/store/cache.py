"""Levels kept in memory, within a budget."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
from sqlalchemy import Connection

from cbir.search.arrays import Records, Rows
from cbir.store.levels import StoredLevel

_HEADROOM = 1.25  # untouched zeros cost no memory, and spare a reload at each catch-up
_WIDEST_CLAIMED = 8192  # bytes of a record; a search reads only a few of any that are wider


class LevelCache:
    """The levels of one version of one space. Records never change, so catching up only adds."""

    def __init__(self, levels: Sequence[StoredLevel]) -> None:
        self.levels = levels
        self._narrowest_first = sorted(levels, key=lambda stored: stored.layout.itemsize)
        self._arrays: dict[int, Records] = {}
        self._loaded: dict[int, Rows] = {}

    @property
    def arrays(self) -> Mapping[int, Records]:
        """The levels that are in memory. A search may go on using these after a change."""
        return dict(self._arrays)

    @property
    def bytes_held(self) -> int:
        return sum(len(self._loaded[level]) * each.itemsize for level, each in self._arrays.items())

    def bytes_for(self, count: int, budget: int) -> int:
        return sum(count * stored.layout.itemsize for stored in self._fitting(count, budget))

    def claim(self, count: int) -> int:
        """Return the bytes of the levels that are worth more than another space's."""
        widths = (stored.layout.itemsize for stored in self.levels)
        return count * sum(width for width in widths if width <= _WIDEST_CLAIMED)

    def fill(self, connection: Connection, rows: Rows, budget: int) -> None:
        """Hold `rows`, which are sorted, at as many whole levels as fit."""
        fitting = self._fitting(len(rows), budget)
        self._keep(fitting)
        for stored in fitting:
            self._load(connection, stored, rows)

    def shrink(self, budget: int) -> int:
        """Let go of whatever does not fit, and return the bytes still held."""
        count = max(map(len, self._loaded.values()), default=0)
        self._keep(self._fitting(count, budget))
        return self.bytes_held

    def _fitting(self, count: int, budget: int) -> list[StoredLevel]:
        totals = accumulate(count * stored.layout.itemsize for stored in self._narrowest_first)
        levels = zip(self._narrowest_first, totals, strict=True)
        return [stored for stored, total in levels if 0 < total <= budget]

    def _keep(self, levels: Sequence[StoredLevel]) -> None:
        for level in self._arrays.keys() - {stored.level for stored in levels}:
            del self._arrays[level], self._loaded[level]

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
